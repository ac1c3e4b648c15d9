"""What the emulator saw of one run."""

from dataclasses import dataclass

from testbed.emulator.fidelity import Evidence
from testbed.fabric.graph import Route


@dataclass(frozen=True, kw_only=True)
class Observation:
    """`routes` follows the schedule's flows; the other lists follow the fabric's links."""

    time_s: float
    wrong: dict[str, int]
    routes: list[Route]
    link_bytes: list[int]
    link_drops: list[int]
    peak_queue_bytes: list[int]
    evidence: Evidence
    flow_tables: dict[str, str]
