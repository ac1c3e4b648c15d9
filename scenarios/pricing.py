"""What each variant's network is made of, what it costs and what it draws."""

from scenarios.result import Cost, Costs
from scenarios.spec.document import read_file
from scenarios.spec.fabric import CUSTOM, RAILX, FabricSection
from scenarios.spec.loader import DEFAULT, Source, load_unbuilt
from scenarios.spec.prices import SHIPPED, Prices
from scenarios.spec.scenario import Scenario
from testbed.fabric import parts
from testbed.fabric.parts import Parts


def cost(scenario: Scenario | Source = DEFAULT) -> Costs:
    """Nothing is built, so the fabric may be far larger than `load` allows.

    One list of prices serves all variants.
    """
    if not isinstance(scenario, Scenario):
        scenario = load_unbuilt(scenario)
    fabrics = {name: variant.fabric for name, variant in scenario.variants.items()}
    usual = RAILX if any(fabric.kind == RAILX for fabric in fabrics.values()) else "rail-only"
    prices = scenario.prices or Prices.model_validate(read_file(SHIPPED[usual]).data)
    return Costs(
        prices=prices.model_dump(mode="json"),
        variants=[_priced(name, fabric, prices) for name, fabric in fabrics.items()],
    )


def parts_of(section: FabricSection) -> Parts:
    nic_bps, uplink_bps = section.nic_rate, section.uplink_rate or section.nic_rate
    if section.kind == RAILX:
        return parts.railx(section.grid, section.radix or 2 * section.grid.nodes, nic_bps)
    if section.kind == CUSTOM:
        return parts.counted(section.build())
    width, spines = section.sizing
    stripes = -(-section.server_count // width)
    planes = section.gpus_per_server if section.kind == "rail-only" else 1
    if section.radix:
        found = parts.clos(section.gpus, section.gpus // planes, section.radix, nic_bps, uplink_bps)
    else:
        leaves = stripes * section.leaves_per_stripe
        found = parts.wired(
            leaves + planes * spines, section.gpus, nic_bps, leaves * spines, uplink_bps
        )
        found = found._replace(tiers=1 + bool(spines))
    if not section.storage_nodes:
        return found
    own = section.storage_rail
    nics, uplinks = (
        section.storage_nodes + own * section.server_count,
        0 if own else planes * spines,
    )
    return found.plus(parts.wired(1, nics, nic_bps, uplinks, uplink_bps))


def _priced(name: str, section: FabricSection, prices: Prices) -> Cost:
    own = parts_of(section)
    bought = [
        (prices.switch, own.ports_bps / prices.per_rate / prices.switch.ports),
        (prices.optical_switch, own.optical_ports / prices.optical_switch.ports),
        (prices.transceiver, own.transceivers_bps / prices.per_rate),
        (prices.cable, own.cables),
    ]
    return Cost(
        variant=name,
        gpus=section.gpus,
        tiers=own.tiers,
        switches=own.switches + own.optical_switches,
        optical_switches=own.optical_switches,
        transceivers=own.transceivers,
        cables=own.cables,
        cost_usd=round(sum(price.usd * count for price, count in bought), 2),
        power_w=round(sum(price.watts * count for price, count in bought), 2),
    )
