"""Builders of two-tier leaf/spine fabrics."""

from collections.abc import Callable
from dataclasses import dataclass

from testbed.fabric.graph import Cable, Fabric, assemble, gpu_name


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The dimensions and rates of a leaf/spine fabric. `stripes` divides `servers`."""

    servers: int
    gpus_per_server: int
    stripes: int
    spines: int
    nic_rate_bps: float
    uplink_rate_bps: float
    nvlink_rate_bps: float


def rail_optimized(geometry: Geometry) -> Fabric:
    """One leaf per rail in each stripe, and every leaf cabled to every spine."""
    rails = geometry.gpus_per_server
    width = geometry.servers // geometry.stripes
    stripes = [range(first, first + width) for first in range(0, geometry.servers, width)]
    leaves = [f"leaf{n}" for n in range(geometry.stripes * rails)]
    spines = [f"spine{n}" for n in range(geometry.spines)]
    nics = [
        Cable(gpu_name(server, n % rails), leaf, "nic", geometry.nic_rate_bps)
        for n, leaf in enumerate(leaves)
        for server in stripes[n // rails]
    ]
    uplinks = [
        Cable(leaf, spine, "uplink", geometry.uplink_rate_bps)
        for leaf in leaves
        for spine in spines
    ]
    return assemble(
        stripes=stripes,
        gpus_per_server=rails,
        switches=leaves + spines,
        cables=nics + uplinks,
        nic_rate_bps=geometry.nic_rate_bps,
        nvlink_rate_bps=geometry.nvlink_rate_bps,
    )


BUILDERS: dict[str, Callable[[Geometry], Fabric]] = {
    "rail-optimized": rail_optimized,
}
