"""The switches' process: it lays the cables, starts the NICs' process, and leads each run."""

import gc
import math
import socket
import time
from contextlib import ExitStack, suppress

from testbed.emulator.host import sandbox
from testbed.emulator.host.child import ChildProcess
from testbed.emulator.host.commands import SET_UP_TIMEOUT_S
from testbed.emulator.roce import cables
from testbed.emulator.roce.control import routes_in
from testbed.emulator.roce.live import LiveReading
from testbed.emulator.roce.trial import SENT, Trial
from testbed.emulator.scale import LONGEST_RUN_S
from testbed.engine import Outcome, Table
from testbed.errors import DeadlockError, JobError
from testbed.experiment import Experiment
from testbed.fabric.elements import Route
from testbed.fabric.graph import Fabric

CALIBRATION_S = 1.0


class RoceServer:
    """Lives as the sandbox's first process, and takes the calls of `Server` that apply to it."""

    def __init__(self, fabric: Fabric, _datapath: str, _driver: object, tensor_bytes: int) -> None:
        sandbox.set_up()
        self._hosts = ChildProcess(
            "NICs' process", "testbed.emulator.roce.hosts:Hosts", tensor_bytes
        )
        cables.lay(fabric)
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
            listener.bind(cables.MEETING_PLACE)
            listener.listen()
            self._hosts.call("connect", timeout_s=SET_UP_TIMEOUT_S)
            self._cables = cables.Cables(listener.accept()[0])
        self._trial: Trial | None = None
        self._reactors = ExitStack()
        gc.disable()

    def environment(self) -> dict[str, str]:
        return {"datapath": "roce"}

    def logs(self) -> dict[str, str]:
        return {}

    def stop(self) -> None:
        self._reactors.close()

    def set_up(self, experiment: Experiment) -> list[Route]:
        """Return each flow's route. A run goes on under the new rules, or else starts again."""
        if trial := self._trial:
            policies = trial.experiment.policy, experiment.policy
            if len({(x.sprays, x.adapts, x.credits, x.reactor) for x in policies}) == 1:
                trial.adopt(experiment)
            else:
                self._start(experiment)
        return routes_in(experiment, 0)

    def work_a_second(self, experiment: Experiment) -> tuple[Table, float]:
        """Each link's bytes, and the exchanges of frames, that this host manages in a second."""
        trial, before = self._start(experiment), self._cables.exchanges
        with suppress(DeadlockError):  # that is for the run itself to report
            while not trial.over and time.monotonic() < trial.pace.start_s + CALIBRATION_S:
                trial.step()
        self._trial, time_s = None, time.monotonic() - trial.pace.start_s
        return trial.readings[-1][:, SENT] / time_s, (self._cables.exchanges - before) / time_s

    def measure(self, experiment: Experiment) -> Outcome:
        self._start(experiment)
        outcome = self._run(math.inf)
        assert isinstance(outcome, Outcome)
        return outcome

    def begin(self, experiment: Experiment) -> LiveReading:
        """Start to measure, and return the first reading of the counters. Then call `follow`."""
        return self._start(experiment).reading()

    def follow(self, seconds: float) -> LiveReading | Outcome:
        """Return a reading taken `seconds` from now, or the Outcome if the run ends first.

        A run that a deadlock has stopped gives a last reading, so that the deadlock can be shown.
        """
        trial = self._trial
        assert trial
        try:
            return self._run(seconds)
        except DeadlockError as error:
            self._trial = None
            return trial.reading()._replace(stopped=str(error))

    def _run(self, seconds: float) -> LiveReading | Outcome:
        trial, until = self._trial, time.monotonic() + seconds
        assert trial
        while True:
            trial.step()
            if trial.over:
                self._trial = None
                return trial.outcome()
            if (now := time.monotonic()) >= until:
                return trial.reading()
            if now > trial.pace.start_s + 2 * LONGEST_RUN_S:
                raise JobError(f"{trial.experiment.label} did not end in {2 * LONGEST_RUN_S} s.")

    def _start(self, experiment: Experiment) -> Trial:
        self._trial = None
        self._reactors.close()
        gc.collect()
        reacting = experiment.policy.reactor
        reactor = self._reactors.enter_context(reacting()) if reacting else None
        self._trial = Trial(experiment, self._cables, self._hosts, reactor)
        return self._trial
