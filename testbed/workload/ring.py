"""Collectives on rings, laid out as NCCL lays them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from testbed.workload.group import Group
from testbed.workload.schedule import Collective, Listed, Message, Transfer


@dataclass(frozen=True, kw_only=True)
class Ring:
    """Of n members, steps 0 to n-2 are a reduce-scatter and the next n-1 an all-gather.

    The sender of `hops[i]` owns the `span` blocks from `owned[i]` on: it ends up with their sum,
    and they are what it gives to the gather.
    """

    hops: Sequence[Transfer]
    owned: Sequence[int]
    steps: range
    span: int = 1
    depth: int = 1

    @property
    def transfers(self) -> list[Transfer]:
        blocks = len(self.steps) * self.span
        return [Transfer(src, dst, blocks, via) for src, dst, _, via in self.hops]

    @property
    def messages(self) -> Iterator[Message]:
        n = len(self.hops)
        for done, step in enumerate(self.steps):
            for i in range(n):
                # From the second step on, a member passes on the blocks it has just received.
                after = ((done - 1) * n + (i - 1) % n,) if done else ()
                block = self.owned[(i - step - 1) % n]
                yield Message(i, block, block, step < n - 1, after, self.span)


def steps_of(n: int, kind: str) -> range:
    return range((n - 1) * (kind == "all-gather"), (n - 1) * (1 + (kind != "reduce-scatter")))


def circle(group: Group, members: Sequence[str]) -> list[Transfer]:
    return list(map(group.transfer, members, [*members[1:], members[0]]))


def _channel(group: Group, column: int) -> list[Transfer]:
    """Enter each server by the NIC of `column`, visit every GPU, and leave by the same NIC."""
    rows = [row[column:] + row[:column] for row in group.rows]
    hops = circle(group, [gpu for row in rows for gpu in row])
    width = len(rows[0])
    if rows[1:] and width > 1 and not group.fabric.grid:
        for last, row in zip(range(width - 1, len(hops), width), rows, strict=True):
            hops[last] = hops[last]._replace(via=row[0])
    return hops


def _on_rings(kind: str, group: Group) -> Collective:
    """Each rank owns one shard of the tensor, and each channel carries a part of every shard."""
    n, lanes = len(group.ranks), len(group.channels)
    rings = []
    for lane, column in enumerate(group.channels):
        hops = _channel(group, column)
        owned = [group.rank_of[hop.src] * lanes + lane for hop in hops]
        rings.append(Ring(hops=hops, owned=owned, steps=steps_of(n, kind)))
    return Collective(
        kind=kind,
        ranks=group.ranks,
        blocks=n * lanes,
        phases=[rings],
        bus_factor=len(steps_of(n, kind)) / n,
    )


ring_all_reduce = partial(_on_rings, "all-reduce")
all_gather = partial(_on_rings, "all-gather")
reduce_scatter = partial(_on_rings, "reduce-scatter")


def hierarchical_all_reduce(group: Group) -> Collective:
    """Reduce-scatter in each server, all-reduce along each rail, all-gather in each server."""
    servers, width, n = len(group.rows), len(group.rows[0]), len(group.ranks)
    span = servers * group.qps

    def inside(kind: str) -> list[Ring]:
        owned = range(0, width * span, span)
        return [
            Ring(hops=circle(group, row), owned=owned, steps=steps_of(width, kind), span=span)
            for row in group.rows
            if width > 1
        ]

    along_rails = [
        Ring(
            hops=circle(group, [row[column] for row in group.rows]),
            owned=range(lane * servers, (lane + 1) * servers),
            steps=steps_of(servers, "all-reduce"),
        )
        for lane, column in enumerate(group.channels)
        if servers > 1
    ]
    return Collective(
        kind="all-reduce",
        ranks=group.ranks,
        blocks=width * span,
        phases=[p for p in (inside("reduce-scatter"), along_rails, inside("all-gather")) if p],
        bus_factor=2 * (n - 1) / n,
    )


def broadcast(group: Group) -> Collective:
    """From rank 0, once round each channel's ring."""
    chains = []
    for lane, column in enumerate(group.channels):
        hops = _channel(group, column)
        root = [hop.src for hop in hops].index(group.ranks[0])
        hops = (hops[root:] + hops[:root])[:-1]
        messages = [Message(i, lane, lane, after=(i - 1,) if i else ()) for i in range(len(hops))]
        chains.append(Listed(transfers=hops, messages=messages, depth=len(group.rows)))
    return Collective(
        kind="broadcast", ranks=group.ranks, blocks=len(chains), phases=[chains], bus_factor=1
    )
