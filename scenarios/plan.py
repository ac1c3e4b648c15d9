"""From a Scenario to what an engine takes: a Fabric, a Schedule and Rules."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import combinations

from controllers.policies import POLICIES
from scenarios.schema import Scenario, Variant, difference
from testbed.fabric.clos import BUILDERS, Geometry
from testbed.fabric.graph import Fabric, Route
from testbed.fabric.rules import Rules
from testbed.fabric.walk import Walker
from testbed.workload.placement import PLACEMENTS
from testbed.workload.ring import ring_all_reduce
from testbed.workload.schedule import Schedule

UPLINK_KEYS = {"routing", "fabric.spines", "fabric.uplink_rate"}
"""Keys that matter only to traffic that crosses a spine."""


@dataclass(frozen=True)
class Plan:
    """One variant with one seed, at the scenario's own rates and size."""

    name: str
    variant: Variant
    seed: int

    @property
    def label(self) -> str:
        return f"{self.name}, seed {self.seed}"

    @property
    def fabric(self) -> Fabric:
        return _build(self.variant.fabric.kind, self.variant.fabric.geometry())

    @cached_property
    def schedule(self) -> Schedule:
        workload, fabric = self.variant.workload, self.fabric
        placement = workload.placement
        return ring_all_reduce(
            PLACEMENTS[placement](fabric.stripes, self.seed)
            if isinstance(placement, str)
            else placement,
            fabric.gpus_per_server,
            size_bytes=workload.size,
            qps=workload.qps,
            seed=self.seed,
        )

    @cached_property
    def rules(self) -> Rules:
        return POLICIES[self.variant.routing](self.fabric, self.seed)

    @cached_property
    def routes(self) -> list[Route]:
        """Where the interpreter, with its own hash, sends each flow."""
        walker = Walker(self.fabric, self.rules)
        return [(walker.path(flow.packet),) for flow in self.schedule.flows]

    def resized(self, size_bytes: int) -> Schedule:
        return replace(self.schedule, size_bytes=size_bytes)


@lru_cache(maxsize=4)
def _build(kind: str, geometry: Geometry) -> Fabric:
    return BUILDERS[kind](geometry)


def plans(scenario: Scenario) -> Iterator[Plan]:
    """In the order that they run."""
    for name in scenario.variant_names:
        variant = scenario.variant(name)
        for seed in variant.seeds:
            yield Plan(name, variant, seed)


def warnings(scenario: Scenario) -> list[str]:
    """Ways in which a valid scenario will not show what its author probably meant it to."""
    found = list(scenario._remarks)
    variants = {name: scenario.variant(name) for name in scenario.compare}
    untested: dict[frozenset[str], dict[str, None]] = {}

    @lru_cache
    def crosses_a_spine(name: str) -> bool:
        variant = variants[name]
        return any(_crosses_a_spine(Plan(name, variant, seed)) for seed in variant.seeds[:3])

    for a, b in combinations(variants, 2):
        keys = _differing_keys(variants[a], variants[b])
        if not keys:
            found.append(f"Variants {a} and {b} are the same.")
        elif keys <= UPLINK_KEYS and not crosses_a_spine(a):
            untested.setdefault(keys, {}).update({a: None, b: None})
    for keys, names in untested.items():
        found.append(
            f"Variants {' and '.join(names)} differ only in {' and '.join(sorted(keys))}, which "
            "matters only on the uplinks, and this workload never crosses an uplink. "
            "To see a difference, spread the job over two or more stripes."
        )
    return found


def _differing_keys(a: Variant, b: Variant) -> frozenset[str]:
    keys: set[str] = set()
    for key, value in difference(a.resolved(), b.resolved()).items():
        keys |= {f"{key}.{inner}" for inner in value} if isinstance(value, dict) else {key}
    return frozenset(keys - {"title", "description"})


def _crosses_a_spine(plan: Plan) -> bool:
    fabric = plan.fabric
    leaf = {link.src: link.dst for link in fabric.links[::2] if link.kind == "nic"}
    return any(
        leaf[src] != leaf[dst] and not fabric.same_server(src, dst)
        for pattern in plan.schedule.patterns
        for transfer in pattern.transfers()
        for src, dst in transfer.legs
    )
