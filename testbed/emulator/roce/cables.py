"""Carry frames between the NICs' process and the switches', and keep their schedules in step.

Each NIC's cable is a veth pair. No frame can arrive sooner after it was sent than the shortest
cable allows, so both processes may run that far without hearing from each other. Then they hand
over what they have sent. So no frame is ever read too late, however the host delays either one.
"""

import socket
import struct
from collections.abc import Callable, Mapping
from contextlib import suppress
from heapq import heappush

from testbed.emulator.host import sandbox
from testbed.emulator.host.commands import batch
from testbed.emulator.wire import ALL_PROTOCOLS
from testbed.errors import HostError
from testbed.fabric.graph import Fabric
from testbed.roce import frames
from testbed.roce.plan import Plan
from testbed.roce.port import Port, Receive, link_of
from testbed.roce.schedule import Event, Schedule
from testbed.transport import GAP_BYTES, LARGEST_BYTES

NICS = "nics"
"""The network namespace of the NICs' ends."""
MEETING_PLACE = str(sandbox.RUN_DIR / "roce")

TRAILER = struct.Struct("=qq")
"""After a frame, where its FCS would be: the time and the order of its arrival."""
NOTE = struct.Struct("=qI??")
"""When the writer next has work, how many frames it sent, whether more follow, and if to stop."""
MTU = LARGEST_BYTES + TRAILER.size
FRAME_MEMORY = 10_000  # what the kernel counts against a socket for a full frame, at most


class Silence(Exception):
    """The other process has failed, or does not answer."""


def lay(fabric: Fabric) -> None:
    sandbox.make_networks([NICS])
    with sandbox.network_of(NICS):
        sandbox.disable_ipv6()
    links = nic_links(fabric)

    def end(link: int) -> str:
        return f"name {_interface(link)} mtu {MTU}"

    batch("ip", (f"link add {end(x ^ 1)} type veth peer {end(x)} netns {NICS}" for x in links))
    with sandbox.network_of(NICS):
        batch("ip", (f"link set dev {_interface(x)} up" for x in links))
    batch("ip", (f"link set dev {_interface(x ^ 1)} up" for x in links))


def nic_links(fabric: Fabric) -> list[int]:
    return sorted({port.link for gpu in fabric.gpus.values() for port in gpu.ports})


def _interface(link: int) -> str:
    """The one that the link leaves by."""
    return f"link{link}"


class Cables:
    """One process's ends of the cables, which are in this thread's network namespace."""

    def __init__(self, notes: socket.socket) -> None:
        self._notes = notes
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, ALL_PROTOCOLS)
        sandbox.widen_receive_buffer(self._socket, 2**23)
        # One batch may be written while the one before is still unread. Both ends have one size.
        room = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
        self._batch = min(room // FRAME_MEMORY // 2, 256)
        _set_timeout(self._socket, 5)
        self._outbox: list[Event] = []
        self.exchanges = 0

    def attach(
        self,
        schedule: Schedule,
        plan: Plan,
        ports: Mapping[int, Port],
        receivers: Mapping[int, Receive],
        patience_s: float,
    ) -> None:
        """`ports` are this end's, and `receivers` take what comes by the opposite links."""
        self._schedule, self._receivers = schedule, receivers
        self._outbox.clear()
        for link, port in ports.items():
            port.carry, port.far_end = self._outbox.append, (_interface(link), 0)
        shortest = frames.SHORTEST_BYTES + GAP_BYTES
        self._lookahead = min(
            plan.latencies[link] + max(1, int(shortest * plan.byte_time(link)))
            for link in (*ports, *receivers)
        )
        _set_timeout(self._notes, patience_s)

    def run(
        self, until: int, done: Callable[[], bool], pace: Callable[[int], None] | None = None
    ) -> bool:
        """Both processes call this together. Return whether either was `done` before that time."""
        schedule = self._schedule
        while True:
            start, stopped = self._exchange(done())
            if stopped:
                return True
            if pace:
                pace(min(start, until))
            if start >= until:
                schedule.now = until
                return False
            schedule.run(min(start + self._lookahead, until))

    def hang_up(self) -> None:
        with suppress(OSError):
            self._notes.shutdown(socket.SHUT_RDWR)

    def _exchange(self, stop: bool) -> tuple[int, bool]:
        """Return when either process next has work, and whether either wants to stop."""
        outbox, send, pack = self._outbox, self._socket.sendto, TRAILER.pack
        start, more = self._schedule.due, True
        self.exchanges += 1
        while more:
            sent = outbox[: self._batch]
            del outbox[: self._batch]
            for arrival, order, interface, frame in sent:
                send(frame + pack(arrival, order), interface)
                if arrival < start:
                    start = arrival
            try:
                self._notes.send(NOTE.pack(start, len(sent), bool(outbox), stop))
                theirs, count, more, their_stop = NOTE.unpack(self._notes.recv(NOTE.size))
            except (OSError, struct.error):
                raise Silence from None
            start, more = min(start, theirs), more or bool(outbox)
            if count:
                self._read(count)
        return start, stop or their_stop

    def _read(self, count: int) -> None:
        events, receivers, receive = self._schedule.events, self._receivers, self._socket.recv
        try:
            for _ in range(count):
                data = receive(2 * MTU)
                arrival, order = TRAILER.unpack(data[-TRAILER.size :])
                heappush(events, (arrival, order, receivers[link_of(order)], data[: -TRAILER.size]))
        except BlockingIOError:
            raise HostError("The kernel lost a frame between a NIC and its switch.") from None


def _set_timeout(own: socket.socket, seconds: float) -> None:
    """Python's own timeout would cost a poll before each read."""
    timeval = struct.pack("ll", int(seconds), int(seconds % 1 * 1e6))
    own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
