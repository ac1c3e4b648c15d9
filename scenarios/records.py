"""Write down a prediction or an observation as a Run."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Literal

import numpy as np

from scenarios import history, iteration, restart
from scenarios.forecast import Forecast
from scenarios.history import Table
from scenarios.impact import measured_impacts, predicted_impacts
from scenarios.plan import Plan
from scenarios.result import Fidelity, History, Impact, Projection, Run, Span, Tenant
from scenarios.spec.training import TRAINING
from scenarios.traffic import Traffic
from testbed.fabric.graph import Route
from testbed.model.engine import Prediction
from testbed.model.sharing import TIE

if TYPE_CHECKING:  # the model must work where the emulator cannot be imported
    from testbed.emulator.fidelity import Evidence
    from testbed.emulator.trial import Observation


@dataclass(frozen=True, kw_only=True)
class _Outcome:
    """What either engine has to say. Lists follow the schedule's jobs and streams."""

    times_s: Sequence[float]
    lone_times_s: Sequence[float]
    stream_rates_bps: Sequence[float]
    lone_stream_rates_bps: Sequence[float]
    predicted_s: float
    routes: Sequence[Sequence[Route]]
    link_counters: Table
    """A row for each link: bytes, drops and the peak of the queue."""
    impacts: list[Impact]
    fidelity: Fidelity
    history: History | None
    step_times_s: Table
    flow_bytes: Sequence[float]
    timeline: dict[str, list[Span]] = field(default_factory=dict)
    wrong: int = 0
    datapath: str | None = None


def alone_too(plan: Plan) -> bool:
    """Whether each job is also run by itself, to show what its neighbours cost it."""
    return bool(plan.variant.neighbours)


def predicted_run(forecast: Forecast) -> tuple[Run, int]:
    """With how often its links were meant to change."""
    first_try = restart.until_fatal(forecast)
    with first_try.naming_the_cut():
        prediction = first_try.predict()
        if prediction.job_times_s[0] < first_try.until_s * (1 - TIE):
            return _predicted(first_try, prediction), len(forecast.epochs) - 1
    record = restart.record(first_try, predicted_impacts(first_try, prediction), None)
    with (second := restart.survivors(forecast)).naming_the_cut():
        run = _predicted(second, second.predict())
    return run.model_copy(update={"restart": record}), len(second.epochs) - 1


def _predicted(forecast: Forecast, prediction: Prediction) -> Run:
    plan = forecast.plan
    routes, speeds = forecast.routes[0], forecast.epochs[0].speeds
    outcome = _Outcome(
        times_s=prediction.job_times_s,
        lone_times_s=[
            forecast.alone(job).predict().job_times_s[0]
            for job in plan.schedule.jobs
            if alone_too(plan)
        ],
        stream_rates_bps=prediction.stream_rates_bps,
        lone_stream_rates_bps=[
            stream.limited_bps(plan.fabric, plan.fabric.lone_rate_bps(routes[number], speeds))
            for number, stream in plan.schedule.stream_flows.items()
        ],
        predicted_s=prediction.job_times_s[0],
        routes=forecast.routes,
        link_counters=np.outer(prediction.link_bytes, (1, 0, 0)),
        history=history.predicted(plan.fabric, prediction),
        impacts=predicted_impacts(forecast, prediction),
        step_times_s=prediction.step_times_s,
        flow_bytes=[flow.size_bytes for flow in plan.schedule.flows],
        fidelity=Fidelity(verdict="predicted"),
    )
    return _run(plan, forecast, outcome)


def judged(evidence: "Evidence") -> Fidelity:
    from testbed.emulator.fidelity import objections

    reasons = objections(evidence)
    verdict: Literal["invalid", "valid"] = "invalid" if reasons else "valid"
    return Fidelity(verdict=verdict, reasons=reasons, evidence=asdict(evidence))


