"""The programs that can play the switches, and what the emulator asks of any of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from testbed.fabric.graph import Fabric
from testbed.fabric.walk import Choices, Packet

KERNEL, USERSPACE, NFTABLES = "ovs-kernel", "ovs-userspace", "nftables"
OVS = "ovs"
"""The kernel's datapath where the module exists, and otherwise the userspace one."""


class Tuning(NamedTuple):
    """What a switch needs to know beyond its Rules."""

    tags: int = 1
    """How many values the stamp for spraying takes."""
    flowlet_gap_s: float = 1.0


class Switches(Protocol):
    datapath: str

    def environment(self) -> dict[str, str]: ...

    def check(self) -> None:
        """Raise if they have stopped working."""

    def forget_decisions(self) -> None:
        """Make the next packet of every flow go by the rules as they now are."""

    def make_lossless(self) -> None:
        """Called after the first packets have been forwarded."""

    def hasten_end(self) -> None:
        """Make the end of the sandbox, which removes everything anyway, come sooner."""

    def choices(self) -> Choices:
        """Where flowlets went, since the decisions were last forgotten."""

    def explain(self, packet: Packet, link: int) -> str:
        """What the switch at the end of a link says it does with a packet. Empty if it cannot."""

    def dump(self, switches: Sequence[str]) -> str:
        """Their tables, with their counters."""


def datapath_id(fabric: Fabric, switch: str) -> int:
    """Mininet's default is the number in the name, which leaf1 and spine1 share."""
    return fabric.switches.index(switch) + 1
