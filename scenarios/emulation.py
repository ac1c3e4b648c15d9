"""Emulate each variant and seed, at a scale that this host can hold."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from controllers.openflow.driver import OpenFlowDriver
from scenarios.journal import Journal, versions
from scenarios.plan import Plan, plans
from scenarios.records import measured_run
from scenarios.result import Attempt
from scenarios.schema import Scenario
from scenarios.units import format_rate, format_size
from testbed.emulator import commands, scale
from testbed.emulator.engine import Emulator
from testbed.emulator.fidelity import objections
from testbed.errors import RailbedError
from testbed.fabric.graph import Fabric
from testbed.model.engine import predict
from testbed.workload.schedule import Schedule

SLOWER = (1, 2, 4)
"""What an automatic rate is divided by, on the first try and after each invalid one."""


@dataclass(frozen=True)
class _Sizing:
    """A plan's times, counted in the time that a NIC takes to send one block."""

    plan: Plan
    ideal_blocks: float
    predicted_blocks: float

    @classmethod
    def of(cls, plan: Plan) -> "_Sizing":
        prediction = predict(plan.fabric, plan.schedule, plan.routes)
        block_s = 8 * plan.schedule.block_bytes / plan.fabric.nic_rate_bps
        return cls(plan, round(prediction.ideal_s / block_s, 6), prediction.time_s / block_s)

    @property
    def host_load(self) -> float:
        """Blocks that the host must move over some link, for each one that a NIC sends."""
        flows = zip(self.plan.schedule.flows, self.plan.routes, strict=True)
        return sum(flow.blocks * len(route[0]) for flow, route in flows) / self.ideal_blocks

    def schedule(self, rate_bps: float) -> Schedule:
        """The plan's schedule at the size to emulate, if that is within the emulator's limits."""
        size_bytes = scale.payload_bytes(self.plan.schedule, self.ideal_blocks, rate_bps)
        schedule = self.plan.resized(size_bytes)
        scale.refuse_large_job(schedule)
        scale.refuse_long_run(self.predicted_blocks * 8 * schedule.block_bytes / rate_bps)
        return schedule


def refuse_what_cannot_run(scenario: Scenario) -> None:
    commands.require_root()
    commands.require_programs()
    for plan in _first_seeds(scenario):
        scale.refuse_large_fabric(plan.fabric)
        _Sizing.of(plan).schedule(plan.variant.emulation.link_rate or scale.FASTEST_AUTO_BPS)


def emulate(scenario: Scenario, journal: Journal) -> None:
    """Variants that follow each other on the same fabric share it."""
    journal.describe(versions(["mininet", "os-ken", "scapy"]))
    # One rate serves all variants, so that their times compare. The hardest on the host sets it.
    automatic = [_Sizing.of(p) for p in _first_seeds(scenario) if not p.variant.emulation.link_rate]
    hardest = max(automatic, key=lambda sizing: sizing.host_load, default=None)
    todo = list(plans(scenario))
    auto_bps = 0.0
    if hardest and _bench(hardest.plan) != _bench(todo[0]):
        with _fabric_up(hardest.plan, journal, 0) as emulator:
            auto_bps = _calibrate(emulator, hardest, journal)
    for number, (_, group) in enumerate(groupby(todo, _bench), start=1):
        sharing = list(group)
        with _fabric_up(sharing[0], journal, number) as emulator:
            if hardest and not auto_bps:
                auto_bps = _calibrate(emulator, hardest, journal)
            for plan in sharing:
                place = f"run {len(journal.result.runs) + 1} of {len(todo)}"
                _measure(emulator, plan, auto_bps, journal, place)


def _first_seeds(scenario: Scenario) -> list[Plan]:
    return [plan for plan in plans(scenario) if plan.seed == plan.variant.seed]


def _bench(plan: Plan) -> tuple[Fabric, str]:
    return plan.fabric, plan.variant.emulation.datapath


@contextmanager
def _fabric_up(plan: Plan, journal: Journal, number: int) -> Iterator[Emulator]:
    fabric, datapath = _bench(plan)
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


def _calibrate(emulator: Emulator, sizing: _Sizing, journal: Journal) -> float:
    journal.announce("Measuring what this host can forward")
    schedule = sizing.schedule(scale.FASTEST_AUTO_BPS)
    time_s = emulator.shortest_time_s(sizing.plan.rules, schedule)
    capacity_bps = sizing.ideal_blocks * 8 * schedule.block_bytes / time_s
    journal.describe({"host_capacity": format_rate(capacity_bps)})
    return scale.auto_rate_bps(capacity_bps)


def _measure(emulator: Emulator, plan: Plan, auto_bps: float, journal: Journal, place: str) -> None:
    fixed_bps = plan.variant.emulation.link_rate
    rates = [fixed_bps] if fixed_bps else [auto_bps / divisor for divisor in SLOWER]
    schedule = _Sizing.of(plan).schedule(rates[0])
    if schedule.size_bytes > plan.schedule.size_bytes:
        journal.warn(
            f"A payload of {format_size(plan.schedule.size_bytes)} is too small to time on these "
            f"links, so {format_size(schedule.size_bytes)} ran. The projected time counts "
            "bandwidth only; on real hardware, latency would add much to so small a job."
        )
    discarded: list[Attempt] = []
    for rate_bps in rates:
        journal.announce(f"Running {plan.label}, with NICs at {format_rate(rate_bps)} ({place})")
        seen = emulator.measure(plan.rules, schedule, rate_bps)
        reasons = objections(seen.evidence)
        # Wrong data is a finding, which a second try must not replace.
        if not reasons or seen.wrong or rate_bps == rates[-1]:
            break
        discarded.append(Attempt(link_rate_bps=rate_bps, reasons=reasons))
        journal.warn(
            f"{plan.label} was invalid at {format_rate(rate_bps)} and was repeated more slowly: "
            f"{reasons[0]}."
        )
    if seen.wrong:
        journal.warn(f"{plan.label} left wrong data on {', '.join(seen.wrong)}.")
    journal.add(measured_run(plan, schedule, rate_bps, seen, reasons, discarded), seen.flow_tables)
