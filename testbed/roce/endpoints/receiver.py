"""The receiving end of a reliable connection: ACKs, NAKs and CNPs."""

from collections.abc import Callable

from testbed.roce import frames
from testbed.roce.counters import NicCounters
from testbed.roce.endpoints.nic import Nic
from testbed.roce.frames import EXTENSION, MARKED, OPCODE, PSN, PSNS, RETH, TOS, Framer
from testbed.roce.plan import Plan
from testbed.roce.schedule import SECOND, Schedule, picoseconds

NAK_INTERVAL = 500 * SECOND // 10**6
"""Before it asks for the same frame again."""
_WITH_RETH = (frames.WRITE_FIRST, frames.WRITE_ONLY)
_ENDING = (frames.WRITE_LAST, frames.WRITE_ONLY)


class Receiver:
    """After a gap it drops all and sends a NAK, unless it takes frames in any order."""

    def __init__(self, schedule: Schedule, plan: Plan, counters: NicCounters) -> None:
        self._schedule, self._counters, self._any_order = schedule, counters, plan.any_order
        self._cnp_interval = picoseconds(plan.settings.cnp_interval_s)
        self.write: Callable[[int, bytes], None] = lambda address, payload: None
        """Is given each payload once, in order."""
        self.delivered_bytes = 0
        self._expected = self._address = self._messages = 0
        self._early: dict[int, bytes] = {}
        self._nak_allowed = self._cnp_allowed = 0
        self._cnp_waiting = False

    def connect(self, nic: Nic, framer: Framer) -> None:
        self._nic, self._framer = nic, framer

    def receive(self, frame: bytes) -> None:
        if frame[TOS] & MARKED == MARKED and not self._cnp_waiting:
            self._cnp_waiting = True
            self._schedule.at(max(self._schedule.now, self._cnp_allowed), self._send_cnp)
        ahead = (int.from_bytes(frame[PSN + 1 : EXTENSION]) - self._expected) % PSNS
        if not ahead:
            requested = self._take(frame)
            while self._expected in self._early:
                requested |= self._take(self._early.pop(self._expected))
            self._nak_allowed = 0
            if requested:
                self._answer(frames.ACK, self._expected - 1)
        elif ahead >= PSNS // 2:  # it has come before
            if frame[PSN] >> 7:
                self._answer(frames.ACK, self._expected - 1)
        elif self._any_order:
            self._early[self._expected + ahead] = frame
        elif self._schedule.now >= self._nak_allowed:
            self._nak_allowed = self._schedule.now + NAK_INTERVAL
            self._counters.naks += 1
            self._answer(frames.SEQUENCE_NAK, self._expected)

    def _take(self, frame: bytes) -> int:
        """Return whether it asks for an ACK."""
        start = EXTENSION
        if frame[OPCODE] in _WITH_RETH:
            self._address, start = RETH.unpack_from(frame, start)[0], start + RETH.size
        self.write(self._address, payload := frame[start:-4])
        self._address += len(payload)
        self.delivered_bytes += len(payload)
        self._expected += 1
        self._messages += frame[OPCODE] in _ENDING
        return frame[PSN] >> 7

    def _answer(self, syndrome: int, psn: int) -> None:
        aeth = (syndrome << 24 | self._messages % PSNS).to_bytes(4)
        self._nic.send_control(self._framer.frame(frames.ACKNOWLEDGE, psn % PSNS, aeth))

    def _send_cnp(self, _: None) -> None:
        """At most one in each interval, for all the marks since the last."""
        self._cnp_waiting, self._cnp_allowed = False, self._schedule.now + self._cnp_interval
        self._counters.cnps += 1
        self._nic.send_control(self._framer.frame(frames.CNP, 0, bytes(16)))
