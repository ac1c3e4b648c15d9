"""Routing policies: pure functions from a Situation to Rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from controllers.policies.ecmp import ecmp
from controllers.policies.flowlet import flowlet
from controllers.policies.own import own_policy
from controllers.policies.planned import planned
from controllers.policies.rail import rail
from controllers.policies.situation import Situation
from controllers.policies.spray import spray
from testbed.fabric.failures import Dead
from testbed.fabric.rules import Rules

POLICIES: dict[str, Callable[[Situation], Rules]] = {
    "ecmp": ecmp,
    "rail": rail,
    "planned": planned,
    "spray": spray,
    "scheduled": spray,
    "flowlet": flowlet,
}
STATEFUL = {"flowlet"}
"""Policies under which a switch remembers flows, which only the nftables datapath can do."""

CREDITED = {"scheduled"}
"""Policies under which a sender also waits for the receiver's credit."""


@dataclass(frozen=True)
class PolicyRouting:
    """A policy, named in POLICIES or by the path of a user's file, bound to one run."""

    policy: str
    situation: Situation

    def __call__(self, dead: Dead) -> Rules:
        situation = replace(self.situation, dead=dead)
        if self.policy in POLICIES:
            return POLICIES[self.policy](situation)
        return own_policy(Path(self.policy), situation)
