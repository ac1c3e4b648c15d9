"""The library's RoCE scenarios, beside the figures that their papers give.

An argument names a folder to keep the results in.
"""

import sys
import time
from pathlib import Path
from statistics import fmean, median

from benchmarks.targets import Targets
from railbed import load, run
from railbed.results.records import Result, Run, by_variant
from railbed.results.roce_records import RoceFigures

SEEDS = 5  # the paper gives medians, since ECMP decides who meets whom


def figures(own: Run) -> RoceFigures:
    assert own.roce
    return own.roce


def settled_gbps(own: Run) -> list[float]:
    """For each of the workload's flows, at the hardware's speed."""
    rates = (flow.settled_bps or 0 for flow in own.flows if flow.tenant == "workload")
    return [bps * figures(own).slowdown / 1e9 for bps in rates]


def timed(targets: Targets, name: str) -> dict[str, Run]:
    start = time.monotonic()
    result: Result = run(name, out=Path(sys.argv[1], name) if sys.argv[1:] else None)
    took_s, status = time.monotonic() - start, result.exit_status
    targets.report(
        f"{name}: {took_s:.0f} s, exit {status}", "90 s, exit 0", met=took_s < 90 and not status
    )
    return {each.variant: each for each in result.runs}


def victim(targets: Targets) -> None:
    first = timed(targets, "victim-flow")
    others = by_variant(run(load("victim-flow", ["seed=2", f"repeats={SEEDS - 1}"])).runs)
    gbps = {name: [settled_gbps(x)[0] for x in (own, *others[name])] for name, own in first.items()}
    usual = {name: median(own) for name, own in gbps.items()}
    wanted = {
        "pfc": ("about 10", 7.5 <= usual["pfc"] <= 12.5),
        "pfc with six": ("about 4.5", 3.4 <= usual["pfc with six"] <= 5.6),
        "dcqcn": ("about 20", usual["dcqcn"] >= 18),
        "dcqcn with six": ("no less", usual["dcqcn with six"] >= 0.95 * usual["dcqcn"]),
    }
    for name, (target, met) in wanted.items():
        each = ", ".join(f"{x:.1f}" for x in gbps[name])
        targets.report(f"  {name}: median {usual[name]:.1f} Gbps, of {each}", target, met=met)


def unfairness(targets: Targets) -> None:
    runs = timed(targets, "pfc-unfairness")
    pfc, dcqcn = settled_gbps(runs["pfc"]), settled_gbps(runs["dcqcn"])
    shown = [
        "  {}: {:.1f}, {:.1f}, {:.1f} and {:.1f} Gbps".format(x, *settled_gbps(runs[x]))
        for x in runs
    ]
    targets.report(shown[0], "the last above the rest, up to 20", met=max(pfc[:3]) < pfc[3] <= 20)
    fair = all(abs(x / fmean(dcqcn) - 1) <= 0.1 for x in dcqcn)
    targets.report(shown[1], "all within 10% of their mean", met=fair)


def incast(targets: Targets) -> None:
    runs = timed(targets, "roce-incast")
    pfc, neither = runs.pop("pfc alone"), runs.pop("neither")
    for name, own in runs.items():
        gbps, queue_kb = sum(settled_gbps(own)), figures(own).settled_queue_bytes / 1e3
        targets.report(f"  {name}: {gbps:.1f} Gbps", "over 38", met=gbps > 38)
        targets.report(
            f"  {name}: a queue of {queue_kb:.0f} KB", "about 100 at most", met=queue_kb < 120
        )
    for own in (pfc, neither):
        share, seen = own.ideal_s / own.time_s, figures(own)
        figure = (
            f"  {own.variant}: {share:.0%} of the link, a queue of {seen.settled_queue_bytes:,} B, "
            f"{seen.drops:,} drops, {seen.resent_frames / seen.frames:.0%} of frames resent"
        )
        met = share > 0.95 and not seen.drops if own is pfc else share < 0.5
        targets.report(figure, "full, no drops" if own is pfc else "a collapse", met=met)


def deadlock(targets: Targets) -> None:
    own = figures(timed(targets, "pfc-deadlock")["pfc alone"])
    spans = [
        [round(1e6 * (x or 0) / own.slowdown) for x in (y.start_s, y.end_s)] for y in own.deadlocks
    ]
    figure = f"  deadlocks from and to {spans} us, and {own.watchdog_drops:,} frames dropped"
    targets.report(figure, "the watchdog ends each", met=bool(spans) and all(x for _, x in spans))


def designs(targets: Targets) -> None:
    for name, own in timed(targets, "lossless-designs").items():
        seen = figures(own)
        time_us, tail_us = (1e6 * (x or 0) / seen.slowdown for x in (own.time_s, seen.tail_flow_s))
        figure = (
            f"  {name}: {time_us:.0f} us, tail {tail_us:.0f} us, "
            f"queue {seen.peak_queue_bytes:,} B, held {seen.peak_held_bytes:,} B, "
            f"{seen.pauses} pauses, {seen.ecn_marks} marks"
        )
        targets.report(figure, "no drops", met=not seen.drops)


def main() -> None:
    targets = Targets()
    for part in (unfairness, incast, deadlock, designs, victim):
        part(targets)
    targets.exit()


if __name__ == "__main__":
    main()
