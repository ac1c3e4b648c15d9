"""The plot of a sweep: its first numeric key along the bottom, and a line for each of the rest."""

from collections.abc import Sequence
from itertools import cycle

from scenarios.output.sweep import Point, headline_figure
from scenarios.report.charts import Figure, axis, figure, plain

COLOURS = ("#1f6fb2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1c2128")
SYMBOLS = ("circle", "square", "diamond", "triangle-up", "x")
MOST_NAMED_LINES = 16


def sweep_chart(points: Sequence[Point]) -> Figure:
    values = {key: list(dict.fromkeys(p.keys[key] for p in points)) for key in points[0].keys}
    numeric = {key for key, own in values.items() if all(v[:1].isdigit() for v in own)}
    across = max(values, key=lambda key: (len(values[key]) > 1, key in numeric))
    lines: dict[str, list[Point]] = {}
    for point in (point for point in points if point.figures):
        others = (f"{key}={value}" for key, value in point.keys.items() if key != across)
        lines.setdefault(", ".join(others).removeprefix("variant="), []).append(point)
    data = []
    key, words, _ = headline_figure(points)
    unit, size = ("s", 1) if key == "time_s" else ("Gbps", 1e9)
    styles = zip(lines.items(), cycle(COLOURS), cycle(SYMBOLS))
    for number, ((name, own), colour, symbol) in enumerate(styles):
        estimates = [point.figures[key] for point in own]
        nudge = 0.12 * ((number + 0.5) / len(lines) - 0.5)  # so that error bars do not hide others
        data.append(
            {
                "name": plain(name),
                "mode": "lines+markers" if across in numeric else "markers",
                "x": [values[across].index(point.keys[across]) + nudge for point in own],
                "y": [each.mean / size for each in estimates],
                "error_y": {"array": [(each.margin or 0) / size for each in estimates]},
                "marker": {"color": colour, "symbol": symbol, "size": 10},
                "hovertext": [plain(point.name) for point in own],
                "hoverinfo": "text+y",
            }
        )
    ticks = list(enumerate(values[across]))[:: len(values[across]) // 24 + 1]
    kind = "predicted" if points[0].runs[0].fidelity.verdict == "predicted" else "projected"
    return figure(
        data,
        440,
        showlegend=1 < len(lines) <= MOST_NAMED_LINES,
        xaxis=axis(
            plain(across),
            tickvals=[place for place, _ in ticks],
            ticktext=[plain(text) for _, text in ticks],
            zeroline=False,
        ),
        yaxis=axis(f"{kind} {words} ({unit})", rangemode="tozero"),
    )
