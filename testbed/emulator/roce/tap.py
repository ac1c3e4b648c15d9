"""Record the frames between two nodes as their ports send them."""

from collections.abc import Iterable, Mapping

from testbed.emulator import wire
from testbed.emulator.measurement.capture import KEPT_BYTES, Captured
from testbed.roce.plan import Plan
from testbed.roce.port import Port

WHOLE_BYTES = 2**26
"""A port's frames are kept whole, ICRC and all, up to this much. After it only their headers."""


class Taps:
    """Each capture is of a cable and those parallel to it. This has the part that `ports` send."""

    def __init__(self, plan: Plan, ports: Mapping[int, Port], captures: Iterable[int]) -> None:
        self._plan = plan
        self._wanted = [
            [link ^ way for link in wire.parallel_links(plan.fabric, own) for way in (0, 1)]
            for own in captures
        ]
        self._taps = {link: _Tap() for own in self._wanted for link in own if link in ports}
        for link, tap in self._taps.items():
            ports[link].tap = tap.add

    def captured(self) -> list[list[Captured]]:
        """Their times are on the run's slowed clock, from its start."""
        return [
            [
                (*divmod(round(self._plan.seconds(moment) * 1e9), 10**9), length, kept)
                for link in own
                if link in self._taps
                for moment, length, kept in self._taps[link].frames
            ]
            for own in self._wanted
        ]


class _Tap:
    def __init__(self) -> None:
        self.frames: list[tuple[int, int, bytes]] = []
        self._room = WHOLE_BYTES

    def add(self, moment: int, frame: bytes) -> None:
        self._room -= len(frame)
        self.frames.append((moment, len(frame), frame if self._room > 0 else frame[:KEPT_BYTES]))
