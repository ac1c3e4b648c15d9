"""A fabric that stays up for a Python program or a test to use."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scenarios import naming
from scenarios.hands_on import launching, tracing
from scenarios.hands_on.controls import Setting, standing
from scenarios.journal import Journal
from scenarios.records import judged, measured_run
from scenarios.result import Run
from scenarios.spec.scenario import Scenario
from testbed.emulator import wire
from testbed.emulator.counters import SENT
from testbed.emulator.datapath import NFTABLES
from testbed.emulator.engine import Emulator
from testbed.errors import InputError


class _Group(subprocess.Popen[str]):
    """nsenter passes no signal on to the program, so signals go to both."""

    def send_signal(self, sig: int) -> None:
        if self.poll() is None:
            os.killpg(self.pid, sig)


class LiveFabric:
    def __init__(self, emulator: Emulator, setting: Setting) -> None:
        self._emulator, self._fabric = emulator, setting.plan.fabric
        self._change(setting)
        emulator.furnish()
        self.ranks: list[str] = setting.plan.job.ranks
        self.link_rate_bps: float = setting.rate_bps

    def address(self, gpu: str) -> str:
        return wire.nic_address(self._fabric.gpus[naming.gpu(self._fabric, gpu)])

    def popen(self, gpu: str, command: Sequence[str]) -> "subprocess.Popen[str]":
        """Start a program there, with its output in pipes. It cannot outlive the fabric."""
        gpu = naming.gpu(self._fabric, gpu)
        if self._setting.trial.tags > 1 and self._emulator.environment["datapath"] != NFTABLES:
            raise InputError(launching.CANNOT_SPRAY)
        own = (
            launching.environment(self._fabric, self.ranks, self.ranks.index(gpu))
            if gpu in self.ranks
            else {}
        )
        return _Group(
            [*launching.entering(self._emulator, gpu), *command],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | launching.identity() | own,
            start_new_session=True,
        )

    def exec(
        self, gpu: str, command: Sequence[str], timeout_s: float = 60
    ) -> "subprocess.CompletedProcess[str]":
        with self.popen(gpu, command) as process:
            try:
                stdout, stderr = process.communicate(timeout=timeout_s)
            finally:
                process.kill()
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def measure(self) -> Run:
        """Run the scenario's workload on the fabric as it now is."""
        setting = self._setting
        seen = self._emulator.measure(setting.trial)
        return measured_run(setting.plan, setting.forecast, [seen], judged(seen.evidence))

    def paths(self, src: str, dst: str, port: int | None = None) -> list[list[str]]:
        """The nodes that probes really pass."""
        packet = tracing.chosen_packet(self._setting.plan, src, dst, port)
        (route,) = self._emulator.trace([packet], self._setting.trial.tags)
        return [self._fabric.nodes_on(path) for path in route]

    def link_bytes(self) -> dict[tuple[str, str], int]:
        """What each direction of each link has carried so far, without packets under 128 bytes."""
        totals: dict[tuple[str, str], int] = {}
        for link, sent in zip(self._fabric.links, self._emulator.read()[:, SENT], strict=True):
            totals[link.src, link.dst] = totals.get((link.src, link.dst), 0) + int(sent)
        return totals

    def set_routing(self, name: str) -> None:
        self._change(self._setting.with_routing(name))

    def set_link(self, a: str, b: str, *, up: bool) -> None:
        self._change(self._setting.with_link(f"{a}-{b}", up=up))

    def _change(self, setting: Setting) -> None:
        self._emulator.set_up(setting.trial)
        self._setting = setting


@contextmanager
def lent(scenario: Scenario, variant: str | None) -> Iterator[LiveFabric]:
    with standing(scenario, variant, Journal(scenario, "emulator", None, None)) as standing_up:
        yield LiveFabric(*standing_up)
