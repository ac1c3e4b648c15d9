"""What the NICs and the switches are built from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from testbed.experiment import Experiment
from testbed.fabric.graph import Fabric
from testbed.roce.schedule import SECOND, picoseconds
from testbed.transport import Roce


@dataclass(frozen=True, kw_only=True)
class Plan:
    """An Experiment's links at the speed of real hardware, and what its policy asks of them."""

    fabric: Fabric
    settings: Roce
    rates_bps: Sequence[float]
    latencies: Sequence[int]
    seed: int
    any_order: bool
    """Whether receivers take frames as they come, and do not ask again for those that are late."""
    adaptive: bool
    credits: bool

    @classmethod
    def of(cls, experiment: Experiment) -> Self:
        assert experiment.roce and experiment.latencies
        slowdown, policy = experiment.roce.slowdown, experiment.policy
        return cls(
            fabric=experiment.fabric,
            settings=experiment.roce,
            rates_bps=[float(f"{x.rate_bps * slowdown:.12g}") for x in experiment.fabric.links],
            latencies=[picoseconds(x / slowdown) for x in experiment.latencies.cables_s.tolist()],
            seed=experiment.seed,
            any_order=policy.sprays,
            adaptive=policy.adapts,
            credits=policy.credits,
        )

    def byte_time(self, link: int) -> float:
        return 8 * SECOND / self.rates_bps[link]

    def moment(self, run_s: float) -> int:
        """A time on the Experiment's slowed clock, as a time on the schedule."""
        return picoseconds(run_s / self.settings.slowdown)

    def seconds(self, moment: float) -> float:
        """The other way."""
        return moment * self.settings.slowdown / SECOND
