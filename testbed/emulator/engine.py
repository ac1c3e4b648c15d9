"""The emulator, as seen from outside its sandbox."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from testbed.emulator import sandbox
from testbed.emulator.datapath import Tuning
from testbed.emulator.trial import Observation, Trial, Visit
from testbed.errors import RailbedError
from testbed.fabric.failures import Dead
from testbed.fabric.graph import Fabric, Route
from testbed.fabric.rules import Routing
from testbed.fabric.walk import Packet

SET_UP_TIMEOUT_S = 300
RUN_TIMEOUT_S = 3600  # a last resort: the lab itself ends a run that makes no progress
LOGS_TIMEOUT_S = 2


class Driver(Protocol):
    """Whatever puts Rules into the switches."""

    def connect(self) -> None:
        """Take over the switches, which have been built by now."""

    def install(self, routing: Routing, tuning: Tuning) -> None:
        """From now on, keep the switches' rules right for whichever links are down."""

    def wait_for(self, dead: Dead) -> None:
        """Return once the switches hold the rules for exactly these dead links."""

    def repairs(self) -> list[tuple[float, Dead]]:
        """When, on the monotonic clock, the rules for each set of dead links were confirmed."""

    def check(self) -> None:
        """Raise if the controller has failed."""


DriverFactory = Callable[[Fabric, str], Driver]
"""Called inside the sandbox, with the datapath."""


class Emulator:
    """One fabric, up from `with` to the end of the block. Nothing of it remains afterwards."""

    def __init__(self, fabric: Fabric, datapath: str, driver: DriverFactory) -> None:
        self._arguments = (fabric, datapath, driver)

    def __enter__(self) -> Self:
        self._lab = sandbox.start("testbed.emulator.lab:Lab", *self._arguments)
        try:
            self.environment: dict[str, str] = self._lab.call(
                "environment", timeout_s=SET_UP_TIMEOUT_S
            )
        except BaseException:
            self._lab.close()
            raise
        return self

    def __exit__(self, error: object, *details: object) -> None:
        with closing(self._lab), suppress(RailbedError):
            if error is None:
                self._lab.call("hasten_end", timeout_s=LOGS_TIMEOUT_S)

    def set_up(self, trial: Trial) -> list[Route]:
        """Give links and switches the trial's first state, even in mid-run. Probe its flows."""
        return list(self._lab.call("set_up", trial, timeout_s=SET_UP_TIMEOUT_S))

    def trace(self, packets: Sequence[Packet], tags: int = 1) -> list[Route]:
        """The paths that the switches now give each packet."""
        return list(self._lab.call("trace", packets, tags, timeout_s=SET_UP_TIMEOUT_S))

    def explain(self, packet: Packet, link: int) -> str:
        """What the switch at the end of a link says it does with a packet that comes by it."""
        return str(self._lab.call("explain", packet, link, timeout_s=SET_UP_TIMEOUT_S))

    def shortest_time_s(self, trial: Trial) -> float:
        """How long a trial without failures or streams takes when only the host limits it."""
        return float(self._lab.call("shortest_time_s", trial, timeout_s=SET_UP_TIMEOUT_S))

    def measure(self, trial: Trial) -> Observation:
        observation: Observation = self._lab.call("measure", trial, timeout_s=RUN_TIMEOUT_S)
        return observation

    def begin(self, trial: Trial) -> NDArray[np.float64]:
        """Start to measure, and return the first reading of the counters. Then call `follow`."""
        return np.asarray(self._lab.call("begin", trial, timeout_s=SET_UP_TIMEOUT_S))

    def follow(self, seconds: float) -> NDArray[np.float64] | Observation:
        """A reading that much later, or the Observation if the run ends first."""
        later = self._lab.call("follow", seconds, timeout_s=SET_UP_TIMEOUT_S)
        return later if isinstance(later, Observation) else np.asarray(later)

    def read(self) -> NDArray[np.float64]:
        """The counters of every link."""
        return np.asarray(self._lab.call("read", timeout_s=SET_UP_TIMEOUT_S))

    def namespaces(self, gpu: str) -> dict[str, str]:
        """The files by which a program can join a GPU, under the names of nsenter's options."""
        own = f"/proc/{self._lab.pid}"
        return ({} if os.geteuid() == 0 else {"user": f"{own}/ns/user"}) | {
            "mount": f"{own}/ns/mnt",
            "pid": f"{own}/ns/pid_for_children",
            "net": f"{own}/root{sandbox.NAMESPACES}/{gpu}",
        }

    def furnish(self) -> None:
        """Give the GPUs the routes and names that other programs need."""
        self._lab.call("furnish", timeout_s=SET_UP_TIMEOUT_S)

    def admit(self, trial: Trial) -> None:
        """Set the trial up, but for other programs. Call `watch_guests` while they run."""
        self._lab.call("admit", trial, timeout_s=SET_UP_TIMEOUT_S)

    def watch_guests(self, seconds: float) -> None:
        self._lab.call("watch_guests", seconds, timeout_s=SET_UP_TIMEOUT_S)

    def dismiss(self) -> Visit:
        visit: Visit = self._lab.call("dismiss", timeout_s=SET_UP_TIMEOUT_S)
        return visit

    def console(self, verbs: dict[str, str]) -> Iterator[str]:
        """Give our terminal to Mininet's command line. Yield each line that starts with a verb."""
        self._lab.send("open_console")
        self._lab.lend_terminal()
        self._lab.receive(SET_UP_TIMEOUT_S)
        while True:
            self._lab.send("console", verbs)
            answered = False
            while not answered:
                try:
                    answered = self._lab.answered(RUN_TIMEOUT_S)
                except KeyboardInterrupt:
                    self._lab.interrupt()
            if (line := self._lab.receive(0)) is None:
                return
            yield line

    def logs(self) -> dict[str, str]:
        """The daemons' logs by file name, or none if the sandbox is past answering."""
        with suppress(RailbedError):
            return dict(self._lab.call("logs", timeout_s=LOGS_TIMEOUT_S))
        return {}
