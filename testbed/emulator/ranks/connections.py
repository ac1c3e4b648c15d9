"""Turn a Schedule into the slices that each connection carries, and what each must wait for."""

import socket
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from testbed.emulator.ranks.tensors import ELEMENT, Tensor, Tensors
from testbed.emulator.wire import FRAME_PAYLOAD_BYTES
from testbed.workload.schedule import Flow, Schedule, Stage

# A rank passes data on in slices. Small ones cost CPU; large ones take long to fill a pipeline.
SLICE_FRAMES = 4
PIPELINED_SLICE_FRAMES = 2
LONG_SLICE_FRAMES = 8  # for one long flow from each rank, which nothing waits for
LONG_BYTES = 400 * FRAME_PAYLOAD_BYTES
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


Legs = Sequence[Sequence[Connection]]
"""For each transfer of a pattern, the connections that it crosses."""


@dataclass(slots=True, eq=False, kw_only=True)
class Waiter:
    waits_for: int = 0
    released_by: int = -1
    """The place, among all arrivals, of the last slice that it waited for."""
    unblocks: list["Slice | Timer"] = field(default_factory=list)

    def wait_for(self, others: Iterable["Slice | Timer"]) -> None:
        for other in others:
            other.unblocks.append(self)  # type: ignore[arg-type]
            self.waits_for += 1


@dataclass(slots=True, eq=False)
class Slice(Waiter):
    """Part of a block on one connection.

    At a relay, `target` of the first leg and `source` of the second are None: the data is parked
    in the second when it arrives.
    """

    connection: Connection
    source: Tensor | None
    target: Tensor | None
    add: bool
    size_bytes: int


@dataclass(slots=True, eq=False)
class Timer(Waiter):
    """Runs for a while, once all that it waits for is done."""

    seconds: float
    started_s: float = 0


def load(
    schedule: Schedule, connections: Sequence[Connection], tensors: Tensors, nic_rate_bps: float
) -> list[tuple[Timer, Timer]]:
    """Queue the schedule's slices on `connections`, which are in the order of `schedule.flows`.

    Return the timers that begin and end each step of the first job's program.
    """
    unused = iter(connections)
    stages: dict[int, list[tuple[Stage, Legs]]] = defaultdict(list)
    for stage in schedule.stages:
        legs = [[next(unused) for _ in transfer.legs] for transfer in stage.pattern.transfers]
        stages[id(stage.collective)].append((stage, legs))
    steps: list[tuple[Timer, Timer]] = []
    for job in schedule.jobs:
        if not job.program:
            for collective in job.collectives:
                _load_once(
                    stages[id(collective)], job.size_bytes, tensors.take(collective, job.size_bytes)
                )
            continue
        timed = zip(job.program.steps, job.waits_s(nic_rate_bps), job.step_bytes, strict=True)
        for step, wait_s, size in timed:
            begin, end = Timer(wait_s), Timer(0)
            begin.wait_for(steps[earlier][1] for earlier in step.after)
            end.wait_for([begin])
            for number in () if step.channel is None else job.program.channels[step.channel]:
                collective = job.collectives[number]
                for first, last in _load_once(
                    stages[id(collective)], size, tensors.take(collective, size)
                ):
                    first.wait_for([begin])
                    end.wait_for([last])
            steps.append((begin, end))
    return steps


def _load_once(
    stages: Sequence[tuple[Stage, Legs]], size_bytes: int, tensors: Mapping[str, Tensor]
) -> list[tuple[Slice, Slice]]:
    """One run of one collective. Return the first and the last slice of each transfer."""
    spans = []
    ends: dict[tuple[int, str], list[Slice]] = defaultdict(list)
    for stage, legs in stages:
        queued = [len(own[0].unsent) for own in legs]
        _load_stage(stage, legs, size_bytes, tensors)
        for transfer, own, before in zip(stage.pattern.transfers, legs, queued, strict=True):
            first, last = own[0].unsent[before], own[-1].unsent[-1]
            first.wait_for(ends.get((stage.phase - 1, transfer.src), ()))
            ends[stage.phase, transfer.dst].append(last)
            spans.append((first, last))
    return spans


def _load_stage(stage: Stage, legs: Legs, size_bytes: int, tensors: Mapping[str, Tensor]) -> None:
    transfers = stage.pattern.transfers
    block = size_bytes // stage.collective.blocks // ELEMENT.itemsize
    frames = SLICE_FRAMES if stage.pattern.depth == 1 else PIPELINED_SLICE_FRAMES
    if stage.collective.kind == "permutation" and block * ELEMENT.itemsize > LONG_BYTES:
        frames = LONG_SLICE_FRAMES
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
