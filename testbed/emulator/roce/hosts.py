"""The process that holds every NIC and every rank's tensor."""

import gc
import socket
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from testbed.emulator.host.sandbox import network_of
from testbed.emulator.measurement.capture import Captured
from testbed.emulator.ranks.tensors import Tensors
from testbed.emulator.roce import cables
from testbed.emulator.roce.ranks import Ranks
from testbed.emulator.roce.tap import Taps
from testbed.engine import Table
from testbed.fabric.access import Access
from testbed.fabric.failures import Epoch
from testbed.roce.counters import LinkCounters, NicCounters
from testbed.roce.endpoints.nics import Nics
from testbed.roce.plan import Plan
from testbed.roce.schedule import Schedule
from testbed.workload.graph import Workload

PATIENCE_S = 3600  # the switches' process sleeps to keep the pace, and this one ends with it


class Reading(NamedTuple):
    links: Table
    delivered_bytes: Table
    """For each flow."""
    waiting: bool
    """Whether some operation is only waiting for its time."""


class Ending(NamedTuple):
    finished: bool
    operation_times_s: Table
    arrivals: Table
    started_s: list[float]
    wrong: dict[str, int]
    counters: NicCounters
    captured: list[list[Captured]]


def table(links: int, counters: Iterable[tuple[int, LinkCounters]]) -> Table:
    """A row for each link, with the sum of its counters."""
    found, (rows, values) = (
        np.zeros((links, len(LinkCounters._fields))),
        zip(*counters, strict=True),
    )
    np.add.at(found, list(rows), values)
    return found


class Hosts:
    """For each run: `prepare`, `enter`, `advance` as often as need be, and `finish`."""

    def __init__(self, tensor_bytes: int) -> None:
        self._tensors = Tensors()
        self._tensors.reserve(tensor_bytes)
        gc.disable()  # a collection would stall every NIC at once; `prepare` collects instead

    def connect(self) -> None:
        notes = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        notes.connect(cables.MEETING_PLACE)
        with network_of(cables.NICS):
            self._cables = cables.Cables(notes)

    def prepare(self, plan: Plan, workload: Workload, captures: list[int]) -> None:
        self._plan, self._started, schedule = plan, False, Schedule()
        self._nics = Nics(schedule, plan, workload.flows)
        self._tensors.reset(workload)
        self._ranks = Ranks(schedule, plan, workload, self._tensors, self._nics)
        ports = self._nics.ports
        self._taps = Taps(plan, ports, captures)
        receivers = {link ^ 1: port.receive for link, port in ports.items()}
        self._cables.attach(schedule, plan, ports, receivers, PATIENCE_S)
        gc.collect()

    def enter(self, epoch: Epoch, hashed: bool) -> None:
        access = Access(self._plan.fabric, epoch.dead, hashed)
        self._nics.enter(epoch.speeds, access)
        self._ranks.nvlinks.set_speeds(epoch.speeds)
        self._ranks.follow(access)

    def advance(self, until: int) -> Reading:
        ranks = self._ranks
        with self._hanging_up_on_error():
            if not self._started:
                self._started = True
                ranks.start()
            self._cables.run(until, ranks.finished)
        links = table(len(self._plan.latencies), (*self._nics.read(), *ranks.nvlinks.read()))
        return Reading(links, np.array(ranks.delivered_bytes, float), ranks.timers > 0)

    def finish(self) -> Ending:
        ranks = self._ranks
        return Ending(
            ranks.finished(),
            ranks.operation_times_s,
            ranks.arrivals,
            ranks.started_s,
            self._tensors.wrong() if ranks.finished() else {},
            self._nics.counters,
            self._taps.captured(),
        )

    @contextmanager
    def _hanging_up_on_error(self) -> Iterator[None]:
        """So that the switches' process stops waiting for frames, and reads the error."""
        try:
            yield
        except BaseException:
            self._cables.hang_up()
            raise
