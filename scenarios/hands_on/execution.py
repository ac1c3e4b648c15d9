"""`railbed exec`: run somebody's own program on the fabric, and report what its links carried."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import TextIO

import numpy as np

from controllers.policies import CREDITED, POLICIES
from controllers.policies.situation import Situation
from scenarios import history, naming
from scenarios.hands_on import launching
from scenarios.hands_on.controls import standing
from scenarios.hands_on.launching import Rank
from scenarios.journal import Journal, Progress
from scenarios.plan import Plan
from scenarios.records import judged
from scenarios.result import Result, Run
from scenarios.runner import recording
from scenarios.spec.scenario import Scenario
from scenarios.traffic import Traffic
from scenarios.units import format_rate
from testbed.emulator.counters import DROPS, QUEUE, SENT
from testbed.emulator.datapath import NFTABLES
from testbed.emulator.engine import Emulator
from testbed.emulator.trial import Visit
from testbed.errors import InputError, JobError
from testbed.fabric.failures import Epoch
from testbed.workload.schedule import Flow

TICK_S = 0.1


def execute(
    scenario: Scenario,
    *,
    command: Sequence[str],
    variant: str | None,
    image: str | None,
    output: TextIO,
    out: Path | None,
    force: bool,
    progress: Progress,
) -> Result:
    launching.check(command, image)
    plan = naming.chosen_plan(scenario, variant)
    alone = _alone(plan)
    journal = Journal(alone, "emulator", out, progress)
    with recording(journal, force), ExitStack() as ranks:
        words = [
            *(scenario._arguments or ["result.json"]),
            *(("--variant", variant) if variant else ()),
        ]
        journal.update(
            arguments=words + ["--image", image or ""] * bool(image), command=list(command)
        )
        _warn(plan, journal)
        with standing(alone, None, journal) as (emulator, setting):
            names, rate = plan.job.ranks, format_rate(setting.rate_bps)
            emulator.admit(setting.trial)
            journal.announce(f"Starting {len(names)} ranks, with NICs at {rate}")
            started = []
            for number, gpu in enumerate(names):
                variables = launching.environment(plan.fabric, names, number)
                before = (
                    launching.contained(emulator, gpu, image, variables)
                    if image
                    else launching.entering(emulator, gpu)
                )
                started.append(
                    Rank(
                        [*before, *command],
                        variables | ({} if image else launching.identity()),
                        partial(_show, output, f"[{number} {gpu}]"),
                    )
                )
                ranks.callback(started[-1].close)
            _wait(emulator, started, names)
            visit = emulator.dismiss()
        journal.add(_run(setting.forecast.plan, alone.variant_names[0], visit))
        journal.attach("flow-tables/*.txt", visit.flow_tables)
    return journal.result


def _alone(plan: Plan) -> Scenario:
    """The variant's fabric, routing and placement, and nothing else that it sets going."""
    fabric, ranks = plan.fabric, plan.job.ranks
    if not fabric.grid:
        hops, leaves = (
            Situation(fabric=fabric, seed=0).next_hops,
            {fabric.leaf_of[r] for r in ranks},
        )
        apart = len({fabric.gpus[rank].server for rank in ranks}) > 1
        if apart and any(not leaves - {leaf} <= hops[leaf].keys() for leaf in leaves):
            raise InputError(
                "Some ranks of this fabric have no path to each other, and a program knows no PXN."
            )
    keys = plan.variant.resolved()
    keys |= {"failures": None, "reconfigure": None, "repeats": 1}
    keys["workload"]["sizes"] = []
    if POLICIES.get(plan.variant.routing) is POLICIES["spray"]:
        if keys["emulation"]["datapath"] not in ("auto", NFTABLES):
            raise InputError(launching.CANNOT_SPRAY)
        keys["emulation"]["datapath"] = NFTABLES
    return Scenario.model_validate(keys | {"compare": {plan.name[:60].strip(): {}}})


def _warn(plan: Plan, journal: Journal) -> None:
    variant = plan.variant
    if (
        variant.routing == "planned"
        or variant.routing not in POLICIES
        or (plan.fabric.grid and variant.routing == "rail")
    ):
        journal.warn("The controller does not know a program's flows, so they are hashed.")
    if variant.routing in CREDITED:
        journal.warn("A program takes no credits, so its traffic is sprayed but not scheduled.")
    if variant.failures or variant.reconfigure or variant.neighbours:
        journal.warn("The scenario's failures and neighbours are left out.")


def _show(output: TextIO, label: str, line: str) -> None:
    with suppress(OSError):  # a reader that has gone must not block the program
        print(f"{label} {line}\n", end="", file=output, flush=True)


def _wait(emulator: Emulator, started: Sequence[Rank], names: Sequence[str]) -> None:
    while True:
        statuses = [rank.process.poll() for rank in started]
        for number, status in enumerate(statuses):
            if status:
                emulator.watch_guests(5 * TICK_S)  # the others may be about to say why
                how = f"signal {-status}" if status < 0 else f"exit status {status}"
                raise JobError(
                    f"Rank {number} ({names[number]}) ended with {how}, so all were stopped."
                )
        if None not in statuses:
            return
        emulator.watch_guests(TICK_S)


def _run(plan: Plan, name: str, visit: Visit) -> Run:
    """`ideal_s` and `predicted_s` are the bounds that the busiest NIC and the busiest link set."""
    fabric, samples = plan.fabric, visit.samples
    moved, time_s = samples[-1] - samples[0], float(samples[-1, :, 0].max())
    work_s = 8 * moved[:, SENT] / [link.rate_bps for link in fabric.links]
    edge = [link.kind in ("nic", "nvlink") for link in fabric.links]
    ideal_s = max(float(work_s[edge].max()), 1e-9)
    sent = round(max(moved[nic, SENT] for nic in fabric.nic_of.values()))
    flows = [Flow(*packet, size, 0, plan.job.name) for packet, size, _ in visit.flows]
    counters = np.column_stack([moved[:, SENT], moved[:, DROPS], samples.max(axis=0)[:, QUEUE]])
    traffic = Traffic(plan, flows, [route for *_, route in visit.flows], counters, Epoch())
    return Run(
        variant=name,
        seed=plan.seed,
        ranks=len(plan.job.ranks),
        groups=1,
        link_rate_bps=fabric.nic_rate_bps,
        size_bytes=sent,
        requested_size_bytes=sent,
        time_s=time_s,
        predicted_s=max(float(work_s.max()), ideal_s),
        ideal_s=ideal_s,
        busbw_bps=8 * sent / time_s,
        wrong=0,
        fidelity=judged(visit.evidence),
        projected=None,
        failures=[],
        tenants=[],
        history=history.measured(fabric, samples, time_s),
        datapath=visit.datapath,
        **traffic.fields(ideal_s),
    )
