"""The keys of a scenario. docs/scenarios.md describes them."""

from typing import Annotated, Any

from pydantic import (
    BeforeValidator,
    Field,
    PlainSerializer,
    PrivateAttr,
    field_validator,
    model_validator,
)

from controllers.policies import POLICIES
from scenarios import units
from scenarios.spec.document import difference, merged
from scenarios.spec.expectations import Expectation
from scenarios.spec.fabric import FabricSection
from scenarios.spec.failures import Failure
from scenarios.spec.fields import (
    KeyProblem,
    Rate,
    Section,
    Text,
    between,
    check_label,
    choose,
    one_of,
)
from scenarios.spec.workload import Neighbour, WorkloadSection

VERSION = 1
MOST_VARIANTS = 64
MOST_NEIGHBOURS = MOST_FAILURES = 32
SOLE_VARIANT = "default"


def _routing(value: object) -> str:
    return str(value) if is_policy_file(value) else choose(value, POLICIES)


def is_policy_file(routing: object) -> bool:
    return isinstance(routing, str) and routing.lower().endswith(".py")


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
    routing: Annotated[Text, BeforeValidator(_routing)] = "ecmp"
    workload: WorkloadSection
    neighbours: Annotated[tuple[Neighbour, ...], Field(max_length=MOST_NEIGHBOURS)] = ()
    failures: Annotated[tuple[Failure, ...], Field(max_length=MOST_FAILURES)] = ()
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
        filled = {
            "fabric": self.fabric.resolved(),
            "workload": self.workload.resolved(),
            "neighbours": tuple(neighbour.resolved() for neighbour in self.neighbours),
        }
        return self.model_copy(update=filled).model_dump(
            mode="json", include=set(Variant.model_fields)
        )


class Scenario(Variant):
    """A checked scenario, as `load` returns it."""

    compare: dict[str, dict[str, Any] | None] = {}  # noqa: RUF012 (pydantic copies defaults)
    expect: tuple[Expectation, ...] = ()
    _remarks: tuple[str, ...] = PrivateAttr(())
    """Warnings about how it was loaded, which its keys cannot show."""
    _arguments: tuple[str, ...] = PrivateAttr(())
    """How the command line would load it."""

    @field_validator("compare")
    @classmethod
    def _usable_names(cls, compare: dict[str, Any]) -> dict[str, Any]:
        if len(compare) > MOST_VARIANTS:
            raise ValueError(f"has {len(compare)} variants; the limit is {MOST_VARIANTS}")
        seen = set()
        for name in compare:
            check_label(name)
            if name.casefold() in seen:
                raise KeyProblem((name,), "differs from another variant's name only in case")
            seen.add(name.casefold())
        return compare

    @property
    def variant_names(self) -> list[str]:
        return list(self.compare) or [SOLE_VARIANT]

    @property
    def variants(self) -> dict[str, Variant]:
        return {name: self.variant(name) for name in self.variant_names}

    @property
    def run_count(self) -> int:
        return sum(v.repeats * len(v.workload.each_size) for v in self.variants.values())

    def variant(self, name: str) -> Variant:
        base = self.model_dump(mode="json", include=set(Variant.model_fields))
        return Variant.model_validate(merged(base, self.compare.get(name) or {}))

    def resolved(self) -> dict[str, Any]:
        try:
            base = super().resolved()
        except KeyProblem:  # these keys make sense only as the variants change them
            base = self.model_dump(mode="json", include=set(Variant.model_fields))
        return base | {
            "compare": {n: difference(base, self.variant(n).resolved()) for n in self.compare},
            "expect": [item.model_dump(exclude_none=True) for item in self.expect],
        }
