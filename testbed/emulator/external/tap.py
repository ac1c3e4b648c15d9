"""Watch all the switches' ports for probes and broadcasts, whatever a controller does with them.

Unlike Railbed's own rules, a controller may flood a probe, hold it, or lose it.
"""

import ctypes
import socket
import struct
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count

from testbed.emulator import wire
from testbed.emulator.host import probes
from testbed.emulator.host.sandbox import widen_receive_buffer
from testbed.fabric.elements import Path
from testbed.fabric.graph import Fabric
from testbed.fabric.walk import Packet

SO_ATTACH_FILTER = 26
PROBE_BYTES = wire.ETHERNET_HEADER_BYTES + 40 + len(probes.MARK) + 9
FILTER = (
    (0x30, 0, 0, 0),  # load the first byte
    (0x45, 3, 0, 1),  # a multicast address: keep
    (0x80, 0, 0, 0),  # load the length
    (0x35, 0, 2, PROBE_BYTES),  # shorter than a probe: drop
    (0x25, 1, 0, PROBE_BYTES + 16),  # longer than one with some tags: drop
    (0x06, 0, 0, 256),
    (0x06, 0, 0, 0),
)
"""A BPF program. Without it, every frame of data would be copied to this process."""
LLDP, SPANNING_TREE = b"\x88\xcc", bytes.fromhex("0180c2000000")
MOST_REPEATS = 3
"""A frame that leaves by one port more often than this is going round a loop."""


class Tap:
    """`on_loop` is called from the tap's thread, with words that describe the loop."""

    def __init__(self, fabric: Fabric, on_loop: Callable[[str], None]) -> None:
        self._fabric, self._on_loop = fabric, on_loop
        ports = (x for x in enumerate(fabric.links) if x[1].src in fabric.switches)
        self._links = {wire.interface(fabric, link): number for number, link in ports}
        self._gpus = {
            bytes.fromhex(wire.own_mac(x).replace(":", "")): x.name for x in fabric.gpus.values()
        }
        self._numbers, self._trails = count(), dict[int, list[int]]()
        self._sent, self._flooded = Counter[str](), Counter[tuple[str, int]]()
        self.saw_lldp = self.saw_spanning_tree = False
        self._socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, wire.ALL_PROTOCOLS)
        program = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *x) for x in FILTER))
        attached = struct.pack("HP", len(FILTER), ctypes.addressof(program))
        self._socket.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, attached)
        widen_receive_buffer(self._socket, 2**24)
        self._socket.settimeout(0.1)
        self._watching = True
        threading.Thread(target=self._watch, daemon=True).start()

    def close(self) -> None:
        self._watching = False

    def trace(self, packets: Sequence[Packet], patience_s: float) -> list[list[int]]:
        """Send a probe for each packet, and return the links that its copies crossed, in order."""
        numbers = [next(self._numbers) for _ in packets]
        trails: list[list[int]] = [[] for _ in packets]
        self._trails.update(zip(numbers, trails, strict=True))
        for number, packet in zip(numbers, packets, strict=True):
            with suppress(OSError):  # its cable is out, or nobody answers its ARP requests
                probes.send(self._fabric, (packet, 0), number)
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline and self._watching:
            time.sleep(0.01)
            if all(map(self.path, packets, trails)):
                break
        return [list(self._trails.pop(number)) for number in numbers]

    def path(self, packet: Packet, trail: Sequence[int]) -> Path:
        """How the first copy got from end to end. Empty if none did so by links alone."""
        links, path, node = self._fabric.links, list[int](), packet.dst
        inlets = {links[link].dst: link for link in reversed(trail)}
        while node in inlets and node != packet.src:
            path.append(inlets.pop(node))
            node = links[path[-1]].src
        return tuple(path[::-1]) if node == packet.src else ()

    def _watch(self) -> None:
        with self._socket:
            while self._watching:
                with suppress(TimeoutError):
                    frame, (interface, _, direction, *_) = self._socket.recvfrom(256)
                    if (link := self._links.get(interface)) is None:
                        continue
                    if direction == socket.PACKET_OUTGOING:
                        self._saw(frame, link)
                    elif self._fabric.links[link].kind == "nic":
                        self._saw(frame, link ^ 1)

    def _saw(self, frame: bytes, link: int) -> None:
        number = frame.partition(probes.MARK)[2][:9]
        if number.isdigit() and (trail := self._trails.get(int(number))) is not None:
            trail.append(link)
            if trail.count(link) > MOST_REPEATS:
                self._loop(f"a packet from {self._fabric.links[trail[0]].src}", link)
        elif frame[0] & 1:
            self.saw_lldp |= frame[12:14] == LLDP
            self.saw_spanning_tree |= frame[:6] == SPANNING_TREE
            if (gpu := self._gpus.get(frame[6:12])) is None:
                return
            self._sent[gpu] += self._fabric.links[link].src == gpu
            self._flooded[gpu, link] += 1
            if self._flooded[gpu, link] > MOST_REPEATS * self._sent[gpu] > 0:
                self._loop(f"a broadcast from {gpu}", link)

    def _loop(self, what: str, link: int) -> None:
        src, dst, _, _, kind, _ = self._fabric.links[link]
        if kind == "uplink":  # copies also reach the GPUs, which are no part of the loop
            self._watching = False
            self._on_loop(f"{what} crossed {src}→{dst} again and again")
