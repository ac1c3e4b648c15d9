"""Loop the workload, publish what the counters show, and take commands between two readings."""

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from scenarios.hands_on.controls import Setting
from scenarios.journal import Journal
from scenarios.records import judged, measured_run
from testbed.emulator import wire
from testbed.emulator.counters import QUEUE, SENT, TIME
from testbed.emulator.engine import Emulator
from testbed.emulator.trial import Observation, Trial
from testbed.errors import HostError, InputError, JobError
from testbed.fabric.graph import Route

Change = Callable[[Setting], Setting]

TICK_S = 0.2
WINDOW_TICKS = 3
KEPT_S = 60
MOST_RECORDED = 64


class Live:
    """`loop` runs in one thread. Others may read `state` and `flows`, and call `request`."""

    def __init__(self, emulator: Emulator, setting: Setting, journal: Journal) -> None:
        self._emulator, self._journal, self.setting = emulator, journal, setting
        self._requests: SimpleQueue[tuple[Change, Future[None]]] = SimpleQueue()
        self._start = time.monotonic()
        self._plot: dict[str, deque[tuple[Any, ...]]] = {
            name: deque() for name in ("now", "iterations", "changes")
        }
        self._recorded: set[tuple[str, int]] = set()
        self._window: deque[NDArray[np.float64]] = deque(maxlen=WINDOW_TICKS + 1)
        self._links: list[tuple[float, int]] = []
        self._version = 0
        fabric, forecast = setting.plan.fabric, setting.forecast
        self._nics = [i for rank in setting.plan.job.ranks for i in fabric.links_from(rank, "nic")]
        if not (sent := sum(forecast.predict().link_bytes[nic] for nic in self._nics)):
            raise InputError("This workload never leaves a server, so there is nothing to watch.")
        job = forecast.plan.job
        # One iteration a second would be this many bytes on the NICs, and this bus bandwidth.
        self._busbw_per_byte = job.busbw_bps(1) / sent * wire.FRAME_PAYLOAD_BYTES / wire.FRAME_BYTES
        self.ideal_bps = job.busbw_bps(forecast.ideal_s)
        self._apply(setting)

    def request(self, change: Change) -> "Future[None]":
        """The future ends once the switches hold the change, or with the reason against it."""
        self._requests.put((change, done := Future[None]()))
        return done

    def loop(self) -> NoReturn:
        while True:
            self._obey()
            began_as = self._version
            self._window.clear()
            reading: NDArray[np.float64] | Observation = self._emulator.begin(_trial(self.setting))
            while not isinstance(reading, Observation):
                self._show(reading)
                self._obey()
                reading = self._emulator.follow(TICK_S)
            self._note("now", None)
            if reading.wrong:
                raise JobError(f"Data arrived wrong on {', '.join(reading.wrong)}.")
            if self._version == began_as:  # otherwise it ran under two settings, and times neither
                self._record(reading)
                if self.setting.trial.flowlets:  # only now is it known where they went
                    self._list_flows(self.setting, reading.routes[0])

    def _obey(self) -> None:
        with suppress(Empty):
            while True:
                change, done = self._requests.get_nowait()
                if not done.set_running_or_notify_cancel():
                    continue
                try:
                    wanted = change(self.setting)
                except (InputError, HostError) as refusal:
                    done.set_exception(refusal)
                    continue
                self._note("changes", _difference(self.setting, wanted))
                self._apply(wanted)
                done.set_result(None)

    def _apply(self, setting: Setting) -> None:
        self._list_flows(setting, self._emulator.set_up(_trial(setting)))

    def _list_flows(self, setting: Setting, routes: list[Route]) -> None:
        fabric = setting.plan.fabric
        self.flows = [
            [flow.src, flow.dst, flow.src_port, flow.tenant, [fabric.nodes_on(p) for p in route]]
            for flow, route in zip(setting.plan.schedule.flows, routes, strict=True)
            if not fabric.same_server(flow.src, flow.dst)
        ]
        self.setting = setting
        self._version += 1
        self._publish()

    def _show(self, reading: NDArray[np.float64]) -> None:
        self._window.append(reading)
        if len(self._window) > 1:
            moved = reading - self._window[0]
            speeds = moved[:, SENT] / moved[:, TIME]
            rates = [link.rate_bps / 8 for link in self.setting.forecast.plan.fabric.links]
            queues = np.mean([each[:, QUEUE] for each in list(self._window)[-2:]], axis=0)
            shares = (speeds / rates).round(2).tolist()
            self._links = list(zip(shares, queues.astype(int).tolist(), strict=True))
            self._note("now", round(speeds[self._nics].sum() * self._busbw_per_byte))

    def _record(self, seen: Observation) -> None:
        """The Result keeps the first valid iteration of each setting."""
        setting, fidelity = self.setting, judged(seen.evidence)
        busbw_bps = setting.forecast.plan.job.busbw_bps(seen.job_times_s[0])
        self._note("iterations", None if fidelity.reasons else busbw_bps, fidelity.reasons)
        key = (setting.name, setting.plan.seed)
        if (
            not fidelity.reasons
            and key not in self._recorded
            and len(self._recorded) < MOST_RECORDED
        ):
            self._recorded.add(key)
            self._journal.add(measured_run(setting.plan, setting.forecast, [seen], fidelity), 0)

    def _note(self, series: str, *values: object) -> None:
        now = round(time.monotonic() - self._start, 2)
        self._plot[series].append((now, *values))
        for points in self._plot.values():
            while points and points[0][0] < now - KEPT_S:
                points.popleft()
        self._publish()

    def _publish(self) -> None:
        self.state = {
            "version": self._version,
            "routing": self.setting.routing,
            "seed": self.setting.plan.seed,
            "cuts": self.setting.cuts,
            "links": self._links,
            **{name: list(points) for name, points in self._plot.items()},
        }


def _trial(setting: Setting) -> Trial:
    return replace(setting.trial, steerable=True)


def _difference(before: Setting, after: Setting) -> str:
    if cut := set(before.cuts) ^ set(after.cuts):
        return "{}-{} {}".format(*cut.pop(), "cut" if after.dead > before.dead else "restored")
    return after.routing if after.plan.seed == before.plan.seed else f"seed {after.plan.seed}"
