"""The emulator, as seen from outside its sandbox."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Protocol, Self

from testbed.emulator import sandbox
from testbed.emulator.observation import Observation
from testbed.errors import RailbedError
from testbed.fabric.graph import Fabric, Path
from testbed.fabric.rules import Rules
from testbed.fabric.walk import Packet
from testbed.workload.schedule import Schedule

SET_UP_TIMEOUT_S = 300
RUN_TIMEOUT_S = 3600  # a last resort: the lab itself ends a run that makes no progress
LOGS_TIMEOUT_S = 2


class Driver(Protocol):
    """Whatever puts Rules into the switches."""

    def install(self, rules: Rules) -> None: ...

    def check(self) -> None:
        """Raise if the controller has failed."""


DriverFactory = Callable[[Mapping[str, int]], Driver]
"""Called inside the sandbox, with the datapath id of each switch."""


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

    def __exit__(self, *exception: object) -> None:
        self._lab.close()

    def trace(self, rules: Rules, packets: Sequence[Packet]) -> list[Path]:
        """Install the rules, and find the path that the switches give each packet."""
        return list(self._lab.call("trace", rules, packets, timeout_s=SET_UP_TIMEOUT_S))

    def shortest_time_s(self, rules: Rules, schedule: Schedule) -> float:
        """How long the job takes when only the host limits it."""
        return float(self._lab.call("shortest_time_s", rules, schedule, timeout_s=SET_UP_TIMEOUT_S))

    def measure(self, rules: Rules, schedule: Schedule, rate_bps: float) -> Observation:
        """Run the job once, with NICs at this rate and the other links in proportion."""
        observation: Observation = self._lab.call(
            "measure", rules, schedule, rate_bps, timeout_s=RUN_TIMEOUT_S
        )
        return observation

    def logs(self) -> dict[str, str]:
        """The daemons' logs by file name, or none if the sandbox is past answering."""
        with suppress(RailbedError):
            return dict(self._lab.call("logs", timeout_s=LOGS_TIMEOUT_S))
        return {}
