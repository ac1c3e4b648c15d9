"""Write a job as steps: the groups of each axis of parallelism, and who waits for what."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from testbed.workload import direct
from testbed.workload.collectives import COLLECTIVES
from testbed.workload.group import Group
from testbed.workload.schedule import Collective, Job, Program, Step

TENSOR, EXPERT, PIPELINE, DATA = AXES = "tensor", "expert", "pipeline", "data"
EXPERT_DATA = "expert-data"
"""The ranks that hold the same experts. Their traffic counts as `data`."""


class Degrees(NamedTuple):
    """Ranks count through tensor first, then data, then pipeline. Expert groups split data."""

    tensor: int
    pipeline: int
    data: int
    expert: int = 1

    def groups(self, axis: str, stage: int) -> list[range]:
        """Of rank numbers."""
        t, _, d, e = self
        first, end = stage * d * t, (stage + 1) * d * t
        if axis == TENSOR:
            return [range(low, low + t) for low in range(first, end, t)]
        if axis == EXPERT:
            lows = product(range(first, end, e * t), range(t))
            return [range(low + i, low + e * t, t) for low, i in lows]
        apart = t * e if axis == EXPERT_DATA else t
        return [range(first + i, end, apart) for i in range(apart)]


@dataclass(frozen=True)
class _Channel:
    number: int
    serial_messages: int
    """How many messages between servers one collective sends in a row, from one GPU."""


class Writer:
    """Each method adds a step if there is anything to do, and returns what to wait for next."""

    def __init__(self, everyone: Group, degrees: Degrees, overhead_s: float) -> None:
        self._everyone, self.degrees, self._overhead_s = everyone, degrees, overhead_s
        self._collectives: list[Collective] = []
        self._ranges: list[range] = []
        self._channels: dict[object, _Channel] = {}
        self._latest: dict[int, int] = {}
        self._steps: list[Step] = []

    def compute(self, label: str, stage: int, seconds: float, after: Iterable[int]) -> list[int]:
        self._steps.append(Step(label, stage, seconds, tuple(after)))
        return [len(self._steps) - 1]

    def collective(
        self, kind: str, axis: str, stage: int, size: float, after: Iterable[int], calls: float = 1
    ) -> list[int]:
        """In all the stage's groups at once. It stands for `calls` of them, of `size` together."""
        if (key := (kind, axis, stage)) not in self._channels:
            groups = self.degrees.groups(axis, stage)
            if len(groups[0]) < 2:
                return list(after)
            build, n = next(iter(COLLECTIVES[kind].values())), len(groups[0])
            self._open(
                key, [build(self._group(g)) for g in groups], (n - 1) * (1 + (kind == "all-reduce"))
            )
        return self._send(key, DATA if axis == EXPERT_DATA else axis, stage, size, after, calls)

    def hand_over(self, stage: int, to: int, size: float, after: Iterable[int]) -> list[int]:
        """Each rank of a pipeline stage sends to its counterpart in another."""
        if (key := (stage, to)) not in self._channels:
            width = self.degrees.tensor * self.degrees.data
            ranks = (rank for s in (stage, to) for rank in range(s * width, (s + 1) * width))
            self._open(key, [direct.send(self._group(ranks))], 1)
        return self._send(key, PIPELINE, to, size, after, 1)

    def flow(self, src: int, dst: int, size: float, wait_s: float, after: Iterable[int]) -> None:
        """From one rank to another."""
        if (key := ("flow", src, dst)) not in self._channels:
            self._open(key, [direct.send(self._group((src, dst)))], 0)
        self._send(key, "flow", 0, size, after, 1)
        self._steps[-1] = self._steps[-1]._replace(wait=wait_s)

    def job(self, name: str, tokens: int, *, in_all: bool = False) -> Job:
        """Its size is what a GPU sends on average, or all do. Steps are restated in terms of it."""
        ranks, fabric = self._everyone.ranks, self._everyone.fabric
        per_byte = [sum(self._collectives[i].sent for i in own) for own in self._ranges]
        sent = sum(s.size * per_byte[s.channel] for s in self._steps if s.channel is not None)
        size = max(1, round(sent if in_all else sent / len(ranks)))
        unit_s = 8 * size / fabric.nic_rate_bps
        steps = [s._replace(wait=s.wait / unit_s, size=s.size / size) for s in self._steps]
        program = Program(
            ranks=ranks,
            stages=self.degrees.pipeline,
            steps=steps,
            channels=self._ranges,
            tokens=tokens,
        )
        return Job(
            name=name, size_bytes=size, collectives=tuple(self._collectives), program=program
        )

    def _group(self, numbers: Iterable[int]) -> Group:
        return replace(self._everyone, ranks=tuple(self._everyone.ranks[n] for n in numbers))

    def _open(self, key: object, collectives: Sequence[Collective], serial_messages: int) -> None:
        local = self._everyone.fabric.same_server
        transfers = (t for c in collectives for pattern in c.phases[0] for t in pattern.transfers)
        leaves = any(not local(transfer.src, transfer.dst) for transfer in transfers)
        self._channels[key] = _Channel(len(self._ranges), serial_messages * leaves)
        self._ranges.append(
            range(len(self._collectives), len(self._collectives) + len(collectives))
        )
        self._collectives += collectives

    def _send(
        self, key: object, axis: str, stage: int, size: float, after: Iterable[int], calls: float
    ) -> list[int]:
        channel = self._channels[key]
        # A channel's connections carry one step after the other.
        earlier = [self._latest[channel.number]] if channel.number in self._latest else []
        self._latest[channel.number] = len(self._steps)
        wait_s = self._overhead_s * calls * channel.serial_messages
        needs = tuple(sorted({*after, *earlier}))
        self._steps.append(Step(axis, stage, wait_s, needs, channel.number, size))
        return [len(self._steps) - 1]
