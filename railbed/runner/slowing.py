"""Fit a RoCE Experiment to this host: slow its clock, and leave its bytes as they are if it can."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from railbed.units import format_duration, format_size
from testbed.emulator import scale
from testbed.engine import Outcome, Table
from testbed.errors import StuckError
from testbed.experiment import Experiment
from testbed.fabric.elements import NIC, NVLINK
from testbed.fabric.failures import Epoch
from testbed.model.engine import ideal, predict
from testbed.transport import FRAME_BYTES, PAYLOAD_BYTES, DcqcnSettings
from testbed.workload.graph import ELEMENT_BYTES, Job, Workload

WHOLE_FRAMES, WHOLE_MEMORY_BYTES = 300_000, 5 * 2**29
"""A payload within both runs whole."""
CUT_SHARE = 0.3
"""One that is not is cut to this share of them, unless congestion control needs more."""
REACTIONS = 4
"""Cuts of the rate in a row. At first each halves it, so these suit an incast of 16."""
USUAL_RECOVERY_S = 330e-6  # DCQCN's, which stands in for that of a user's control

HEADROOM = 1.7
"""An automatic clock is this much slower than the host was measured to need."""
WATCHED_S = 10
"""A run that somebody watches lasts at least this long."""

# What the host spends, in units of a frame between a NIC and its switch.
UPLINK_COST, NVLINK_COST, CREDIT_COST, EXCHANGE_COST = 0.2, 0.15, 0.4, 1.0


def slowed(real: Experiment, rate_bps: float) -> Experiment:
    """Set the NIC rate, with all times in proportion. Raises if the result cannot be emulated."""
    assert real.roce and real.latencies
    slowdown, workload = real.rate_bps / rate_bps, _resized(real.workload, _kept_share(real))
    stretch = slowdown * workload.jobs[0].size_bytes / real.job.size_bytes
    fabric = real.fabric.at_rate(rate_bps)
    latencies = real.latencies._replace(hardware=None, cables_s=real.latencies.cables_s * slowdown)
    time_s, latency_s = ideal(fabric, workload, latencies)
    ran = replace(
        real,
        fabric=fabric,
        workload=workload,
        roce=replace(real.roce, slowdown=slowdown),
        latencies=latencies,
        ideal_s=max(time_s - latency_s, latency_s),  # real frames overlap the two
        ideal_latency_s=0,
        epochs=[replace(epoch, start_s=epoch.start_s * stretch) for epoch in real.epochs],
    )
    flows = workload.flows
    costs = np.where(fabric.on_nvlink(flows.src, flows.dst), NVLINK_COST, 1)
    scale.refuse_large_job(workload, float(flows.size_bytes @ costs) / PAYLOAD_BYTES)
    scale.refuse_long_run(max(_predicted(ran).job_times_s))
    return ran


def _predicted(experiment: Experiment) -> Outcome:
    """A job that is cut off for good is judged by what it would have done."""
    with suppress(StuckError):
        return predict(experiment, experiment.routes)
    return predict(
        replace(experiment, epochs=[Epoch()], policy=replace(experiment.policy, reactor=None))
    )


def _resized(workload: Workload, share: float) -> Workload:
    def size(job: Job) -> int:
        unit = 1 if job.bursty else job.blocks * ELEMENT_BYTES
        if share < 1 and not job.bursty and share * job.size_bytes > job.blocks * PAYLOAD_BYTES:
            unit = job.blocks * PAYLOAD_BYTES
        return unit * math.ceil(share * job.size_bytes / unit)

    return replace(workload, jobs=tuple(replace(x, size_bytes=size(x)) for x in workload.jobs))


def _kept_share(real: Experiment) -> float:
    sent = _predicted(real).link_totals[:, 0]
    frames = sent[real.fabric.wiring.kind == NIC].sum() / 2 / PAYLOAD_BYTES
    excess = max(frames / WHOLE_FRAMES, real.workload.memory_bytes / WHOLE_MEMORY_BYTES)
    if excess <= 1:
        return 1
    # The model's time for the busiest NIC: a job that also computes must still send for so long.
    sending_s = float(
        (8 * sent / real.fabric.wiring.rate_bps)[real.fabric.wiring.kind == NIC].max()
    )
    return min(1, max(CUT_SHARE / excess, acting_s(real) / sending_s if sending_s else 0))


def acting_s(real: Experiment) -> float:
    """How long it takes for a queue to build, and for the senders to be slowed and to recover."""
    roce = real.roce
    assert roce
    byte_s, share = 8 / real.rate_bps, roce.buffer_share
    filling_s = 2 * roce.buffer_bytes * share / (1 + share) * byte_s
    if not (own := roce.control):
        return filling_s
    gap_s, recovery_s = roce.cnp_interval_s, USUAL_RECOVERY_S
    if isinstance(own, DcqcnSettings):
        gap_s = max(gap_s, own.decrease_interval_s)
        recovery_s = (own.fast_recovery + 1) * own.increase_interval_s
    return min(filling_s, roce.ecn.max_bytes * byte_s) + REACTIONS * gap_s + recovery_s


def remarks(real: Experiment, ran: Experiment) -> list[str]:
    if ran.job.size_bytes >= real.job.size_bytes:
        return []
    return [
        f"{format_size(real.job.size_bytes)} is too long to run frame by frame, so it was cut to "
        f"{format_size(ran.job.size_bytes)}. That still outlasts the "
        f"{format_duration(acting_s(real))} "
        "that congestion control needs to act. Buffers, latencies and timeouts keep their sizes, "
        "so the projected time overstates whatever the start, or a timeout, costs."
    ]


def work(experiment: Experiment, sent_bytes: Table, exchanges: float) -> float:
    """What the host spends on so many bytes on each link, and so many exchanges of frames."""
    return float(sent_bytes @ _costs(experiment)) + EXCHANGE_COST * exchanges


def _costs(experiment: Experiment) -> Table:
    kind, credits = experiment.fabric.wiring.kind, CREDIT_COST * experiment.policy.credits
    each = np.where(kind == NIC, 1, np.where(kind == NVLINK, NVLINK_COST, UPLINK_COST))
    return np.asarray((each + credits * (kind != NVLINK)) / FRAME_BYTES)


def demand(ran: Experiment) -> float:
    """The work for each second of the run that keeps its end on time, by the model."""
    assert ran.roce and ran.latencies
    outcome, wiring = _predicted(ran), ran.fabric.wiring
    whole_s, totals = max(outcome.job_times_s), outcome.link_totals[:, 0]
    times_s, sent = np.zeros(1), np.zeros((1, len(wiring)))
    if outcome.samples:
        times_s, sent = outcome.samples.times_s[:, 0], outcome.samples.sent
    most = float(((totals - sent) @ _costs(ran) / (1.02 * whole_s - times_s)).max())
    if latency_s := outcome.latency_s:  # the model waits first, but frames flow all the while
        most *= min(1, (whole_s - latency_s) / latency_s)
    nics = wiring.kind == NIC
    if not (ran.roce.pfc or ran.roce.control):  # nothing slows a sender whose frames are dropped
        senders = nics & (totals > 0) & (wiring.src < len(ran.fabric.endpoints.server))
        most += work(ran, senders * wiring.rate_bps / 8, 0) / 2
    shortest_s = ran.latencies.cables_s[nics].min()
    return most + EXCHANGE_COST * min(3 * most, 1 / shortest_s if shortest_s else math.inf)


def auto_rates_bps(variants: Sequence[Experiment], capacity: float) -> dict[str, float]:
    """Variants share a rate, so that their times compare, unless it would double their time."""
    own_bps, found, shared_bps = {x.name: _most_bps(x, capacity) for x in variants}, {}, 0.0
    for name in sorted(own_bps, key=own_bps.__getitem__):
        shared_bps = found[name] = own_bps[name] if own_bps[name] > 2 * shared_bps else shared_bps
    return found


def _most_bps(real: Experiment, capacity: float) -> float:
    """The NIC rate at which a host that does so much work a second keeps up with room to spare."""
    ran = slowed(real, real.rate_bps)
    slowdown = max(1, HEADROOM * demand(ran) / capacity)
    if real.emulation.session:
        slowdown = max(slowdown, WATCHED_S / max(_predicted(ran).job_times_s))
    return scale.rounded_bps(real.rate_bps / slowdown)
