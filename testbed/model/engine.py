"""Predict a Schedule's time from the routes of its flows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from testbed.fabric.graph import Fabric, Route
from testbed.model.sharing import finish_times
from testbed.workload.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class Prediction:
    time_s: float
    ideal_s: float
    """The time if only NICs and NVLink set limits, and nothing inside the fabric did."""
    link_bytes: list[float]


def predict(fabric: Fabric, schedule: Schedule, routes: Sequence[Route]) -> Prediction:
    """`routes[i]` is the route of `schedule.flows[i]`. Only payload counts; nothing has latency."""
    # A pattern's rate is that of its largest flow; its other flows keep in proportion.
    largest = [0] * len(schedule.patterns)
    for flow in schedule.flows:
        largest[flow.pattern] = max(largest[flow.pattern], flow.blocks)
    links: list[int] = []
    patterns: list[int] = []
    shares: list[float] = []
    for flow, route in zip(schedule.flows, routes, strict=True):
        for path in route:
            links += path
            patterns += [flow.pattern] * len(path)
            shares += [flow.blocks / largest[flow.pattern] / len(route)] * len(path)
    use = csr_array((shares, (links, patterns)), shape=(len(fabric.links), len(largest)))
    work = np.array(largest) * schedule.block_bytes
    capacity = np.array([link.rate_bps / 8 for link in fabric.links])
    at_edge = np.array([link.kind != "uplink" for link in fabric.links])
    return Prediction(
        time_s=float(finish_times(use, capacity, work).max()),
        ideal_s=float(finish_times(use[at_edge], capacity[at_edge], work).max()),
        link_bytes=(use @ work).tolist(),
    )
