"""What can be changed on a standing fabric: its routing, its hash seed, and which links are cut."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from controllers.policies import POLICIES, STATEFUL
from scenarios import datapaths, emulation, naming, sizing
from scenarios.forecast import Forecast
from scenarios.journal import Journal
from scenarios.plan import Plan
from scenarios.spec.fields import choose
from scenarios.spec.scenario import Scenario
from testbed.emulator.datapath import NFTABLES
from testbed.emulator.engine import Emulator
from testbed.emulator.trial import Trial
from testbed.errors import InputError
from testbed.fabric.failures import Dead, Epoch
from testbed.words import listed


@dataclass(frozen=True, kw_only=True)
class Setting:
    """Each change returns a new Setting, or raises InputError if it makes no sense."""

    plan: Plan
    """At the scenario's own scale."""
    rate_bps: float
    policies: dict[str, str]
    """What may be chosen, by the name to show."""
    dead: Dead = frozenset()

    @property
    def routing(self) -> str:
        return _shown(self.plan.variant.routing)

    @property
    def cuts(self) -> list[tuple[str, str]]:
        return [self.plan.fabric.links[link][:2] for link in sorted(self.dead)[::2]]

    @property
    def name(self) -> str:
        return self.routing + "".join(f" without {a}-{b}" for a, b in self.cuts)

    @cached_property
    def forecast(self) -> Forecast:
        """At the scale that runs."""
        sound = sizing.scaled(Forecast.of(replace(self.plan, name=self.name)), self.rate_bps)
        return replace(sound, epochs=[Epoch(speeds=dict.fromkeys(self.dead, 0))])

    @property
    def trial(self) -> Trial:
        return sizing.trial(self.forecast)

    def with_routing(self, name: str) -> "Setting":
        try:
            policy = self.policies.get(name) or self.policies[choose(name, self.policies)]
        except ValueError as error:
            raise InputError(f"Routing {error}.") from None
        variant = self.plan.variant.model_copy(update={"routing": policy})
        return replace(self, plan=replace(self.plan, variant=variant))._checked()

    def with_seed(self, seed: int) -> "Setting":
        """Only the switches are seeded anew. The flows stay as they are."""
        return replace(self, plan=replace(self.plan, switch_seed=seed))._checked()

    def with_link(self, name: str, *, up: bool) -> "Setting":
        link = naming.link(self.plan.fabric, name)
        cable = {link, link ^ 1}
        return replace(self, dead=self.dead - cable if up else self.dead | cable)._checked()

    def _checked(self) -> "Setting":
        flows = self.plan.schedule.flows
        if stranded := [flows[i] for i in sorted(self.trial.cut_off[0])]:
            pairs = listed((f"{flow.src} to {flow.dst}" for flow in stranded), 3)
            raise InputError(f"That would leave no path from {pairs}, and the job would stop.")
        return self


def _shown(routing: str) -> str:
    return routing if routing in POLICIES else Path(routing).name


@contextmanager
def standing(
    scenario: Scenario, variant: str | None, journal: Journal
) -> Iterator[tuple[Emulator, Setting]]:
    """Bring one variant's fabric up, with every link sound."""
    plan = naming.chosen_plan(scenario, variant)
    if plan.variant.failures or plan.variant.reconfigure:
        journal.warn("The scenario's failures are left out here, where links are cut by hand.")
        plan = replace(
            plan, variant=plan.variant.model_copy(update={"failures": (), "reconfigure": ()})
        )
    (choice,) = datapaths.choose(Scenario.model_validate(plan.variant.resolved())).values()
    routings = [*POLICIES, *(each.routing for each in scenario.variants.values())]
    if choice.datapath != NFTABLES:
        routings = [routing for routing in routings if routing not in STATEFUL]
    with emulation.standing(plan, choice, journal) as (emulator, rate_bps):
        policies = {_shown(routing): routing for routing in routings}
        yield emulator, Setting(plan=plan, rate_bps=rate_bps, policies=policies)
