"""A fabric for a file that has only a workload."""

from math import ceil
from typing import Any


def fitting_fabric(gpus: int, gpus_per_server: int) -> dict[str, Any]:
    """Rail-optimized and 1:1, on the smallest switches that two tiers can hold it with."""
    radix = 4
    while ceil(gpus / gpus_per_server / (radix // 2)) * gpus_per_server > radix:
        radix *= 2
    return {
        "kind": "rail-optimized",
        "servers": gpus // gpus_per_server,
        "gpus_per_server": gpus_per_server,
        "radix": radix,
    }
