"""Refuse a variant whose keys are each valid but make no sense together."""

from collections import Counter

from scenarios.fields import KeyProblem
from scenarios.schema import MOST_GPUS, Variant

MOST_UPLINKS = 65_536
MOST_FLOWS = 600_000


def check(variant: Variant) -> None:
    """Raise KeyProblem. This is arithmetic alone, so that an absurd scenario is refused at once."""
    _check_fabric(variant)
    _check_workload(variant)


def _check_fabric(variant: Variant) -> None:
    g = variant.fabric.geometry()
    if (gpus := g.servers * g.gpus_per_server) > MOST_GPUS:
        raise KeyProblem(("fabric", "servers"), f"makes {gpus:,} GPUs; the limit is {MOST_GPUS:,}")
    if g.servers % g.stripes:
        fits = ", ".join([str(n) for n in range(1, g.servers + 1) if g.servers % n == 0][:12])
        raise KeyProblem(
            ("fabric", "stripes"),
            f"{g.servers} servers do not divide into {g.stripes} equal stripes; these do: {fits}",
        )
    if g.stripes > 1 and not g.spines:
        raise KeyProblem(("fabric", "spines"), f"{g.stripes} stripes need a spine to join them")
    if (uplinks := g.stripes * g.gpus_per_server * g.spines) > MOST_UPLINKS:
        raise KeyProblem(
            ("fabric", "spines"), f"makes {uplinks:,} uplinks; the limit is {MOST_UPLINKS:,}"
        )


def _check_workload(variant: Variant) -> None:
    fabric, workload = variant.fabric, variant.workload
    servers, key = fabric.servers, ("fabric", "servers")
    if not isinstance(workload.placement, str):
        servers, key = len(workload.placement), ("workload", "placement")
        for server, times in Counter(workload.placement).items():
            if server >= fabric.servers:
                last = fabric.servers - 1
                raise KeyProblem(key, f"there is no server {server}; they run from 0 to {last}")
            if times > 1:
                raise KeyProblem(key, f"lists server {server} more than once")
    if (ranks := servers * fabric.gpus_per_server) < 2:
        raise KeyProblem(key, "a collective needs at least 2 GPUs")
    if (flows := ranks * (fabric.gpus_per_server + 1) * workload.qps) > MOST_FLOWS:
        raise KeyProblem(("workload",), f"makes {flows:,} flows; the limit is {MOST_FLOWS:,}")
