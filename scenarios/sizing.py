"""Scale a Plan down to what the emulator will run."""

from contextlib import suppress
from dataclasses import replace

from controllers.policies import CREDITED, STATEFUL
from scenarios.forecast import Forecast
from scenarios.plan import Plan
from scenarios.spec.training import TRAINING
from scenarios.spec.workload import WorkloadSection
from scenarios.units import format_size
from testbed.emulator import scale
from testbed.emulator.spraying import tags_for
from testbed.emulator.transport import WINDOW_BYTES
from testbed.emulator.trial import Trial
from testbed.errors import StuckError
from testbed.workload.program import TENSOR
from testbed.workload.schedule import Job

SPRAY_COST = 1.3  # frames that arrive out of order are each acknowledged at once
DISTORTED = 1.1
BURST_BYTES = 2**18


def scaled(real: Forecast, rate_bps: float, sized_for_bps: float | None = None) -> Forecast:
    """With NICs at `rate_bps`, and payloads to suit. Raises if the emulator cannot hold that."""
    plan = real.plan
    if plan.job.program:
        size = scale.program_bytes(plan.job, plan.fabric, real.pace_s, sized_for_bps or rate_bps)
    else:
        block_s = 8 * plan.job.size_bytes / plan.job.blocks / plan.fabric.nic_rate_bps
        size = scale.payload_bytes(
            plan.job,
            round(real.pace_s / block_s, 6),
            sized_for_bps or rate_bps,
            failures=len(real.epochs) > 1,
        )
    sizes = {
        job.name: scale.shrunk_bytes(job, size / plan.job.size_bytes) for job in plan.schedule.jobs
    } | {plan.job.name: size}
    forecast = real.at_scale(plan.scaled(rate_bps, sizes))
    scale.refuse_large_job(forecast.plan.schedule)
    with suppress(StuckError):  # a job that is cut off ends by itself
        scale.refuse_long_run(max(forecast.predict().job_times_s))
    if any(forecast.cut_off):
        scale.refuse_long_run(forecast.epochs[-1].start_s)
    return forecast


def trial(forecast: Forecast) -> Trial:
    plan = forecast.plan
    return Trial(
        routing=plan.routing,
        schedule=plan.schedule,
        rate_bps=plan.fabric.nic_rate_bps,
        tags=tags_for(route for routes in forecast.routes for route in routes),
        credited=plan.variant.routing in CREDITED,
        flowlets=plan.variant.routing in STATEFUL,
        epochs=forecast.epochs,
        cut_off=forecast.cut_off,
        reshaped={e.shape: plan.routing_as(e.shape) for e in forecast.epochs if e.shape},
        until_s=forecast.until_s,
    )


def undisturbed(real: Forecast) -> Forecast:
    """For calibration: the jobs as they would be emulated, with no failures and no streams.

    A training job rests between its bursts, so an all-reduce on its servers stands in for it.
    """
    plan = real.plan
    if plan.job.program:
        own = plan.variant.workload
        keys = {"placement": own.placement, "servers": own.servers, "algorithm": "hierarchical"}
        workload = WorkloadSection.model_validate(
            keys if plan.fabric.grid or len(plan.job.ranks) > 64 else keys | {"algorithm": None}
        )
        plan = Plan.of(
            plan.name,
            plan.variant.model_copy(update={"workload": workload}),
            plan.seed,
            workload.size,
        )
    variant = plan.variant.model_copy(update={"failures": (), "reconfigure": ()})
    calm = Forecast.of(replace(plan.only(*plan.schedule.jobs), variant=variant))
    return scaled(calm, scale.FASTEST_AUTO_BPS)


def nvlink_bursts(plan: Plan) -> Forecast:
    """For calibration: short sums inside every server, as tensor parallelism makes them."""
    steps = {"kind": TRAINING, "steps": [f"all-reduce {BURST_BYTES}B {TENSOR}"] * 8}
    workload = WorkloadSection.model_validate(steps)
    calm = {"workload": workload, "neighbours": (), "failures": (), "reconfigure": ()}
    return Forecast.of(Plan.of(plan.name, plan.variant.model_copy(update=calm), plan.seed, 0))


def host_load(forecast: Forecast) -> float:
    """How many links the host must keep full to run the jobs at their ideal pace."""
    flows = zip(forecast.plan.schedule.flows, forecast.routes[0], strict=True)
    moved = sum(f.size_bytes * len(r[0]) * (SPRAY_COST if r[1:] else 1) for f, r in flows)
    return 8 * moved / forecast.pace_s / forecast.plan.fabric.nic_rate_bps


def remarks(real: Forecast, emulated: Forecast) -> list[str]:
    """Where scaling had to depart from the scenario in more than scale."""
    jobs = list(zip(real.plan.schedule.jobs, emulated.plan.schedule.jobs, strict=True))
    factor = jobs[0][1].size_bytes / jobs[0][0].size_bytes
    found = [
        f"Neighbour {job.name} is too small beside the workload to emulate in proportion, so it "
        f"ran {ran.size_bytes / job.size_bytes / factor:.1f} times larger."
        for job, ran in jobs
        if ran.size_bytes > DISTORTED * factor * job.size_bytes
    ]
    if (
        jobs[0][0].program
        and (jobs[1:] or real.plan.schedule.streams)
        and _has_short_steps(jobs[0][1])
    ):
        found.append(
            "At this scale some of the iteration's messages are shorter than a TCP window. Behind "
            "other traffic they wait far longer than at full scale; compare with the model."
        )
    if factor > 1:
        found.append(
            f"A payload under {format_size(jobs[0][1].size_bytes)} is too small to time on these "
            "links, so that much ran. The projected time counts bandwidth only; on real hardware, "
            "latency would add much to so small a job."
        )
    return found


def _has_short_steps(job: Job) -> bool:
    steps = zip(job.program.steps if job.program else (), job.step_bytes, strict=True)
    return any(0 < size < WINDOW_BYTES for step, size in steps if step.label != TENSOR)
