"""How fast a RoCE run's clock can go on this host, from what its frames will cost there."""

import math
from collections.abc import Sequence

import numpy as np

from railbed.runner.slowing import NVLINK_SHARE, predicted, slowed
from testbed.emulator.scale import rounded_bps
from testbed.engine import Outcome, Table
from testbed.experiment import Experiment
from testbed.fabric.elements import NIC, NVLINK
from testbed.transport import FRAME_BYTES, PAYLOAD_BYTES

HEADROOM = 1.7
"""An automatic clock is this much slower than the host was measured to need."""
WATCHED_S = 10
"""A run that somebody watches lasts at least this long."""

# What the host spends, in units of a full frame between a NIC and its switch.
UPLINK_COST, CREDIT_COST, EXCHANGE_COST = 0.2, 0.4, 1.0
BLOCK_FRAMES, NVLINK_BLOCK_FRAMES = 2, 5
"""However small a block is, it has a frame, an ACK and a slice, and costs as much as so many."""


def capacity(ran: Experiment, sent_bytes: Table, exchanges: float) -> float:
    """The work in a second in which the links' counters grew by so much."""
    payload, blocks, costs = _by_link(ran, predicted(ran))
    framed = ran.fabric.wiring.kind != NVLINK
    headers = (payload / PAYLOAD_BYTES + blocks) * (FRAME_BYTES - PAYLOAD_BYTES) * framed
    return (
        float(sent_bytes @ (costs / np.maximum(payload + headers, 1))) + EXCHANGE_COST * exchanges
    )


def _by_link(ran: Experiment, outcome: Outcome) -> tuple[Table, Table, Table]:
    """The payload that each link will carry, in how many blocks, and what those will cost."""
    workload, kind = ran.workload, ran.fabric.wiring.kind
    flows, uses = workload.flows, np.zeros(len(workload.flows.tenants))
    for operation in workload.operations:
        uses[operation.patterns.start : operation.patterns.stop] += 1
    uses[: len(workload.patterns)] *= [
        x.collective.blocks / x.size_bytes for x in workload.patterns
    ]
    payload = outcome.link_totals[:, 0]
    blocks = ran.routes[0].on_links(flows.size_bytes * uses[flows.pattern])
    credits = CREDIT_COST * ran.policy.credits
    each = np.where(kind == NVLINK, NVLINK_SHARE, credits + np.where(kind == NIC, 1, UPLINK_COST))
    least = blocks * np.where(kind == NVLINK, NVLINK_BLOCK_FRAMES, BLOCK_FRAMES)
    return payload, blocks, each * np.maximum(payload / PAYLOAD_BYTES, least)


def _demand(ran: Experiment, outcome: Outcome) -> float:
    """The work for each second of the run that keeps its end on time, by the model."""
    assert ran.roce and ran.latencies
    wiring, (payload, _, costs) = ran.fabric.wiring, _by_link(ran, outcome)
    whole_s, times_s, sent = max(outcome.job_times_s), np.zeros(1), np.zeros((1, len(wiring)))
    if outcome.samples:
        times_s, sent = outcome.samples.times_s[:, 0], outcome.samples.sent
    left = (payload - sent) @ (costs / np.maximum(payload, 1))
    most = float((left / (1.02 * whole_s - times_s)).max())
    if latency_s := outcome.latency_s:  # the model waits first, but frames flow all the while
        most = max(most * min(1, (whole_s - latency_s) / latency_s), left[0] / whole_s)
    nics = wiring.kind == NIC
    if not (ran.roce.pfc or ran.roce.control):  # nothing slows a sender whose frames are dropped
        senders = nics & (payload > 0) & (wiring.src < len(ran.fabric.endpoints.server))
        most += wiring.rate_bps[senders].sum() / 8 / FRAME_BYTES / 2
    shortest_s = ran.latencies.cables_s[nics].min()
    return most + EXCHANGE_COST * min(3 * most, 1 / shortest_s if shortest_s else math.inf)


def most_bps(real: Experiment, capacity: float) -> float:
    """The NIC rate at which a host that does so much work a second keeps up with room to spare."""
    outcome = predicted(ran := slowed(real, real.rate_bps))
    slowdown = max(1, HEADROOM * _demand(ran, outcome) / capacity)
    if real.emulation.session:
        slowdown = max(slowdown, WATCHED_S / max(outcome.job_times_s))
    return rounded_bps(real.rate_bps / slowdown)


def shared_rates_bps(variants: Sequence[Experiment], capacity: float) -> dict[str, float]:
    """Variants share a rate, so that their times compare, unless it would double their time."""
    own_bps, found, shared_bps = {x.name: most_bps(x, capacity) for x in variants}, {}, 0.0
    for name in sorted(own_bps, key=own_bps.__getitem__):
        shared_bps = found[name] = own_bps[name] if own_bps[name] > 2 * shared_bps else shared_bps
    return found


def run_bps(real: Experiment, capacity: float, shared_bps: float) -> float:
    """Its variant's rate, unless this size or seed would leave the host too little room."""
    own_bps = most_bps(real, capacity)
    return shared_bps if shared_bps < math.sqrt(HEADROOM) * own_bps else own_bps
