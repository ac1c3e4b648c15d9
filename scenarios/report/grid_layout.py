"""Draw RailX as a grid of nodes, with a curve for the circuits between each two chips."""

from collections.abc import Iterable

from scenarios.report.layout import FRAME, LETTER, MARGIN, NARROW, PLAIN, WIDE, Box, Layout, Wire
from scenarios.result import LinkLoad, Run
from testbed.fabric.grid import Grid
from testbed.fabric.railx import chip_name


def as_drawn(run: Run) -> Run:
    """Without the optical switches and the GPUs. The busiest circuit stands for its parallels."""
    dead = {link.dst for link in run.links if link.kind == "nic" and not link.speed}
    busiest: dict[tuple[str, str], LinkLoad] = {}
    for link in (
        *(link for link in run.links if link.kind == "mesh" and link.src not in dead),
        *run.circuits,
    ):
        busiest[link.src, link.dst] = max(
            busiest.get((link.src, link.dst), link), link, key=lambda x: x.bytes
        )
    flows = [
        flow.model_copy(
            update={"paths": [[n for n in path if n.startswith("chip")] for path in flow.paths]}
        )
        for flow in run.flows
    ]
    return run.model_copy(update={"links": list(busiest.values()), "flows": flows})


def lay_out_grid(grid: Grid, pairs: Iterable[tuple[str, str]], dead: Iterable[str]) -> Layout:
    """`pairs` are the chips that are joined, and `dead` the chips that have failed."""
    width = NARROW if grid.nodes * grid.mesh <= 10 else WIDE
    pitch = (width - 2 * MARGIN) / (grid.nodes + 0.2)
    side = pitch * (0.3 if grid.mesh == 1 else 0.56)
    cell, layout, failed = side / grid.mesh, Layout(width, width), set(dead)
    chip = cell if grid.mesh == 1 else 0.55 * cell
    for node in range(grid.nodes**2):
        y, x = (MARGIN + (place + 0.7) * pitch - side / 2 for place in divmod(node, grid.nodes))
        if grid.mesh > 1:
            layout.frames.append(Box(x, y, side, side, FRAME))
        for number in range(grid.mesh**2):
            down, across = ((place + 0.5) * cell - chip / 2 for place in divmod(number, grid.mesh))
            name = chip_name(node, number)
            label = str(node) if not number and len(str(node)) * LETTER < chip else ""
            fill, label = (
                ("#ee8866", "\N{MULTIPLICATION SIGN}") if name in failed else (PLAIN, label)
            )
            layout.nodes[name] = Box(x + across, y + down, chip, chip, fill, label, name)
    for a, b in dict.fromkeys(tuple(sorted(pair)) for pair in pairs):
        (x0, y0), (x1, y1) = ends = [
            (n.x + chip / 2, n.y + chip / 2) for n in map(layout.nodes.__getitem__, (a, b))
        ]
        dx, dy = abs(x1 - x0), abs(y1 - y0)
        # A circuit bows past the chips between its ends: the further, the wider.
        span = max(dx, dy)
        straight = span < 1.05 * (pitch - side + cell)
        bow = (
            0
            if straight
            else pitch * (0.25 + 0.85 * span / (pitch * grid.nodes - pitch + side - cell))
        )
        bend = (x0 + x1) / 2 - bow * (dy > dx), (y0 + y1) / 2 - bow * (dx > dy)
        layout.wires.append(Wire(a, b, ends[0], bend, ends[1]))
    return layout
