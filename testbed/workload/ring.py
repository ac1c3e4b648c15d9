"""Ring all-reduce, laid out as NCCL lays it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from testbed.fabric.graph import gpu_name
from testbed.workload.schedule import Message, Schedule, Transfer


@dataclass(frozen=True, kw_only=True)
class Ring:
    """A reduce-scatter and then an all-gather. `members[i]` ends up summing `blocks[i]`."""

    members: tuple[str, ...]
    exits: tuple[str | None, ...]
    """For each member, the GPU through whose NIC it reaches the next, if not its own."""
    blocks: Sequence[int]

    @property
    def steps(self) -> int:
        return 2 * (len(self.members) - 1)

    def transfers(self) -> list[Transfer]:
        following = self.members[1:] + self.members[:1]
        return [
            Transfer(src, dst, self.steps, via)
            for src, dst, via in zip(self.members, following, self.exits, strict=True)
        ]

    def messages(self) -> Iterator[Message]:
        n = len(self.members)
        for step in range(self.steps):
            for i in range(n):
                # From the second step on, a member passes on the block it has just received.
                after = ((step - 1) * n + (i - 1) % n,) if step else ()
                yield Message(i, self.blocks[(i - step - 1) % n], add=step < n - 1, after=after)


def ring_all_reduce(
    servers: Sequence[int], gpus_per_server: int, *, size_bytes: int, qps: int, seed: int
) -> Schedule:
    """One ring per NIC and queue pair, each over its own share of the tensor."""
    ranks = tuple(gpu_name(s, g) for s in servers for g in range(gpus_per_server))
    n, lanes = len(ranks), gpus_per_server * qps
    rings = tuple(
        _channel(servers, gpus_per_server, lane // qps, range(lane * n, (lane + 1) * n))
        for lane in range(lanes)
    )
    return Schedule(
        ranks=ranks,
        size_bytes=size_bytes,
        blocks=lanes * n,
        patterns=rings,
        bus_factor=2 * (n - 1) / n,
        seed=seed,
    )


def _channel(servers: Sequence[int], rails: int, rail: int, blocks: Sequence[int]) -> Ring:
    """Enter each server by the NIC of `rail`, visit every GPU, and leave by the same NIC."""
    stops = [(server, step) for server in servers for step in range(rails)]
    relayed = len(servers) > 1 and rails > 1
    return Ring(
        members=tuple(gpu_name(server, (rail + step) % rails) for server, step in stops),
        exits=tuple(
            gpu_name(server, rail) if relayed and step == rails - 1 else None
            for server, step in stops
        ),
        blocks=blocks,
    )