def measured_run(
    real: Plan, forecast: Forecast, observations: Sequence["Observation"], fidelity: Fidelity
) -> Run:
    """`observations` holds that of all tenants together, and then any of each job alone."""
    from testbed.emulator.counters import DROPS, QUEUE, SENT

    seen, *lone = observations
    totals, peaks = seen.samples[-1] - seen.samples[0], seen.samples.max(axis=0)
    outcome = _Outcome(
        times_s=seen.job_times_s,
        lone_times_s=[each.job_times_s[0] for each in lone],
        stream_rates_bps=seen.stream_rates_bps,
        lone_stream_rates_bps=seen.lone_stream_rates_bps,
        predicted_s=forecast.predict(seen.routes).job_times_s[0],
        routes=seen.routes,
        link_counters=np.column_stack([totals[:, SENT], totals[:, DROPS], peaks[:, QUEUE]]),
        history=history.measured(forecast.plan.fabric, seen.samples, max(seen.job_times_s)),
        timeline={}
        if real.job.program
        else history.timeline(forecast.plan, seen.arrivals, seen.job_times_s[0]),
        step_times_s=seen.step_times_s,
        flow_bytes=np.bincount(seen.arrivals[:, 1].astype(int), seen.arrivals[:, 2]).tolist(),
        impacts=measured_impacts(forecast, seen),
        fidelity=fidelity,
        wrong=sum(sum(each.wrong.values()) for each in observations),
        datapath=seen.datapath,
    )
    return _run(real, forecast, outcome)


def _run(real: Plan, forecast: Forecast, outcome: _Outcome) -> Run:
    """`real` is at the scenario's scale, and `forecast` at the one that ran."""
    plan, time_s = forecast.plan, outcome.times_s[0]
    faster = real.fabric.nic_rate_bps / plan.fabric.nic_rate_bps
    projected = Projection(
        link_rate_bps=real.fabric.nic_rate_bps,
        size_bytes=real.job.size_bytes,
        time_s=time_s * (real.job.size_bytes / plan.job.size_bytes) / faster,
        busbw_bps=plan.job.busbw_bps(time_s) * faster,
    )
    # The paths that held when the job ended.
    final = max(e for e, epoch in enumerate(forecast.epochs) if epoch.start_s < time_s)
    traffic = Traffic(
        plan,
        plan.schedule.flows,
        outcome.routes[final],
        outcome.link_counters,
        forecast.epochs[final],
    )
    training, timeline = None, outcome.timeline
    if plan.job.program and plan.variant.workload.kind == TRAINING:
        spans = iteration.stage_spans(plan.job.program, outcome.step_times_s)
        training = iteration.summed_up(plan, spans, outcome.flow_bytes, outcome.times_s)
        timeline = iteration.timeline(spans)
    return Run(
        variant=plan.name,
        seed=plan.seed,
        ranks=len(plan.job.ranks),
        groups=1 if plan.job.program else len(plan.job.collectives),
        link_rate_bps=plan.fabric.nic_rate_bps,
        size_bytes=plan.job.size_bytes,
        requested_size_bytes=real.job.size_bytes,
        time_s=time_s,
        predicted_s=outcome.predicted_s,
        ideal_s=forecast.ideal_s,
        busbw_bps=plan.job.busbw_bps(time_s),
        wrong=outcome.wrong,
        fidelity=outcome.fidelity,
        projected=None if outcome.fidelity.verdict == "invalid" else projected,
        failures=outcome.impacts,
        tenants=_tenants(plan, outcome),
        history=outcome.history,
        timeline=timeline,
        training=training,
        datapath=outcome.datapath,
        **traffic.fields(forecast.ideal_s),
    )


def _tenants(plan: Plan, outcome: _Outcome) -> list[Tenant]:
    jobs = zip(plan.schedule.jobs, outcome.times_s, outcome.lone_times_s, strict=False)
    streams = zip(
        plan.schedule.streams, outcome.stream_rates_bps, outcome.lone_stream_rates_bps, strict=True
    )
    return [
        Tenant(
            name=job.name,
            kind=plan.variant.workload.kind if job.program else job.collectives[0].kind,
            size_bytes=job.size_bytes,
            time_s=shared_s,
            rate_bps=job.busbw_bps(shared_s),
            alone_bps=job.busbw_bps(lone_s),
            slowdown=shared_s / lone_s,
        )
        for job, shared_s, lone_s in jobs
    ] + [
        Tenant(
            name=stream.name,
            kind="iperf3",
            rate_bps=shared_bps,
            alone_bps=lone_bps,
            slowdown=lone_bps / shared_bps if shared_bps else None,
        )
        for stream, shared_bps, lone_bps in streams
    ]
