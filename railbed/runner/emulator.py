"""The emulator as an Engine: choose a scale that this host can hold, and keep a fabric up."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import groupby
from typing import cast

from controllers.driver import start_controller
from railbed.runner import datapaths, pacing, scaling
from railbed.runner.writer import ResultWriter, versions
from railbed.schema.lookup import find_link
from railbed.units import format_rate
from testbed.emulator import scale
from testbed.emulator.client import Emulator
from testbed.emulator.datapaths import DATAPATHS
from testbed.emulator.roce.server import RoceServer
from testbed.engine import Engine, Outcome
from testbed.errors import RailbedError
from testbed.experiment import Experiment
from testbed.fabric.graph import Fabric

RATE_DIVISORS = (1, 2, 4)
"""What an automatic rate is divided by, on the first try and after each invalid one."""
UNLIMITED_BPS = 10e9

Rates = dict[str, float]
"""A NIC's, by variant."""


class EmulatorEngine(Engine, ExitStack):
    """Consecutive experiments on the same fabric and datapath share one running fabric.

    `variants` holds one experiment for each variant. If any is too large for this host, HostError
    is raised before anything starts. `pcap` names the links to capture.
    """

    activity = "Running {label}, with NICs at {rate} ({place})"

    def __init__(
        self, variants: Iterable[Experiment], writer: ResultWriter, pcap: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._variants, self._writer, self._pcap = list(variants), writer, pcap
        self._choices = datapaths.choose(self._variants)
        self._up: tuple[Fabric, datapaths.Choice] | None = None
        self._fabrics_built, self._roce_capacity = 0, 0.0
        self._auto_bps: dict[str, float] = {}

    @property
    def fabric_numbers(self) -> dict[str, int]:
        """Consecutive variants that share a running fabric have the same number."""
        stretches = enumerate(groupby(self._variants, self._needs))
        return {x.name: number for number, (_, sharing) in stretches for x in sharing}

    def rates_bps(self, experiment: Experiment) -> Sequence[float]:
        alike = (x for x in self._variants if bool(x.roce) == bool(experiment.roce))
        automatic = [x for x in alike if not x.emulation.link_rate_bps]
        if automatic and automatic[0].name not in self._auto_bps:
            calibrate = self._calibrate_roce if experiment.roce else self._calibrate
            self._auto_bps |= calibrate(automatic, experiment)
        first_bps, fixed = self._first_bps(experiment), experiment.emulation.link_rate_bps
        if experiment.roce and not fixed:
            first_bps = pacing.run_bps(experiment, self._roce_capacity, first_bps)
        self._bring_up(experiment, first_bps)
        return [first_bps] if fixed else [first_bps / divisor for divisor in RATE_DIVISORS]

    def _first_bps(self, experiment: Experiment) -> float:
        return experiment.emulation.link_rate_bps or self._auto_bps[experiment.name]

    def scaled(self, experiment: Experiment, rate_bps: float) -> Experiment:
        """A retry at a lower rate keeps the payload of the first try."""
        ran = scaling.scaled(experiment, rate_bps, sized_for_bps=self._first_bps(experiment))
        for remark in scaling.remarks(experiment, ran):
            self._writer.warn(remark)
        links = [i for name in self._pcap if (i := find_link(ran.fabric, name)) is not None]
        return replace(ran, emulation=ran.emulation._replace(captures=links)) if links else ran

    def run(self, experiment: Experiment) -> Outcome:
        return self.emulator.server.measure(experiment)

    def _calibrate(self, automatic: Sequence[Experiment], following: Experiment) -> Rates:
        """One rate serves all variants, so that their times compare. The hardest one sets it."""

        def host_load(x: Experiment) -> float:
            return scaling.host_load(x) / DATAPATHS[self._choices[x.name].datapath].speed

        hardest = max(map(scaling.steady_load, automatic), key=host_load)
        needed = next(x for x in automatic if x.name == hardest.name)
        counts = self._needs(needed) == self._needs(following)
        self._bring_up(needed, UNLIMITED_BPS, hardest.workload.memory_bytes, counts=counts)
        self._writer.announce("Measuring what this host can forward")
        loads = [hardest]
        trains = any(x.job.iteration for x in self._variants)
        if trains and hardest.fabric.nvlink_of and hardest.fabric.gpus_per_server > 1:
            loads.append(scaling.nvlink_bursts(hardest))
        capacity_bps = min(map(self._capacity_bps, loads))
        self._writer.describe({"host_capacity": format_rate(capacity_bps)})
        return {x.name: scale.auto_rate_bps(capacity_bps) for x in automatic}

    def _calibrate_roce(self, automatic: Sequence[Experiment], following: Experiment) -> Rates:
        """Every variant has the same code to run, so the one that comes first measures the host."""
        first = next((x for x in automatic if x.name == following.name), automatic[0])
        load = replace(scaling.scaled(first, first.rate_bps), epochs=first.epochs[:1])
        counts = self._needs(first) == self._needs(following)
        self._bring_up(first, first.rate_bps, load.workload.memory_bytes, counts=counts)
        self._writer.announce("Measuring what this host can forward")
        done = cast(RoceServer, self.emulator.server).work_a_second(load)
        self._roce_capacity = pacing.capacity(load, *done)
        return pacing.shared_rates_bps(automatic, self._roce_capacity)

    def _capacity_bps(self, load: Experiment) -> float:
        """The NIC rate at which the job would take as long as it does on unshaped links."""
        unlimited = replace(load, fabric=load.fabric.at_rate(UNLIMITED_BPS))
        host_s = self.emulator.server.shortest_time_s(unlimited)
        return load.rate_bps * scaling.pace_s(load) / host_s

    def _needs(self, experiment: Experiment) -> tuple[Fabric, datapaths.Choice]:
        return experiment.fabric, self._choices[experiment.name]

    def _bring_up(
        self, experiment: Experiment, rate_bps: float, tensor_bytes: int = 0, *, counts: bool = True
    ) -> None:
        """Build it at the NIC rate that it needs first, since changing that takes a while.

        A fabric built only for calibration does not count, so its logs are numbered 0.
        """
        if self._up != (wanted := self._needs(experiment)):
            self.close()
            self._fabrics_built += counts
            fabric, choice = wanted
            started = self._started(fabric.at_rate(rate_bps), choice, tensor_bytes)
            self.emulator = self.enter_context(started)
            self._up = wanted

    @contextmanager
    def _started(
        self, fabric: Fabric, choice: datapaths.Choice, tensor_bytes: int
    ) -> Iterator[Emulator]:
        writer, sizes = self._writer, f"GPUs: {len(fabric.gpus)}, switches: {len(fabric.switches)}"
        number = self._fabrics_built
        writer.describe(versions(["mininet", "os-ken", "scapy"]))
        writer.announce(f"Building the fabric ({sizes})")
        with Emulator(fabric, choice.datapath, start_controller, tensor_bytes) as emulator:
            why = f", because {choice.reason}" if choice.reason else ""
            writer.announce(f"The datapath is {emulator.environment['datapath']}{why}")
            writer.describe(emulator.environment)

            def save_logs() -> None:
                for name, text in emulator.logs().items():
                    writer.save(f"logs/{number}-{name}", text)

            try:
                yield emulator
            except RailbedError:  # not on Ctrl-C: the sandbox is then still busy with its run
                save_logs()
                raise
            save_logs()
