"""Watch the fabric while programs that Railbed knows nothing about use it."""

import json
import time
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np

from testbed.emulator import fidelity, probes, transport, wire
from testbed.emulator.canary import Canary
from testbed.emulator.commands import batch, run
from testbed.emulator.counters import DROPS, SENT, TIME, Counters
from testbed.emulator.rig import Rig
from testbed.emulator.sandbox import RUN_DIR, in_each
from testbed.emulator.trial import Trial, Visit
from testbed.fabric.graph import Fabric
from testbed.fabric.walk import Packet, Walker

SAMPLE_S = 0.05
MOST_SAMPLES = 1024
HOSTS, RESOLVER = Path("/etc/hosts"), Path("/etc/resolv.conf")
FLOW = "ip daddr . tcp sport . tcp dport"
COUNT_FLOWS = f"""
add table ip guests
delete table ip guests
table ip guests {{
set flows {{ typeof {FLOW}; flags dynamic; size 65535; }}
chain out {{
type filter hook postrouting priority 0;
oifname "nic" ip length >= {wire.SMALL_BYTES} update @flows {{ {FLOW} counter }}
}}
}}
"""
MOST_TRACED = 4096


def furnish(fabric: Fabric) -> None:
    """A program knows one address for each peer, so that must lead over NVLink if it can."""

    def add_routes(name: str) -> None:
        gpu = fabric.gpus[name]
        peers = (fabric.gpus[other] for other in fabric.members[gpu.server] if other != name)
        own = f"dev nvlink onlink src {wire.nic_address(gpu)} rto_min 4s"
        batch(
            "ip",
            (
                f"route replace {wire.nic_address(p)} via {wire.nvlink_address(p)} {own}"
                for p in peers
            ),
        )

    in_each(fabric.nvlink_of, add_routes)
    # No name server can be reached, and asking one would take long. The mounts are the sandbox's.
    names = "".join(
        f"{form}{wire.nic_address(gpu)} {gpu.name}\n"
        for gpu in fabric.gpus.values()
        for form in ("", "::ffff:")
    )
    for file, text in ((HOSTS, names.encode() + HOSTS.read_bytes()), (RESOLVER, b"")):
        if file.exists():
            (RUN_DIR / file.name).write_bytes(text)
            run(["mount", "--no-mtab", "--bind", str(RUN_DIR / file.name), str(file)])


class Guests:
    """Made just before they start. Then call `watch` for as long as they run, and then `leave`."""

    def __init__(
        self, rig: Rig, counters: Counters, trial: Trial, canary: Canary, iperf_ratio: float
    ) -> None:
        self._rig, self._counters, self._trial = rig, counters, trial
        self._canary, self._iperf_ratio = canary, iperf_ratio
        in_each(rig.fabric.gpus, lambda _: run(["nft", "--file", "-"], stdin=COUNT_FLOWS))
        self._retransmits = transport.retransmits(rig.fabric.gpus)
        self._samples, self._interval_s = [counters.read()], SAMPLE_S
        self._delays_s: list[float] = []

    def watch(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            time.sleep(SAMPLE_S)
            self._canary.send()
            if time.monotonic() >= self._samples[-1][0, TIME] + self._interval_s:
                self._samples.append(self._counters.read())
            if len(self._samples) > MOST_SAMPLES:
                self._samples, self._interval_s = self._samples[::2], 2 * self._interval_s
        self._delays_s += self._canary.delays_s()
        self._rig.check_health()

    def leave(self) -> Visit:
        fabric, trial = self._rig.fabric, self._trial
        samples = np.array([*self._samples, self._counters.read()])
        samples[..., TIME] -= samples[0, :, TIME].min()
        time_s, moved = float(samples[-1, :, TIME].max()), samples[-1] - samples[0]
        self._canary.close()
        evidence = fidelity.Evidence(
            samples=len(samples) - 2,
            switch_delay_share=fidelity.switch_delay_share(self._delays_s, trial.rate_bps, time_s),
            agent_stall_share=0,  # a program's own speed is part of what is measured
            agent_busy_share=0,
            shaper_lag_share=fidelity.shaper_lag_share(fabric, samples, time_s),
            fullest_link_share=float(
                (8 * moved[:, SENT] / [x.rate_bps for x in fabric.links]).max() / time_s
            ),
            drops=int(moved[:, DROPS].sum()),
            retransmits=transport.retransmits(fabric.gpus) - self._retransmits,
            counter_mismatch=0,
            iperf_ratio=self._iperf_ratio,
        )
        tables, sent = self._rig.switches.dump(fabric.switches), _flows(fabric)
        packets = sorted(sent, key=lambda packet: -sent[packet])[:MOST_TRACED]
        if trial.flowlets:
            walker = Walker(
                fabric, trial.routing(frozenset()), choices=self._rig.switches.choices()
            )
            routes = [walker.route(packet) for packet in packets]
        else:
            routes = probes.trace(fabric, packets, trial.tags)
        return Visit(
            samples=samples,
            flows=[
                (packet, sent[packet], route) for packet, route in zip(packets, routes, strict=True)
            ],
            evidence=evidence,
            flow_tables=tables,
            datapath=self._rig.switches.datapath,
        )


def _flows(fabric: Fabric) -> dict[Packet, int]:
    name_of = {gpu.address: gpu.name for gpu in fabric.gpus.values()}
    sent = {}

    def collect(src: str) -> None:
        listed = json.loads(
            run(["nft", "--json", "--numeric", "list", "set", "ip", "guests", "flows"])
        )
        for element in (
            wrapped["elem"] for wrapped in listed["nftables"][-1]["set"].get("elem", ())
        ):
            address, src_port, dst_port = element["val"]["concat"]
            if dst := name_of.get(int(IPv4Address(address))):
                sent[Packet(src, dst, src_port, dst_port)] = element["counter"]["bytes"]

    in_each(fabric.gpus, collect)
    return sent
