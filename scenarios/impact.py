"""What each failure did to the job: its stall, and its bandwidth before and after.

Bandwidth is the pace of the job's slowest part, since that decides when it ends.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from scenarios.forecast import Forecast
from scenarios.result import Impact
from testbed.model.engine import Prediction

if TYPE_CHECKING:  # the model must work where the emulator cannot be imported
    from testbed.emulator.trial import Observation

SHORTEST = 0.05
"""Of the ideal time. Over less, a measured bandwidth would be mostly rounding to whole slices."""

SETTLING = 0.25
"""Of a stretch, at each end. There a stalled flow catches up, or has a link to itself."""

STALL_STARTS_WITHIN = 2
"""TCP timeouts after a change. A pause that starts later is not put down to it."""


def predicted_impacts(forecast: Forecast, prediction: Prediction) -> list[Impact]:
    times, shares = zip(*prediction.progress, strict=True)
    return list(
        _impacts(
            forecast,
            prediction.job_times_s[0],
            lambda moment: float(np.interp(moment, times, shares)),
            lambda start, end: (None, start),
            [None] * len(forecast.epochs),
        )
    )


def measured_impacts(forecast: Forecast, seen: "Observation") -> list[Impact]:
    if len(forecast.epochs) == 1:
        return []
    receivers = _arrivals_by_receiver(forecast, seen.arrivals)
    usual_gaps_s = [
        float(np.median(np.diff(times))) if times[1:].size else 0 for times, _ in receivers
    ]

    def progress(moment: float) -> float:
        return min(float(np.interp(moment, times, shares)) for times, shares in receivers)

    def stall(start: float, end: float) -> tuple[float | None, float]:
        """The longest that a rank's data was then overdue, and when it came."""
        if forecast.plan.job.program:
            return None, start
        latest = min(end, start + STALL_STARTS_WITHIN * seen.timeout_s)
        pauses = [
            (max(0.0, after - max(before, start) - usual_s), after)
            for (times, _), usual_s in zip(receivers, usual_gaps_s, strict=True)
            for before, after in zip(times[1:-1].tolist(), times[2:].tolist(), strict=True)
            if after > start and before < latest
        ]
        return max(pauses, default=(0.0, start))

    return list(_impacts(forecast, seen.job_times_s[0], progress, stall, seen.repairs_s))


def _arrivals_by_receiver(
    forecast: Forecast, arrivals: NDArray[np.float64]
) -> list[tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """For each GPU, times from 0 and the share of its data from other servers that it then had."""
    plan = forecast.plan
    numbers: dict[str, list[int]] = {}
    for number in plan.schedule.telling_flows(plan.fabric):
        numbers.setdefault(plan.schedule.flows[number].dst, []).append(number)
    curves = []
    for own in numbers.values():
        times, _, sizes, _ = arrivals[np.isin(arrivals[:, 1], own)].T
        total = sum(plan.schedule.flows[number].size_bytes for number in own)
        curves.append((np.append(0, times), np.append(0, sizes.cumsum() / total)))
    return curves


def _impacts(
    forecast: Forecast,
    time_s: float,
    progress: Callable[[float], float],
    stall: Callable[[float, float], tuple[float | None, float]],
    repairs_s: Sequence[float | None],
) -> Iterator[Impact]:
    def busbw_bps(start: float, end: float) -> float | None:
        # A training job sends in bursts, so it has no pace.
        if end - start < SHORTEST * forecast.ideal_s or forecast.plan.job.program:
            return None
        start, end = start + SETTLING * (end - start), end - SETTLING * (end - start)
        return (progress(end) - progress(start)) * forecast.plan.job.busbw_bps(end - start)

    ends = [min(epoch.start_s, time_s) for epoch in forecast.epochs[1:]] + [time_s]
    before = busbw_bps(0, ends[0])
    for epoch, end, repair_s, cut_off in list(
        zip(forecast.epochs, ends, repairs_s, forecast.cut_off, strict=False)
    )[1:]:
        if epoch.start_s >= time_s:
            return
        stall_s, steady_from = stall(epoch.start_s, end)
        after = 0.0 if cut_off and stall_s and steady_from >= end else busbw_bps(steady_from, end)
        yield Impact(
            change=epoch.change,
            at_s=epoch.start_s,
            stall_s=stall_s,
            repair_s=repair_s,
            busbw_before_bps=before,
            busbw_after_bps=after,
        )
        before = after
