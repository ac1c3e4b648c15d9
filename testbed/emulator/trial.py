"""What the emulator is asked to run, and what it saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from testbed.emulator.fidelity import Evidence
from testbed.emulator.shaping import BURST_FRAMES, FINE_BURST_FRAMES
from testbed.fabric.failures import Epoch
from testbed.fabric.graph import Route
from testbed.fabric.rules import Routing
from testbed.fabric.walk import Packet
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
    reshaped: Mapping[str, Routing] = field(default_factory=dict)
    """The routing for each shape that an epoch gives the optical switches."""
    until_s: float = math.inf
    """When the job is given up, if it is still running."""

    def routing_in(self, epoch: Epoch) -> Routing:
        return self.reshaped.get(epoch.shape, self.routing)

    @property
    def fine(self) -> bool:
        """Whether it is made of many short transfers."""
        return self.schedule.jobs[0].program is not None

    @property
    def burst_frames(self) -> float:
        return FINE_BURST_FRAMES if self.fine else BURST_FRAMES

    @property
    def may_lose_frames(self) -> bool:
        return self.steerable or bool(self.losses_s)

    @property
    def losses_s(self) -> list[float]:
        """When links go down or come back under traffic, or circuits are changed.

        A link's return can lose frames too, if one switch uses it before the next has its rules.
        """
        changes = zip(self.epochs, self.epochs[1:], strict=False)
        return [after.start_s for before, after in changes if after.state != before.state]

    @property
    def blackout_s(self) -> float:
        """For how long in all some flow has no path, and later has one again."""
        spans = zip(self.epochs, self.epochs[1:], self.cut_off, strict=False)
        return sum(after.start_s - epoch.start_s for epoch, after, cut in spans if cut)


@dataclass(frozen=True, kw_only=True)
class Observation:
    job_times_s: list[float]
    finished: bool
    step_times_s: NDArray[np.float64]
    wrong: dict[str, int]
    arrivals: NDArray[np.float64]
    """As in `Timing`."""
    start_s: float
    """On the monotonic clock."""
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


@dataclass(frozen=True, kw_only=True)
class Visit:
    """What other programs did on the fabric."""

    samples: NDArray[np.float64]
    """With times from the start."""
    flows: list[tuple[Packet, int, Route]]
    """The TCP connections that sent most between servers, each with its bytes."""
    evidence: Evidence
    flow_tables: str
    datapath: str
