"""A fabric that is up, inside its sandbox, ready for one run after another."""

import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial

from testbed.emulator import (
    evidence,
    fidelity,
    iperf,
    network,
    ovs,
    probes,
    sandbox,
    spraying,
    transport,
    wire,
)
from testbed.emulator.canary import Canary
from testbed.emulator.child import Child
from testbed.emulator.commands import TIMEOUT_S, wait_until
from testbed.emulator.counters import DROPS, QUEUE, SENT, Counters
from testbed.emulator.engine import DriverFactory
from testbed.emulator.shaping import Links
from testbed.emulator.trial import Observation, Trial
from testbed.emulator.watch import Recording, Watch
from testbed.fabric.failures import Dead, Epoch
from testbed.fabric.graph import Fabric, Route, link_shares
from testbed.fabric.rules import Routing
from testbed.fabric.walk import Packet
from testbed.workload.schedule import Flow, Stream

WIDE_OPEN_BPS = 10e9
CALIBRATION_S = 1.0
STREAM_START_FRAMES = 8


class Lab:
    """Lives as the sandbox's first process. `testbed.emulator.engine.Emulator` calls it."""

    def __init__(self, fabric: Fabric, datapath: str, driver: DriverFactory) -> None:
        sandbox.furnish()
        self._ovs = ovs.OpenVSwitch(datapath)
        self._pids = pids = network.build(fabric, self._ovs.datapath)
        self._agents = Child(
            "ranks' process", "testbed.emulator.ranks.agents:Agents", fabric.gpus, pids
        )
        ids = {name: network.datapath_id(fabric, name) for name in fabric.switches}
        self._driver = driver(fabric, ids)
        self._links = Links(fabric, pids)
        transport.tune(fabric, pids, timeout_s=1)
        self._counters = Counters(fabric, pids)
        self._iperf = iperf.Iperf(fabric, pids)
        self._watch = Watch(
            agents=self._agents,
            links=self._links,
            counters=self._counters,
            count_retransmits=partial(transport.retransmits, pids),
            check_health=self._check_health,
        )
        self._tags = 1
        self._proven_rates: dict[float, float] = {}

    @property
    def _fabric(self) -> Fabric:
        """At the rate that the links now have."""
        return self._links.fabric

    def environment(self) -> dict[str, str]:
        return {"datapath": self._ovs.datapath, "open_vswitch": ovs.version()}

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in sandbox.RUN_DIR.glob("*.log")}

    def trace(self, routing: Routing, packets: Sequence[Packet]) -> list[Route]:
        self._driver.install(routing, 1)
        self._enter(Epoch())
        return probes.trace(self._fabric, self._pids, packets, 1)

    def shortest_time_s(self, trial: Trial) -> float:
        """How long the jobs take when only the host limits them, judged from the first second."""
        trial = replace(trial, rate_bps=WIDE_OPEN_BPS)
        routes, timeout_s = self._set_up(trial)
        recording, _ = self._run(trial, self._farthest(trial, routes[0]), timeout_s, CALIBRATION_S)
        moved_bytes = max(float(recording.timing.arrivals[:, 2].sum()), wire.FRAME_PAYLOAD_BYTES)
        total_bytes = sum(flow.size_bytes for flow in trial.schedule.flows)
        return recording.timing.time_s * total_bytes / moved_bytes

    def measure(self, trial: Trial) -> Observation:
        routes, timeout_s = self._set_up(trial)
        farthest = self._farthest(trial, routes[0])
        ratios, lone_rates_bps = [self._prove_rate(farthest)], []
        for number, stream in trial.schedule.stream_flows.items():
            free_bps = self._fabric.lone_rate_bps(routes[0][number], trial.epochs[0].speeds)
            rate_bps = stream.limited_bps(self._fabric, free_bps)
            packet = trial.schedule.flows[number].packet
            lone_rates_bps.append(
                self._iperf.goodput_bps(packet, rate_bps, self._limit_bps(stream))
            )
            ratios.append(lone_rates_bps[-1] / rate_bps)
        recording, wrong = self._run(trial, farthest, timeout_s)
        totals = (recording.samples[-1] - recording.samples[0]).astype(int)
        worst_ratio = max(ratios, key=lambda ratio: abs(ratio - 1))
        return Observation(
            job_times_s=evidence.job_times_s(trial, recording),
            wrong=wrong,
            arrivals=recording.timing.arrivals,
            routes=routes,
            repairs_s=[None, *self._repairs_s(trial, recording)],
            timeout_s=timeout_s,
            stream_rates_bps=[
                8 * sent / recording.timing.time_s
                for sent in evidence.stream_bytes(self._fabric, trial, recording)
            ],
            lone_stream_rates_bps=lone_rates_bps,
            link_bytes=totals[:, SENT].tolist(),
            link_drops=totals[:, DROPS].tolist(),
            peak_queue_bytes=recording.samples[..., QUEUE].max(axis=0).astype(int).tolist(),
            evidence=evidence.gather(self._fabric, trial, routes, recording, worst_ratio),
            flow_tables={name: self._ovs.dump(name) for name in self._fabric.switches},
        )

    def _set_up(self, trial: Trial) -> tuple[list[list[Route]], float]:
        """Get ready for the first epoch. Return the routes in each, and TCP's timeout.

        Each failure is rehearsed on the idle fabric, so that probes can find the paths it leads to.
        """
        self._check_health()
        self._enter(Epoch())
        self._links.set_rate(trial.rate_bps)
        self._driver.install(trial.routing, trial.tags)
        flows = trial.schedule.flows
        found: dict[Dead, list[Route]] = {}
        for epoch, cut_off in zip(trial.epochs, trial.cut_off, strict=True):
            if epoch.dead not in found:
                self._enter(epoch)
                packets = [flow.packet for i, flow in enumerate(flows) if i not in cut_off]
                traced = iter(probes.trace(self._fabric, self._pids, packets, trial.tags))
                found[epoch.dead] = [
                    () if i in cut_off else next(traced) for i in range(len(flows))
                ]
        routes = [found[epoch.dead] for epoch in trial.epochs]
        self._enter(trial.epochs[0])
        self._ovs.widen_socket_buffers()
        if max(self._tags, trial.tags) > 1:
            spraying.stamp(self._pids, flows, trial.tags)
        self._tags = trial.tags
        queued_s = max(map(self._longest_queue_s, trial.epochs, routes))
        timeout_s = transport.retransmit_timeout_s(queued_s, expecting_loss=bool(trial.losses_s))
        transport.tune(self._fabric, self._pids, timeout_s)
        return routes, timeout_s

    def _enter(self, epoch: Epoch) -> None:
        self._links.enter(epoch)
        self._driver.wait_for(epoch.dead)
        self._ovs.forget_cached_flows()

    def _longest_queue_s(self, epoch: Epoch, routes: Sequence[Route]) -> float:
        """If every flow had its whole window waiting at one link."""
        return max(
            flows
            * transport.WINDOW_FRAMES
            * wire.frame_time_s(self._fabric.links[link].rate_bps * epoch.speeds.get(link, 1))
            for link, flows in link_shares(routes).items()
        )

    def _farthest(self, trial: Trial, routes: Sequence[Route]) -> Flow:
        """A flow that crosses the most switches, and if possible is never cut off."""
        flows, doomed = trial.schedule.flows, frozenset[int]().union(*trial.cut_off)

        def merit(i: int) -> tuple[bool, bool, int]:
            leaves_server = not self._fabric.same_server(flows[i].src, flows[i].dst)
            return leaves_server, i not in doomed, len(routes[i][0])

        return flows[max(range(len(flows)), key=merit)]

    def _prove_rate(self, flow: Flow) -> float:
        """iperf3's goodput over its path's rate. One pass serves every later run at that rate."""
        packet = Packet(flow.src, flow.dst, iperf.SOURCE_PORT, iperf.PORT)
        (route,) = probes.trace(self._fabric, self._pids, [packet], 1)
        if (
            rate_bps := self._fabric.lone_rate_bps(route, self._links.epoch.speeds)
        ) in self._proven_rates:
            return self._proven_rates[rate_bps]
        ratio = self._iperf.goodput_bps(packet, rate_bps) / rate_bps
        if abs(ratio - 1) <= fidelity.IPERF_TOLERANCE:
            self._proven_rates[rate_bps] = ratio
        return ratio

    def _limit_bps(self, stream: Stream) -> float:
        """As iperf3 takes it: 0 for none."""
        return (stream.limit or 0) * self._fabric.nic_rate_bps

    def _run(
        self, trial: Trial, watched: Flow, timeout_s: float, limit_s: float = math.inf
    ) -> tuple[Recording, dict[str, int]]:
        """Return the recording, and the number of wrong elements on each rank that has any."""
        gpus = self._fabric.gpus
        with ExitStack() as stack:
            stack.callback(self._check_health)  # if a daemon died, that is the cause to report
            self._agents.call("prepare", trial.schedule, trial.credited, timeout_s=TIMEOUT_S)
            self._drain()
            for number, stream in trial.schedule.stream_flows.items():
                self._start_stream(stack, trial.schedule.flows[number], self._limit_bps(stream))
            canary = stack.enter_context(
                closing(Canary(gpus[watched.src], gpus[watched.dst], self._pids))
            )
            recording = self._watch.run(trial, canary, timeout_s, limit_s)
        return recording, self._agents.call("finish", timeout_s=TIMEOUT_S)

    def _drain(self) -> None:
        wait_until(lambda: not self._counters.read()[:, QUEUE].any(), "the links to empty")

    def _start_stream(self, stack: ExitStack, flow: Flow, limit_bps: float) -> None:
        (nic,) = self._fabric.links_from(flow.src, "nic")
        enough = self._counters.read()[nic, SENT] + STREAM_START_FRAMES * wire.FRAME_BYTES
        stack.enter_context(self._iperf.stream(flow.packet, limit_bps))
        wait_until(lambda: self._counters.read()[nic, SENT] >= enough, f"{flow.tenant} to start")

    def _repairs_s(self, trial: Trial, recording: Recording) -> list[float | None]:
        repairs, times = self._driver.repairs(), []
        for before, epoch, at in zip(
            trial.epochs, trial.epochs[1:], recording.changed_at, strict=False
        ):
            waits = (done - at for done, dead in repairs if done > at and dead == epoch.dead)
            times.append(next(waits, None) if epoch.dead != before.dead else None)
        return times

    def _check_health(self) -> None:
        self._ovs.check()
        self._driver.check()
