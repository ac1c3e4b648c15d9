"""NVLink beside RoCE. It is not Ethernet, so a slice is copied, and takes its time on each link."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from testbed.fabric.elements import Path
from testbed.roce.counters import LinkCounters
from testbed.roce.plan import Plan
from testbed.roce.schedule import Schedule


class Copy(NamedTuple):
    path: Path
    """Into an NVSwitch, and out of it."""
    size_bytes: int
    on_sent: Callable[[], None]
    on_arrival: Callable[[], None]


class NvLinks:
    """Each link serves copies in the order of their coming. An NVSwitch cuts through."""

    def __init__(self, schedule: Schedule, plan: Plan) -> None:
        self._schedule, self._plan = schedule, plan
        links = [number for number, link in enumerate(plan.fabric.links) if link.kind == "nvlink"]
        self._busy_until, self._sent = dict.fromkeys(links, 0), dict.fromkeys(links, 0)
        self._speeds: Mapping[int, float] = {}
        self._stranded: list[Copy] = []

    def set_speeds(self, speeds: Mapping[int, float]) -> None:
        self._speeds, stranded, self._stranded = speeds, self._stranded, []
        for each in stranded:
            self.start(each)

    def start(self, copy: Copy) -> None:
        if not all(self._speeds.get(link, 1) for link in copy.path):
            return self._stranded.append(copy)
        first, now = copy.path[0], self._schedule.now
        time = self._time(first, copy)
        self._busy_until[first] = end = max(now, self._busy_until[first]) + time
        self._schedule.at(end, self._cross, copy)

    def read(self) -> Iterator[tuple[int, LinkCounters]]:
        return ((link, LinkCounters(sent)) for link, sent in self._sent.items())

    def _time(self, link: int, copy: Copy) -> int:
        return round(copy.size_bytes * self._plan.byte_time(link) / (self._speeds.get(link) or 1))

    def _cross(self, copy: Copy) -> None:
        (first, second), now = copy.path, self._schedule.now
        start = max(now - self._time(first, copy), self._busy_until[second])
        self._busy_until[second] = end = max(now, start + self._time(second, copy))
        self._schedule.at(end, self._leave, copy)

    def _leave(self, copy: Copy) -> None:
        for link in copy.path:
            self._sent[link] += copy.size_bytes
        latency = sum(self._plan.latencies[link] for link in copy.path)
        self._schedule.at(self._schedule.now + latency, lambda _: copy.on_arrival())
        copy.on_sent()
