"""Hold each direction of each link to its rate."""

from collections.abc import Iterator, Mapping

from testbed.emulator import wire
from testbed.emulator.commands import batch
from testbed.emulator.sandbox import network_of
from testbed.fabric.graph import Fabric, Link

BURST_FRAMES = 2
"""Credit that lets a link catch up after a late timer. It also makes a transfer end that early."""

QUEUE_FRAMES = 100_000  # more than all windows together, so that a link never drops
QUEUE_HANDLE = 2
SANDBOX_PID = 1


def links_by_namespace(fabric: Fabric, pids: Mapping[str, int]) -> dict[int, list[int]]:
    """The links that leave from each network namespace, keyed by a process in it."""
    groups: dict[int, list[int]] = {}
    for index, link in enumerate(fabric.links):
        groups.setdefault(pids.get(link.src, SANDBOX_PID), []).append(index)
    return groups


def shape(fabric: Fabric, pids: Mapping[str, int], *, first_time: bool) -> None:
    for pid, indexes in links_by_namespace(fabric, pids).items():
        with network_of(pid):
            links = (fabric.links[index] for index in indexes)
            batch("tc", (line for link in links for line in _shaper(fabric, link, first_time)))


def _shaper(fabric: Fabric, link: Link, first_time: bool) -> Iterator[str]:
    dev = f"dev {wire.interface(fabric, link)}"
    # A faster link gets a larger burst, so that it rides out as long a delay as a NIC does.
    burst = round(BURST_FRAMES * wire.FRAME_BYTES * max(1, link.rate_bps / fabric.nic_rate_bps))
    # The rate goes in plain bits: to tc, "gbps" means gigabytes.
    limits = f"rate {round(link.rate_bps)}bit burst {burst} cburst {burst} quantum 65536"
    if first_time:
        yield f"qdisc add {dev} root handle 1: htb default 1 direct_qlen {QUEUE_FRAMES}"
    yield f"class replace {dev} parent 1: classid 1:1 htb {limits}"
    if first_time:
        yield f"qdisc add {dev} parent 1:1 handle {QUEUE_HANDLE}: pfifo limit {QUEUE_FRAMES}"
        # Packets under 128 bytes, which are ACKs, go round the shaper, as real fabrics give them
        # priority. Queued behind data, they would slow the flows of the opposite direction.
        yield f"filter add {dev} parent 1: protocol ip u32 match u16 0 0xff80 at 2 flowid 1:0"
