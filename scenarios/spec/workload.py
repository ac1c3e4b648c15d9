"""The `workload` and `neighbours` sections of a scenario."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from scenarios.spec.fields import (
    KeyProblem,
    Label,
    Name,
    Rate,
    Section,
    Size,
    between,
    choose,
    one_of,
)
from testbed.workload.collectives import COLLECTIVES
from testbed.workload.group import GROUPINGS
from testbed.workload.placement import PLACEMENTS

IPERF = "iperf3"
MOST_SIZES = 40
ALGORITHMS = list(dict.fromkeys(name for own in COLLECTIVES.values() for name in own))


def _numbers(value: object, prefix: str, example: str) -> tuple[int, ...]:
    items = value if isinstance(value, list | tuple) else [""]
    numbers = [str(item).lower().removeprefix(prefix) for item in items]
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        raise ValueError(f"a list here holds {example}")
    return tuple(map(int, numbers))


def _placement(value: object) -> str | tuple[int, ...]:
    if not isinstance(value, list | tuple):
        return choose(value, PLACEMENTS)
    return _numbers(value, "s", "server numbers, such as [0, 4, 1, 5]")


def _groups(value: object) -> str | tuple[tuple[int, ...], ...]:
    if not isinstance(value, list | tuple):
        return choose(value, GROUPINGS)
    return tuple(_numbers(group, "", "lists of ranks, such as [[0, 2], [1, 3]]") for group in value)


class SizeRange(Section):
    first: Size = Field(alias="from")
    to: Size
    factor: Annotated[int, between(2, 1024)] = 2


def _sizes(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    span = SizeRange.model_validate(value)
    if span.first > span.to:
        raise ValueError("`from` is above `to`")
    sizes = (span.first * span.factor**step for step in range(MOST_SIZES))
    return [size for size in sizes if size <= span.to]


class JobSection(Section):
    kind: Annotated[str, one_of(COLLECTIVES)] = "all-reduce"
    algorithm: Annotated[str, one_of(ALGORITHMS)] | None = None
    size: Size = 2**30
    servers: Annotated[int, between(1, 2**20)] | None = None
    placement: Annotated[str | tuple[int, ...], BeforeValidator(_placement)] = "packed"
    groups: Annotated[str | tuple[tuple[int, ...], ...], BeforeValidator(_groups)] = "all"
    pxn: bool = True
    qps: Annotated[int, between(1, 64)] = 1

    @property
    def chosen_algorithm(self) -> str:
        """`ring`, the usual default, also stands for the default of a kind that has no ring."""
        known = COLLECTIVES[self.kind]
        if self.algorithm in known:
            return str(self.algorithm)
        if self.algorithm not in (None, "ring"):
            raise KeyProblem(("algorithm",), f"{self.kind} has only: {', '.join(known)}")
        return next(iter(known))

    def resolved(self) -> Self:
        return self.model_copy(update={"algorithm": self.chosen_algorithm})


class WorkloadSection(JobSection):
    sizes: Annotated[tuple[Size, ...], BeforeValidator(_sizes)] = ()

    @property
    def each_size(self) -> list[int]:
        return sorted(set(self.sizes)) or [self.size]


class NeighbourJob(JobSection):
    name: Label | None = None


class NeighbourStream(Section):
    kind: Literal["iperf3"]
    name: Label | None = None
    src: Name = Field(alias="from")
    to: Name
    rate: Rate | None = None

    def resolved(self) -> Self:
        return self


def _neighbour(data: Any) -> Any:
    if not isinstance(data, dict):
        return NeighbourJob.model_validate(data)
    try:
        kind = choose(
            data.get("kind") or (IPERF if "from" in data else "all-reduce"),
            [*COLLECTIVES, IPERF, "iperf"],
        )
    except ValueError as error:
        raise KeyProblem(("kind",), str(error)) from None
    if kind in COLLECTIVES:
        return NeighbourJob.model_validate(data)
    return NeighbourStream.model_validate(data | {"kind": IPERF})


Neighbour = Annotated[NeighbourJob | NeighbourStream, BeforeValidator(_neighbour)]
