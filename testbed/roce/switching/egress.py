"""A switch's port, with its queue and its PFC watchdog."""

from collections import deque
from collections.abc import Callable

from testbed.roce import frames
from testbed.roce.plan import Plan
from testbed.roce.port import Port
from testbed.roce.schedule import NEVER, Schedule, picoseconds
from testbed.roce.switching.buffer import Account, Buffer
from testbed.transport import GAP_BYTES

Way = Callable[[bytes, Account], None]
"""Sends a frame on, given the account of the link that it came by."""


class Egress(Port):
    buffer: Buffer
    """Set once all of the switch's ports exist."""

    def __init__(
        self, schedule: Schedule, plan: Plan, link: int, on_stall: Callable[["Egress"], None]
    ) -> None:
        """`on_stall` is called when the watchdog is about to drop the queue."""
        super().__init__(schedule, plan, link)
        self.queue: deque[tuple[bytes, Account]] = deque()
        self.queued = self.peak = self.marks = self.last_sent = 0
        self._watchdog = picoseconds(plan.settings.watchdog_s or 0)
        self._on_stall, self._watching, self._paused_since = on_stall, False, 0

    def offer(self, frame: bytes, account: Account) -> None:
        now, size = self.schedule.now, len(frame)
        if self.due == NEVER and now >= self.busy_until and now >= self.paused_until:
            self.sent_bytes += (size + GAP_BYTES) * self.up
            self.last_sent = now
            return self.transmit(frame, now)
        if not self.buffer.admit(account, size, self.queued):
            self.drops += 1
            return
        self.queue.append((frame, account))
        self.queued += size
        if self.queued > self.peak:
            self.peak = self.queued
        if self.due == NEVER:
            self.wake(now)

    def offer_control(self, frame: bytes, _: Account) -> None:
        self.send_control(frame)

    def send_data(self, now: int) -> None:
        if self.queue:
            frame, account = self.queue.popleft()
            self.queued -= len(frame)
            if self.buffer.marks(frame, self.queued):
                frame = frames.marked(frame)
                self.marks += 1
            self.sent_bytes += (len(frame) + GAP_BYTES) * self.up
            self.last_sent = now
            self.transmit(frame, now)
            self.buffer.release(account, len(frame))
            if self.queue:
                self.wake(now)

    def set_speed(self, share: float) -> None:
        super().set_speed(share)
        if not share:
            self._drop_queue()

    def pause(self, quanta: int) -> None:
        if quanta and (now := self.schedule.now) >= self.paused_until:
            self._paused_since = now
            if self._watchdog and not self._watching:
                self._watching = True
                self.schedule.at(now + self._watchdog, self._watch)
        super().pause(quanta)

    def _watch(self, _: None) -> None:
        """Drop the queue each time that the port has been paused for so long without a break."""
        if (now := self.schedule.now) >= self.paused_until:
            self._watching = False
            return
        if now >= self._paused_since + self._watchdog:
            self._paused_since = now
            if self.queue:
                self._on_stall(self)
                self._drop_queue()
        self.schedule.at(self._paused_since + self._watchdog, self._watch)

    def _drop_queue(self) -> None:
        self.drops += len(self.queue)
        self.queued = 0
        while self.queue:
            frame, account = self.queue.popleft()
            self.buffer.release(account, len(frame))
