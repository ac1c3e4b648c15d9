"""Show a Result, and the progress towards it, in a terminal."""

from collections.abc import Callable, Sequence
from itertools import chain
from statistics import fmean, harmonic_mean

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scenarios.output.findings import findings
from scenarios.output.nccl import sweep_tables
from scenarios.result import Projection, Result, Run, by_variant
from scenarios.units import format_duration, format_rate, format_size

MARKS = {True: ("pass", "green"), False: ("FAIL", "bold red"), None: ("undecided", "yellow")}


def console(*, stderr: bool = False) -> Console:
    """Markup is off, so that a user's [brackets] stay text. Only a terminal gets wrapped lines."""
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    made.soft_wrap = not made.is_terminal
    return made


class ProgressLines:
    """Prints each step, warning and finished run to stderr, and keeps the latest Result."""

    def __init__(self) -> None:
        self._console = console(stderr=True)
        self.result: Result | None = None

    def __call__(self, message: str, result: Result) -> None:
        before = self.result or result.model_copy(update={"warnings": [], "runs": []})
        self.result = result
        for warning in result.warnings[len(before.warnings) :]:
            self._console.print(f"Warning: {warning}", style="yellow")
        if result.engine == "emulator":
            for run in result.runs[len(before.runs) :]:
                took = f"{format_duration(run.time_s)}, " if run.usable else ""
                self._console.print(f"  {took}{run.fidelity.verdict}", style="dim")
            self._console.print(message, style="dim")


def show(result: Result) -> None:
    out = console()
    groups: dict[tuple[str, float, int], list[Run]] = {}
    for run in chain(*by_variant(result.runs).values()):
        groups.setdefault((run.variant, run.link_rate_bps, run.size_bytes), []).append(run)
    rows = list(groups.values())
    out.print()
    if title := result.scenario["title"]:
        out.print(title, style="bold")
    scales = {_scale(runs[0]) for runs in rows}
    how = "Predicted by the model" if result.engine == "model" else "Measured on real packets"
    out.print(f"{how}: {scales.pop()}." if len(scales) == 1 else f"{how}.")
    table = _table(rows, measured=result.engine == "emulator")
    natural = out.measure(table, options=out.options.update_width(1000)).maximum
    # Squeezed columns would cut digits off, so a narrow terminal gets long lines instead.
    out.width, width = max(out.width, natural), out.width
    out.print(table)
    out.width = width
    for line in _legend(result, rows):
        out.print(line, style="dim")
    for sentence in findings(result):
        out.print()
        out.print(sentence)
    for lines in sweep_tables(result):
        out.print("", *lines, sep="\n", soft_wrap=True)
    if result.expectations:
        out.print()
    for check in result.expectations:
        out.print(Text.assemble(MARKS[check.passed], f": {check.expectation} ({check.found})"))


def _scale(run: Run) -> str:
    rate, size = format_rate(run.link_rate_bps), format_size(run.size_bytes)
    return f"{run.ranks} ranks, NICs at {rate}, payload {size}"


def _table(rows: Sequence[Sequence[Run]], *, measured: bool) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column("variant")
    for heading in ("time", "busbw", "of ideal", *["model"] * measured, "imbalance"):
        table.add_column(heading, justify="right")
    for heading in ("data", "fidelity") * measured:
        table.add_column(heading)
    for runs in rows:
        good = [run for run in runs if run.usable]
        seeds = f"{len(runs)} seeds" if runs[1:] else f"seed {runs[0].seed}"
        cells: list[Text | str] = [Text.assemble((runs[0].variant, "bold"), (f"\n{seeds}", "dim"))]
        if good:
            time_s = fmean(run.time_s for run in good)
            imbalances = [run.imbalance for run in good if run.imbalance]
            cells += [
                _with_range([run.time_s for run in good], fmean, format_duration),
                _with_range([run.busbw_bps for run in good], harmonic_mean, format_rate),
                f"{fmean(run.ideal_s for run in good) / time_s:.0%}",
                *[format_duration(fmean(run.predicted_s for run in good))] * measured,
                f"{fmean(imbalances):.2f}" if imbalances else "-",
            ]
        else:
            cells += ["-"] * 5
        if measured:
            wrong = sum(run.wrong for run in runs)
            cells.append(Text(f"{wrong} WRONG", "bold red") if wrong else Text("right", "green"))
            cells.append(_verdict(len(good), len(runs)))
        table.add_row(*cells)
    return table


def _verdict(valid: int, runs: int) -> Text:
    if valid == runs:
        return Text("valid", "green")
    return Text(f"{runs - valid} invalid" if valid else "invalid", "bold red")


def _with_range(
    values: Sequence[float], mean: Callable[[Sequence[float]], float], spell: Callable[[float], str]
) -> Text:
    text = Text(spell(mean(values)))
    if values[1:]:
        low, high = spell(min(values)), spell(max(values))
        same_unit = low.split()[1] == high.split()[1] == text.plain.split()[1]
        span = f"{low.split()[0]}-{high.split()[0]}" if same_unit else f"{low}-{high}"
        text.append(f"\n{span}", "dim")
    return text


def _legend(result: Result, rows: Sequence[Sequence[Run]]) -> list[str]:
    lines = []
    if any(runs[1:] for runs in rows):
        lines.append("Under each mean is its range over the seeds.")
    if len({_scale(runs[0]) for runs in rows}) > 1:
        lines.append("The rows ran at different scales, so compare their shares of ideal:")
        lines += [f"  {runs[0].variant}: {_scale(runs[0])}" for runs in rows]
    if result.engine == "emulator":
        projected: dict[str, list[Projection]] = {}
        for run in chain(*rows):
            if run.projected:
                projected.setdefault(run.variant, []).append(run.projected)
        if projected:
            lines.append("Projected to the scenario's own scale, counting bandwidth only:")
        lines += [
            f"  {name}: {format_size(own[0].size_bytes)} at {format_rate(own[0].link_rate_bps)} in "
            f"{format_duration(fmean(p.time_s for p in own))}, "
            f"busbw {format_rate(harmonic_mean([p.busbw_bps for p in own]))}"
            for name, own in projected.items()
        ]
        if any(run.failures for run in chain(*rows)):
            lines.append("Stalls and repair times are this host's and TCP's, and do not scale.")
    return lines
