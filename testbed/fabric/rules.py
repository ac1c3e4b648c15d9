"""The match/action vocabulary in which policies speak to switches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from testbed.fabric.graph import Prefix


@dataclass(frozen=True, slots=True)
class Output:
    """Send by this port."""

    port: int


@dataclass(frozen=True, slots=True)
class Hash:
    """Send by one of these ports, chosen by a seeded hash of the packet's 5-tuple."""

    ports: tuple[int, ...]
    seed: int


Action = Output | Hash


@dataclass(frozen=True, slots=True)
class Rule:
    """What to do with packets for `dst`. A condition left as None matches every packet."""

    dst: Prefix
    action: Action
    in_port: int | None = None


Rules = Mapping[str, Sequence[Rule]]
"""Each switch's rules. The first that matches applies; a packet that matches none is dropped."""
