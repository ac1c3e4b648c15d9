"""Write down a prediction or an observation as a Run."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING

from scenarios.plan import Plan
from scenarios.result import Attempt, Fidelity, FlowPaths, LinkLoad, Projection, Run
from testbed.fabric.graph import Fabric, Route
from testbed.model.engine import Prediction, predict
from testbed.workload.schedule import Schedule

if TYPE_CHECKING:  # the model must work where the emulator cannot be imported
    from testbed.emulator.observation import Observation


def predicted_run(plan: Plan) -> Run:
    prediction = predict(plan.fabric, plan.schedule, plan.routes)
    link_bytes = [round(count) for count in prediction.link_bytes]
    none = [0] * len(link_bytes)
    return _run(
        plan,
        plan.fabric,
        plan.schedule,
        plan.routes,
        prediction,
        time_s=prediction.time_s,
        wrong=0,
        links=_links(plan.fabric, link_bytes, none, none),
        fidelity=Fidelity(verdict="predicted"),
    )


def measured_run(
    plan: Plan,
    schedule: Schedule,
    rate_bps: float,
    seen: "Observation",
    reasons: list[str],
    discarded: list[Attempt],
) -> Run:
    fabric = plan.fabric.at_rate(rate_bps)
    return _run(
        plan,
        fabric,
        schedule,
        seen.routes,
        predict(fabric, schedule, seen.routes),
        time_s=seen.time_s,
        wrong=sum(seen.wrong.values()),
        links=_links(fabric, seen.link_bytes, seen.link_drops, seen.peak_queue_bytes),
        fidelity=Fidelity(
            verdict="invalid" if reasons else "valid",
            reasons=reasons,
            evidence=asdict(seen.evidence),
            discarded=discarded,
        ),
    )


def _run(
    plan: Plan,
    fabric: Fabric,
    schedule: Schedule,
    routes: Sequence[Route],
    prediction: Prediction,
    *,
    time_s: float,
    wrong: int,
    links: list[LinkLoad],
    fidelity: Fidelity,
) -> Run:
    """`fabric` and `schedule` are at the scale that ran; the plan's are at the scenario's."""
    busbw_bps = 8 * schedule.size_bytes / time_s * schedule.bus_factor
    faster = plan.fabric.nic_rate_bps / fabric.nic_rate_bps
    projected = Projection(
        link_rate_bps=plan.fabric.nic_rate_bps,
        size_bytes=plan.schedule.size_bytes,
        time_s=time_s * (plan.schedule.size_bytes / schedule.size_bytes) / faster,
        busbw_bps=busbw_bps * faster,
    )
    return Run(
        variant=plan.name,
        seed=plan.seed,
        ranks=len(schedule.ranks),
        link_rate_bps=fabric.nic_rate_bps,
        size_bytes=schedule.size_bytes,
        time_s=time_s,
        predicted_s=prediction.time_s,
        ideal_s=prediction.ideal_s,
        busbw_bps=busbw_bps,
        wrong=wrong,
        fidelity=fidelity,
        projected=None if fidelity.verdict == "invalid" else projected,
        imbalance=_imbalance(fabric, links),
        links=links,
        flows=[
            FlowPaths(
                src=flow.src,
                dst=flow.dst,
                src_port=flow.src_port,
                bytes=round(flow.blocks * schedule.block_bytes),
                paths=[fabric.nodes_on(path) for path in route],
            )
            for flow, route in zip(schedule.flows, routes, strict=True)
            if not fabric.same_server(flow.src, flow.dst)
        ],
    )


def _links(
    fabric: Fabric, sent: Sequence[int], drops: Sequence[int], peaks: Sequence[int]
) -> list[LinkLoad]:
    return [
        LinkLoad(
            src=link.src,
            dst=link.dst,
            kind=link.kind,
            rate_bps=link.rate_bps,
            bytes=sent[i],
            drops=drops[i],
            peak_queue_bytes=peaks[i],
        )
        for i, link in enumerate(fabric.links)
    ]


def _imbalance(fabric: Fabric, links: Sequence[LinkLoad]) -> float | None:
    """The worst max-mean ratio among the uplinks of one leaf, in either direction."""
    bundles = [
        [links[i ^ direction].bytes for i in fabric.links_from(leaf, "uplink")]
        for leaf in fabric.subnets
        for direction in (0, 1)
    ]
    return max((max(b) * len(b) / sum(b) for b in bundles if any(b)), default=None)
