"""A RailX node dies under a job: it is given up, and starts again on the nodes that it keeps."""

import math
from collections.abc import Sequence
from dataclasses import replace

from scenarios.forecast import Forecast
from scenarios.plan import Plan
from scenarios.result import Impact, Restart
from scenarios.spec.document import dotted
from scenarios.spec.fields import KeyProblem
from testbed.errors import JobError
from testbed.fabric.railx import dead_nodes
from testbed.model import engine

NOTICED = 0.02
"""Of the ideal time: how long after a node's death its job is given up."""


def _nodes(plan: Plan) -> list[int]:
    return list(dict.fromkeys(plan.fabric.gpus[rank].server for rank in plan.job.ranks))


def _fatal(forecast: Forecast) -> int | None:
    """The first epoch in which a node of the job is dead."""
    plan = forecast.plan
    dead = (
        dead_nodes(plan.fabric, epoch.dead) if plan.fabric.grid else set()
        for epoch in forecast.epochs
    )
    return next((number for number, own in enumerate(dead) if own and own & {*_nodes(plan)}), None)


def until_fatal(forecast: Forecast) -> Forecast:
    """The same, but given up if it is still running when one of its nodes dies."""
    if (number := _fatal(forecast)) is None:
        return forecast
    until_s = forecast.epochs[number].start_s + NOTICED * forecast.ideal_s
    return replace(forecast, epochs=forecast.epochs[: number + 1], until_s=until_s)


def survivors(forecast: Forecast) -> Forecast:
    """The job from its start, on a smaller rectangle, with the clock set back to 0."""
    plan, number = forecast.plan, _fatal(forecast)
    assert plan.fabric.grid and number is not None
    fatal = forecast.epochs[number]
    kept = plan.fabric.grid.spared(_nodes(plan), dead_nodes(plan.fabric, fatal.dead))
    workload = plan.variant.workload.model_copy(update={"placement": tuple(kept), "servers": None})
    fabric = plan.variant.fabric.model_copy(
        update={"shape": fatal.shape or plan.variant.fabric.shape}
    )
    variant = plan.variant.model_copy(update={"workload": workload, "fabric": fabric})
    try:
        smaller = Plan.of(plan.name, variant, plan.seed, plan.job.size_bytes)
    except KeyProblem as problem:
        why = f"{dotted(problem.path)}: {problem}"
        message = f"{fatal.change}, and the job cannot resume on {len(kept)} nodes ({why})."
        raise JobError(f"{plan.label}: {message}") from None
    epochs = [replace(e, start_s=e.start_s - fatal.start_s) for e in forecast.epochs[number:]]
    return Forecast(smaller, engine.ideal_s(smaller.fabric, smaller.schedule), epochs, math.inf)


def record(given_up: Forecast, impacts: Sequence[Impact], pause_s: float | None) -> Restart:
    """`given_up` is the first try, at the scale that it ran."""
    fatal = given_up.epochs[-1]
    return Restart(
        change=fatal.change,
        at_s=fatal.start_s,
        ranks_before=len(given_up.plan.job.ranks),
        pause_s=pause_s,
        failures=[impact for impact in impacts if impact.at_s < fatal.start_s],
    )
