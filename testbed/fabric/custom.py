"""A fabric from an explicit list of switches and cables."""

from collections.abc import Sequence

from testbed.fabric.graph import Cable, Fabric, assemble, gpu_name


def custom(
    *,
    servers: int,
    gpus_per_server: int,
    switches: Sequence[str],
    cables: Sequence[Cable],
    nvlink_rate_bps: float,
) -> Fabric:
    """Every GPU has one `nic` cable. Servers that are cabled to the same leaves form a stripe."""
    leaf_of = {cable.a: cable.b for cable in cables if cable.kind == "nic"}
    stripes: dict[frozenset[str], list[int]] = {}
    for server in range(servers):
        leaves = frozenset(leaf_of[gpu_name(server, rail)] for rail in range(gpus_per_server))
        stripes.setdefault(leaves, []).append(server)
    return assemble(
        stripes=list(stripes.values()),
        gpus_per_server=gpus_per_server,
        switches=switches,
        cables=cables,
        nvlink_rate_bps=nvlink_rate_bps,
    )
