"""What all policies share: follow shortest paths, and choose only where there are several."""

from collections.abc import Callable, Iterable, Iterator

from testbed.fabric.graph import NIC_NETWORK, Fabric, Link, Prefix
from testbed.fabric.rules import Output, Rule, Rules

Ports = tuple[int, ...]

Chooser = Callable[[str, Prefix, Ports], Iterable[Rule]]
"""Gives a switch's rules for a destination that several of its ports reach equally well."""


def shortest_path_rules(fabric: Fabric, choose: Chooser) -> Rules:
    rules = {}
    for switch, routes in _next_hops(fabric).items():
        local = (fabric.links[i] for i in fabric.links_from(switch, "nic"))
        table = [Rule(Prefix(fabric.gpus[nic.dst].address), Output(nic.src_port)) for nic in local]
        for dst, ports in routes.items():
            table += choose(switch, dst, ports) if ports[1:] else [Rule(dst, Output(ports[0]))]
        rules[switch] = table
    return rules


def _next_hops(fabric: Fabric) -> dict[str, dict[Prefix, Ports]]:
    """For each switch and each leaf's subnet, the ports that start a shortest path to it."""
    subnets = list(fabric.subnets.values())
    towards: dict[str, dict[int, list[int]]] = {switch: {} for switch in fabric.switches}
    for link, leaves in _leaves_beyond(fabric).items():
        towards[link.src].setdefault(leaves, []).append(link.src_port)
    hops = {}
    for switch, ports_by_leaves in towards.items():
        routes: dict[Prefix, Ports] = {}
        for leaves, ports in ports_by_leaves.items():
            choice = tuple(ports)
            for number in _bits(leaves):
                known = routes.get(subnets[number])
                routes[subnets[number]] = tuple(sorted(known + choice)) if known else choice
        reaches_all = len(routes) + (switch in fabric.subnets) == len(subnets)
        if reaches_all and len(choices := set(routes.values())) == 1:
            routes = {NIC_NETWORK: choices.pop()}
        hops[switch] = routes
    return hops


def _leaves_beyond(fabric: Fabric) -> dict[Link, int]:
    """For each uplink, the set of leaves that it brings a packet nearer to, one bit a leaf.

    This is a breadth-first search from all leaves at once.
    """
    uplinks = [link for link in fabric.links if link.kind == "uplink"]
    beyond = dict.fromkeys(uplinks, 0)
    frontier = {leaf: 1 << number for number, leaf in enumerate(fabric.subnets)}
    reached = dict.fromkeys(fabric.switches, 0) | frontier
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
