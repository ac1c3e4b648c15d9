"""Predict a Schedule's time from the routes of its flows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array, vstack

from testbed.errors import StuckError
from testbed.fabric.failures import Epoch
from testbed.fabric.graph import Fabric, Route
from testbed.model.sharing import TIE, Mask, Vector, fair_rates
from testbed.model.steps import Steps
from testbed.workload.schedule import Schedule

MOST_CARRIED = 2**22
MOST_REMEMBERED = 2**24  # rates


@dataclass(frozen=True, kw_only=True)
class Prediction:
    job_times_s: list[float]
    stream_rates_bps: list[float]
    """Averaged over the time that any job runs."""
    link_bytes: list[float]
    progress: list[tuple[float, float]]
    """Times, each with how far the first job's slowest traffic between servers has come, to 1."""
    carried: Vector | None
    """Each link's bytes so far, at each of those times. None if that would be a large table."""
    step_times_s: Vector
    """When each step of the first job's program began and ended."""


def predict(
    fabric: Fabric,
    schedule: Schedule,
    routes: Sequence[Sequence[Route]],
    epochs: Sequence[Epoch] = (Epoch(),),
    until_s: float = math.inf,
) -> Prediction:
    """`routes[e][i]` is the route of `schedule.flows[i]` in `epochs[e]`; empty if it has none.

    Only payload counts, nothing has latency, and routes change the instant that a link does. A job
    that is still running at `until_s` is said to end then.
    """
    stages = len(schedule.stages)
    # The users of the links are the stages and then the streams. A stage's rate is that of its
    # largest flow, and its other flows keep in proportion.
    work = np.zeros(stages + len(schedule.streams))
    np.maximum.at(work, *_columns(schedule))
    work[stages:] = math.inf
    done, finished_s = np.zeros(len(work)), np.zeros(len(work))
    link_bytes = np.zeros(len(fabric.links))
    phases, steps = _Phases(schedule), Steps(schedule, fabric.nic_rate_bps, work)
    slack = TIE * np.where(np.isinf(work), 0, work)
    watched = list({schedule.flows[i].stage for i in schedule.telling_flows(fabric)})
    now, progress = 0.0, [(0.0, 0.0)]
    carried = [link_bytes]
    steps.advance(now, done)
    ends = [min(epoch.start_s, until_s) for epoch in epochs[1:]] + [until_s]
    for epoch, own_routes, end in zip(epochs, routes, ends, strict=True):
        use, capacity, routed = _network(fabric, schedule, own_routes, epoch, work)
        done_before = done.copy()
        known: dict[bytes, Vector] = {}  # a program meets the same contest again and again
        while now < end:
            unfinished = done < steps.goal - slack
            if not unfinished[:stages].any() and math.isinf(steps.due_s):
                break
            active = phases.started(unfinished) & routed
            if (rates := known.get(active.tobytes())) is None:
                rates = fair_rates(use, capacity, active)
                if len(known) * len(rates) < MOST_REMEMBERED:
                    known[active.tobytes()] = rates
            step = float(((steps.goal - done)[active] / rates[active]).min(initial=math.inf))
            if math.isinf(step := min(step, end - now, steps.due_s - now)):
                raise StuckError("Some flows have no path.")
            now = min(now + step, end)
            done += step * rates
            if len(carried) * len(link_bytes) < MOST_CARRIED:
                carried.append(link_bytes + (use @ (done - done_before))[: len(link_bytes)])
            finished_s[unfinished] = now
            steps.advance(now, done)
            progress.append((now, float((done[watched] / work[watched]).min())))
        link_bytes = link_bytes + (use @ (done - done_before))[: len(link_bytes)]
    job_of = np.array([stage.job.name for stage in schedule.stages])
    times_s = [finished_s[:stages][job_of == job.name].max() for job in schedule.jobs]
    times_s[0] = max(times_s[0], steps.times_s.max(initial=0), now * (now == until_s))
    return Prediction(
        job_times_s=[_tidy(time_s) for time_s in times_s],
        stream_rates_bps=(8 * done[stages:] / now).tolist(),
        link_bytes=link_bytes.tolist(),
        progress=progress,
        carried=np.array(carried) if len(carried) == len(progress) else None,
        step_times_s=steps.times_s,
    )


def ideal_s(fabric: Fabric, schedule: Schedule) -> float:
    """The first job's time if it ran alone, and only its NICs and NVLink set limits."""
    alone = schedule
    if schedule.jobs[1:] or schedule.streams:
        alone = Schedule(jobs=schedule.jobs[:1], seed=schedule.seed)
    routes = []
    for src, dst, *_ in alone.flows:
        edge = fabric.nvlink_of if fabric.same_server(src, dst) else fabric.nic_of
        routes.append(((edge[src], edge[dst] ^ 1),))
    return predict(fabric, alone, [routes]).job_times_s[0]


def _network(
    fabric: Fabric, schedule: Schedule, routes: Sequence[Route], epoch: Epoch, work: Vector
) -> tuple[csr_array, Vector, Mask]:
    """What a unit of each user's rate takes of each link, the capacities, and who has a path."""
    users, sizes = _columns(schedule)
    widths = np.fromiter(map(len, routes), int)
    routed = np.ones(len(work), bool)
    routed[users[widths == 0]] = False
    paths = list(chain.from_iterable(routes))
    flow = np.arange(len(routes)).repeat(widths).repeat(np.fromiter(map(len, paths), int))
    links = np.fromiter(chain.from_iterable(paths), int)
    shares = np.where(sizes > 0, sizes / work[users], 1)[flow] / widths[flow]
    rates_bps = np.fromiter((link.rate_bps for link in fabric.links), float)
    rates_bps[list(epoch.speeds)] *= list(epoch.speeds.values())
    use = csr_array((shares, (links, users[flow])), shape=(len(rates_bps), len(work)))
    # A stream's limit is a link of its own, as slow as the limit.
    streams = enumerate(schedule.streams, start=len(schedule.stages))
    limits = {user: stream.limit * fabric.nic_rate_bps for user, stream in streams if stream.limit}
    own = eye_array(len(work), format="csr")[list(limits)]
    return vstack([use, own], format="csr"), np.append(rates_bps, [*limits.values()]) / 8, routed


def _columns(schedule: Schedule) -> tuple[NDArray[np.int64], Vector]:
    """Each flow's stage, and its size."""
    flows = schedule.flows
    return np.array([f.stage for f in flows]), np.array([f.size_bytes for f in flows], float)


class _Phases:
    """Holds each stage back until its collective has finished the phases before it."""

    def __init__(self, schedule: Schedule) -> None:
        numbers: dict[int, int] = {}
        owners = [numbers.setdefault(id(s.collective), len(numbers)) for s in schedule.stages]
        self._owner = np.array(owners + [len(numbers)] * len(schedule.streams))
        self._phase = np.array([s.phase for s in schedule.stages] + [0] * len(schedule.streams))

    def started(self, unfinished: Mask) -> Mask:
        if not self._phase.any():
            return unfinished
        earliest = np.full(self._owner.max() + 1, self._phase.max())
        np.minimum.at(earliest, self._owner[unfinished], self._phase[unfinished])
        due: Mask = self._phase == earliest[self._owner]
        return unfinished & due


def _tidy(time_s: float) -> float:
    """Drop the digits that hold only rounding error, so that equal times compare as equal."""
    return float(f"{time_s:.12g}")
