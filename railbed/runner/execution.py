"""Make one Run with either engine: try each rate, restart if need be, and time jobs alone."""

from dataclasses import replace

from railbed.results.records import Attempt
from railbed.results.runs import Execution, to_run
from railbed.runner.writer import ResultWriter
from railbed.units import format_rate
from testbed.engine import Engine, Outcome
from testbed.errors import DeadlockError, JobError, StuckError
from testbed.experiment import Experiment
from testbed.words import listed

DETECTION_DELAY = 0.02
"""How long after a fatal failure the job is given up, as a share of the ideal time."""


def make_run(engine: Engine, real: Experiment, writer: ResultWriter) -> None:
    discarded: list[Attempt] = []
    for rate_bps in (rates := engine.rates_bps(real)):
        rate = format_rate(rate_bps)
        ran = engine.scaled(first_try(real), rate_bps)
        slowed = f"{rate} on a slowed clock" if ran.roce else rate
        writer.announce(engine.activity.format(label=real.label, rate=slowed, place=writer.place))
        try:
            done = _execute(engine, real, ran)
        except DeadlockError as error:
            for name, packets in zip(_capture_names(ran), error.captures, strict=True):
                writer.attach(name, packets, real)
            raise
        if real.fallback and not done.outcome.finished:
            if isinstance(second := real.fallback.experiment, str):
                raise JobError(second)
            writer.announce(f"Restarting on {len(second.job.ranks)} ranks")
            done = replace(_execute(engine, second, engine.scaled(second, rate_bps)), given_up=done)
        # Wrong data must be reported, not hidden by a retry.
        if not done.objections or done.wrong or rate_bps == rates[-1]:
            break
        discarded.append(Attempt(link_rate_bps=rate_bps, reasons=done.objections))
        reason = done.objections[0]
        writer.warn(f"{real.label} was invalid at {rate} and was repeated more slowly: {reason}.")
    if done.wrong:
        writer.warn(f"{real.label} left wrong data on {listed(done.wrong)}.")
    writer.add(to_run(done, discarded), len((done.real or real).epochs) - 1)
    if seen := done.outcome.measurement:
        writer.attach("flow-tables/*.txt", seen.flow_tables)
        for name, packets in zip(_capture_names(ran), seen.captures, strict=True):
            writer.attach(name, packets)


def _capture_names(ran: Experiment) -> list[str]:
    ends = (ran.fabric.links[link][:2] for link in ran.emulation.captures)
    return [f"captures/*-{src}-{dst}.pcap" for src, dst in ends]


def first_try(real: Experiment) -> Experiment:
    """The experiment, given up if still running when a failure takes some of its servers."""
    if not real.fallback:
        return real
    epochs = real.epochs[: real.fallback.epoch + 1]
    return replace(real, epochs=epochs, until_s=epochs[-1].start_s + DETECTION_DELAY * real.ideal_s)


def _execute(engine: Engine, real: Experiment, ran: Experiment) -> Execution:
    outcome, workload = _run(engine, ran), ran.workload
    jobs = workload.jobs if workload.shared and outcome.finished else ()
    alone = [_run(engine, replace(ran, workload=workload.only(job))) for job in jobs]
    return Execution(real, ran, outcome, alone)


def _run(engine: Engine, experiment: Experiment) -> Outcome:
    """If the job gets stuck because a failure has cut it off for good, say so."""
    try:
        return engine.run(experiment)
    except StuckError:
        flows = [experiment.workload.flows[i] for i in sorted(experiment.cut_off[-1])]
        if not (pairs := [f"{flow.src} to {flow.dst}" for flow in flows if flow.size_bytes]):
            raise
        raise JobError(
            f"{experiment.label}: the job is cut off. With {listed(experiment.epochs[-1].down)} "
            f"down, there is no path from {listed(pairs)}."
        ) from None
