"""Emulate each variant and seed, at a scale that this host can hold."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import groupby

from controllers.driver import Controller
from scenarios import restart, sizing
from scenarios.datapaths import NFTABLES_SPEEDUP, Choice
from scenarios.forecast import Forecast
from scenarios.impact import measured_impacts
from scenarios.journal import Journal, versions
from scenarios.naming import find_link
from scenarios.plan import Plan, first_plans
from scenarios.records import alone_too, measured_run
from scenarios.result import Attempt, Fidelity
from scenarios.spec.scenario import Scenario
from scenarios.spec.training import TRAINING
from scenarios.units import format_rate
from testbed.emulator import scale
from testbed.emulator.datapath import NFTABLES
from testbed.emulator.engine import Emulator
from testbed.emulator.fidelity import objections
from testbed.emulator.trial import Observation
from testbed.errors import RailbedError
from testbed.fabric.graph import Fabric
from testbed.words import listed

SLOWER = (1, 2, 4)
"""What an automatic rate is divided by, on the first try and after each invalid one."""


def emulate(
    scenario: Scenario, journal: Journal, choices: Mapping[str, Choice], pcap: Sequence[str]
) -> None:
    """Variants that follow each other on the same fabric and datapath share it."""
    journal.describe(versions(["mininet", "os-ken", "scapy"]))

    def bench(name: str) -> tuple[Fabric, Choice]:
        return scenario.variants[name].fabric.build(), choices[name]

    def burden(forecast: Forecast) -> float:
        in_kernel = choices[forecast.plan.name].datapath == NFTABLES
        return sizing.host_load(forecast) / (NFTABLES_SPEEDUP if in_kernel else 1)

    # One rate serves all variants, so that their times compare. The hardest on the host sets it.
    automatic = (plan for plan in first_plans(scenario) if not plan.variant.emulation.link_rate)
    hardest = max((sizing.undisturbed(Forecast.of(p)) for p in automatic), key=burden, default=None)
    trains = any(variant.workload.kind == TRAINING for variant in scenario.variants.values())
    auto_bps = 0.0
    sharers = groupby(journal.pending, lambda slot: bench(slot.name))
    for number, (shared, slots) in enumerate(sharers, start=1):
        if hardest and not auto_bps and bench(hardest.plan.name) != shared:
            with _fabric_up(*bench(hardest.plan.name), journal, 0) as emulator:
                auto_bps = _calibrate(emulator, hardest, journal, trains)
        with _fabric_up(*shared, journal, number) as emulator:
            if hardest and not auto_bps:
                auto_bps = _calibrate(emulator, hardest, journal, trains)
            for slot in slots:
                _measure(emulator, Forecast.of(slot.plan(scenario)), auto_bps, journal, pcap)


@contextmanager
def standing(plan: Plan, choice: Choice, journal: Journal) -> Iterator[tuple[Emulator, float]]:
    """The plan's fabric, up for somebody to use, and a NIC rate that this host can hold on it."""
    with _fabric_up(plan.fabric, choice, journal, 1) as emulator:
        if not (rate_bps := plan.variant.emulation.link_rate):
            calm = sizing.undisturbed(Forecast.of(plan))
            rate_bps = _calibrate(emulator, calm, journal, plan.job.program is not None)
        yield emulator, rate_bps


@contextmanager
def _fabric_up(fabric: Fabric, choice: Choice, journal: Journal, number: int) -> Iterator[Emulator]:
    journal.announce(
        f"Building the fabric (GPUs: {len(fabric.gpus)}, switches: {len(fabric.switches)})"
    )
    with Emulator(fabric, choice.datapath, Controller) as emulator:
        why = f", because {choice.reason}" if choice.reason else ""
        journal.announce(f"The datapath is {emulator.environment['datapath']}{why}")
        journal.describe(emulator.environment)

        def save_logs() -> None:
            for name, text in emulator.logs().items():
                journal.save(f"logs/{number}-{name}", text)

        try:
            yield emulator
        except RailbedError:  # not on Ctrl-C: the sandbox is then still busy with its run
            save_logs()
            raise
        save_logs()


