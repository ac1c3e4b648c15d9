"""Where a training iteration's time went, from when each of its steps began and ended."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scenarios.plan import Plan
from scenarios.result import Axis, Span, Training
from testbed.workload.program import AXES
from testbed.workload.schedule import Program

BUBBLE = "bubble"
MOST_CELLS = 64  # along a side of the traffic matrix
MOST_SPANS = 20_000


def stage_spans(program: Program, times_s: NDArray[np.float64]) -> list[list[Span]]:
    """What each pipeline stage did. Communication counts only while nothing is computed."""
    edges: list[list[tuple[float, int, str]]] = [[] for _ in range(program.stages)]
    for step, (start, end) in zip(program.steps, times_s.tolist(), strict=True):
        edges[step.stage] += [(start, 1, step.label), (end, -1, step.label)]
    bounds = [(0.0, 0, BUBBLE), (float(times_s.max()), 0, BUBBLE)]
    return [list(_spans(sorted(own + bounds))) for own in edges]


def _spans(edges: Sequence[tuple[float, int, str]]) -> Iterator[Span]:
    going: Counter[str] = Counter()
    current = Span(0, 0, BUBBLE)
    for (start, change, label), (end, _, _) in pairwise(edges):
        going[label] += change
        if end > start:
            state = min(
                +going, key=lambda name: AXES.index(name) if name in AXES else -1, default=BUBBLE
            )
            if state != current.state:
                yield from [current] * (current.end_s > current.start_s)
                current = Span(start, end, state)
            current = current._replace(end_s=end)
    yield current


def timeline(spans: Sequence[Sequence[Span]]) -> dict[str, list[Span]]:
    if sum(map(len, spans)) > MOST_SPANS:
        return {}
    return {
        f"stage {number}": [
            Span(float(f"{s.start_s:.6g}"), float(f"{s.end_s:.6g}"), s.state) for s in own
        ]
        for number, own in enumerate(spans)
    }


def summed_up(
    plan: Plan,
    spans: Sequence[Sequence[Span]],
    flow_bytes: Sequence[float],
    times_s: Sequence[float],
) -> Training:
    """`flow_bytes` is the payload that each flow delivered; `times_s`, when each job ended."""
    program = plan.job.program
    assert program
    spent: dict[str, float] = dict.fromkeys([*AXES, BUBBLE], 0.0)
    for span in (span for own in spans for span in own):
        spent[span.state] = spent.get(span.state, 0) + (span.end_s - span.start_s) / len(spans)
    compute_s = sum(seconds for state, seconds in spent.items() if state not in (*AXES, BUBBLE))
    sent, matrix, per_cell = _traffic(plan, program, flow_bytes)
    return Training(
        tokens=program.tokens,
        compute_s=compute_s,
        utilisation=compute_s / times_s[0],
        bubble_s=spent[BUBBLE],
        bubble=spent[BUBBLE] / compute_s if compute_s else 0,
        axes={
            axis: Axis(bytes=round(max(sent[axis].values())), exposed_s=spent[axis])
            for axis in AXES
            if axis in sent
        },
        checkpoint_s=times_s[1] if plan.variant.workload.checkpoint else None,
        matrix=matrix,
        ranks_per_cell=per_cell,
    )


def _traffic(
    plan: Plan, program: Program, flow_bytes: Sequence[float]
) -> tuple[dict[str, dict[str, float]], list[list[int]], int]:
    """The bytes that each rank sent on each axis, and those from rank to rank."""
    labels = {step.channel: step.label for step in program.steps}
    axis_of = {
        id(plan.job.collectives[i]): labels[channel]
        for channel, own in enumerate(program.channels)
        for i in own
    }
    per_cell = -(-len(program.ranks) // MOST_CELLS)
    cell = {name: rank // per_cell for rank, name in enumerate(program.ranks)}
    matrix = [[0.0] * (max(cell.values()) + 1) for _ in range(max(cell.values()) + 1)]
    sent: dict[str, dict[str, float]] = {}
    number = -1
    for stage in (stage for stage in plan.schedule.stages if stage.job is plan.job):
        own = sent.setdefault(axis_of[id(stage.collective)], {})
        for transfer in stage.pattern.transfers:
            number += len(transfer.legs)  # its last leg
            own[transfer.src] = own.get(transfer.src, 0) + flow_bytes[number]
            matrix[cell[transfer.src]][cell[transfer.dst]] += flow_bytes[number]
    return sent, [[round(size) for size in row] for row in matrix], per_cell
