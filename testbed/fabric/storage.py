"""Storage nodes, on a leaf of the fabric that the GPUs use or on a rail of their own."""

from collections.abc import Sequence
from typing import NamedTuple

from testbed.fabric.graph import Cable

SWITCH = "storage"


class Storage(NamedTuple):
    nodes: int = 0
    own_rail: bool = False


def store_name(number: int) -> str:
    return f"store{number}"


def adapter_name(server: int) -> str:
    """A server's NIC on the storage rail. Its GPUs reach it as they reach each other."""
    return f"s{server}io"


def cabling(
    storage: Storage, servers: int, spines: Sequence[str], nic_bps: float, uplink_bps: float
) -> tuple[list[Cable], dict[str, int]]:
    """The cables, and the server of each new endpoint. Storage nodes follow the GPUs' servers."""
    if not storage.nodes:
        return [], {}
    homes = {store_name(number): servers + number for number in range(storage.nodes)}
    if storage.own_rail:
        homes |= {adapter_name(server): server for server in range(servers)}
    cables = [Cable(name, SWITCH, "nic", nic_bps) for name in homes]
    if not storage.own_rail:
        cables += [Cable(SWITCH, spine, "uplink", uplink_bps) for spine in spines]
    return cables, homes
