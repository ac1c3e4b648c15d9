"""RailX: a grid of nodes, each a mesh of chips, joined by optical circuit switches.

A chip is a GPU and a router of its own. Every rail of every row and column has one optical switch,
which is cabled to that rail's two ports on each node. The shape is only their setting.
"""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from testbed.fabric.failures import Dead
from testbed.fabric.graph import Cable, Fabric, assemble, gpu_name
from testbed.fabric.grid import AXES, Grid, X

PLUS, MINUS = ENDS = 0, 1


class Circuit(NamedTuple):
    """Two ports that an optical switch joins, each as its link from the chip to that switch."""

    plus: int
    minus: int
    axis: int


def chip_name(node: int, chip: int) -> str:
    return f"chip{node}_{chip}"


def railx(grid: Grid, port_rate_bps: float, mesh_rate_bps: float) -> Fabric:
    m, nodes = grid.mesh, range(grid.nodes**2)
    optical = []
    for node, axis, rail, end in product(nodes, AXES, range(grid.rails), ENDS):
        along, across = (m - 1 if end == PLUS else 0), rail // grid.ports
        chip = across * m + along if axis == X else along * m + across
        line = node // grid.nodes if axis == X else node % grid.nodes
        switch = f"o{'xy'[axis]}{line}_{rail}"
        optical.append(Cable(chip_name(node, chip), switch, "optical", port_rate_bps))
    mesh = [
        Cable(chip_name(node, chip), chip_name(node, chip + step), "mesh", mesh_rate_bps)
        for node, chip in product(nodes, range(m * m))
        for step, has_neighbour in ((1, chip % m < m - 1), (m, chip // m < m - 1))
        if has_neighbour
    ]
    total_bps: dict[str, float] = defaultdict(float)
    for cable in (*optical, *mesh):
        total_bps[cable.a] += cable.rate_bps
        total_bps[cable.b] += cable.rate_bps
    # A GPU can keep all the links of its router busy.
    inner = [
        Cable(gpu_name(node, chip), name := chip_name(node, chip), "nic", total_bps[name])
        for node, chip in product(nodes, range(m * m))
    ]
    fabric = assemble(
        stripes=[nodes[first : first + grid.nodes] for first in nodes[:: grid.nodes]],
        gpus_per_server=m * m,
        switches=list(dict.fromkeys(cable.b for cable in (*inner, *optical))),
        cables=[*optical, *inner, *mesh],
        nvlink_rate_bps=None,
    )
    return replace(fabric, grid=grid, nic_rate_bps=port_rate_bps)


def circuits(grid: Grid, shape: str, dead: Dead = frozenset()) -> list[Circuit]:
    """The optical switches' settings. A rail's ring bypasses a node that has lost a port on it."""

    def port(node: int, axis: int, rail: int, end: int) -> int:
        return 2 * (((node * 2 + axis) * grid.rails + rail) * 2 + end)

    found = []
    for axis, line, rail in product(AXES, range(grid.nodes), range(grid.rails)):
        ring = [
            node
            for node in grid.ring(shape, axis, line, rail)
            if dead.isdisjoint(port(node, axis, rail, end) for end in ENDS)
        ]
        found += [
            Circuit(port(a, axis, rail, PLUS), port(b, axis, rail, MINUS), axis)
            for a, b in zip(ring, ring[1:] + ring[:1], strict=True)
            if a != b
        ]
    return found


def dead_nodes(fabric: Fabric, dead: Dead) -> set[int]:
    """Those of which no GPU can reach its own router."""
    if not fabric.grid or not dead:
        return set()
    return {n for n, gpus in fabric.members.items() if all(fabric.nic_of[g] in dead for g in gpus)}