def _calibrate(emulator: Emulator, forecast: Forecast, journal: Journal, trains: bool) -> float:
    journal.announce("Measuring what this host can forward")
    loads, plan = [forecast], forecast.plan
    if trains and plan.fabric.nvlink_of and plan.fabric.gpus_per_server > 1:
        loads.append(sizing.nvlink_bursts(plan))
    capacity_bps = min(
        load.plan.fabric.nic_rate_bps * load.pace_s / emulator.shortest_time_s(sizing.trial(load))
        for load in loads
    )
    journal.describe({"host_capacity": format_rate(capacity_bps)})
    return scale.auto_rate_bps(capacity_bps)


def _measure(
    emulator: Emulator,
    real: Forecast,
    auto_bps: float,
    journal: Journal,
    pcap: Sequence[str],
) -> None:
    first_try = restart.until_fatal(real)
    label, fixed_bps = real.plan.label, real.plan.variant.emulation.link_rate
    rates = [fixed_bps] if fixed_bps else [auto_bps / divisor for divisor in SLOWER]
    discarded: list[Attempt] = []
    captures = [i for name in pcap if (i := find_link(real.plan.fabric, name)) is not None]
    for rate_bps in rates:
        forecast = sizing.scaled(first_try, rate_bps, sized_for_bps=rates[0])
        for remark in sizing.remarks(real, forecast):
            journal.warn(remark)
        journal.announce(f"Running {label}, with NICs at {format_rate(rate_bps)} ({journal.place})")
        seen, reasons = _observe(emulator, forecast, captures)
        ran, restarted = real, None
        if not seen[0].finished:
            given_up, before, ran = forecast, seen[0], restart.survivors(real)
            forecast = sizing.scaled(ran, rate_bps, sized_for_bps=rates[0])
            journal.announce(f"Restarting on {len(ran.plan.job.ranks)} ranks")
            seen, later = _observe(emulator, forecast, captures)
            reasons += later
            pause_s = seen[0].start_s - before.start_s - given_up.epochs[-1].start_s
            restarted = restart.record(given_up, measured_impacts(given_up, before), pause_s)
        wrong = [rank for each in seen for rank in each.wrong]
        # Wrong data is a finding, which a second try must not replace.
        if not reasons or wrong or rate_bps == rates[-1]:
            break
        discarded.append(Attempt(link_rate_bps=rate_bps, reasons=reasons))
        journal.warn(
            f"{label} was invalid at {format_rate(rate_bps)} and was repeated more slowly: "
            f"{reasons[0]}."
        )
    if wrong:
        journal.warn(f"{label} left wrong data on {listed(wrong)}.")
    fidelity = Fidelity(
        verdict="invalid" if reasons else "valid",
        reasons=reasons,
        evidence=asdict(seen[0].evidence),
        discarded=discarded,
    )
    run = measured_run(ran.plan, forecast, seen, fidelity)
    journal.add(run.model_copy(update={"restart": restarted}), len(ran.epochs) - 1)
    journal.attach("flow-tables/*.txt", seen[0].flow_tables)
    for link, packets in zip(captures, seen[0].captures, strict=True):
        journal.attach("captures/*-{}-{}.pcap".format(*real.plan.fabric.links[link][:2]), packets)


def _observe(
    emulator: Emulator, forecast: Forecast, captures: Sequence[int]
) -> tuple[list[Observation], list[str]]:
    """All tenants together and then each job alone, and the objections to any of these runs."""
    parts = {"": forecast}
    if alone_too(forecast.plan):
        parts |= {f"with {j.name} alone, ": forecast.alone(j) for j in forecast.plan.schedule.jobs}
    seen = []
    reasons: list[str] = []
    for prefix, part in parts.items():
        with part.naming_the_cut():
            seen.append(emulator.measure(replace(sizing.trial(part), captures=captures)))
        if not seen[-1].finished and len(part.epochs) < 3:
            break  # nothing that was measured before the job was given up is reported
        reasons += [prefix + reason for reason in objections(seen[-1].evidence)]
    return seen, reasons
