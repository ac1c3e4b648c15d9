"""The Result of a run or a prediction, format 1. docs/results.md describes each field."""

from collections.abc import Iterable
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from scenarios.spec.document import merged
from testbed.errors import HostError, JobError


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class LinkLoad(Record):
    """One direction of one cable."""

    src: str = Field(validation_alias="from", serialization_alias="from")
    dst: str = Field(validation_alias="to", serialization_alias="to")
    kind: str
    rate_bps: float
    bytes: int
    drops: int = 0
    peak_queue_bytes: int = 0
    speed: float = 1
    """The share of its rate that a failure left it when the job ended."""

    @property
    def busy_s(self) -> float:
        return 8 * self.bytes / self.rate_bps


class FlowPaths(Record):
    """A connection between two servers, and the nodes on each path that it takes."""

    tenant: str
    src: str = Field(validation_alias="from", serialization_alias="from")
    dst: str = Field(validation_alias="to", serialization_alias="to")
    src_port: int
    bytes: int
    paths: list[list[str]]


class Attempt(Record):
    """An invalid try that was followed by a slower one."""

    link_rate_bps: float
    reasons: list[str]


class Fidelity(Record):
    verdict: Literal["valid", "invalid", "predicted"]
    reasons: list[str] = []
    evidence: dict[str, int | float] = {}
    discarded: list[Attempt] = []


class Projection(Record):
    """A run's figures scaled to the scenario's own rate and size."""

    link_rate_bps: float
    size_bytes: int
    time_s: float
    busbw_bps: float


class Impact(Record):
    """A moment at which links failed or recovered, and what that did to the workload."""

    change: str
    at_s: float
    stall_s: float | None
    repair_s: float | None
    busbw_before_bps: float | None
    busbw_after_bps: float | None


class Tenant(Record):
    """A job or a stream, beside its neighbours and alone. A job's rate is its bus bandwidth."""

    name: str
    kind: str
    size_bytes: int | None = None
    time_s: float | None = None
    rate_bps: float
    alone_bps: float
    slowdown: float | None


class Run(Record):
    """One variant with one seed."""

    variant: str
    seed: int
    ranks: int
    groups: int
    link_rate_bps: float
    size_bytes: int
    requested_size_bytes: int
    time_s: float
    predicted_s: float
    ideal_s: float
    busbw_bps: float
    wrong: int
    fidelity: Fidelity
    projected: Projection | None
    """None if the measurement is invalid."""
    imbalance: float | None
    """None if nothing crossed an uplink."""
    hops: float | None
    """Switches that a byte crosses between servers, on average. None if none does."""
    failures: list[Impact]
    tenants: list[Tenant]
    links: list[LinkLoad]
    flows: list[FlowPaths]

    @property
    def usable(self) -> bool:
        return self.fidelity.verdict != "invalid"

    @property
    def leaf_of(self) -> dict[str, str]:
        """Links come in pairs, and that from a GPU to its leaf is the first of its pair."""
        return {link.src: link.dst for link in self.links[::2] if link.kind == "nic"}

    @property
    def fullest_port(self) -> LinkLoad:
        """The switch port that had the longest queue. A GPU's own does not count."""
        gpus = self.leaf_of
        ports = (link for link in self.links if link.kind != "nvlink" and link.src not in gpus)
        return max(ports, key=lambda link: link.peak_queue_bytes)


def by_variant(runs: Iterable[Run]) -> dict[str, list[Run]]:
    """Of a size sweep, only the runs at the largest size."""
    found: dict[str, list[Run]] = {}
    for run in runs:
        own = found.setdefault(run.variant, [])
        if own and run.requested_size_bytes > own[0].requested_size_bytes:
            own.clear()
        own.append(run)
    return found


class Check(Record):
    """How an expectation came out. `passed` is None if the runs cannot decide it."""

    expectation: str
    passed: bool | None
    found: str


class Result(Record):
    format: Literal[1] = 1
    engine: Literal["emulator", "model"]
    scenario: dict[str, Any]
    environment: dict[str, str | int]
    complete: bool = False
    error: str | None = None
    warnings: list[str] = []
    expectations: list[Check] = []
    runs: list[Run] = []

    @property
    def exit_status(self) -> int:
        """What the command exits with: 0, 1 for a failure, or 3 for an invalid measurement."""
        if not self.complete or any(run.wrong for run in self.runs):
            return JobError.exit_status
        if not all(run.usable for run in self.runs):
            return HostError.exit_status
        return JobError.exit_status if any(c.passed is False for c in self.expectations) else 0

    def keys_of(self, variant: str) -> dict[str, Any]:
        """The scenario's keys as they stand in one variant."""
        return merged(self.scenario, self.scenario["compare"].get(variant, {}))

    def to_json(self) -> str:
        """The text of result.json."""
        return self.model_dump_json(indent=1) + "\n"
