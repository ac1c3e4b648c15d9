"""Find the path that the switches really give each flow, by sending a packet and watching it."""

import socket
import time
from collections.abc import Mapping, Sequence

from scapy.layers.inet import IP, TCP

from testbed.emulator import wire
from testbed.emulator.ovs import SO_RCVBUFFORCE
from testbed.emulator.sandbox import network_of
from testbed.errors import JobError
from testbed.fabric.graph import Fabric, Path
from testbed.fabric.walk import Packet, Walker

ALL_PROTOCOLS = socket.htons(3)
MARK = b"railbed probe "
BATCH = 32  # probes in flight at once: the switch's socket buffers may still be small
TIMEOUT_S = 10


def trace(fabric: Fabric, pids: Mapping[str, int], packets: Sequence[Packet]) -> list[Path]:
    """The path of each packet. Inside a server there is only one, which needs no probe."""
    inside = Walker(fabric, {})
    paths = {p: inside.path(p) for p in packets if fabric.same_server(p.src, p.dst)}
    outside = [packet for packet in packets if packet not in paths]
    # Bound to no interface, this sees what enters and leaves every port of every switch.
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW, ALL_PROTOCOLS) as tap:
        tap.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 2**24)
        for first in range(0, len(outside), BATCH):
            probes = dict(enumerate(outside[first : first + BATCH], start=first))
            for number, packet in probes.items():
                _send(fabric, pids[packet.src], packet, number)
            paths |= _follow(fabric, tap, probes)
    return [paths[packet] for packet in packets]


def _send(fabric: Fabric, pid: int, packet: Packet, number: int) -> None:
    """A reset has the flow's own 5-tuple, so it hashes alike, and it draws no reply."""
    src, dst = (wire.nic_address(fabric.gpus[name]) for name in (packet.src, packet.dst))
    segment = TCP(sport=packet.src_port, dport=wire.RANK_PORT, flags="R")
    probe = IP(src=src, dst=dst) / segment / (MARK + b"%d" % number)
    with network_of(pid), socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as raw:
        raw.sendto(bytes(probe), (dst, 0))


def _follow(fabric: Fabric, tap: socket.socket, probes: dict[int, Packet]) -> dict[Packet, Path]:
    leaving_by = {
        wire.interface(fabric, link): index
        for index, link in enumerate(fabric.links)
        if link.src in fabric.switches
    }
    trails = {number: fabric.links_from(packet.src, "nic") for number, packet in probes.items()}
    paths = {}
    deadline = time.monotonic() + TIMEOUT_S
    while trails:
        tap.settimeout(max(deadline - time.monotonic(), 1e-3))
        try:
            frame, (interface, _, direction, *_) = tap.recvfrom(256)
        except TimeoutError:
            number, trail = next(iter(trails.items()))
            raise JobError(
                f"A probe from {probes[number].src} to {probes[number].dst} was lost after "
                f"{' > '.join(fabric.nodes_on(tuple(trail)))}."
            ) from None
        if direction == socket.PACKET_OUTGOING and MARK in frame:
            number = int(frame.partition(MARK)[2])
            trails[number].append(leaving_by[interface])
            if fabric.links[leaving_by[interface]].dst == probes[number].dst:
                paths[probes[number]] = tuple(trails.pop(number))
    return paths
