"""What a policy may know, and the shortest paths that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from testbed.fabric.failures import Dead
from testbed.fabric.graph import Fabric, Link, Path
from testbed.workload.schedule import Flow

Ports = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Situation:
    fabric: Fabric
    seed: int
    flows: Sequence[Flow] = ()
    dead: Dead = frozenset()
    shape: str = ""
    """Of a RailX fabric."""

    @cached_property
    def next_hops(self) -> dict[str, dict[str, Ports]]:
        """For each switch and each leaf it can reach, the ports that start a shortest path."""
        leaves = list(self.fabric.subnets)
        towards: dict[str, dict[int, list[int]]] = {name: {} for name in self.fabric.switches}
        for link, beyond in self._leaves_beyond().items():
            towards[link.src].setdefault(beyond, []).append(link.src_port)
        hops: dict[str, dict[str, Ports]] = {name: {} for name in self.fabric.switches}
        for switch, ports_by_leaves in towards.items():
            for beyond, ports in ports_by_leaves.items():
                choice = tuple(ports)
                for leaf in (leaves[number] for number in _bits(beyond)):
                    known = hops[switch].get(leaf)
                    hops[switch][leaf] = tuple(sorted(known + choice)) if known else choice
        return hops

    @cached_property
    def crossing_flows(self) -> list[Flow]:
        """The flows that go from one leaf to another, and that can."""
        fabric = self.fabric
        return [
            flow
            for flow in self.flows
            if not fabric.same_server(flow.src, flow.dst)
            and fabric.leaf_of[flow.dst] in self.next_hops[fabric.leaf_of[flow.src]]
        ]

    def paths(self, flow: Flow) -> Iterator[Path]:
        """Every shortest path from the flow's first leaf to its last."""
        fabric, goal = self.fabric, self.fabric.leaf_of[flow.dst]

        def onward(switch: str, path: Path) -> Iterator[Path]:
            if switch == goal:
                yield path
            for port in self.next_hops[switch].get(goal, ()):
                link = fabric.ports[switch][port]
                yield from onward(fabric.links[link].dst, (*path, link))

        return onward(fabric.leaf_of[flow.src], ())

    def _leaves_beyond(self) -> dict[Link, int]:
        """For each live uplink, the set of leaves that it brings a packet nearer to, a bit a leaf.

        This is a breadth-first search from all leaves at once.
        """
        links = enumerate(self.fabric.links)
        uplinks = [link for i, link in links if link.kind == "uplink" and i not in self.dead]
        beyond = dict.fromkeys(uplinks, 0)
        frontier = {leaf: 1 << number for number, leaf in enumerate(self.fabric.subnets)}
        reached = dict.fromkeys(self.fabric.switches, 0) | frontier
        while frontier:
            following: dict[str, int] = {}
            for link in uplinks:
                if fresh := frontier.get(link.dst, 0) & ~reached[link.src]:
                    beyond[link] |= fresh
                    following[link.src] = following.get(link.src, 0) | fresh
            for switch, leaves in following.items():
                reached[switch] |= leaves
            frontier = following
        return beyond


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest
