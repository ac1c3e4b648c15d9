"""Turn a Schedule into the slices that each connection carries, and what each must wait for."""

import socket
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from testbed.emulator.ranks.tensors import ELEMENT, Tensor
from testbed.emulator.wire import FRAME_PAYLOAD_BYTES
from testbed.workload.schedule import Flow, Schedule, Stage

# A rank passes data on in slices. Small ones cost CPU; large ones take long to fill a pipeline.
SLICE_FRAMES = 4
PIPELINED_SLICE_FRAMES = 2
MOST_SLICE_FRAMES = 36  # it must fit the window of an NVLink


@dataclass(slots=True, eq=False)
class Connection:
    """Both ends of a flow's connection. Slices cross it in a fixed order, so need no headers."""

    number: int
    """Its place among the schedule's flows."""
    flow: Flow
    sender: socket.socket
    receiver: socket.socket
    needs_credit: bool = False
    speedup: float = 1
    """Its link's rate over a NIC's."""
    unsent: deque["Slice"] = field(default_factory=deque)
    unreceived: deque["Slice"] = field(default_factory=deque)
    has_credit: bool = False
    sent_of_slice: int = 0
    inbox: bytes = b""
    """What has arrived of the next slice."""

    @property
    def is_holding_data(self) -> bool:
        """Whether the sender has, or has sent, something that the receiver has not taken in."""
        if self.needs_credit and not self.has_credit:
            return len(self.unreceived) > len(self.unsent)
        return bool(self.unreceived) and not self.unreceived[0].waits_for


@dataclass(slots=True, eq=False)
class Slice:
    """Part of a block on one connection.

    At a relay, `target` of the first leg and `source` of the second are None: the data is parked
    in the second when it arrives.
    """

    connection: Connection
    source: Tensor | None
    target: Tensor | None
    add: bool
    size_bytes: int
    waits_for: int = 0
    released_by: int = -1
    """The place, among all arrivals, of the last slice that it waited for."""
    unblocks: list["Slice"] = field(default_factory=list)

    def wait_for(self, others: Iterable["Slice"]) -> None:
        for other in others:
            other.unblocks.append(self)
            self.waits_for += 1


def load(
    schedule: Schedule, connections: Sequence[Connection], tensors: Mapping[str, Tensor]
) -> None:
    """Queue the schedule's slices on `connections`, which are in the order of `schedule.flows`."""
    unused = iter(connections)
    starts: list[tuple[int, str, Slice]] = []
    ends: dict[tuple[int, str], list[Slice]] = defaultdict(list)
    for stage in schedule.stages:
        transfers = stage.pattern.transfers
        legs = [[next(unused) for _ in transfer.legs] for transfer in transfers]
        _load_stage(stage, legs, tensors)
        for transfer, own in zip(transfers, legs, strict=True):
            starts.append((stage.phase, transfer.src, own[0].unsent[0]))
            ends[stage.phase, transfer.dst].append(own[-1].unsent[-1])
    for phase, rank, first in starts:
        first.wait_for(ends.get((phase - 1, rank), ()))


def _load_stage(
    stage: Stage, legs: Sequence[Sequence[Connection]], tensors: Mapping[str, Tensor]
) -> None:
    transfers = stage.pattern.transfers
    block = stage.job.size_bytes // stage.collective.blocks // ELEMENT.itemsize
    frames = SLICE_FRAMES if stage.pattern.depth == 1 else PIPELINED_SLICE_FRAMES
    speedup = min(connection.speedup for own in legs for connection in own)
    frames = min(max(frames, int(frames * speedup)), MOST_SLICE_FRAMES)
    step = frames * FRAME_PAYLOAD_BYTES // ELEMENT.itemsize
    arrivals: list[list[Slice]] = []  # for each message, its slices on the last leg
    for message in stage.pattern.messages:
        transfer = transfers[message.transfer]
        sources = tensors[transfer.src][message.block * block :][: message.span * block]
        targets = tensors[transfer.dst][message.into * block :][: message.span * block]
        arrivals.append([])
        for number, low in enumerate(range(0, len(sources), step)):
            source, target = sources[low : low + step], targets[low : low + step]
            needs = [arrivals[earlier][number] for earlier in message.after]
            for connection in legs[message.transfer]:
                piece = Slice(
                    connection,
                    source if connection.flow.src == transfer.src else None,
                    target if connection.flow.dst == transfer.dst else None,
                    message.add,
                    source.nbytes,
                )
                piece.wait_for(needs)
                connection.unsent.append(piece)
                connection.unreceived.append(piece)
                needs = [piece]
            arrivals[-1].append(piece)
