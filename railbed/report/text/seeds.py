"""Say how much of a difference may be the luck of a seed, or of a hash."""

from collections.abc import Iterable, Iterator, Sequence

from railbed.report.contents import Variant
from railbed.report.text.failures import MOST_NAMED
from railbed.results.base import NOISE
from railbed.results.records import Run, SeedRange
from railbed.units import format_duration
from testbed.words import listed

MORE_SEEDS = "Set `repeats` to compare means."


def _model_range(run: Run) -> SeedRange | None:
    """The model's times are no guide to those measured under RoCE."""
    return None if run.roce else run.seed_range


def _speed_range(runs: Sequence[Run]) -> tuple[float, float]:
    """A variant's least and most `speed`, in its runs and under the model's other seeds."""
    speeds = [run.speed for run in runs]
    if others := _model_range(runs[0]):
        work = runs[0].speed * (runs[0].projected or runs[0]).time_s
        speeds += [work / others.shortest_s, work / others.longest_s]
    return min(speeds), max(speeds)


def _other_seeds(name: str, run: Run) -> str:
    """A clause on what the model gives a variant under other seeds. Empty if that is all alike."""
    if not (others := _model_range(run)) or others.longest_s <= others.shortest_s * (1 + NOISE):
        return ""
    low, high = format_duration(others.shortest_s), format_duration(others.longest_s)
    return f"over {others.seeds} seeds the model gives {name} {low} to {high}"


def _clauses(variants: Iterable[Variant]) -> list[str]:
    return [text for each in variants if (text := _other_seeds(each.name, each.usable[0]))]


def chance(winners: Sequence[Variant], losers: Sequence[Variant]) -> Iterator[str]:
    """A sentence, if another seed could have changed the ranking."""
    if not losers:
        if clauses := _clauses(each for each in winners if not each.usable[1:]):
            yield f"With one seed that may be chance: {clauses[0]}. {MORE_SEEDS}"
        return
    slowest = min(run.speed for each in winners for run in each.usable)
    repeated = losers if any(x.usable[1:] for x in winners) else [x for x in losers if x.usable[1:]]
    if close := [x for x in repeated if max(y.speed for y in x.usable) * (1 + NOISE) >= slowest]:
        yield f"That depends on the seed: with some, {listed(x.name for x in close)} did as well."
        return
    slowest = min(_speed_range(each.usable)[0] for each in winners)
    close = [each for each in losers if _speed_range(each.usable)[1] * (1 + NOISE) >= slowest]
    if close and (clauses := _clauses(winners)[:1] + _clauses(close)[:1]):
        names = listed((each.name for each in close), MOST_NAMED)
        yield (
            f"The gap to {names} is within what the seeds alone give: "
            f"{'; '.join(clauses)}. {MORE_SEEDS}"
        )


def single_seeds(variants: Sequence[Variant]) -> Iterator[str]:
    """Doubts about a result's variants that no ranking raises. All must be usable."""
    single = [each for each in variants if len(each.runs) == 1]
    spread = [each for each in single if _other_seeds("", each.run)]
    if spread and spread[0].run.point:  # a sweep then has no confidence intervals
        widest = max(spread, key=lambda x: (own := _speed_range(x.runs))[1] / own[0])
        clause = _other_seeds(widest.name, widest.run)
        yield f"Each row is one seed, and differences may be chance: {clause}. {MORE_SEEDS}"
        return
    if spread and len(variants) == 1:
        yield f"This is one seed: {_other_seeds('it', spread[0].run)}. {MORE_SEEDS}"
    # A large fabric gets no `seed_range`, which must not read as if the seed did not matter.
    if hashed := [
        each.name
        for each in single
        if not (_model_range(each.run) or each.result.command)
        and _may_collide(each.run)
        and (each.keys["routing"], each.keys.get("controller")) == ("ecmp", None)
    ]:
        yield (
            f"Only one seed was tried for {listed(hashed, MOST_NAMED)}, and under ECMP the seed "
            f"decides which flows collide. {MORE_SEEDS}"
        )


def _may_collide(run: Run) -> bool:
    if others := run.seed_range:
        return others.longest_s > others.shortest_s * (1 + NOISE)
    return bool(run.imbalance) and run.predicted_s > run.ideal_s * (1 + NOISE)


def different_hashes(twins: Sequence[tuple[Variant, Variant]]) -> Iterator[str]:
    """Why a run and a prediction disagree, seed for seed. Times are in units of the ideal time."""
    if not (twins := [pair for pair in twins if not pair[0].run.roce]):
        return
    gap = max(abs(run.time_s / run.predicted_s - 1) for own, _ in twins for run in own.usable)
    agreement = f"On the paths that the switches chose, the model is within {gap:.1%}."
    if not (apart := [pair for pair in twins if _routed_apart(*pair)]):
        yield agreement
        return
    own, twin = max(apart, key=lambda pair: pair[0].run.time_s / pair[0].run.ideal_s)
    times = [run.time_s / run.ideal_s for run in twin.usable]
    if others := twin.run.seed_range:
        times += [others.shortest_s / twin.run.ideal_s, others.longest_s / twin.run.ideal_s]
    measured = _spread(run.time_s / run.ideal_s for run in own.usable)
    predicted_seeds = max(len(twin.usable), others.seeds if others else 0)
    yield (
        "The model and the switches use different hashes, so the same seed collides elsewhere. "
        f"Compare the spreads: {own.run.variant} took {measured} times the ideal time in "
        f"{_seeds(len(own.usable))} measured, and {_spread(times)} in {_seeds(predicted_seeds)} "
        f"predicted. {agreement}"
    )


def _routed_apart(own: Variant, twin: Variant) -> bool:
    paths = {run.seed: [flow.paths for flow in run.flows] for run in twin.usable}
    return own.keys["routing"] == "ecmp" and any(
        [flow.paths for flow in run.flows] != paths.get(run.seed) for run in own.usable
    )


def _spread(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{ordered[end]:.2f}" for end in (0, -1)))


def _seeds(count: int) -> str:
    return f"{count} seed{'s' * (count > 1)}"
