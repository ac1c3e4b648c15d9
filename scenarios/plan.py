"""From a Scenario to what an engine takes: a Fabric, a Schedule and Rules."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from controllers.policies import PolicyRouting
from controllers.policies.situation import Situation
from scenarios.spec import tenancy
from scenarios.spec.scenario import Scenario, Variant
from scenarios.units import format_size
from testbed.fabric.graph import Fabric
from testbed.memory import uncollected
from testbed.workload.schedule import Job, Schedule


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One variant with one seed and one size."""

    name: str
    variant: Variant
    fabric: Fabric
    schedule: Schedule
    switch_seed: int | None = None
    """Set if the switches were seeded anew under the same flows."""

    @classmethod
    @uncollected()
    def of(cls, name: str, variant: Variant, seed: int, size_bytes: int) -> "Plan":
        """At the scenario's own rates."""
        fabric = variant.fabric.build()
        schedule = tenancy.schedule(variant, fabric, seed, size_bytes)
        return cls(name=name, variant=variant, fabric=fabric, schedule=schedule)

    @property
    def job(self) -> Job:
        """The one being measured."""
        return self.schedule.jobs[0]

    @property
    def seed(self) -> int:
        return self.schedule.seed if self.switch_seed is None else self.switch_seed

    @property
    def label(self) -> str:
        size = f", {format_size(self.job.size_bytes)}" if self.variant.workload.sizes else ""
        return f"{self.name}, seed {self.seed}{size}"

    @property
    def routing(self) -> PolicyRouting:
        return self.routing_as("")

    def routing_as(self, shape: str) -> PolicyRouting:
        """With the optical switches set to another shape than the scenario's."""
        situation = Situation(
            fabric=self.fabric,
            seed=self.seed,
            flows=self.schedule.flows,
            shape=shape or self.variant.fabric.chosen_shape,
        )
        return PolicyRouting(self.variant.routing, situation)

    def scaled(self, rate_bps: float, sizes: Mapping[str, int]) -> "Plan":
        """With NICs at this rate, and each job at the size given for its name."""
        jobs = tuple(replace(job, size_bytes=sizes[job.name]) for job in self.schedule.jobs)
        return replace(
            self, fabric=self.fabric.at_rate(rate_bps), schedule=replace(self.schedule, jobs=jobs)
        )

    def only(self, *jobs: Job) -> "Plan":
        """With no other job and no stream."""
        return replace(self, schedule=Schedule(jobs=jobs, seed=self.schedule.seed))


class Slot(NamedTuple):
    """What tells one run of a scenario from the others."""

    name: str
    size_bytes: int
    seed: int

    def plan(self, scenario: Scenario) -> Plan:
        return Plan.of(self.name, scenario.variants[self.name], self.seed, self.size_bytes)


def slots(scenario: Scenario) -> list[Slot]:
    """In the order that they run."""
    return [
        Slot(name, size_bytes, seed)
        for name, variant in scenario.variants.items()
        for size_bytes in variant.workload.each_size
        for seed in variant.seeds
    ]


def first_plans(scenario: Scenario) -> Iterator[Plan]:
    """One to stand for each variant: its first seed and its largest size."""
    for name, variant in scenario.variants.items():
        yield Plan.of(name, variant, variant.seed, variant.workload.each_size[-1])
