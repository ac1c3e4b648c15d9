"""Emulate each variant and seed, at a scale that this host can hold."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import groupby

from controllers.openflow.driver import OpenFlowDriver
from scenarios import sizing
from scenarios.forecast import Forecast
from scenarios.journal import Journal, versions
from scenarios.naming import find_link
from scenarios.plan import Plan, first_plans, plans
from scenarios.records import alone_too, measured_run
from scenarios.result import Attempt, Fidelity
from scenarios.spec.scenario import Scenario
from scenarios.units import format_rate
from testbed.emulator import commands, scale
from testbed.emulator.engine import Emulator
from testbed.emulator.fidelity import objections
from testbed.emulator.trial import Observation
from testbed.errors import RailbedError
from testbed.fabric.graph import Fabric
from testbed.words import listed

SLOWER = (1, 2, 4)
"""What an automatic rate is divided by, on the first try and after each invalid one."""


def refuse_what_cannot_run(scenario: Scenario) -> None:
    commands.require_root()
    commands.require_programs()
    for variant in scenario.variants.values():
        scale.refuse_large_fabric(variant.fabric.build())
    for plan in first_plans(scenario):
        rate_bps = plan.variant.emulation.link_rate or scale.FASTEST_AUTO_BPS
        sizing.trial(sizing.scaled(Forecast.of(plan), rate_bps))


def emulate(scenario: Scenario, journal: Journal, pcap: Sequence[str]) -> None:
    """Variants that follow each other on the same fabric share it."""
    journal.describe(versions(["mininet", "os-ken", "scapy"]))
    # One rate serves all variants, so that their times compare. The hardest on the host sets it.
    automatic = (plan for plan in first_plans(scenario) if not plan.variant.emulation.link_rate)
    hardest = max(
        (sizing.undisturbed(Forecast.of(p)) for p in automatic), key=sizing.host_load, default=None
    )
    auto_bps = 0.0
    for number, (bench, sharing) in enumerate(groupby(plans(scenario), _bench), start=1):
        if hardest and not auto_bps and _bench(hardest.plan) != bench:
            with _fabric_up(*_bench(hardest.plan), journal, 0) as emulator:
                auto_bps = _calibrate(emulator, hardest, journal)
        with _fabric_up(*bench, journal, number) as emulator:
            if hardest and not auto_bps:
                auto_bps = _calibrate(emulator, hardest, journal)
            for plan in sharing:
                place = f"run {len(journal.result.runs) + 1} of {scenario.run_count}"
                _measure(emulator, Forecast.of(plan), auto_bps, journal, place, pcap)


@contextmanager
def standing(plan: Plan, journal: Journal) -> Iterator[tuple[Emulator, float]]:
    """The plan's fabric, up for somebody to use, and a NIC rate that this host can hold on it."""
    with _fabric_up(*_bench(plan), journal, 1) as emulator:
        rate_bps = plan.variant.emulation.link_rate
        yield (
            emulator,
            rate_bps or _calibrate(emulator, sizing.undisturbed(Forecast.of(plan)), journal),
        )


def _bench(plan: Plan) -> tuple[Fabric, str]:
    return plan.variant.fabric.build(), plan.variant.emulation.datapath


@contextmanager
def _fabric_up(fabric: Fabric, datapath: str, journal: Journal, number: int) -> Iterator[Emulator]:
    journal.announce(
        f"Building the fabric (GPUs: {len(fabric.gpus)}, switches: {len(fabric.switches)})"
    )
    with Emulator(fabric, datapath, OpenFlowDriver) as emulator:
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


def _calibrate(emulator: Emulator, forecast: Forecast, journal: Journal) -> float:
    journal.announce("Measuring what this host can forward")
    time_s = emulator.shortest_time_s(sizing.trial(forecast))
    capacity_bps = forecast.plan.fabric.nic_rate_bps * forecast.ideal_s / time_s
    journal.describe({"host_capacity": format_rate(capacity_bps)})
    return scale.auto_rate_bps(capacity_bps)


def _measure(
    emulator: Emulator,
    real: Forecast,
    auto_bps: float,
    journal: Journal,
    place: str,
    pcap: Sequence[str],
) -> None:
    label, fixed_bps = real.plan.label, real.plan.variant.emulation.link_rate
    rates = [fixed_bps] if fixed_bps else [auto_bps / divisor for divisor in SLOWER]
    discarded: list[Attempt] = []
    captures = [i for name in pcap if (i := find_link(real.plan.fabric, name)) is not None]
    for rate_bps in rates:
        forecast = sizing.scaled(real, rate_bps, sized_for_bps=rates[0])
        for remark in sizing.remarks(real, forecast):
            journal.warn(remark)
        journal.announce(f"Running {label}, with NICs at {format_rate(rate_bps)} ({place})")
        seen, reasons = _observe(emulator, forecast, captures)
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
    journal.add(measured_run(real.plan, forecast, seen, fidelity), len(forecast.epochs) - 1)
    tables = "\n".join(f"# {switch}\n{table}" for switch, table in seen[0].flow_tables.items())
    journal.attach("flow-tables/*.txt", tables)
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
        reasons += [prefix + reason for reason in objections(seen[-1].evidence)]
    return seen, reasons
