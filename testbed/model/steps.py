"""Take a job through its program: wait, hand work to the links, and see when they have done it."""

import heapq
import math

import numpy as np

from testbed.model.sharing import TIE, Vector
from testbed.workload.schedule import Schedule


class Steps:
    """Of the schedule's first job. `goal` is how much of each stage's `work` is due so far."""

    def __init__(self, schedule: Schedule, nic_rate_bps: float, work: Vector) -> None:
        job, self._work = schedule.jobs[0], work
        self._steps = job.program.steps if job.program else []
        self._waits_s, self._sizes = job.waits_s(nic_rate_bps), job.step_bytes
        self.goal = work.copy()
        self.times_s = np.zeros((len(self._steps), 2))
        """When each step began and ended."""
        stages: dict[int, list[int]] = {}
        for number, stage in enumerate(schedule.stages):
            stages.setdefault(id(stage.collective), []).append(number)
        self._channels = []
        for own in job.program.channels if job.program else ():
            users = np.array([n for i in own for n in stages[id(job.collectives[i])]])
            self._channels.append((users, work[users] / job.collective_bytes[own[0]]))
            self.goal[users] = 0
        self._missing = [len(step.after) for step in self._steps]
        self._followers: list[list[int]] = [[] for _ in self._steps]
        self._timers: list[tuple[float, int]] = []
        self._sending: dict[int, int] = {}
        for number, step in enumerate(self._steps):
            for earlier in step.after:
                self._followers[earlier].append(number)
            if not step.after:
                self._begin(number, 0)

    @property
    def due_s(self) -> float:
        """When the next wait is over."""
        return self._timers[0][0] if self._timers else math.inf

    def advance(self, now: float, done: Vector) -> None:
        while True:
            for number, busy in list(self._sending.items()):
                users, _ = self._channels[busy]
                if (done[users] >= self.goal[users] - TIE * self._work[users]).all():
                    done[users] = self.goal[users]
                    del self._sending[number]
                    self._end(number, now)
            if self.due_s > now * (1 + TIE):
                return
            _, number = heapq.heappop(self._timers)
            if (channel := self._steps[number].channel) is None:
                self._end(number, now)
            else:
                users, per_byte = self._channels[channel]
                self.goal[users] += per_byte * self._sizes[number]
                self._sending[number] = channel

    def _begin(self, number: int, now: float) -> None:
        self.times_s[number, 0] = now
        heapq.heappush(self._timers, (now + self._waits_s[number], number))

    def _end(self, number: int, now: float) -> None:
        self.times_s[number, 1] = now
        for follower in self._followers[number]:
            self._missing[follower] -= 1
            if not self._missing[follower]:
                self._begin(follower, now)
