"""Pass/fail conditions on results: the `expect` key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Annotated, Self

from pydantic import model_validator

from scenarios import units
from scenarios.document import KeyPath
from scenarios.fields import KeyProblem, Section, one_of, suggest
from scenarios.result import Check, Run


@dataclass(frozen=True)
class Metric:
    """A figure of a usable run that does not depend on the scale at which it was emulated."""

    of: Callable[[Run], float]
    parse: Callable[[object], float] = units.parse_ratio
    show: Callable[[float], str] = "{:.3g}".format


def _uplink_share(run: Run) -> float:
    crossing = sum(flow.bytes for flow in run.flows if len(flow.paths[0]) > 3)
    return crossing / max(1, sum(flow.bytes for flow in run.flows))


METRICS = {
    "time": Metric(
        lambda run: (run.projected or run).time_s, units.parse_duration, units.format_duration
    ),
    "busbw": Metric(
        lambda run: (run.projected or run).busbw_bps, units.parse_rate, units.format_rate
    ),
    "share_of_ideal": Metric(lambda run: run.ideal_s / run.time_s, show="{:.1%}".format),
    "imbalance": Metric(lambda run: run.imbalance or 1),
    "uplink_share": Metric(_uplink_share, show="{:.1%}".format),
}
RATIO = "{:.3g} times".format


class Expectation(Section):
    """The mean of a metric over a variant's seeds lies within bounds."""

    variant: str | None = None
    """Left out, the condition holds for each variant."""
    metric: Annotated[str, one_of(METRICS)]
    relative_to: str | None = None
    at_least: str | None = None
    at_most: str | None = None

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("needs at_least, at_most or both")
        if self._bound("at_least", -float("inf")) > self._bound("at_most", float("inf")):
            raise ValueError("at_least is above at_most, so it can never hold")
        return self

    def _bound(self, key: str, default: float) -> float:
        parse = units.parse_ratio if self.relative_to else METRICS[self.metric].parse
        try:
            return default if (text := getattr(self, key)) is None else parse(text)
        except ValueError as error:
            raise KeyProblem((key,), str(error)) from None

    def check_names(self, variants: Sequence[str], path: KeyPath) -> None:
        for key, name in (("variant", self.variant), ("relative_to", self.relative_to)):
            if name is not None and not any(_same(name, known) for known in variants):
                message = f"there is no variant {name!r}; {suggest(name, variants)}"
                raise KeyProblem((*path, key), message)

    def evaluate(self, runs: Sequence[Run]) -> list[Check]:
        names = dict.fromkeys(run.variant for run in runs)
        return [self._judge(name, runs) for name in names if _same(name, self.variant or name)]

    def _judge(self, variant: str, runs: Sequence[Run]) -> Check:
        bounds = {"at least": self.at_least, "at most": self.at_most}
        wanted = " and ".join(f"{word} {text}" for word, text in bounds.items() if text is not None)
        relative = f", relative to {self.relative_to}," if self.relative_to else ""
        text = f"{self.metric} of {variant}{relative} is {wanted}"
        value = self._mean(variant, runs)
        reference = self._mean(self.relative_to, runs) if self.relative_to else 1
        if value is None or reference is None:
            return Check(expectation=text, passed=None, found="not every run was valid")
        if reference == 0:
            return Check(expectation=text, passed=False, found=f"it is 0 for {self.relative_to}")
        value /= reference
        passed = self._bound("at_least", value) <= value <= self._bound("at_most", value)
        show = RATIO if self.relative_to else METRICS[self.metric].show
        return Check(expectation=text, passed=passed, found=show(value))

    def _mean(self, variant: str, runs: Sequence[Run]) -> float | None:
        own = [run for run in runs if _same(run.variant, variant)]
        if not all(run.usable for run in own):
            return None
        # Rounded, so that a prediction of exactly 2 does not miss "at least 2" by one bit.
        return float(f"{fmean(map(METRICS[self.metric].of, own)):.12g}")


def _same(a: str, b: str) -> bool:
    return a.casefold() == b.casefold()
