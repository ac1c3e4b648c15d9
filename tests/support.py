"""What several test files need: small fabrics, and the command run as a user runs it."""

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from controllers.policies import PolicyRouting
from controllers.policies.situation import Situation
from testbed.fabric.clos import BUILDERS, Geometry
from testbed.workload.collectives import COLLECTIVES
from testbed.workload.group import Group
from testbed.workload.schedule import Job, Schedule

ROOT = Path(__file__).resolve().parents[1]
ALGORITHMS = [(kind, name) for kind, own in COLLECTIVES.items() for name in own]
INTERLEAVED = [0, 4, 1, 5, 2, 6, 3, 7]
FREE_POINT = """path => [10, 8, 12, 6, 14, 4, 16]
    .map(n => path.getPointAtLength(n / 20 * path.getTotalLength()))
    .map(point => point.matrixTransform(path.getScreenCTM()))
    .map(({x, y}) => [x, y])
    .find(at => document.elementFromPoint(...at) === path)"""
PATIENCE = int(os.environ.get("RAILBED_TEST_PATIENCE", 1))
"""How many times slower than usual this machine may be."""
RAILBED = [sys.executable, "-m", "scenarios"]


def fabric(servers=8, gpus=4, stripes=2, spines=4, kind="rail-optimized", nic=8.0, **rates):
    """At the default rate a NIC sends one byte a second, which keeps the arithmetic plain."""
    geometry = Geometry(
        servers=servers,
        gpus_per_server=gpus,
        stripe_servers=servers // stripes,
        spines=spines,
        nic_rate_bps=nic,
        uplink_rate_bps=rates.get("uplink", nic),
        nvlink_rate_bps=rates.get("nvlink", 9 * nic),
    )
    return BUILDERS[kind](geometry)


def schedule(built, kind="all-reduce", algorithm=None, size=1000, servers=None, seed=1, **keys):
    """One collective over the GPUs of these servers, or of all."""
    order = servers or sorted({gpu.server for gpu in built.gpus.values()})
    ranks = tuple(f"s{s}g{g}" for s in order for g in range(built.gpus_per_server))
    build = COLLECTIVES[kind][algorithm or next(iter(COLLECTIVES[kind]))]
    collective = build(Group(fabric=built, ranks=ranks, seed=seed, **keys))
    job = Job(name="workload", size_bytes=size, collectives=(collective,))
    return Schedule(jobs=(job,), seed=seed)


def routing(built, policy, seed=1, flows=()):
    return PolicyRouting(policy, Situation(fabric=built, seed=seed, flows=flows))


def small(**keys):
    """8 ranks, with every hop between servers crossing a spine."""
    return {
        "fabric": {"servers": 4, "gpus_per_server": 2, "stripes": 2, "spines": 2},
        "workload": {"placement": "interleaved"},
        "routing": "rail",
    } | keys


def on(datapath, scenario):
    return scenario | {"emulation": scenario.get("emulation", {}) | {"datapath": datapath}}


def click_cable(page, a, b, within="body"):
    """With the mouse, at a point where no other cable lies over it."""
    cable = page.locator(f'{within} .target[data-a="{a}"][data-b="{b}"]')
    cable.scroll_into_view_if_needed()
    page.mouse.click(*cable.evaluate(FREE_POINT))


def sets(*assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def railbed(*arguments, wrapper=(), cwd=ROOT, **options):
    command = [*wrapper, *RAILBED, *map(str, arguments)]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=170 * PATIENCE, cwd=cwd, **options
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


def processes():
    """Each live process, as (pid, parent, network namespace, command line)."""
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            parent = int((folder / "stat").read_text().rpartition(")")[2].split()[1])
            yield (
                int(folder.name),
                parent,
                (folder / "ns/net").readlink(),
                (folder / "cmdline").read_text(),
            )


def family(root):
    """The command line of a process and of each of its descendants."""
    found = {root: ""}
    for pid, parent, _, command in processes():
        if parent in found:
            found[pid] = command
    return found
