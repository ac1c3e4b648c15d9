"""Turn a Schedule into the slices that each connection carries, and what each must wait for."""

import socket
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from testbed.emulator.ranks.tensors import ELEMENT, Tensor
from testbed.emulator.wire import FRAME_PAYLOAD_BYTES
from testbed.workload.schedule import Flow, Pattern, Schedule

SLICE_FRAMES = 4
"""A rank passes data on in slices of at most this much. Smaller ones cost CPU; larger, latency."""


@dataclass(slots=True, eq=False)
class Stream:
    """Both ends of a flow's connection. Slices cross it in a fixed order, so need no headers."""

    flow: Flow
    sender: socket.socket
    receiver: socket.socket
    unsent: deque["Slice"] = field(default_factory=deque)
    unreceived: deque["Slice"] = field(default_factory=deque)
    sent_of_slice: int = 0
    inbox: bytearray = field(default_factory=bytearray)

    @property
    def is_holding_data(self) -> bool:
        """Whether the sender has, or has sent, something that the receiver has not taken in."""
        return bool(self.unreceived) and not self.unreceived[0].waits_for


@dataclass(slots=True, eq=False)
class Slice:
    """Part of a block on one connection.

    At a relay, `target` of the first leg and `source` of the second are None: the data is parked
    in the second when it arrives.
    """

    stream: Stream
    source: Tensor | None
    target: Tensor | None
    add: bool
    size_bytes: int
    waits_for: int = 0
    unblocks: list["Slice"] = field(default_factory=list)


def load(schedule: Schedule, streams: Sequence[Stream], tensors: Mapping[str, Tensor]) -> None:
    """Queue the schedule's slices on `streams`, which are in the order of `schedule.flows`."""
    block_elements = schedule.size_bytes // schedule.blocks // ELEMENT.itemsize
    unused = iter(streams)
    for pattern in schedule.patterns:
        _load_pattern(pattern, unused, tensors, block_elements)


def _load_pattern(
    pattern: Pattern, streams: Iterator[Stream], tensors: Mapping[str, Tensor], block_elements: int
) -> None:
    transfers = pattern.transfers()
    legs = [[next(streams) for _ in transfer.legs] for transfer in transfers]
    step = SLICE_FRAMES * FRAME_PAYLOAD_BYTES // ELEMENT.itemsize
    cuts = list(pairwise([*range(0, block_elements, step), block_elements]))
    arrivals: list[list[Slice]] = []  # for each message, its slices on the last leg
    for message in pattern.messages():
        transfer = transfers[message.transfer]
        base = message.block * block_elements
        arrivals.append([])
        for number, (low, high) in enumerate(cuts):
            source = tensors[transfer.src][base + low : base + high]
            target = tensors[transfer.dst][base + low : base + high]
            needs = [arrivals[earlier][number] for earlier in message.after]
            for stream in legs[message.transfer]:
                piece = Slice(
                    stream,
                    source if stream.flow.src == transfer.src else None,
                    target if stream.flow.dst == transfer.dst else None,
                    message.add,
                    source.nbytes,
                    waits_for=len(needs),
                )
                for need in needs:
                    need.unblocks.append(piece)
                stream.unsent.append(piece)
                stream.unreceived.append(piece)
                needs = [piece]
            arrivals[-1].append(piece)
