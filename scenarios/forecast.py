"""What is known of a Plan without moving a packet: when links fail, paths, and a prediction."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from scenarios.plan import Plan
from scenarios.spec.fields import KeyProblem
from testbed.errors import InputError, JobError, StuckError
from testbed.fabric.failures import Dead, Epoch, epochs
from testbed.fabric.graph import Route
from testbed.fabric.walk import NoPathError, Walker
from testbed.model import engine
from testbed.words import listed
from testbed.workload.schedule import Job


@dataclass(frozen=True)
class Forecast:
    plan: Plan
    ideal_s: float
    epochs: Sequence[Epoch]
    until_s: float = math.inf
    """When the job is given up, if it is still running."""

    @classmethod
    def of(cls, plan: Plan) -> "Forecast":
        """The plan is at the scenario's own scale."""
        ideal_s = engine.ideal_s(plan.fabric, plan.schedule)
        try:
            outages = [failure.outage(plan.fabric, ideal_s) for failure in plan.variant.failures]
        except KeyProblem as problem:
            raise InputError(f"failures of {plan.name}: {problem}.") from None
        shapes = {change.at_s(ideal_s): change.shape for change in plan.variant.reconfigure}
        forecast = cls(plan, ideal_s, epochs(outages, shapes))
        if forecast.epochs[0].dead and forecast.cut_off[0]:  # the ranks must get to connect first
            return replace(forecast, epochs=[Epoch(), *forecast.epochs])
        return forecast

    def at_scale(self, plan: Plan) -> "Forecast":
        """For the same plan at another rate and size. Moments stretch with the ideal time."""
        ideal_s = engine.ideal_s(plan.fabric, plan.schedule)
        factor = ideal_s / self.ideal_s
        stretched = [replace(epoch, start_s=epoch.start_s * factor) for epoch in self.epochs]
        return Forecast(plan, ideal_s, stretched, self.until_s * factor)

    @cached_property
    def pace_s(self) -> float:
        """How long the job takes if the links that limit it are kept full.

        Those are the NICs, and that is the ideal time, except on RailX, where they are the rails.
        """
        if not self.plan.fabric.grid:
            return self.ideal_s
        return replace(self, epochs=self.epochs[:1], until_s=math.inf).predict().job_times_s[0]

    def alone(self, job: Job) -> "Forecast":
        """One job with the fabric to itself, through the same failures."""
        return replace(self, plan=self.plan.only(job))

    @cached_property
    def routes(self) -> list[list[Route]]:
        """For each epoch, where the interpreter, with its own hash, sends each flow."""
        found = {state: list(self._walk(*state)) for state in {e.state for e in self.epochs}}
        return [found[epoch.state] for epoch in self.epochs]

    def _walk(self, dead: Dead, shape: str) -> Iterator[Route]:
        walker = Walker(self.plan.fabric, self.plan.routing_as(shape)(dead), dead)
        for flow in self.plan.schedule.flows:
            try:
                yield walker.route(flow.packet)
            except NoPathError:
                if not dead:
                    raise
                yield ()

    @property
    def cut_off(self) -> list[frozenset[int]]:
        """For each epoch, the numbers of the flows that have no path."""
        return [frozenset(i for i, route in enumerate(own) if not route) for own in self.routes]

    def predict(self, routes: Sequence[Sequence[Route]] | None = None) -> engine.Prediction:
        """On the given routes, such as those the switches chose, or else on the interpreter's."""
        return engine.predict(
            self.plan.fabric, self.plan.schedule, routes or self.routes, self.epochs, self.until_s
        )

    @contextmanager
    def naming_the_cut(self) -> Iterator[None]:
        """If a job gets stuck that a failure cuts off for good, say so."""
        try:
            yield
        except StuckError:
            flows = [self.plan.schedule.flows[i] for i in sorted(self.cut_off[-1])]
            if not (pairs := [f"{f.src} to {f.dst}" for f in flows if f.size_bytes]):
                raise
            raise JobError(
                f"{self.plan.label}: the job is cut off. With {listed(self.epochs[-1].down)} down, "
                f"there is no path from {listed(pairs)}."
            ) from None
