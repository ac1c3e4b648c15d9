"""A scheduled fabric: frames wait at their first leaf until their last port asks for them."""

from collections import deque
from collections.abc import Callable

from testbed.roce import frames
from testbed.roce.port import Port
from testbed.roce.switching.buffer import Account, Buffer
from testbed.roce.switching.egress import Egress, Way
from testbed.transport import GAP_BYTES, LARGEST_BYTES

GRANT_BYTES = LARGEST_BYTES
REQUEST_GAP_FRAMES = 8

Send = Callable[[bytes], None]
"""Sends a credit frame on from this switch."""


class VirtualQueue:
    """A leaf's queue for one destination.

    Requests and grants give totals so far, so a later one makes up for one that is lost. ECN
    does not read this queue: when it fills, PFC stops the NIC.
    """

    def __init__(self, buffer: Buffer, port: Port, src: int, dst: int, send: Send) -> None:
        """Grants find their way back by `src`, the address of the NIC on this leaf's `port`."""
        self._buffer, self._ends, self._send = buffer, (src, dst), send
        self._schedule = port.schedule
        self._gap = round(REQUEST_GAP_FRAMES * LARGEST_BYTES * port.byte_time)
        self._queue: deque[tuple[bytes, Account, Way]] = deque()
        self._taken = self._sent = self._asked = 0
        self._resting = False

    def offer(self, onward: Way, frame: bytes, account: Account) -> None:
        if not self._buffer.admit(account, len(frame), self._taken - self._sent):
            account.drops += 1
            return
        self._queue.append((frame, account, onward))
        self._taken += len(frame) + GAP_BYTES
        if not self._resting:
            self._ask(None)

    def on_grant(self, total_bytes: int) -> None:
        while self._sent < total_bytes and self._queue:
            frame, account, onward = self._queue.popleft()
            self._sent += len(frame) + GAP_BYTES
            self._buffer.release(account, len(frame))
            onward(frame, account)

    def ask_again(self) -> None:
        if self._queue:
            self._send(frames.credit(frames.REQUEST, *self._ends, self._asked))

    def _ask(self, _: None) -> None:
        self._resting = self._taken > self._asked
        if self._resting:
            self._asked = self._taken
            self._schedule.at(self._schedule.now + self._gap, self._ask)
            self._send(frames.credit(frames.REQUEST, *self._ends, self._asked))


class Scheduler:
    """Grants one port's rate to the queues that ask for it, a frame to each in turn.

    If the fabric cannot keep up, it waits: only two round trips' worth may be on its way.
    """

    def __init__(self, port: Egress, round_trip: int, send: Send) -> None:
        self._port, self._schedule, self._send = port, port.schedule, send
        self._window, self._patience = 2 * round_trip / port.byte_time, 8 * round_trip
        self._wanted: dict[tuple[int, int], int] = {}
        self._granted: dict[tuple[int, int], int] = {}
        self._turns: deque[tuple[int, int]] = deque()
        self._coming = self._heard = 0
        self._granting = False

    def on_request(self, src: int, dst: int, total_bytes: int) -> None:
        wanted, granted = self._wanted.get((src, dst), 0), self._granted.setdefault((src, dst), 0)
        if total_bytes <= wanted:  # asked again, so a grant may have been lost
            return self._send(frames.credit(frames.GRANT, dst, src, granted))
        self._wanted[src, dst] = total_bytes
        if wanted == granted:
            self._turns.append((src, dst))
        if not self._granting:
            self._grant(None)

    def offer(self, frame: bytes, account: Account) -> None:
        self._coming -= len(frame) + GAP_BYTES
        self._heard = self._schedule.now
        self._port.offer(frame, account)

    def forget(self) -> None:
        """Stop waiting for what was granted. It may have been lost."""
        self._coming = 0

    def _grant(self, _: None) -> None:
        now, size, port = self._schedule.now, GRANT_BYTES, self._port
        self._granting = bool(self._turns)
        if not self._turns:
            return
        if self._coming + port.queued < self._window:
            src, dst = ends = self._turns.popleft()
            size = min(size, self._wanted[ends] - self._granted[ends])
            self._granted[ends] += size
            self._coming += size
            self._heard = now
            if self._granted[ends] < self._wanted[ends]:
                self._turns.append(ends)
            self._send(frames.credit(frames.GRANT, dst, src, self._granted[ends]))
        elif now > self._heard + self._patience:
            self.forget()
        self._schedule.at(now + round(size * port.byte_time), self._grant)
