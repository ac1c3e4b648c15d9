"""A Schedule: the transfers of a job, in a form whose size does not grow with the payload.

Each rank's tensor is cut into equal blocks. A pattern, such as one ring, is a few transfers and the
number of blocks on each. The model needs no more; the emulator asks a pattern for its messages.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import NamedTuple, Protocol

from testbed.fabric.walk import Packet

FIRST_SOURCE_PORT = 10_000
SOURCE_PORTS = 20_000  # ends below the kernel's ephemeral range, which iperf3 draws from


class Transfer(NamedTuple):
    """Blocks that go from one GPU to another, handed over NVLink to `via` first if it is set."""

    src: str
    dst: str
    blocks: int
    via: str | None = None

    @property
    def legs(self) -> tuple[tuple[str, str], ...]:
        if self.via is None:
            return ((self.src, self.dst),)
        return ((self.src, self.via), (self.via, self.dst))


class Message(NamedTuple):
    """One block on one of a pattern's transfers."""

    transfer: int
    block: int
    add: bool
    """Whether the receiver adds it to its own block, or replaces that."""
    after: tuple[int, ...] = ()
    """Earlier messages of the pattern, by position, that must reach the sender first."""


class Pattern(Protocol):
    """Transfers that feed each other, and so advance at the pace of the slowest."""

    def transfers(self) -> Sequence[Transfer]: ...

    def messages(self) -> Iterator[Message]: ...


class Flow(NamedTuple):
    """One TCP connection: a leg of a transfer of `Schedule.patterns[pattern]`."""

    src: str
    dst: str
    src_port: int
    blocks: int
    pattern: int

    @property
    def packet(self) -> Packet:
        return Packet(self.src, self.dst, self.src_port)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """An all-reduce of `size_bytes` over `ranks`, which are GPU names in rank order."""

    ranks: tuple[str, ...]
    size_bytes: int
    blocks: int
    patterns: tuple[Pattern, ...]
    bus_factor: float
    """Bus bandwidth over size / time, as nccl-tests defines it."""
    seed: int

    @property
    def block_bytes(self) -> float:
        return self.size_bytes / self.blocks

    @cached_property
    def flows(self) -> tuple[Flow, ...]:
        """Every leg of every transfer, in order. The seed fixes source ports, and so hashes."""
        draw = Random(f"ports {self.seed}").random
        taken: set[tuple[str, int]] = set()
        flows = []
        for number, pattern in enumerate(self.patterns):
            for transfer in pattern.transfers():
                for src, dst in transfer.legs:
                    while (src, port := FIRST_SOURCE_PORT + int(draw() * SOURCE_PORTS)) in taken:
                        pass
                    taken.add((src, port))
                    flows.append(Flow(src, dst, port, transfer.blocks, number))
        return tuple(flows)
