"""A fabric that is up, inside its sandbox, ready for one run after another."""

import math
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from testbed.emulator import (
    fidelity,
    iperf,
    network,
    ovs,
    probes,
    sandbox,
    shaping,
    transport,
    wire,
)
from testbed.emulator.canary import Canary
from testbed.emulator.child import Child
from testbed.emulator.commands import TIMEOUT_S, wait_until
from testbed.emulator.counters import DROPS, QUEUE, SENT, Counters
from testbed.emulator.engine import DriverFactory
from testbed.emulator.observation import Observation
from testbed.emulator.ranks.agents import Outcome
from testbed.emulator.ranks.exchange import Timing
from testbed.errors import JobError
from testbed.fabric.graph import Fabric, Gpu, Path, Route
from testbed.fabric.rules import Rules
from testbed.fabric.walk import Packet
from testbed.workload.schedule import Schedule

WIDE_OPEN_BPS = 10e9
CALIBRATION_S = 1.0
PATIENCE_S = 4  # on top of TCP's timeout, before ranks that get no data are called stuck
SAMPLE_FRAMES = 4
SHORTEST_SAMPLE_S, LONGEST_SAMPLE_S = 0.025, 0.2
SAMPLES_PER_HEALTH_CHECK = 16


class Lab:
    """Lives as the sandbox's first process. `testbed.emulator.engine.Emulator` calls it."""

    def __init__(self, fabric: Fabric, datapath: str, driver: DriverFactory) -> None:
        sandbox.furnish()
        self._real = self._fabric = fabric
        self._ovs = ovs.OpenVSwitch(datapath)
        self._pids = network.build(fabric, self._ovs.datapath)
        self._agents = Child(
            "ranks' process", "testbed.emulator.ranks.agents:Agents", fabric.gpus, self._pids
        )
        self._driver = driver({name: network.datapath_id(fabric, name) for name in fabric.switches})
        shaping.shape(fabric, self._pids, first_time=True)
        self._timeout_s = 1.0
        transport.tune(fabric, self._pids, self._timeout_s)
        self._counters = Counters(fabric, self._pids)
        self._proven_rates: dict[float, float] = {}

    def environment(self) -> dict[str, str]:
        return {"datapath": self._ovs.datapath, "open_vswitch": ovs.version()}

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in sandbox.RUN_DIR.glob("*.log")}

    def trace(self, rules: Rules, packets: Sequence[Packet]) -> list[Path]:
        self._check_health()
        self._driver.install(rules)
        self._ovs.forget_cached_flows()
        return probes.trace(self._fabric, self._pids, packets)

    def shortest_time_s(self, rules: Rules, schedule: Schedule) -> float:
        """How long the job takes when only the host limits it, judged from its first second."""
        self._set_up(rules, schedule, WIDE_OPEN_BPS)
        timing, _, _ = self._run(schedule, None, CALIBRATION_S)
        total_bytes = sum(flow.blocks for flow in schedule.flows) * schedule.block_bytes
        return timing.time_s * total_bytes / max(timing.moved_bytes, wire.FRAME_PAYLOAD_BYTES)

    def measure(self, rules: Rules, schedule: Schedule, rate_bps: float) -> Observation:
        routes = self._set_up(rules, schedule, rate_bps)
        fabric = self._fabric
        longest = max(
            (route[0] for route in routes),
            key=lambda path: (fabric.links[path[0]].kind == "nic", len(path)),
        )
        iperf_ratio = self._prove_rate(longest)
        with closing(Canary(*self._ends(longest), self._pids)) as canary:
            timing, outcome, samples = self._run(schedule, canary, math.inf)
            delays_s = canary.delays_s()
        time_s, totals = timing.time_s, samples[-1] - samples[0]
        capacity = np.array([link.rate_bps / 8 * time_s for link in fabric.links])
        evidence = fidelity.Evidence(
            samples=len(delays_s),
            switch_delay_share=fidelity.switch_delay_share(delays_s, rate_bps, time_s),
            agent_stall_share=fidelity.agent_stall_share(timing.gaps_s, rate_bps, time_s),
            agent_busy_share=1 - timing.asleep_s / time_s,
            shaper_lag_share=fidelity.shaper_lag_share(fabric, samples, time_s),
            fullest_link_share=float((totals[:, SENT] / capacity).max()),
            drops=int(totals[:, DROPS].sum()),
            retransmits=outcome.retransmits,
            counter_mismatch=fidelity.counter_mismatch(
                totals[:, SENT], _routed_bytes(fabric, schedule, routes)
            ),
            iperf_ratio=iperf_ratio,
        )
        return Observation(
            time_s=time_s,
            wrong=outcome.wrong,
            routes=routes,
            link_bytes=totals[:, SENT].astype(int).tolist(),
            link_drops=totals[:, DROPS].astype(int).tolist(),
            peak_queue_bytes=samples[..., QUEUE].max(axis=0).astype(int).tolist(),
            evidence=evidence,
            flow_tables={name: self._ovs.dump(name) for name in fabric.switches},
        )

    def _set_up(self, rules: Rules, schedule: Schedule, rate_bps: float) -> list[Route]:
        if rate_bps != self._fabric.nic_rate_bps:
            self._fabric = self._real.at_rate(rate_bps)
            shaping.shape(self._fabric, self._pids, first_time=False)
        paths = self.trace(rules, [flow.packet for flow in schedule.flows])
        self._ovs.widen_socket_buffers()
        self._timeout_s = max(
            transport.retransmit_timeout_s(self._fabric.links[link].rate_bps, flows)
            for link, flows in Counter(link for path in paths for link in path).items()
        )
        transport.tune(self._fabric, self._pids, self._timeout_s)
        return [(path,) for path in paths]

    def _ends(self, path: Path) -> tuple[Gpu, Gpu]:
        src, *_, dst = self._fabric.nodes_on(path)
        return self._fabric.gpus[src], self._fabric.gpus[dst]

    def _prove_rate(self, path: Path) -> float:
        """iperf3's goodput over the path's rate. One pass serves every later run at that rate."""
        rate_bps = min(self._fabric.links[link].rate_bps for link in path)
        if rate_bps in self._proven_rates:
            return self._proven_rates[rate_bps]
        ratio = iperf.goodput_bps(*self._ends(path), self._pids, rate_bps) / rate_bps
        self._drain()
        if abs(ratio - 1) <= fidelity.IPERF_TOLERANCE:
            self._proven_rates[rate_bps] = ratio
        return ratio

    def _drain(self) -> None:
        wait_until(lambda: not self._counters.read()[:, QUEUE].any(), "the links to empty")

    def _run(
        self, schedule: Schedule, canary: Canary | None, limit_s: float
    ) -> tuple[Timing, Outcome, NDArray[np.float64]]:
        """Run the job, and return the counters of every link at intervals as well."""
        interval_s = SAMPLE_FRAMES * wire.frame_time_s(self._fabric.nic_rate_bps)
        interval_s = min(max(interval_s, SHORTEST_SAMPLE_S), LONGEST_SAMPLE_S)
        patience_s = PATIENCE_S + self._timeout_s
        try:
            self._agents.call("prepare", schedule, timeout_s=TIMEOUT_S)
            samples = [self._counters.read()]
            self._agents.send("run", patience_s, limit_s)
            moved_at = time.monotonic()
            while not self._agents.answered(interval_s):
                if canary:
                    canary.send()
                samples.append(self._counters.read())
                if (samples[-1][:, SENT] != samples[-2][:, SENT]).any():
                    moved_at = time.monotonic()
                elif time.monotonic() - moved_at > 2 * patience_s:
                    first, *_, last = schedule.ranks
                    raise JobError(f"The process of ranks {first} to {last} has stopped working.")
                if len(samples) % SAMPLES_PER_HEALTH_CHECK == 0:
                    self._check_health()
            timing: Timing = self._agents.receive(0)
            samples.append(self._counters.read())
        finally:
            self._check_health()  # if a daemon died, that is the cause to report
        outcome: Outcome = self._agents.call("finish", timeout_s=TIMEOUT_S)
        return timing, outcome, np.array(samples)

    def _check_health(self) -> None:
        self._ovs.check()
        self._driver.check()


def _routed_bytes(
    fabric: Fabric, schedule: Schedule, routes: Sequence[Route]
) -> NDArray[np.float64]:
    """The payload that each link carried, if the probes told the truth."""
    routed = np.zeros(len(fabric.links))
    for flow, route in zip(schedule.flows, routes, strict=True):
        for path in route:
            routed[list(path)] += flow.blocks * schedule.block_bytes / len(route)
    return routed
