"""Where a run's bytes went, as the Result lists and sums them up."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenarios.plan import Plan
from scenarios.result import LOAD_STEPS, FlowPaths, LinkLoad, LinkSummary
from testbed.fabric.failures import Epoch
from testbed.fabric.graph import Route
from testbed.fabric.railx import circuits
from testbed.workload.schedule import Flow

MOST_LISTED = 8192
"""Links. Of a fabric with more, only those around the busiest are listed, with their flows."""


class Traffic:
    """`counters` has a row for each link: its bytes, its drops and the peak of its queue."""

    def __init__(
        self,
        plan: Plan,
        flows: Sequence[Flow],
        routes: Sequence[Route],
        counters: NDArray[np.float64],
        epoch: Epoch,
    ) -> None:
        self._plan, self._fabric, self._epoch = plan, plan.fabric, epoch
        self._speeds = speeds = epoch.speeds
        self._counters = counters.round().astype(np.int64)
        links = plan.fabric.links
        self._outside = [
            (flow, route)
            for flow, route in zip(flows, routes, strict=True)
            if not plan.fabric.same_server(flow.src, flow.dst)
        ]
        self._kinds = np.array([link.kind for link in links])
        self._work_s = 8 * self._counters[:, 0] / np.array([link.rate_bps for link in links])
        for link, speed in speeds.items():
            self._work_s[link] /= speed or 1

    def fields(self, ideal_s: float) -> dict[str, Any]:
        """Those of a Run that follow from the traffic."""
        names = ("imbalance", "hops", "uplink_share", "links", "flows", "circuits")
        return {name: getattr(self, name) for name in names} | {
            "link_summary": self.summary(ideal_s)
        }

    @cached_property
    def _lengths(self) -> tuple[NDArray[np.float64], list[float]]:
        """The switches on each of the workload's routes, and the bytes that take it."""
        own = [(f, r) for f, r in self._outside if r and f.tenant == self._plan.job.name]
        if self._fabric.grid:  # there, a hop is a circuit
            optical = (self._kinds == "optical").tolist()
            switches = [
                sum(optical[i] for p in route for i in p) / 2 / len(route) for _, route in own
            ]
        else:
            switches = [sum(map(len, route)) / len(route) - 1 for _, route in own]
        return np.array(switches), [flow.size_bytes for flow, _ in own]

    @property
    def hops(self) -> float | None:
        switches, sizes = self._lengths
        return round(float(np.average(switches, weights=sizes)), 9) if sizes else None

    @property
    def uplink_share(self) -> float:
        switches, sizes = self._lengths
        return (
            round(float(np.average(switches > (0 if self._fabric.grid else 1), weights=sizes)), 9)
            if sizes
            else 0
        )

    @property
    def imbalance(self) -> float | None:
        """The worst max-mean ratio among the uplinks of one leaf, in either direction."""
        uplinks = (
            np.array(self._fabric.links_from(x, "uplink"), int) for x in self._fabric.subnets
        )
        bundles = [self._counters[own ^ direction, 0] for own in uplinks for direction in (0, 1)]
        if self._fabric.grid:
            bundles = [self._counters[self._kinds == "optical", 0]]
        return max((float(b.max() / b.mean()) for b in bundles if b.any()), default=None)

    def summary(self, ideal_s: float) -> list[LinkSummary]:
        found = []
        for kind in dict.fromkeys(self._kinds.tolist()):
            own = self._kinds == kind
            loads = self._work_s[own] / ideal_s
            classes = np.searchsorted(LOAD_STEPS, loads)
            sent, drops, _ = self._counters[own].sum(axis=0, dtype=float).tolist()
            found.append(
                LinkSummary(
                    kind=kind,
                    count=len(loads),
                    bytes=round(sent),
                    drops=round(drops),
                    most_load=loads.max(),
                    by_load=np.bincount(classes, minlength=len(LOAD_STEPS) + 1).tolist(),
                )
            )
        return found

    @cached_property
    def _listed(self) -> Sequence[int]:
        fabric = self._fabric
        if len(fabric.links) <= MOST_LISTED:
            return range(len(fabric.links))
        kinds = set(self._kinds.tolist())
        worst = [int((self._work_s * (self._kinds == kind)).argmax()) for kind in kinds]
        ends = {end for i in [*worst, *list(self._speeds)[:2]] for end in fabric.links[i][:2]}
        leaves = {fabric.leaf_of.get(end, end) for end in ends} & fabric.subnets.keys()
        around = (link for leaf in leaves for link in fabric.ports[leaf].values())
        return sorted({link ^ direction for link in (*worst, *around) for direction in (0, 1)})

    @property
    def links(self) -> list[LinkLoad]:
        return self._loads(self._listed)

    @property
    def circuits(self) -> list[LinkLoad]:
        """From chip to chip, as the optical switches stood at the end. The figures are a port's."""
        fabric, shape = self._fabric, self._epoch.shape or self._plan.variant.fabric.chosen_shape
        if not fabric.grid or len(fabric.links) > MOST_LISTED:
            return []
        ports = [
            port
            for circuit in circuits(fabric.grid, shape, self._epoch.dead)
            for port in circuit[:2]
        ]
        return [
            load.model_copy(update={"dst": fabric.links[ports[n ^ 1]].src, "kind": "circuit"})
            for n, load in enumerate(self._loads(ports))
        ]

    def _loads(self, indexes: Sequence[int]) -> list[LinkLoad]:
        links, counters = self._fabric.links, self._counters[indexes].tolist()
        return [
            LinkLoad(
                src=links[i].src,
                dst=links[i].dst,
                kind=links[i].kind,
                rate_bps=links[i].rate_bps,
                bytes=sent,
                drops=drops,
                peak_queue_bytes=peak,
                speed=self._speeds.get(i, 1),
            )
            for i, (sent, drops, peak) in zip(indexes, counters, strict=True)
        ]

    @property
    def flows(self) -> list[FlowPaths]:
        shown = self._outside
        if len(listed := set(self._listed)) < len(self._fabric.links):
            near = (each for each in shown if any(not listed.isdisjoint(p) for p in each[1]))
            shown = list(near)
        return [
            FlowPaths(
                tenant=flow.tenant,
                src=flow.src,
                dst=flow.dst,
                src_port=flow.src_port,
                bytes=round(flow.size_bytes),
                paths=[self._fabric.nodes_on(path) for path in route],
            )
            for flow, route in shown
        ]
