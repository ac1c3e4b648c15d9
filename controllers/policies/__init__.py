"""Routing policies: pure functions from a fabric and a seed to Rules."""

from collections.abc import Callable

from controllers.policies.ecmp import ecmp
from controllers.policies.rail import rail
from testbed.fabric.graph import Fabric
from testbed.fabric.rules import Rules

Policy = Callable[[Fabric, int], Rules]

POLICIES: dict[str, Policy] = {
    "ecmp": ecmp,
    "rail": rail,
}
