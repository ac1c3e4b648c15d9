"""The event loop that moves slices between ranks and reduces them."""

import select
import socket
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from testbed.emulator.ranks.streams import Slice, Stream
from testbed.emulator.ranks.tensors import ELEMENT
from testbed.errors import JobError

HEARTBEAT_S = 0.005  # the loop wakes at least this often, so a long gap means it was held up


@dataclass(frozen=True, kw_only=True)
class Timing:
    time_s: float
    moved_bytes: int
    asleep_s: float
    """How long the loop had nothing to do."""
    gaps_s: list[float]
    """Each time between two wake-ups that exceeded two heartbeats."""


class Exchange:
    """One loop serves every rank, but data gets from one to another only through the sockets."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams
        self._poll = select.epoll()
        self._by_fd = {s.fileno(): x for x in streams for s in (x.sender, x.receiver)}
        self._unfinished = len(streams)
        self._moved_bytes = 0
        self._buffer = memoryview(bytearray(2**20))
        for stream in streams:
            stream.sender.setblocking(False)
            stream.receiver.setblocking(False)
            self._poll.register(stream.sender, select.EPOLLOUT | select.EPOLLET)
            self._poll.register(stream.receiver, select.EPOLLIN)
            self._wake_for_next_slice(stream)

    def run(self, *, patience_s: float, limit_s: float = float("inf")) -> Timing:
        """Run to the end, or to `limit_s`. Raise if no slice arrives for `patience_s`."""
        start = woke = progressed = time.monotonic()
        asleep, gaps, moved = 0.0, [], 0
        with self._poll:
            while self._unfinished and woke - start < limit_s:
                before = time.monotonic()
                events = self._poll.poll(HEARTBEAT_S)
                now = time.monotonic()
                asleep += min(now - before, HEARTBEAT_S)
                if now - woke > 2 * HEARTBEAT_S:
                    gaps.append(now - woke)
                woke = now
                for fd, _ in events:
                    self._serve(fd)
                if self._moved_bytes > moved:
                    moved, progressed = self._moved_bytes, now
                elif now - progressed > patience_s:
                    raise JobError(f"No data arrived for {patience_s:.0f} s. {self._blame()}")
            time_s = time.monotonic() - start
        return Timing(time_s=time_s, moved_bytes=moved, asleep_s=asleep, gaps_s=gaps)

    def _serve(self, fd: int) -> None:
        stream = self._by_fd[fd]
        if fd == stream.sender.fileno():
            self._send(stream)
        else:
            self._receive(stream)

    def _send(self, stream: Stream) -> None:
        while stream.unsent and not (piece := stream.unsent[0]).waits_for:
            assert piece.source is not None
            try:
                sent = stream.sender.send(piece.source.data.cast("B")[stream.sent_of_slice :])
            except BlockingIOError:
                return
            except OSError as error:
                raise _broken(stream, error) from None
            stream.sent_of_slice += sent
            if stream.sent_of_slice == piece.size_bytes:
                stream.unsent.popleft().source = None
                stream.sent_of_slice = 0

    def _receive(self, stream: Stream) -> None:
        try:
            count = stream.receiver.recv_into(self._buffer)
        except OSError as error:
            raise _broken(stream, error) from None
        if not count:
            raise _broken(stream, "closed early")
        inbox = stream.inbox
        inbox += self._buffer[:count]
        while stream.unreceived and len(inbox) >= stream.unreceived[0].size_bytes:
            piece = stream.unreceived.popleft()
            self._apply(piece, inbox[: piece.size_bytes])
            del inbox[: piece.size_bytes]
        if stream.unreceived:
            self._wake_for_next_slice(stream)
        else:
            self._poll.unregister(stream.receiver)
            self._unfinished -= 1

    def _apply(self, piece: Slice, data: bytearray) -> None:
        values = np.frombuffer(data, ELEMENT)
        if piece.target is None:
            piece.unblocks[0].source = values
        elif piece.add:
            piece.target += values
        else:
            piece.target[:] = values
        self._moved_bytes += piece.size_bytes
        for waiting in piece.unblocks:
            waiting.waits_for -= 1
            self._send(waiting.stream)

    @staticmethod
    def _wake_for_next_slice(stream: Stream) -> None:
        missing = stream.unreceived[0].size_bytes - len(stream.inbox)
        stream.receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, missing)

    def _blame(self) -> str:
        """Name the ranks at which most of the connections that hold data start or end."""
        held = [stream.flow for stream in self._streams if stream.is_holding_data]
        ends = Counter(rank for flow in held for rank in (flow.src, flow.dst))
        stuck = [rank for rank, count in ends.items() if count == max(ends.values())]
        flows = [f"{flow.src} to {flow.dst}" for flow in held]
        return f"Stuck: {_some(stuck)}. Data is held up from {_some(flows)}."


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if names[6:] else "")


def _broken(stream: Stream, cause: object) -> JobError:
    return JobError(f"The connection from {stream.flow.src} to {stream.flow.dst} broke: {cause}.")
