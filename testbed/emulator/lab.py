"""Measure one trial after another on a fabric that is up, inside its sandbox."""

import math
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from testbed.emulator import evidence, fidelity, guests, iperf, probes, sandbox, transport, wire
from testbed.emulator.canary import Canary
from testbed.emulator.capture import Capture
from testbed.emulator.child import Child, borrow_terminal
from testbed.emulator.commands import TIMEOUT_S, wait_until
from testbed.emulator.counters import QUEUE, SENT, TIME, Counters
from testbed.emulator.engine import SET_UP_TIMEOUT_S, DriverFactory
from testbed.emulator.rig import Rig
from testbed.emulator.trial import Observation, Trial, Visit
from testbed.emulator.watch import Recording, Watch
from testbed.fabric.graph import Fabric, Route
from testbed.fabric.walk import Packet
from testbed.workload.schedule import Flow, Stream

WIDE_OPEN_BPS = 10e9
CALIBRATION_S = 1.0
STREAM_START_FRAMES = 8

Reading = NDArray[np.float64]
Outcome = TypeVar("Outcome")


class Lab:
    """Lives as the sandbox's first process. `testbed.emulator.engine.Emulator` calls it."""

    def __init__(self, fabric: Fabric, datapath: str, driver: DriverFactory) -> None:
        sandbox.furnish()
        nvlink_bps = min((x.rate_bps for x in fabric.links if x.kind == "nvlink"), default=0)
        self._agents = Child(
            "ranks' process",
            "testbed.emulator.ranks.agents:Agents",
            *(fabric.gpus, nvlink_bps / fabric.nic_rate_bps),
        )
        self._rig = Rig(fabric, datapath, driver)
        self._counters = Counters(fabric)
        self._iperf = iperf.Iperf(fabric)
        self._watch = Watch(
            agents=self._agents,
            links=self._rig.links,
            enter=self._rig.enter,
            counters=self._counters,
            count_retransmits=partial(transport.retransmits, fabric.gpus),
            check_health=self._rig.check_health,
            read_choices=self._rig.switches.choices,
        )
        self._proven_ratios: dict[object, float] = {}

    @property
    def _fabric(self) -> Fabric:
        return self._rig.fabric

    def environment(self) -> dict[str, str]:
        return self._rig.switches.environment()

    def logs(self) -> dict[str, str]:
        return {log.name: log.read_text(errors="replace") for log in sandbox.RUN_DIR.glob("*.log")}

    def hasten_end(self) -> None:
        self._rig.check_health()
        self._rig.switches.hasten_end()

    def set_up(self, trial: Trial) -> list[Route]:
        return self._rig.set_up(trial)[0]

    def trace(self, packets: Sequence[Packet], tags: int) -> list[Route]:
        return probes.trace(self._fabric, packets, tags)

    def explain(self, packet: Packet, link: int) -> str:
        return self._rig.switches.explain(packet, link)

    def open_console(self) -> None:
        from testbed.emulator.console import Console

        borrow_terminal()
        self._console = Console(self._rig.mininet, self._fabric, self._rig.switches)

    def console(self, verbs: dict[str, str]) -> str | None:
        return self._console.until(verbs)

    def read(self) -> Reading:
        return self._counters.read()

    def furnish(self) -> None:
        guests.furnish(self._fabric)

    def admit(self, trial: Trial) -> None:
        farthest = self._farthest(trial, self.set_up(trial))
        ratio, gpus = self._prove_rate(farthest), self._fabric.gpus
        self.furnish()
        canary = Canary(gpus[farthest.src], gpus[farthest.dst])
        self._guests = guests.Guests(self._rig, self._counters, trial, canary, ratio)

    def watch_guests(self, seconds: float) -> None:
        self._guests.watch(seconds)

    def dismiss(self) -> Visit:
        return self._guests.leave()

    def shortest_time_s(self, trial: Trial) -> float:
        """How long the jobs take when only the host limits them, judged from the first second."""
        trial = replace(trial, rate_bps=WIDE_OPEN_BPS)
        farthest = self._farthest(trial, self.set_up(trial))
        self._agents.send("prepare", trial.schedule, trial.credited, trial.rate_bps)
        recording, *_ = _to_the_end(self._run(trial, farthest, CALIBRATION_S))
        moved_bytes = max(float(recording.timing.arrivals[:, 2].sum()), wire.FRAME_PAYLOAD_BYTES)
        total_bytes = sum(flow.size_bytes for flow in trial.schedule.flows)
        return recording.timing.time_s * total_bytes / moved_bytes

    def measure(self, trial: Trial) -> Observation:
        return _to_the_end(self._measure(trial))

    def begin(self, trial: Trial) -> Reading:
        self._measuring = self._measure(trial)
        return next(self._measuring)

    def follow(self, seconds: float) -> Reading | Observation:
        until = time.monotonic() + seconds
        try:
            while (reading := next(self._measuring))[0, TIME] < until:
                pass
        except StopIteration as end:
            observation: Observation = end.value
            return observation
        return reading

    def _measure(self, trial: Trial) -> Generator[Reading, None, Observation]:
        routes = self._rig.set_up(trial)
        farthest = self._farthest(trial, routes[0])
        self._agents.send(
            "prepare", trial.schedule, trial.credited, trial.rate_bps
        )  # while iperf3 runs
        ratios, lone_rates_bps = [self._prove_rate(farthest)], []
        for number, stream in trial.schedule.stream_flows.items():
            free_bps = self._fabric.lone_rate_bps(routes[0][number], trial.epochs[0].speeds)
            rate_bps = stream.limited_bps(self._fabric, free_bps)
            packet = trial.schedule.flows[number].packet
            ratios.append(self._iperf_ratio(packet, rate_bps, self._limit_bps(stream)))
            lone_rates_bps.append(ratios[-1] * rate_bps)
        recording, wrong, captures = yield from self._run(trial, farthest)
        routes = self._rig.flowlet_routes(trial, routes, recording.choices)
        samples = recording.samples.copy()
        samples[..., TIME] -= recording.timing.start_s
        worst_ratio = max(ratios, key=lambda ratio: abs(ratio - 1))
        return Observation(
            job_times_s=evidence.job_times_s(trial, recording),
            finished=recording.timing.finished,
            step_times_s=recording.timing.step_times_s,
            start_s=recording.timing.start_s,
            wrong=wrong,
            arrivals=recording.timing.arrivals,
            samples=samples,
            routes=routes,
            repairs_s=[None, *self._repairs_s(trial, recording)],
            timeout_s=self._rig.timeout_s,
            stream_rates_bps=[
                8 * sent / recording.timing.time_s
                for sent in evidence.stream_bytes(self._fabric, trial, recording)
            ],
            lone_stream_rates_bps=lone_rates_bps,
            evidence=evidence.gather(self._fabric, trial, routes, recording, worst_ratio),
            flow_tables=self._rig.switches.dump(self._fabric.switches),
            datapath=self._rig.switches.datapath,
            captures=captures,
        )

    def _farthest(self, trial: Trial, routes: Sequence[Route]) -> Flow:
        """A flow that crosses the most switches, and if possible is never cut off."""
        flows, doomed = trial.schedule.flows, frozenset[int]().union(*trial.cut_off)

        def merit(i: int) -> tuple[bool, bool, int]:
            leaves_server = not self._fabric.same_server(flows[i].src, flows[i].dst)
            return leaves_server, i not in doomed, len(routes[i][0])

        return flows[max(range(len(flows)), key=merit)]

    def _prove_rate(self, flow: Flow) -> float:
        packet = Packet(flow.src, flow.dst, iperf.SOURCE_PORT, iperf.PORT)
        (route,) = self.trace([packet], 1)
        rate_bps = self._fabric.lone_rate_bps(route, self._rig.links.epoch.speeds)
        return self._iperf_ratio(packet, rate_bps, 0)

    def _iperf_ratio(self, packet: Packet, rate_bps: float, limit_bps: float) -> float:
        """iperf3's goodput over its path's rate. One pass serves every later run at that rate."""
        if (key := (packet.dst_port, rate_bps)) in self._proven_ratios:
            return self._proven_ratios[key]
        ratio = self._iperf.ratio(packet, rate_bps, limit_bps, self._rig.links.burst_frames)
        if abs(ratio - 1) <= fidelity.IPERF_TOLERANCE:
            self._proven_ratios[key] = ratio
        return ratio

    def _limit_bps(self, stream: Stream) -> float:
        """As iperf3 takes it: 0 for none."""
        return (stream.limit or 0) * self._fabric.nic_rate_bps

    def _run(
        self, trial: Trial, watched: Flow, limit_s: float = math.inf
    ) -> Generator[Reading, None, tuple[Recording, dict[str, int], list[bytes]]]:
        """Return the recording, the wrong elements on each rank that has any, and the captures.

        The agents have been told to prepare.
        """
        gpus = self._fabric.gpus
        with ExitStack() as stack:
            stack.callback(self._rig.check_health)  # if a daemon died, that is the cause to report
            captures = [
                stack.enter_context(closing(Capture(self._fabric, link))) for link in trial.captures
            ]
            self._agents.receive(SET_UP_TIMEOUT_S)
            wait_until(lambda: not self._counters.read()[:, QUEUE].any(), "the links to empty")
            if trial.flowlets:  # those of the check with iperf3
                self._rig.switches.forget_decisions()
            for number, stream in trial.schedule.stream_flows.items():
                self._start_stream(stack, trial.schedule.flows[number], self._limit_bps(stream))
            canary = stack.enter_context(closing(Canary(gpus[watched.src], gpus[watched.dst])))
            recording = yield from self._watch.run(
                trial, canary, captures, self._rig.timeout_s, limit_s
            )
            pcaps = [capture.pcap() for capture in captures]
        return (
            recording,
            self._agents.call("finish", recording.timing.finished, timeout_s=TIMEOUT_S),
            pcaps,
        )

    def _start_stream(self, stack: ExitStack, flow: Flow, limit_bps: float) -> None:
        (nic,) = self._fabric.links_from(flow.src, "nic")
        enough = self._counters.read()[nic, SENT] + STREAM_START_FRAMES * wire.FRAME_BYTES
        stack.enter_context(self._iperf.stream(flow.packet, limit_bps))
        wait_until(lambda: self._counters.read()[nic, SENT] >= enough, f"{flow.tenant} to start")

    def _repairs_s(self, trial: Trial, recording: Recording) -> list[float | None]:
        repairs, times = self._rig.driver.repairs(), []
        for before, epoch, at in zip(
            trial.epochs, trial.epochs[1:], recording.changed_at, strict=False
        ):
            waits = (done - at for done, dead in repairs if done > at and dead == epoch.dead)
            times.append(next(waits, None) if epoch.state != before.state else None)
        return times


def _to_the_end(steps: Generator[object, None, Outcome]) -> Outcome:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        outcome: Outcome = end.value
        return outcome
