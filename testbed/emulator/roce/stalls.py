"""Tell a job that will never end from one that is only waiting."""

from collections.abc import Sequence

from testbed.emulator.roce.hosts import Reading
from testbed.errors import DeadlockError, StuckError
from testbed.experiment import Experiment
from testbed.roce.endpoints.congestion import SLOWEST_BPS
from testbed.roce.plan import Plan
from testbed.roce.schedule import picoseconds
from testbed.transport import LARGEST_BYTES, DcqcnSettings, Deadlock
from testbed.words import listed

TRIES = 8
"""How many timeouts may pass with no data. A real NIC gives up after as many."""
SILENCE = picoseconds(200e-6)
"""Where a cause is in sight, no data for this long shows that the job is among its victims."""


class Stalls:
    def __init__(self, experiment: Experiment, plan: Plan) -> None:
        self._experiment, self._plan, settings = experiment, plan, plan.settings
        flows = experiment.workload.flows
        self._sizes = flows.size_bytes[: len(flows) - len(experiment.workload.streams)]
        own = settings.control
        slowest_bps = own.min_rate_bps if isinstance(own, DcqcnSettings) else SLOWEST_BPS
        pacing_s = 8 * LARGEST_BYTES / slowest_bps if own else 0  # between two frames of a flow
        waits_s = TRIES * (settings.timeout_s + (settings.watchdog_s or 0))
        self._patience = picoseconds(waits_s + pacing_s)
        self._delivered, self._since = 0.0, 0

    def check(
        self, now: int, reading: Reading, deadlocks: Sequence[Deadlock], *, settled: bool
    ) -> None:
        """Raise if it cannot finish. Until the fabric has `settled`, a change may yet free it."""
        delivered = reading.delivered_bytes[: len(self._sizes)]
        if delivered.sum() > self._delivered or reading.waiting or not settled:
            self._delivered, self._since = delivered.sum(), now
            return
        x, unfinished = self._experiment, (delivered < self._sizes - 1).nonzero()[0].tolist()
        waited = now - self._since
        stranded = not x.cut_off[-1].isdisjoint(unfinished)
        if deadlocks and not self._plan.settings.watchdog_s and waited > SILENCE:
            raise DeadlockError(self._describe(deadlocks[0]))
        if waited > self._patience or (stranded and waited > SILENCE):
            pairs = [f"{x.workload.flows[i].src} to {x.workload.flows[i].dst}" for i in unfinished]
            raise StuckError(
                f"{x.label}: no data arrived in {TRIES} timeouts, so the NICs gave up. "
                f"Unfinished: {listed(pairs)}."
            )

    def _describe(self, deadlock: Deadlock) -> str:
        links = [self._experiment.fabric.links[link] for link in deadlock.links]
        cycle = " > ".join(link.src for link in (*links, links[0]))
        at_us = deadlock.start_s / self._plan.settings.slowdown * 1e6
        return (
            f"{self._experiment.label}: PFC deadlock after {at_us:,.0f} us. In the cycle {cycle}, "
            "each switch is paused by the next, and holds the frames that keep the one before it "
            "paused. Nothing will move again. Set transport.watchdog, such as to 1ms, to have the "
            "switches drop their way out."
        )
