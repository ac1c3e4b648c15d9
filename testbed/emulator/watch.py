"""Stay beside a running job: sample the links, cause its failures on cue, and notice a hang."""

import math
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from testbed.emulator import wire
from testbed.emulator.canary import Canary
from testbed.emulator.capture import Capture
from testbed.emulator.child import Child
from testbed.emulator.counters import DROPS, SENT, TIME, Counters
from testbed.emulator.ranks.exchange import Timing
from testbed.emulator.shaping import Links
from testbed.emulator.trial import Trial
from testbed.errors import JobError
from testbed.fabric.failures import Epoch
from testbed.fabric.walk import Choices

PATIENCE_S = 3  # on top of what TCP may need, before ranks that get no data are called stuck
SAMPLE_FRAMES = 4
SHORTEST_SAMPLE_S, LONGEST_SAMPLE_S = 0.025, 0.2
SAMPLING_SHARE = 0.1  # of a core, at most: a large fabric is read less often
SAMPLES_PER_HEALTH_CHECK = 16
RECOVERY_TIMEOUTS = 6  # TCP's first two tries, with the queueing before each


@dataclass(frozen=True, kw_only=True)
class Recording:
    timing: Timing
    samples: NDArray[np.float64]
    """The counters of every link, at intervals from just before the start to just after the end."""
    canary_delays_s: list[float]
    changed_at: list[float]
    """When each epoch after the first began, on the monotonic clock."""
    choices: list[Choices]
    """Under flowlet routing, as they stood at the end of each epoch that began."""
    drops: int
    """Outside a scripted failure, as are `retransmits`."""
    retransmits: int
    all_retransmits: int


@dataclass(frozen=True, kw_only=True)
class Watch:
    agents: Child
    links: Links
    enter: Callable[[Trial, Epoch], None]
    counters: Counters
    count_retransmits: Callable[[], int]
    check_health: Callable[[], None]
    read_choices: Callable[[], Choices]

    def run(
        self,
        trial: Trial,
        canary: Canary,
        captures: Sequence[Capture],
        timeout_s: float,
        limit_s: float = math.inf,
    ) -> Generator[NDArray[np.float64], None, Recording]:
        """Yield each reading of the counters as it is taken.

        The agents are prepared. `timeout_s` is TCP's, and `limit_s` cuts the job short.
        """
        interval_s = SAMPLE_FRAMES * wire.frame_time_s(trial.rate_bps)
        interval_s = min(max(interval_s, SHORTEST_SAMPLE_S), LONGEST_SAMPLE_S)
        # TCP doubles its wait at each try, so it may sleep through as long again as a blackout.
        silence_s = 2 * trial.blackout_s + timeout_s * (
            RECOVERY_TIMEOUTS if trial.may_lose_frames else 1
        )
        computing_s = sum(trial.schedule.jobs[0].waits_s(trial.rate_bps))
        tallies: list[tuple[int, int]] = []  # alternately where a sound stretch starts and ends
        changed_at: list[float] = []
        choices: list[Choices] = []

        def tally() -> None:
            tallies.append((int(samples[-1][:, DROPS].sum()), self.count_retransmits()))

        def end_epoch() -> None:
            if trial.flowlets:
                choices.append(self.read_choices())

        def change(number: int) -> None:
            end_epoch()
            changed_at.append(time.monotonic())
            self.enter(trial, trial.epochs[number])

        cues: list[tuple[float, Callable[[], None]]] = []
        if losses_s := trial.losses_s:
            cues += [(losses_s[0], tally), (losses_s[-1] + silence_s + 1, tally)]
        cues += [(e.start_s, partial(change, n)) for n, e in enumerate(trial.epochs) if n]
        cues.sort(key=lambda cue: cue[0])
        ports = self.links.fabric.ports
        ranks_links = [
            i for job in trial.schedule.jobs for r in job.ranks for i in ports[r].values()
        ]
        began = time.thread_time()
        samples = [self.counters.read()]
        sample_s = (time.thread_time() - began) / SAMPLING_SHARE  # the least time between two
        tally()
        self.agents.send("run", PATIENCE_S + silence_s, limit_s, trial.until_s)
        start = moved_at = time.monotonic()

        def next_cue_s() -> float:
            return start + cues[0][0] - time.monotonic() if cues else math.inf

        while not self.agents.answered(max(0, min(interval_s, next_cue_s()))):
            while next_cue_s() <= 0:
                cues.pop(0)[1]()
            canary.send()
            for capture in captures:
                capture.drain()
            if time.monotonic() < samples[-1][0, TIME] + sample_s:
                continue
            samples.append(self.counters.read())
            if (samples[-1][ranks_links, SENT] != samples[-2][ranks_links, SENT]).any():
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > 2 * PATIENCE_S + silence_s + computing_s:
                first, *_, last = trial.schedule.jobs[0].ranks
                raise JobError(f"The process of ranks {first} to {last} has stopped working.")
            if len(samples) % SAMPLES_PER_HEALTH_CHECK == 0:
                self.check_health()
            yield samples[-1]
        timing: Timing = self.agents.receive(0)
        samples.append(self.counters.read())
        tally()
        end_epoch()
        drops, retransmits = np.diff(tallies, axis=0)[::2].sum(axis=0).tolist()
        return Recording(
            timing=timing,
            samples=np.array(samples),
            canary_delays_s=canary.delays_s(),
            changed_at=changed_at,
            choices=choices,
            drops=drops,
            retransmits=retransmits,
            all_retransmits=tallies[-1][1] - tallies[0][1],
        )
