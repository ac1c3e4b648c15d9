"""One port of a NIC: it serves its queue pairs in turn, and hands each what arrives for it."""

from collections.abc import Mapping
from heapq import heappop, heappush
from itertools import count
from typing import Protocol
from zlib import crc32

from testbed.fabric.elements import Prefix
from testbed.roce import frames
from testbed.roce.counters import NicCounters
from testbed.roce.frames import HEAD, PAUSE_TYPE, PSN, RIGHT_CRC, TYPE
from testbed.roce.plan import Plan
from testbed.roce.port import Port, Receive
from testbed.roce.schedule import NEVER, Schedule
from testbed.transport import GAP_BYTES

_TICKETS = count(1)


class Source(Protocol):
    ticket: int
    """Its place in a NIC's line. An older one no longer counts."""

    def next_frame(self, now: int) -> bytes | None: ...


class Nic(Port):
    def __init__(
        self,
        schedule: Schedule,
        plan: Plan,
        link: int,
        addresses: Prefix,
        queue_pairs: Mapping[int, Receive],
        counters: NicCounters,
    ) -> None:
        super().__init__(schedule, plan, link)
        self._addresses, self._queue_pairs, self._counters = addresses, queue_pairs, counters
        self._line: list[tuple[int, int, Source]] = []
        self._heads: dict[bytes, tuple[int, Receive | None]] = {}
        self.lost_inbound = 0

    def enlist(self, source: Source, when: int) -> None:
        """Ask the source for a frame at that time, or after those that have waited longer."""
        source.ticket = next(_TICKETS)
        heappush(self._line, (when, source.ticket, source))
        self.wake(when)

    def send_data(self, now: int) -> None:
        line = self._line
        self.due = now  # while this runs, a source that enlists need not wake the port
        while line and line[0][0] <= now and self.busy_until <= now:
            _, ticket, source = heappop(line)
            if ticket == source.ticket and (frame := source.next_frame(now)):
                self.sent_bytes += (len(frame) + GAP_BYTES) * self.up
                self.transmit(frame, now)
        self.due = NEVER
        if line:
            self.wake(line[0][0])

    def receive(self, frame: bytes) -> None:
        if not self.up:
            self.lost_inbound += frame[frames.TOS] & frames.DSCP_BITS == frames.DATA
        elif frame[TYPE] == PAUSE_TYPE:
            self.pause(frames.quanta_of(frame))
        else:
            crc, take = self._heads.get(frame[HEAD]) or self._learn(frame)
            if take and crc32(frame[PSN:], crc) == RIGHT_CRC:
                take(frame)
            else:
                self._counters.bad_frames += 1

    def _learn(self, frame: bytes) -> tuple[int, Receive | None]:
        _, dst, _, _ = frames.ADDRESSING.unpack(frame[frames.FLOW])
        ours = not (dst ^ self._addresses.address) >> 32 - self._addresses.length
        take = self._queue_pairs.get(int.from_bytes(frame[PSN - 3 : PSN])) if ours else None
        self._heads[frame[HEAD]] = found = frames.head_crc(frame[HEAD]), take
        return found
