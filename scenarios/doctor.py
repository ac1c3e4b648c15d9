"""Try each thing that an emulation needs, and say how to get what is missing."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from scenarios.runner import run
from scenarios.spec.loader import load
from scenarios.units import format_rate
from testbed.emulator import commands
from testbed.emulator.sandbox import UNSHARE
from testbed.errors import HostError, RailbedError

KERNEL_FIX = "Use a distribution's kernel, as `vagrant up` does, or run `sudo modprobe {}`."
VETH = "ip link add name a type veth peer name b"
HTB = f"{VETH} && tc qdisc add dev a root handle 1: htb"

KERNEL_FEATURES = {
    "veth links": (VETH, "veth"),
    "bridges": ("ip link add name a type bridge", "bridge"),
    "HTB shaping": (HTB, "sch_htb"),
    "u32 filters": (
        f"{HTB} && tc filter add dev a parent 1: u32 match u8 0 0 flowid 1:0",
        "cls_u32",
    ),
}
"""For each, shell commands that work only if the kernel has it, and its module."""

SMALLEST = {
    "fabric": {"servers": 2, "gpus_per_server": 2, "stripes": 2, "spines": 2},
    "workload": {},
}


class Finding(NamedTuple):
    subject: str
    works: bool
    detail: str


def examine() -> Iterator[Finding]:
    """Stops after a stage that fails, since the next would only fail for the same reason."""
    namespaces_fix = "In a container, run it with --privileged; otherwise use a VM."
    stages: list[dict[str, Callable[[], str | None]]] = [
        {"root": commands.require_root, "programs": commands.require_programs},
        {"namespaces": partial(_try_isolated, "true", namespaces_fix)},
        {
            subject: partial(_try_isolated, script, KERNEL_FIX.format(module))
            for subject, (script, module) in KERNEL_FEATURES.items()
        },
        {"a small all-reduce": _try_everything},
    ]
    for stage in stages:
        found = [_attempt(subject, trial) for subject, trial in stage.items()]
        yield from found
        if not all(finding.works for finding in found):
            return


def _attempt(subject: str, trial: Callable[[], str | None]) -> Finding:
    try:
        return Finding(subject, True, trial() or "")
    except RailbedError as error:
        return Finding(subject, False, str(error))


def _try_isolated(script: str, fix: str) -> None:
    commands.run([*UNSHARE, "sh", "-c", script], advice=fix)


def _try_everything() -> str:
    """Open vSwitch, the controller, probes, iperf3 and the ranks, by using them."""
    result = run(load(SMALLEST))
    (only,) = result.runs
    if only.wrong:
        raise HostError(f"{only.wrong} elements arrived wrong.")
    if not only.usable:
        reasons = "; ".join(only.fidelity.reasons)
        raise HostError(f"{reasons}. Stop other work on this machine, or give it more cores.")
    versions = result.environment
    return (
        f"valid at {format_rate(only.link_rate_bps)} on {versions['datapath']} "
        f"(Open vSwitch {versions['open_vswitch']}, os-ken {versions['os_ken']}, "
        f"Mininet {versions['mininet']}, Scapy {versions['scapy']}, iperf3)"
    )
