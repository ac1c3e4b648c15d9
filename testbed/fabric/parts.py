"""What a fabric is made of: counted on its graph, or by formula for one too large to build."""

from math import ceil
from typing import NamedTuple

from testbed.fabric.graph import Fabric
from testbed.fabric.grid import Grid


class Parts(NamedTuple):
    """A cable has a transceiver at each end that is not an optical switch. NVLink is left out."""

    tiers: int | None = None
    switches: int = 0
    optical_switches: int = 0
    cables: int = 0
    transceivers: int = 0
    optical_ports: int = 0
    # Prices go by speed, so these two are the sums of the rates.
    ports_bps: float = 0
    transceivers_bps: float = 0

    def plus(self, other: "Parts") -> "Parts":
        return Parts(self.tiers, *map(sum, zip(self[1:], other[1:], strict=True)))  # type: ignore[arg-type]


def wired(switches: int, nics: int, nic_bps: float, uplinks: int, uplink_bps: float) -> Parts:
    """Only the ports in use are paid for."""
    return Parts(
        switches=switches,
        cables=nics + uplinks,
        transceivers=2 * (nics + uplinks),
        ports_bps=nics * nic_bps + 2 * uplinks * uplink_bps,
        transceivers_bps=2 * (nics * nic_bps + uplinks * uplink_bps),
    )


def counted(fabric: Fabric) -> Parts:
    """Of a fabric of packet switches."""
    rates = {
        kind: [link.rate_bps for link in fabric.links[::2] if link.kind == kind]
        for kind in ("nic", "uplink")
    }
    (nics, nic_bps), (uplinks, uplink_bps) = (
        (len(r), sum(r) / (len(r) or 1)) for r in rates.values()
    )
    return wired(len(fabric.switches), nics, nic_bps, uplinks, uplink_bps)


def clos(nics: int, joined: int, radix: int, nic_bps: float, uplink_bps: float) -> Parts:
    """A 1:1 fabric of whole switches, in which `joined` NICs at a time can reach each other.

    Each tier but the top turns half of its ports down. Small groups share a switch.
    """
    half, tiers = radix // 2, 1
    while joined > radix * half ** (tiers - 1):
        tiers += 1
    switches = (tiers - 1) * ceil(nics / half) + ceil(nics / radix)
    used = wired(switches, nics, nic_bps, (tiers - 1) * nics, uplink_bps)
    spare_ports = switches * radix - (2 * tiers - 1) * nics
    return used._replace(tiers=tiers, ports_bps=used.ports_bps + spare_ports * uplink_bps)


def railx(grid: Grid, radix: int, port_bps: float) -> Parts:
    """The mesh inside a node is part of its package."""
    switches, ports = 2 * grid.nodes * grid.rails, 4 * grid.rails * grid.nodes**2
    return Parts(
        tiers=1,
        optical_switches=switches,
        cables=ports,
        transceivers=ports,
        optical_ports=switches * radix,
        transceivers_bps=ports * port_bps,
    )
