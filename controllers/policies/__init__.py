"""Routing policies: pure functions from a Situation to Rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from controllers.policies.ecmp import ecmp
from controllers.policies.flowlet import flowlet
from controllers.policies.optical import over_circuits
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
        policy = POLICIES.get(self.policy) or partial(own_policy, Path(self.policy))
        if not situation.fabric.grid:
            return policy(situation)
        # A chip's flows all come in by one port, so there `rail` deals them out over the rails.
        return over_circuits(situation, planned if policy is rail else policy)
