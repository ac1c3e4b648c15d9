"""Time, as a number that jumps from one event to the next."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from typing import Any

SECOND = 10**12
"""Times are whole picoseconds of real hardware, so they are the same however slowly they pass."""
NEVER = 2**62

Event = tuple[int, int, Any, Any]
"""A time, an order among events at that time, a function and its argument."""


def picoseconds(seconds: float) -> int:
    return round(min(seconds * SECOND, NEVER))


class Schedule:
    def __init__(self) -> None:
        self.now = 0
        self.events: list[Event] = []
        self._order = count()

    @property
    def due(self) -> int:
        return self.events[0][0] if self.events else NEVER

    def at(self, when: int, action: Callable[[Any], object], argument: object = None) -> None:
        heappush(self.events, (when, next(self._order), action, argument))

    def run(self, before: int) -> None:
        events = self.events
        while events and events[0][0] < before:
            self.now, _, action, argument = heappop(events)
            action(argument)
