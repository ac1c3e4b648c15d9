"""Equal-cost multipath: each switch hashes a flow's 5-tuple to pick a port."""

from random import Random

from controllers.policies.shortest import Ports, shortest_path_rules
from testbed.fabric.graph import Fabric, Prefix
from testbed.fabric.rules import Hash, Rule, Rules


def ecmp(fabric: Fabric, seed: int) -> Rules:
    # With one seed for all, switches in a row would make the same choice and leave links unused.
    seeds = {name: int(Random(f"{name} {seed}").random() * 2**32) for name in fabric.switches}

    def choose(switch: str, dst: Prefix, ports: Ports) -> list[Rule]:
        return [Rule(dst, Hash(ports, seeds[switch]))]

    return shortest_path_rules(fabric, choose)
