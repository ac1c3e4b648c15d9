"""A Schedule: the transfers of every job, in a form whose size does not grow with the payload.

Each rank's tensor is cut into equal blocks. A pattern, such as one ring, is a few transfers and the
number of blocks on each. The model needs no more; the emulator asks a pattern for its messages.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from math import lcm
from typing import NamedTuple, Protocol

from testbed.fabric.graph import Fabric
from testbed.fabric.walk import RANK_PORT, Packet

ELEMENT_BYTES = 4
FIRST_SOURCE_PORT = 10_000
SOURCE_PORTS = 20_000  # ends below the kernel's ephemeral range
FIRST_STREAM_PORT = 5202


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
    """`span` blocks on one of a pattern's transfers, from the sender's `block` on."""

    transfer: int
    block: int
    into: int
    """Where they go in the receiver's tensor."""
    add: bool = False
    """Whether the receiver adds them to what is there, or replaces it."""
    after: tuple[int, ...] = ()
    """Earlier messages of the pattern, by position, that must reach the sender first."""
    span: int = 1


class Pattern(Protocol):
    """Transfers that advance at the pace of the slowest."""

    @property
    def depth(self) -> int:
        """Hops between servers that data must make in turn before every transfer is busy."""

    @property
    def transfers(self) -> Sequence[Transfer]: ...

    @property
    def messages(self) -> Iterable[Message]: ...


@dataclass(frozen=True, kw_only=True)
class Listed:
    """A pattern with so few messages to a transfer that they can be written out."""

    transfers: Sequence[Transfer]
    messages: Sequence[Message]
    depth: int = 1


@dataclass(frozen=True, kw_only=True)
class Collective:
    """One operation over one group of ranks, which are GPU names in rank order."""

    kind: str
    ranks: tuple[str, ...]
    blocks: int
    phases: Sequence[Sequence[Pattern]]
    """A rank starts a phase when it has received all of the one before."""
    bus_factor: float
    """Bus bandwidth over size / time, as nccl-tests defines it."""
    buffers: int = 1
    """Tensors on each rank, end to end. With more than one, the result goes to the second."""
    senders: tuple[int, ...] = ()
    """Of a permutation, whom each rank hears from."""

    @property
    def sent(self) -> float:
        """What all ranks send together, in tensors. A relay does not count."""
        patterns = (pattern for phase in self.phases for pattern in phase)
        return sum(t.blocks for pattern in patterns for t in pattern.transfers) / self.blocks


class Step(NamedTuple):
    """A wait, and then the collectives of a channel, if it has one.

    Both are relative to the job's size, so that they shrink with it: the unit of `wait` is the time
    that a NIC takes to send that much.
    """

    label: str
    stage: int
    """Of the pipeline: the one that this step occupies or holds up."""
    wait: float
    after: tuple[int, ...]
    """Earlier steps that must have ended, on all of their ranks."""
    channel: int | None = None
    size: float = 0


@dataclass(frozen=True, kw_only=True)
class Program:
    """Runs a job's collectives many times, with compute in between."""

    ranks: tuple[str, ...]
    stages: int
    steps: Sequence[Step]
    channels: Sequence[range]
    """Each is the numbers of some single-phase collectives that always run together."""
    tokens: int

    def longest_chain(self, weights: Sequence[float]) -> float:
        """Of steps that wait for each other, each counted by the weight of its channel."""
        lengths: list[float] = []
        for step in self.steps:
            own = 0 if step.channel is None else weights[step.channel]
            lengths.append(own + max((lengths[earlier] for earlier in step.after), default=0))
        return max(lengths)


@dataclass(frozen=True, kw_only=True)
class Job:
    """Collectives that run at once, over groups of the same size, or as a program has them."""

    name: str
    size_bytes: int
    collectives: tuple[Collective, ...]
    program: Program | None = None

    @cached_property
    def step_bytes(self) -> list[int]:
        """The tensor of each step, in whole elements to a block. 0 if it only waits."""
        if not self.program:
            return []
        channels = self.program.channels
        units = [
            ELEMENT_BYTES * lcm(*(self.collectives[i].blocks for i in own)) for own in channels
        ]
        return [
            0
            if s.channel is None
            else units[s.channel] * max(1, round(s.size * self.size_bytes / units[s.channel]))
            for s in self.program.steps
        ]

    @cached_property
    def collective_bytes(self) -> list[int]:
        """The tensors of each collective together, over all the times that it runs."""
        if not self.program:
            return [self.size_bytes] * len(self.collectives)
        totals = [0] * len(self.program.channels)
        for step, size in zip(self.program.steps, self.step_bytes, strict=True):
            if step.channel is not None:
                totals[step.channel] += size
        return [
            total for total, own in zip(totals, self.program.channels, strict=True) for _ in own
        ]

    def waits_s(self, nic_rate_bps: float) -> list[float]:
        steps = self.program.steps if self.program else ()
        return [step.wait * 8 * self.size_bytes / nic_rate_bps for step in steps]

    @property
    def ranks(self) -> list[str]:
        if self.program:
            return list(self.program.ranks)
        return [rank for collective in self.collectives for rank in collective.ranks]

    @property
    def blocks(self) -> int:
        """A number of parts into which every collective's blocks divide evenly."""
        return lcm(*(collective.blocks for collective in self.collectives))

    @property
    def depth(self) -> int:
        """Of its deepest pipeline, through all phases."""
        if self.program:
            return round(self.program.longest_chain([1] * len(self.program.channels)))
        return max(sum(max(p.depth for p in phase) for phase in c.phases) for c in self.collectives)

    def busbw_bps(self, time_s: float) -> float:
        """Of one group. Of a program, its size over the time."""
        return (
            8 * self.size_bytes / time_s * (1 if self.program else self.collectives[0].bus_factor)
        )


