"""The Result of a run or a prediction, format 1. docs/results.md describes each field."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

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


class FlowPaths(Record):
    """A connection between two servers, and the nodes on each path that it takes."""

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


class Run(Record):
    """One variant with one seed."""

    variant: str
    seed: int
    ranks: int
    link_rate_bps: float
    size_bytes: int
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
    links: list[LinkLoad]
    flows: list[FlowPaths]

    @property
    def usable(self) -> bool:
        return self.fidelity.verdict != "invalid"


class Check(Record):
    """How an expectation came out. `passed` is None if there was no valid run to decide it."""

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

    def to_json(self) -> str:
        """The text of result.json."""
        return self.model_dump_json(indent=1) + "\n"
