"""What the emulator is asked to run, and what it saw."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from testbed.emulator.fidelity import Evidence
from testbed.fabric.failures import Epoch
from testbed.fabric.graph import Route
from testbed.fabric.rules import Routing
from testbed.workload.schedule import Schedule


@dataclass(frozen=True, kw_only=True)
class Trial:
    routing: Routing
    schedule: Schedule
    rate_bps: float
    """Of a NIC. The other links keep their ratio to it."""
    tags: int = 1
    """How many values the stamp for spraying takes."""
    credited: bool = False
    flowlets: bool = False
    epochs: Sequence[Epoch] = (Epoch(),)
    cut_off: Sequence[frozenset[int]] = (frozenset(),)
    """For each epoch, the numbers of the flows that no path is left for."""
    steerable: bool = False
    """Whether somebody may change the rules or cut links while it runs."""
    captures: Sequence[int] = ()
    """Links whose packets are recorded, in both directions."""

    @property
    def may_lose_frames(self) -> bool:
        return self.steerable or bool(self.losses_s)

    @property
    def losses_s(self) -> list[float]:
        """When links go down under traffic."""
        changes = zip(self.epochs, self.epochs[1:], strict=False)
        return [after.start_s for before, after in changes if after.dead - before.dead]

    @property
    def blackout_s(self) -> float:
        """For how long in all some flow has no path, and later has one again."""
        spans = zip(self.epochs, self.epochs[1:], self.cut_off, strict=False)
        return sum(after.start_s - epoch.start_s for epoch, after, cut in spans if cut)


@dataclass(frozen=True, kw_only=True)
class Observation:
    job_times_s: list[float]
    wrong: dict[str, int]
    arrivals: NDArray[np.float64]
    """As in `Timing`."""
    samples: NDArray[np.float64]
    """As in `Recording`, with times from the start of the run."""
    routes: list[list[Route]]
    """For each epoch, those of the schedule's flows."""
    repairs_s: list[float | None]
    """For each epoch that began, how long the controller took to have new rules confirmed."""
    timeout_s: float
    """The least that TCP waited before sending a frame again."""
    stream_rates_bps: list[float]
    lone_stream_rates_bps: list[float]
    evidence: Evidence
    flow_tables: str
    datapath: str
    captures: list[bytes]
    """A pcap file for each of the trial's."""
