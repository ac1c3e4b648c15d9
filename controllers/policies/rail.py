"""Rail-aligned pinning: a server's position in its stripe fixes the spine that it sends by."""

from controllers.policies.shortest import Ports, shortest_path_rules
from testbed.fabric.graph import Fabric, Prefix
from testbed.fabric.rules import Output, Rule, Rules


def rail(fabric: Fabric, seed: int) -> Rules:
    def choose(switch: str, dst: Prefix, ports: Ports) -> list[Rule]:
        return [
            Rule(dst, Output(ports[position % len(ports)]), in_port=fabric.links[nic].src_port)
            for position, nic in enumerate(fabric.links_from(switch, "nic"))
        ]

    return shortest_path_rules(fabric, choose)
