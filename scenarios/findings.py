"""Say in plain sentences what a Result shows, and why it came out so."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import harmonic_mean

from scenarios.expectations import METRICS
from scenarios.result import FlowPaths, LinkLoad, Result, Run
from scenarios.units import format_rate

NOISE = 0.03
"""Times closer than this are called equal: the emulator cannot tell them apart."""

MOST_NAMED = 4


def findings(result: Result) -> list[str]:
    usable: dict[str, list[Run]] = {}
    for run in result.runs:
        if run.usable:
            usable.setdefault(run.variant, []).append(run)
    causes: dict[str, list[str]] = {}
    for name, runs in usable.items():
        causes.setdefault(_cause(runs), []).append(name)
    return [
        *_ranking(usable, predicted=result.engine == "model"),
        *(f"{_listed(names)}: {cause}" for cause, names in causes.items()),
        *_invalid_runs(result.runs),
    ]


def _ranking(variants: dict[str, list[Run]], *, predicted: bool) -> Iterator[str]:
    if len(variants) < 2:
        return
    busbw = {name: [METRICS["busbw"].of(run) for run in runs] for name, runs in variants.items()}
    # The harmonic mean of bandwidths is the bandwidth of the mean time.
    speed = {name: harmonic_mean(values) for name, values in busbw.items()}
    top = max(speed.values())
    winners = [name for name in speed if top / speed[name] <= 1 + NOISE]
    losers = sorted(speed.keys() - set(winners), key=lambda name: (-speed[name], name))
    lead = "The model predicts that " if predicted else ""
    if not losers:
        yield f"{lead}{_listed(winners)} are equally fast, to within {NOISE:.0%}."
        return
    margins = _listed([f"{top / speed[name]:.2f} times as fast as {name}" for name in losers])
    yield f"{lead}{_listed(winners)} {'win' if winners[1:] else 'wins'}: {margins}."
    slowest_winner = min(value for name in winners for value in busbw[name])
    if close := [name for name in losers if max(busbw[name]) * (1 + NOISE) >= slowest_winner]:
        yield f"That depends on the seed: with some, {_listed(close)} did as well."


def _cause(runs: Sequence[Run]) -> str:
    """Explain the slowest of a variant's runs by its most loaded link."""
    run = max(runs, key=lambda run: round(run.time_s / run.ideal_s, 1))
    edge = max((link for link in run.links if link.kind != "uplink"), key=_busy_s)
    limit = "NVLink" if edge.kind == "nvlink" else "the NICs"
    uplinks = [link for link in run.links if link.kind == "uplink" and link.bytes]
    if not run.flows:
        return "the job fits in one server, so it uses NVLink alone."
    if not uplinks:
        return (
            "every flow between servers turned at its own leaf. None reached a spine, so routing "
            f"had nothing to choose, and {limit} set the pace."
        )
    link = max(uplinks, key=_busy_s)
    if _busy_s(link) <= _busy_s(edge) * (1 + NOISE):
        return f"no uplink was asked for more than it can carry, so {limit} set the pace."
    flows = [flow for flow in run.flows if _crosses(flow, link)]
    pairs = list(dict.fromkeys(f"{flow.src}→{flow.dst}" for flow in flows))
    named = pairs[:MOST_NAMED] + ([f"{len(pairs) - MOST_NAMED} more"] if pairs[MOST_NAMED:] else [])
    who = f"{len(flows)} flows ({_listed(named)}) met on" if flows[1:] else f"{pairs[0]} crossed"
    seed = f"with seed {run.seed}, " if runs[1:] else ""
    return (
        f"{seed}{who} {link.src}→{link.dst}{_why_loaded(run, link)}. That link had "
        f"{_busy_s(link) / _busy_s(edge):.1f} times the work of {_a(edge)}, and a collective "
        "waits for its slowest flow."
    )


def _why_loaded(run: Run, link: LinkLoad) -> str:
    """Tell bad luck in spreading flows from a leaf that lacks the capacity."""
    leaves = {other.src for other in run.links if other.kind == "nic"} | {
        other.dst for other in run.links if other.kind == "nic"
    }
    end = "src" if link.src in leaves else "dst"
    leaf = getattr(link, end)
    own = [other for other in run.links if getattr(other, end) == leaf]
    bundle = [other for other in own if other.kind == "uplink"]
    up_bps = sum(other.rate_bps for other in bundle)
    down_bps = sum(other.rate_bps for other in own if other.kind == "nic")
    clauses = ""
    if idle := sum(not other.bytes for other in bundle):
        clauses += f", while {idle} of {leaf}'s {len(bundle)} uplinks stood idle in that direction"
    if down_bps > up_bps * (1 + NOISE):
        clauses += f"; {leaf} is oversubscribed {down_bps / up_bps:.3g}:1"
    return clauses


def _invalid_runs(runs: Sequence[Run]) -> Iterator[str]:
    if invalid := [run for run in runs if not run.usable]:
        first = invalid[0]
        yield (
            f"{len(invalid)} of {len(runs)} runs are invalid and are left out: they timed this "
            f"host, not the fabric. For {first.variant}, seed {first.seed}, at "
            f"{format_rate(first.link_rate_bps)}: {'; '.join(first.fidelity.reasons)}."
        )
        yield (
            "Stop other work on this machine, or set a lower emulation.link_rate."
            if first.fidelity.discarded
            else "Set emulation.link_rate to auto, or lower it."
        )


def _busy_s(link: LinkLoad) -> float:
    return 8 * link.bytes / link.rate_bps


def _crosses(flow: FlowPaths, link: LinkLoad) -> bool:
    return any((link.src, link.dst) in pairwise(path) for path in flow.paths)


def _a(edge: LinkLoad) -> str:
    return "an NVLink" if edge.kind == "nvlink" else "a NIC"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
