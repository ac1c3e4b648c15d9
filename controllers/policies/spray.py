"""Packet spraying: every flow uses all the equal ports, a packet to each in turn."""

from controllers.policies.shortest import shortest_path_rules
from controllers.policies.situation import Situation
from testbed.fabric.rules import Rule, Rules, Spray


def spray(situation: Situation) -> Rules:
    return shortest_path_rules(situation, lambda _, dst, ports: [Rule(dst, Spray(ports))])
