"""Builders of two-tier leaf/spine fabrics."""

from collections.abc import Callable
from dataclasses import dataclass

from testbed.fabric import storage
from testbed.fabric.graph import Cable, Fabric, assemble, gpu_name
from testbed.fabric.storage import Storage


@dataclass(frozen=True, kw_only=True)
class Geometry:
    """The dimensions and rates of a leaf/spine fabric."""

    servers: int
    gpus_per_server: int
    stripe_servers: int
    """Servers in a stripe or rack. The last one holds what is left."""
    spines: int
    """How many spines each leaf is cabled to."""
    nic_rate_bps: float
    uplink_rate_bps: float
    nvlink_rate_bps: float
    storage: Storage = Storage()  # noqa: RUF009 (immutable)

    @property
    def stripes(self) -> list[range]:
        servers = range(self.servers)
        return [servers[i : i + self.stripe_servers] for i in servers[:: self.stripe_servers]]


def rail_optimized(geometry: Geometry) -> Fabric:
    """One leaf per rail in each stripe, and every leaf cabled to every spine."""
    return _two_tiers(geometry, leaves_per_stripe=geometry.gpus_per_server, planes=1)


def rail_only(geometry: Geometry) -> Fabric:
    """The same leaves, but each rail has spines of its own, and nothing joins two rails."""
    rails = geometry.gpus_per_server
    return _two_tiers(geometry, leaves_per_stripe=rails, planes=rails)


def top_of_rack(geometry: Geometry) -> Fabric:
    """One leaf for all the GPUs of a rack."""
    return _two_tiers(geometry, leaves_per_stripe=1, planes=1)


def _two_tiers(geometry: Geometry, *, leaves_per_stripe: int, planes: int) -> Fabric:
    """Leaf N is cabled to the spines of plane `N % planes`."""
    g = geometry
    leaves = [f"leaf{n}" for n in range(len(g.stripes) * leaves_per_stripe)]
    spines = [f"spine{n}" for n in range(g.spines * planes)]
    nics = [
        Cable(
            gpu_name(server, rail),
            leaves[number * leaves_per_stripe + rail % leaves_per_stripe],
            "nic",
            g.nic_rate_bps,
        )
        for number, stripe in enumerate(g.stripes)
        for server in stripe
        for rail in range(g.gpus_per_server)
    ]
    uplinks = [
        Cable(leaf, spines[n % planes * g.spines + k], "uplink", g.uplink_rate_bps)
        for n, leaf in enumerate(leaves)
        for k in range(g.spines)
    ]
    stored, others = storage.cabling(
        g.storage, g.servers, spines, g.nic_rate_bps, g.uplink_rate_bps
    )
    return assemble(
        stripes=g.stripes,
        gpus_per_server=g.gpus_per_server,
        switches=leaves + [storage.SWITCH] * bool(others) + spines,
        cables=nics + uplinks + stored,
        others=others,
        nvlink_rate_bps=g.nvlink_rate_bps,
    )


BUILDERS: dict[str, Callable[[Geometry], Fabric]] = {
    "rail-optimized": rail_optimized,
    "rail-only": rail_only,
    "tor": top_of_rack,
}
