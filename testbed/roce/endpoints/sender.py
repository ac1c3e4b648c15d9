"""The sending end of a reliable connection: RDMA WRITE, with pacing and go-back-N."""

import math
from collections import deque
from collections.abc import Callable

from testbed.roce import frames
from testbed.roce.counters import NicCounters
from testbed.roce.endpoints.congestion import Control
from testbed.roce.endpoints.nic import Nic
from testbed.roce.frames import EXTENSION, OPCODE, PSN, PSNS, Framer
from testbed.roce.plan import Plan
from testbed.roce.schedule import SECOND, Schedule, picoseconds
from testbed.transport import FRAME_BYTES, GAP_BYTES, PAYLOAD_BYTES

ACK_EVERY = 16  # frames, and whenever there is no more to send
MOST_UNACKNOWLEDGED = 2**15
"""A NIC has no window. This is far more than a fabric holds, and only bounds the memory."""

Segment = tuple[int, bytes, memoryview, bool]
"""An opcode, an RETH or nothing, the payload, and whether it ends its message."""


class Sender:
    def __init__(
        self, schedule: Schedule, plan: Plan, key: int, control: Control, counters: NicCounters
    ) -> None:
        """`key` names the memory that it writes to."""
        self._schedule, self._key, self._counters = schedule, key, counters
        self._control, self._any_order = control, plan.any_order
        self._timeout = picoseconds(plan.settings.timeout_s)
        self.on_message_sent: Callable[[], None] = lambda: None
        self.limit_bps = math.inf
        self.ticket = 0
        self._unsent: deque[Segment] = deque()
        self._unacknowledged: deque[Segment] = deque()
        self._requests: deque[tuple[int, int]] = deque()  # for an ACK: the PSN, and when
        self._psn = self._fresh_psn = self._address = 0
        self._paced_from = self._paced_bits = self._deadline = self._requested = 0
        self._timing, self._asleep_until = False, 0

    def connect(self, nic: Nic, framer: Framer) -> None:
        """It may be moved to another port at any time."""
        self._nic, self._framer, self.ticket = nic, framer, 0
        self._resume()

    def post(self, data: bytes) -> None:
        """Write a message, at the address where the last one ended."""
        key, address, size = self._key, self._address, len(data)
        view = memoryview(data)
        parts = [view[low : low + PAYLOAD_BYTES] for low in range(0, size, PAYLOAD_BYTES)]
        if self._any_order or size <= PAYLOAD_BYTES:  # each frame must say where its data goes
            for part in parts:
                reth = frames.RETH.pack(address, key, len(part))
                address += len(part)
                last = address == self._address + size
                self._unsent.append((frames.WRITE_ONLY, reth, part, last))
        else:
            reth = frames.RETH.pack(address, key, size)
            self._unsent.append((frames.WRITE_FIRST, reth, parts[0], False))
            self._unsent += [(frames.WRITE_MIDDLE, b"", part, False) for part in parts[1:-1]]
            self._unsent.append((frames.WRITE_LAST, b"", parts[-1], True))
        self._address += size
        self._resume()

    def next_frame(self, now: int) -> bytes | None:
        control, nic = self._control, self._nic
        if not self._unsent or len(self._unacknowledged) >= MOST_UNACKNOWLEDGED:
            self.ticket = 0
            return None
        if control.timer_s * SECOND <= now:
            self._catch_up(now)
        bit_time = SECOND / min(control.rate_bps, self.limit_bps)
        if (allowed := self._paced_from + int(self._paced_bits * bit_time)) > now:
            self._asleep_until = int(min(allowed, control.timer_s * SECOND + 1))
            nic.enlist(self, self._asleep_until)
            return None
        self._unacknowledged.append(segment := self._unsent.popleft())
        opcode, reth, payload, ends_message = segment
        psn, self._psn = self._psn, self._psn + 1
        self._counters.frames += 1
        self._counters.slowed_frames += control.rate_bps < nic.rate_bps
        if psn < self._fresh_psn:
            self._counters.resent_frames += 1
        else:
            self._fresh_psn = psn + 1
            if ends_message:
                self.on_message_sent()
        word = psn % PSNS
        if self._psn % ACK_EVERY == 0 or not self._unsent or now > self._requested:
            word |= frames.ACK_REQUEST
            self._note_request(psn, now)
        frame = self._framer.frame(opcode, word, reth, payload)
        # Having waited for another queue pair's frame, it may make up that much.
        self._paced_from = max(allowed, now - int(FRAME_BYTES * nic.byte_time))
        self._paced_bits = 8 * (len(frame) + GAP_BYTES)
        control.on_sent(now / SECOND, len(frame))
        nic.enlist(self, now)
        return frame

    def receive(self, frame: bytes) -> None:
        now = self._schedule.now
        self._catch_up(now)
        if frame[OPCODE] == frames.CNP:
            self._control.on_cnp(now / SECOND)
            return self._resume()
        nak = frame[EXTENSION] == frames.SEQUENCE_NAK  # it names the first that is missing
        first = self._psn - len(self._unacknowledged)
        arrived = (int.from_bytes(frame[PSN + 1 : EXTENSION]) + (not nak) - first) % PSNS
        if arrived > self._fresh_psn - first:  # overtaken by a later one
            return
        for _ in range(arrived):
            (self._unacknowledged or self._unsent).popleft()
        self._psn = max(self._psn, first + arrived)
        if arrived:
            self._deadline = now + self._timeout
        if nak:
            return self._go_back()
        sent = None
        while self._requests and self._requests[0][0] < first + arrived:
            _, sent = self._requests.popleft()
        if sent is not None:
            self._control.on_ack(now / SECOND, (now - sent) / SECOND)
        self._resume()

    def _resume(self) -> None:
        """If it was waiting for its rate, that may have changed."""
        if self._unsent and (not self.ticket or self._asleep_until > self._schedule.now):
            self._asleep_until = 0
            self._nic.enlist(self, self._schedule.now)

    def _catch_up(self, now: int) -> None:
        """The timer's calls are made late, when their effect is needed, but with their own time."""
        while (due_s := self._control.timer_s) * SECOND <= now:
            self._control.on_timer(due_s)

    def _note_request(self, psn: int, now: int) -> None:
        if not self._requests:
            self._deadline = now + self._timeout
        self._requests.append((psn, now))
        self._requested = now + self._timeout // 8  # a slow flow must not wait for its 16th frame
        if not self._timing:
            self._timing = True
            self._schedule.at(self._deadline, self._check_timeout)

    def _check_timeout(self, _: None) -> None:
        if self._requests and self._deadline <= self._schedule.now:
            self._counters.timeouts += 1
            self._go_back()
        self._timing = bool(self._requests)
        if self._timing:
            self._schedule.at(self._deadline, self._check_timeout)

    def _go_back(self) -> None:
        self._psn -= len(self._unacknowledged)
        self._unsent.extendleft(reversed(self._unacknowledged))
        self._unacknowledged.clear()
        self._requests.clear()
        self._resume()
