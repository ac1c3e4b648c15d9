"""The keys of a scenario. docs/scenarios.md describes them."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    PlainSerializer,
    PrivateAttr,
    field_validator,
    model_validator,
)

from controllers.policies import POLICIES
from scenarios import units
from scenarios.expectations import Expectation
from scenarios.fields import KeyProblem, Rate, Section, Size, Text, between, choose, one_of
from testbed.fabric.clos import BUILDERS, Geometry
from testbed.workload.placement import PLACEMENTS

VERSION = 1
MOST_GPUS = 16_384
MOST_VARIANTS = 64
LONGEST_NAME = 60
NVLINK_TO_NIC = 9
SOLE_VARIANT = "default"


class FabricSection(Section):
    kind: Annotated[str, one_of(BUILDERS)] = "rail-optimized"
    servers: Annotated[int, between(1, MOST_GPUS)]
    gpus_per_server: Annotated[int, between(1, 128)] = 8
    stripes: Annotated[int, between(1, MOST_GPUS)] = 1
    spines: Annotated[int, between(0, 1024)] | None = None
    nic_rate: Rate = 400e9
    uplink_rate: Rate | None = None
    nvlink_rate: Rate | None = None

    def geometry(self) -> Geometry:
        """With the defaults that depend on other keys filled in."""
        return Geometry(
            servers=self.servers,
            gpus_per_server=self.gpus_per_server,
            stripes=self.stripes,
            spines=self.servers // self.stripes if self.spines is None else self.spines,
            nic_rate_bps=self.nic_rate,
            uplink_rate_bps=self.uplink_rate or self.nic_rate,
            nvlink_rate_bps=self.nvlink_rate or NVLINK_TO_NIC * self.nic_rate,
        )

    def resolved(self) -> Self:
        geometry = self.geometry()
        return self.model_copy(
            update={
                "spines": geometry.spines,
                "uplink_rate": geometry.uplink_rate_bps,
                "nvlink_rate": geometry.nvlink_rate_bps,
            }
        )


def _placement(value: object) -> str | tuple[int, ...]:
    if not isinstance(value, list | tuple):
        return choose(value, PLACEMENTS)
    numbers = [str(server).lower().removeprefix("s") for server in value]
    if not all(number.isdecimal() and len(number) < 10 for number in numbers):
        raise ValueError("a list here holds server numbers, such as [0, 4, 1, 5]")
    return tuple(map(int, numbers))


class WorkloadSection(Section):
    kind: Annotated[str, one_of(["all-reduce"])] = "all-reduce"
    algorithm: Annotated[str, one_of(["ring"])] = "ring"
    size: Size = 2**30
    placement: Annotated[str | tuple[int, ...], BeforeValidator(_placement)] = "packed"
    pxn: bool = True
    qps: Annotated[int, between(1, 64)] = 1


class EmulationSection(Section):
    datapath: Annotated[str, one_of(["auto", "ovs-kernel", "ovs-userspace"])] = "auto"
    link_rate: Annotated[
        Rate | None,
        BeforeValidator(lambda value: None if str(value).lower() == "auto" else value),
        PlainSerializer(lambda bps: units.exact_rate(bps) if bps else "auto", when_used="json"),
    ] = None


class Variant(Section):
    """Everything that decides what runs."""

    version: int = VERSION
    title: Text = ""
    description: Text = ""
    fabric: FabricSection
    routing: Annotated[str, one_of(POLICIES)] = "ecmp"
    workload: WorkloadSection
    seed: Annotated[int, between(0, 2**32 - 1)] = 1
    repeats: Annotated[int, between(1, 1000)] = 1
    emulation: EmulationSection = EmulationSection()

    @model_validator(mode="before")
    @classmethod
    def _known_version(cls, data: Any) -> Any:
        """Checked first, because the keys of a later version would look like misspellings."""
        if isinstance(data, dict) and str(data.get("version") or VERSION) not in ("1", "1.0"):
            raise KeyProblem(("version",), f"this Railbed reads version {VERSION} only")
        return data

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.repeats)

    def resolved(self) -> dict[str, Any]:
        """Plain data with every default filled in. `load` reads it back as the same thing."""
        filled = self.model_copy(update={"fabric": self.fabric.resolved()})
        return filled.model_dump(mode="json", include=set(Variant.model_fields))


class Scenario(Variant):
    """A checked scenario, as `load` returns it."""

    compare: dict[str, dict[str, Any] | None] = {}  # noqa: RUF012 (pydantic copies defaults)
    expect: tuple[Expectation, ...] = ()
    _remarks: tuple[str, ...] = PrivateAttr(())
    """Warnings about how it was loaded, which its keys cannot show."""

    @field_validator("compare")
    @classmethod
    def _usable_names(cls, compare: dict[str, Any]) -> dict[str, Any]:
        if len(compare) > MOST_VARIANTS:
            raise ValueError(f"has {len(compare)} variants; the limit is {MOST_VARIANTS}")
        seen = set()
        for name in compare:
            if not (name.isprintable() and 0 < len(name) <= LONGEST_NAME):
                raise ValueError(f"a name has 1 to {LONGEST_NAME} printable characters: {name!r}")
            if name.casefold() in seen:
                raise KeyProblem((name,), "differs from another variant's name only in case")
            seen.add(name.casefold())
        return compare

    @property
    def variant_names(self) -> list[str]:
        return list(self.compare) or [SOLE_VARIANT]

    def variant(self, name: str) -> Variant:
        base = self.model_dump(mode="json", include=set(Variant.model_fields))
        return Variant.model_validate(_merged(base, self.compare.get(name) or {}))

    def resolved(self) -> dict[str, Any]:
        base = super().resolved()
        return base | {
            "compare": {n: difference(base, self.variant(n).resolved()) for n in self.compare},
            "expect": [item.model_dump(exclude_none=True) for item in self.expect],
        }


def _merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    return dict(base) | {
        key: _merged(base[key], value) if _both_mappings(base.get(key), value) else value
        for key, value in changes.items()
    }


def difference(base: Mapping[str, Any], other: Mapping[str, Any]) -> dict[str, Any]:
    """The changes that turn one resolved variant into another."""
    return {
        key: difference(base[key], value) if _both_mappings(base.get(key), value) else value
        for key, value in other.items()
        if value != base.get(key)
    }


def _both_mappings(a: object, b: object) -> bool:
    return isinstance(a, dict) and isinstance(b, dict)
