"""The sending end of a link, in a NIC or a switch."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from functools import partial
from heapq import heappush

from testbed.roce import frames
from testbed.roce.plan import Plan
from testbed.roce.schedule import NEVER, Event, Schedule
from testbed.transport import GAP_BYTES

Receive = Callable[[bytes], None]
LINK_BITS = 20
_PRIME = 65_521


def link_of(order: int) -> int:
    """The link of a frame's arrival, from the event's order."""
    return ~order % (1 << LINK_BITS)


class Port(ABC):
    """It keeps its own time: a frame starts when the last has ended, however late the host is.

    A pause frame goes first, then other control frames, and then data.
    """

    def __init__(self, schedule: Schedule, plan: Plan, link: int) -> None:
        self.schedule, self.link = schedule, link
        self.far_end: object = None
        """What receives its frames, or whatever `carry` needs to know of it."""
        self.carry: Callable[[Event], None] = partial(heappush, schedule.events)
        """Takes each frame's arrival at the far end. Replace it if that has another schedule."""
        self.tap: Callable[[int, bytes], None] | None = None
        self.rate_bps = plan.rates_bps[link]
        self.byte_time = self._full_byte_time = plan.byte_time(link)
        self.up = True
        self.busy_until = self.paused_until = 0
        self.due = NEVER
        """When it will next look for something to send."""
        self.sent_bytes = self.drops = self.pauses = self._paused = 0
        self._latency, self._salt = plan.latencies[link], pow(3 + plan.seed % 999, link + 9, _PRIME)
        self._pause_frame = b""
        self._control: deque[bytes] = deque()

    @abstractmethod
    def send_data(self, now: int) -> None:
        """The link is free. Transmit a frame if there is one, and `wake` for the next."""

    @property
    def paused_time(self) -> int:
        return self._paused - max(0, self.paused_until - self.schedule.now)

    def set_speed(self, share: float) -> None:
        """At 0 the link is down, and loses all that it is given."""
        self.byte_time, self.up = self._full_byte_time / (share or 1), bool(share)
        if not share:
            self.pause(0)

    def transmit(self, frame: bytes, now: int) -> None:
        self.busy_until = now + round((len(frame) + GAP_BYTES) * self.byte_time)
        if not self.up:
            self.drops += frame[frames.TOS] & frames.DSCP_BITS == frames.DATA
            return
        if self.tap:
            self.tap(now, frame)
        # Frames that arrive together are taken in a scrambled order, so that no port is favoured.
        arrival = self.busy_until + self._latency
        order = ~(arrival * self._salt % _PRIME << LINK_BITS | self.link)
        self.carry((arrival, order, self.far_end, frame))

    def send_control(self, frame: bytes) -> None:
        if (now := self.schedule.now) >= self.busy_until and self.due == NEVER:
            self.transmit(frame, now)
        else:
            self._control.append(frame)
            self.wake(now)

    def send_pause(self, quanta: int) -> None:
        """It replaces one that has not left yet."""
        self._pause_frame = frames.pause(self.link, quanta)
        self.wake(self.schedule.now)

    def pause(self, quanta: int) -> None:
        """The far end has sent a pause frame."""
        now = self.schedule.now
        until = now + round(quanta * frames.QUANTUM_BYTES * self._full_byte_time)
        self._paused += until - max(now, self.paused_until)
        self.paused_until = until
        self.pauses += bool(quanta)
        self.wake(now)

    def wake(self, when: int) -> None:
        if when < self.busy_until:
            when = self.busy_until
        if when < self.due:
            self.due = when
            self.schedule.at(when, self._serve, when)

    def _serve(self, now: int) -> None:
        if now != self.due:  # an earlier call took this one's place
            return
        self.due = NEVER
        if self._pause_frame or self._control:
            frame, self._pause_frame = self._pause_frame or self._control.popleft(), b""
            self.transmit(frame, now)
            self.wake(now)
        elif now < self.paused_until:
            self.wake(self.paused_until)
        else:
            self.send_data(now)
