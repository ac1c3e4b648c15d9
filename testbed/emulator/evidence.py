"""Reduce the Recording of a run to the Evidence that its verdict rests on."""

import math
from collections.abc import Sequence

import numpy as np

from testbed.emulator import fidelity, transport, wire
from testbed.emulator.counters import SENT
from testbed.emulator.trial import Trial
from testbed.emulator.watch import Recording
from testbed.fabric.graph import Fabric, Route


def job_times_s(trial: Trial, recording: Recording) -> list[float]:
    timing = recording.timing
    if not timing.finished:
        return [timing.time_s] * len(trial.schedule.jobs)
    times, flows, *_ = timing.arrivals.T
    tenants = np.array([flow.tenant for flow in trial.schedule.flows])[flows.astype(int)]
    first, *others = (float(times[tenants == job.name].max()) for job in trial.schedule.jobs)
    return [max(first, float(timing.step_times_s.max(initial=0))), *others]


def stream_bytes(fabric: Fabric, trial: Trial, recording: Recording) -> list[float]:
    """The payload of each stream. Nothing else leaves by its NIC."""
    sent = recording.samples[-1, :, SENT] - recording.samples[0, :, SENT]
    nics = (fabric.links_from(stream.src, "nic")[0] for stream in trial.schedule.streams)
    return [float(sent[nic]) * wire.FRAME_PAYLOAD_BYTES / wire.FRAME_BYTES for nic in nics]


def gather(
    fabric: Fabric,
    trial: Trial,
    routes: Sequence[Sequence[Route]],
    recording: Recording,
    iperf_ratio: float,
) -> fidelity.Evidence:
    timing, rate_bps = recording.timing, trial.rate_bps
    time_s = job_times_s(trial, recording)[0]
    sent = recording.samples[-1, :, SENT] - recording.samples[0, :, SENT]
    capacity = np.array([link.rate_bps / 8 * timing.time_s for link in fabric.links])
    impaired = [link for epoch in trial.epochs for link in epoch.speeds]
    depth = trial.schedule.jobs[0].depth
    return fidelity.Evidence(
        samples=len(recording.samples) - 2,
        switch_delay_share=fidelity.switch_delay_share(
            recording.canary_delays_s, rate_bps, time_s, depth
        ),
        agent_stall_share=fidelity.agent_stall_share(
            timing.gaps_s, rate_bps, time_s, trial.burst_frames
        ),
        agent_busy_share=1 - timing.asleep_s / timing.time_s,
        shaper_lag_share=fidelity.shaper_lag_share(fabric, recording.samples, time_s, impaired),
        fullest_link_share=float((sent / capacity).max()),
        drops=recording.drops,
        retransmits=recording.retransmits,
        counter_mismatch=_counter_mismatch(fabric, trial, routes, recording),
        iperf_ratio=iperf_ratio,
    )


def _counter_mismatch(
    fabric: Fabric, trial: Trial, routes: Sequence[Sequence[Route]], recording: Recording
) -> float:
    """Compare each link's counter with the payload that it carried if the probes told the truth."""
    flows = trial.schedule.flows
    _, numbers, arrived, _ = recording.timing.arrivals.T
    slices = np.bincount(numbers.astype(int), minlength=len(flows))
    sizes = np.bincount(
        numbers.astype(int), arrived, len(flows) - len(trial.schedule.streams)
    ).tolist()
    sizes += stream_bytes(fabric, trial, recording)
    routed = np.zeros(len(fabric.links))
    slack = np.full(len(fabric.links), float(recording.all_retransmits * wire.FRAME_BYTES))
    for flow, size, count, *own in zip(flows, sizes, slices, *routes, strict=True):
        route = next(filter(None, own), ())
        for path in route:
            routed[list(path)] += size / len(route)
            # Spraying deals whole frames, and what was cut short has data in flight.
            slack[list(path)] += wire.FRAME_BYTES * (trial.tags / len(route) if route[1:] else 0)
            slack[list(path)] += 4 * transport.WINDOW_BYTES * (abs(size - flow.size_bytes) > 1)
            slack[list(path)] += (
                wire.SMALL_BYTES * count / len(route)
            )  # a short slice is mostly header
    moved = trial.flowlets and any(route[1:] for route in routes[0])
    if moved or any(own != routes[0] for own in routes):  # when they did is not known to the frame
        slack[[link.kind not in ("nic", "nvlink") for link in fabric.links]] = math.inf
    sent = recording.samples[-1, :, SENT] - recording.samples[0, :, SENT]
    return fidelity.counter_mismatch(sent, routed, slack)
