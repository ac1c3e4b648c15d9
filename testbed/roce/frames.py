"""The bytes of RoCEv2 frames and of PFC's pause frames.

Scapy would take a millisecond to make one, and a run needs tens of thousands a second.
"""

import struct
from zlib import crc32

from testbed.fabric.walk import RANK_PORT

WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_ONLY = 0x06, 0x07, 0x08, 0x0A
ACKNOWLEDGE, CNP = 0x11, 0x81
ACK, SEQUENCE_NAK = 0x1F, 0x60  # an AETH's syndromes
ACK_REQUEST = 1 << 31  # in the BTH's last word, with the PSN
PSNS = 1 << 24

DATA = 26 << 2
"""The IP header's second byte. DSCP 26 is priority 3, the lossless one."""
CONTROL = 48 << 2
"""ACKs, CNPs and credits go first, and are neither paused nor counted in a buffer."""
DSCP_BITS, ECN_CAPABLE, MARKED = 0xFC, 0b10, 0b11
LOSSLESS = 3

CREDIT_PORT = 1021  # one that RFC 4727 leaves for experiments
REQUEST, GRANT = 1, 2

# Places in a frame.
TYPE, TOS, OPCODE, PSN, EXTENSION = 12, 15, 42, 50, 54
FLOW = slice(26, 38)
"""Both addresses and both ports."""
HEAD = slice(14, PSN)
"""From the IP header to the queue pair's number. It is the same in most frames of a flow."""

ADDRESSING = struct.Struct("!IIHH")
RETH = struct.Struct("!QII")  # address, key, length
CREDIT = struct.Struct("!BQ")  # REQUEST or GRANT, and the bytes so far
RIGHT_CRC = 0x2144DF1C
"""The CRC-32 of any bytes that end with their own CRC-32."""

PAUSE_TYPE = 0x88
LONGEST_PAUSE, QUANTUM_BYTES = 0xFFFF, 64
_PAUSE_TO = bytes.fromhex("0180c2000001")
_QUANTA = slice(18 + 2 * LOSSLESS, 20 + 2 * LOSSLESS)
SHORTEST_BYTES = 60


def _with_checksum(ip: bytes) -> bytes:
    """A sum of 16-bit words with carries folded in is a remainder by 0xFFFF."""
    checksum = -int.from_bytes(ip[:10] + ip[12:]) % 0xFFFF
    return ip[:10] + checksum.to_bytes(2) + ip[12:]


def _udp(tos: int, src: int, dst: int, src_port: int, dst_port: int, length: int) -> bytes:
    """The headers up to UDP's. A MAC address is 02:00 and then the IP address."""
    ethernet = struct.pack("!HIHIH", 0x0200, dst, 0x0200, src, 0x0800)
    ip = struct.pack("!BBHHHBBHII", 0x45, tos, length + 28, 0, 0x4000, 64, 17, 0, src, dst)
    return ethernet + _with_checksum(ip) + struct.pack("!HHHH", src_port, dst_port, length + 8, 0)


def head_crc(head: bytes) -> int:
    """The ICRC so far. It takes the fields that a switch may change as all ones."""
    masked = bytearray(head)
    for place in (1, 8, 10, 11, 26, 27, 32):
        masked[place] = 0xFF
    return crc32(masked, crc32(b"\xff" * 8))


class Framer:
    """Makes the frames that go to one queue pair."""

    def __init__(self, tos: int, src: int, dst: int, src_port: int, queue_pair: int) -> None:
        self._addressing, self._queue_pair = (tos, src, dst, src_port, RANK_PORT), queue_pair
        self._heads: dict[tuple[int, int], tuple[bytes, int]] = {}

    def frame(
        self, opcode: int, psn: int, extension: bytes, payload: bytes | memoryview = b""
    ) -> bytes:
        shape = opcode, len(extension) + len(payload)
        head, crc = self._heads.get(shape) or self._head(*shape)
        middle = psn.to_bytes(4) + extension
        icrc = crc32(payload, crc32(middle, crc))
        return b"".join((head, middle, payload, icrc.to_bytes(4, "little")))

    def _head(self, opcode: int, length: int) -> tuple[bytes, int]:
        becn = (opcode == CNP) << 30
        bth = struct.pack("!BBHI", opcode, 0, 0xFFFF, becn | self._queue_pair)
        head = _udp(*self._addressing, length + 16) + bth
        self._heads[opcode, length] = found = head, head_crc(head[HEAD])
        return found


def marked(frame: bytes) -> bytes:
    """With ECN's mark for congestion."""
    ip = bytes((frame[14], frame[TOS] | MARKED)) + frame[16:34]
    return b"".join((frame[:14], _with_checksum(ip), frame[34:]))


def pause(link: int, quanta: int) -> bytes:
    """Stops the lossless priority for so long. 0 lets it go on."""
    times = [quanta * (priority == LOSSLESS) for priority in range(8)]
    fields = struct.pack("!HIHHH8H", 0x0201, link, 0x8808, 0x0101, 1 << LOSSLESS, *times)
    return (_PAUSE_TO + fields).ljust(SHORTEST_BYTES, b"\0")


def quanta_of(pause_frame: bytes) -> int:
    return int.from_bytes(pause_frame[_QUANTA])


def credit(kind: int, src: int, dst: int, total_bytes: int) -> bytes:
    """A scheduled fabric's request or grant. No standard has one, so the format is Railbed's."""
    head = _udp(CONTROL, src, dst, CREDIT_PORT, CREDIT_PORT, CREDIT.size)
    return (head + CREDIT.pack(kind, total_bytes)).ljust(SHORTEST_BYTES, b"\0")