class Stream(NamedTuple):
    """A neighbour that sends for as long as any job runs, at most at a share of the NIC rate."""

    name: str
    src: str
    dst: str
    limit: float | None
    number: int

    def limited_bps(self, fabric: Fabric, free_bps: float) -> float:
        return min(free_bps, self.limit * fabric.nic_rate_bps) if self.limit else free_bps


class Stage(NamedTuple):
    """A pattern, and its place in the schedule."""

    job: Job
    collective: Collective
    phase: int
    pattern: Pattern
    size_bytes: int
    """As in `Job.collective_bytes`."""


class Flow(NamedTuple):
    """One TCP connection: a leg of a transfer of `Schedule.stages[stage]`, or a Stream.

    Streams have no size, and are numbered on from the last stage.
    """

    src: str
    dst: str
    src_port: int
    dst_port: int
    size_bytes: float
    stage: int
    tenant: str

    @property
    def packet(self) -> Packet:
        return Packet(self.src, self.dst, self.src_port, self.dst_port)


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Jobs that start together, each on GPUs of its own. The first is the one being measured."""

    jobs: tuple[Job, ...]
    streams: tuple[Stream, ...] = ()
    seed: int

    @property
    def memory_bytes(self) -> int:
        """All ranks' tensors together."""
        return sum(
            size * len(c.ranks) * c.buffers
            for job in self.jobs
            for c, size in zip(job.collectives, job.collective_bytes, strict=True)
        )

    @cached_property
    def stages(self) -> list[Stage]:
        return [
            Stage(job, collective, number, pattern, size)
            for job in self.jobs
            for collective, size in zip(job.collectives, job.collective_bytes, strict=True)
            for number, phase in enumerate(collective.phases)
            for pattern in phase
        ]

    @cached_property
    def flows(self) -> list[Flow]:
        """Every leg of every transfer, in order, and then the streams."""
        ports = _SourcePorts(self.seed)
        flows = []
        for number, (job, collective, _, pattern, tensor) in enumerate(self.stages):
            for transfer in pattern.transfers:
                size = transfer.blocks * tensor / collective.blocks
                flows += [
                    Flow(src, dst, ports.draw(src), RANK_PORT, size, number, job.name)
                    for src, dst in transfer.legs
                ]
        return flows + [
            Flow(s.src, s.dst, ports.draw(s.src), FIRST_STREAM_PORT + s.number, 0, number, s.name)
            for number, s in enumerate(self.streams, start=len(self.stages))
        ]

    @property
    def stream_flows(self) -> dict[int, Stream]:
        """Each stream, by the number of its flow."""
        return dict(enumerate(self.streams, start=len(self.flows) - len(self.streams)))

    def telling_flows(self, fabric: Fabric) -> list[int]:
        """Those that show the first job's progress: its flows between servers, or else all."""
        own = {i: flow for i, flow in enumerate(self.flows) if flow.tenant == self.jobs[0].name}
        outside = [i for i, flow in own.items() if not fabric.same_server(flow.src, flow.dst)]
        return outside or list(own)


class _SourcePorts:
    """Ports decide hashes. Each GPU draws its own, so a job keeps its paths when run alone."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._taken: set[tuple[str, int]] = set()
        self._draws: dict[str, int] = {}

    def draw(self, gpu: str) -> int:
        while True:
            draw = self._draws[gpu] = self._draws.get(gpu, 0) + 1
            digest = blake2b(f"{gpu} {self._seed} {draw}".encode(), digest_size=8).digest()
            port = FIRST_SOURCE_PORT + int.from_bytes(digest) % SOURCE_PORTS
            if (gpu, port) not in self._taken:
                self._taken.add((gpu, port))
                return port
