"""Rules that hold each known flow to a chosen path."""

from collections.abc import Mapping

from controllers.policies.ecmp import ecmp
from controllers.policies.situation import Situation
from testbed.fabric.graph import Path, Prefix
from testbed.fabric.rules import Rule, Rules, preferring
from testbed.workload.schedule import Flow

MOST_CANDIDATES = 1024  # paths that are weighed for one flow


def pinned_rules(situation: Situation, paths: Mapping[Flow, Path]) -> Rules:
    """Each path is one of `situation.paths(flow)`. Other traffic, such as ACKs, is hashed."""
    fabric = situation.fabric
    pins: dict[str, list[Rule]] = {switch: [] for switch in fabric.switches}
    for flow, path in paths.items():
        dst = Prefix(fabric.gpus[flow.dst].address)
        source = (fabric.gpus[flow.src].address, flow.src_port)
        for link in (fabric.links[index] for index in path):
            ports = situation.next_hops[link.src][fabric.leaf_of[flow.dst]]
            if ports[1:]:
                action = preferring(ports, ports.index(link.src_port))
                pins[link.src].append(Rule(dst, action, source=source))
    return {switch: [*pins[switch], *table] for switch, table in ecmp(situation).items()}
