"""The interpreter that walks a packet through Rules without a network."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import NamedTuple

from testbed.errors import JobError
from testbed.fabric.graph import Fabric, Path
from testbed.fabric.rules import Action, Output, Rule, Rules


class Packet(NamedTuple):
    """A TCP packet between two GPUs."""

    src: str
    dst: str
    src_port: int = 0


class NoPathError(JobError):
    """The rules drop a packet, loop it, or hand it to the wrong GPU."""


class Walker:
    """Answers where a packet goes.

    Its hash is uniform but is not a switch's, which varies between builds of Open vSwitch. So a
    `Hash` gives the same statistics here as in the emulator, not the same paths.
    """

    def __init__(self, fabric: Fabric, rules: Rules) -> None:
        self._fabric = fabric
        self._tables = {name: _Table(rules.get(name, ())) for name in fabric.switches}

    def path(self, packet: Packet) -> Path:
        fabric = self._fabric
        if fabric.same_server(packet.src, packet.dst):
            (out,), (back,) = (fabric.links_from(gpu, "nvlink") for gpu in packet[:2])
            return (out, back ^ 1)
        path = fabric.links_from(packet.src, "nic")
        while (link := fabric.links[path[-1]]).dst != packet.dst:
            if link.dst in fabric.gpus:
                raise self._lost(packet, path, "is handed to the wrong GPU")
            action = self._tables[link.dst].find(fabric.gpus[packet.dst].address, link.dst_port)
            if action is None:
                raise self._lost(packet, path, "matches no rule")
            port = _choose(action, packet)
            if port not in fabric.ports[link.dst]:
                raise self._lost(packet, path, f"is sent to port {port}, which does not exist")
            # OpenFlow drops a packet that is sent back by the port it came in on.
            if port == link.dst_port or fabric.ports[link.dst][port] in path:
                raise self._lost(packet, path, "loops")
            path.append(fabric.ports[link.dst][port])
        return tuple(path)

    def _lost(self, packet: Packet, path: list[int], fate: str) -> NoPathError:
        trail = " > ".join(self._fabric.nodes_on(tuple(path)))
        return NoPathError(f"A packet from {packet.src} to {packet.dst} {fate} after {trail}.")


def _choose(action: Action, packet: Packet) -> int:
    if isinstance(action, Output):
        return action.port
    key = f"{action.seed} {packet.src} {packet.dst} {packet.src_port}".encode()
    return action.ports[int.from_bytes(blake2b(key, digest_size=8).digest()) % len(action.ports)]


class _Table:
    """One switch's rules, indexed by which fields they match: a spine may hold hundreds."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rules = rules
        self._shapes: dict[tuple[int, bool], dict[tuple[int, int | None], int]] = {}
        for place, rule in enumerate(rules):
            host_bits = 32 - rule.dst.length
            shape = self._shapes.setdefault((host_bits, rule.in_port is not None), {})
            shape.setdefault((rule.dst.address >> host_bits, rule.in_port), place)

    def find(self, address: int, in_port: int) -> Action | None:
        hits = (
            places.get((address >> host_bits, in_port if by_port else None))
            for (host_bits, by_port), places in self._shapes.items()
        )
        first = min((place for place in hits if place is not None), default=None)
        return None if first is None else self._rules[first].action
