"""The Result as it grows. With an output folder, it is saved as often as that costs little."""

import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from hashlib import sha256
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from railbed.files import exclusively, remove, save
from railbed.mappings import difference
from railbed.results.baseline import Baseline
from railbed.results.ranking import contenders, find
from railbed.results.records import EngineName, Result, Run
from railbed.results.stored import COMPARISON, REPORT, RESULT, exported, read_result
from railbed.schema.pricing import cost
from railbed.schema.scenario import RunKey, Scenario
from railbed.schema.user_files import user_files
from railbed.schema.warnings import warnings
from testbed.errors import InputError, RailbedError, Terminated, WriteError
from testbed.usercode import companions
from testbed.words import listed

if TYPE_CHECKING:  # it would load NumPy
    from testbed.experiment import Experiment

Progress = Callable[[str, Result], None]
"""A callback that gets a message about the next step, and the Result so far."""

SWEEP_TABLE = "sweep.csv"
FREE_SAVING_S, SAVING_SHARE = 0.5, 0.1
"""Rewriting result.json may take this long in all, and this share of the time besides."""
MANY_RUNS, ANNOUNCE_EVERY_S = 1000, 0.1
"""Each message comes with a copy of the list of runs, so a long list makes them rarer."""
MOST_DETAILED = 200
"""A result with more runs than this keeps no link histories or timelines."""
OWN_FILES = (
    "logs/[0-9]*.log",
    "flow-tables/[0-9]*.txt",
    "captures/[0-9]*.pcap",
    REPORT,
    SWEEP_TABLE,
    COMPARISON,
)


class ResultWriter:
    def __init__(
        self,
        scenario: Scenario,
        engine: EngineName,
        folder: Path | None,
        progress: Progress | None,
        baseline: Baseline | None = None,
    ) -> None:
        self._baseline = baseline
        self._scenario, self._folder, self._progress = scenario, folder, progress
        self._keys = {key: place for place, key in enumerate(scenario.run_keys())}
        self._runs: list[Run] = []
        self._ended_early: dict[str, None] = {}
        self._began, self._saving_s, self._announced = time.monotonic(), 0.0, 0.0
        self._saved: Result | None = None
        keys, swept = scenario.resolved(), scenario.variants if scenario.sweep else {}
        self._result = Result(
            engine=engine,
            scenario=keys,
            variants={name: difference(keys, own.resolved()) for name, own in swept.items()},
            environment={
                **versions(["railbed", "numpy", "scipy"]),
                "python": platform.python_version(),
                "system": f"{platform.system()} {platform.release()}",
                "cpus": os.cpu_count() or 1,
            },
            policies={
                str(file): sha256(file.read_bytes()).hexdigest()
                for _, holder, key in user_files(keys)
                for file in (Path(holder[key]), *companions(Path(holder[key])))
                if file.is_file()
            },
            costs=cost(scenario),
            arguments=list(scenario._arguments),
            warnings=warnings(scenario),
        )

    @property
    def result(self) -> Result:
        """The Result so far. Later runs do not change it."""
        if len(self._result.runs) != len(self._runs):
            self._result = self._result.model_copy(update={"runs": list(self._runs)})
        return self._result

    @contextmanager
    def recording(self, force: bool = False, resume: bool = False) -> Iterator[None]:
        """Record in the Result how the block ended, and keep the runs that finished."""
        with self._claiming_folder(force=force, resume=resume):
            try:
                yield
                self._finish()
            except (RailbedError, KeyboardInterrupt, Terminated) as error:
                self._change(error=str(error) or "Interrupted.")
                raise
            finally:
                try:
                    self._change(finding=find(contenders(self.result)))
                    self._tell("Finished")
                finally:
                    self._save_all()

    @contextmanager
    def _claiming_folder(self, *, force: bool, resume: bool) -> Iterator[None]:
        """Hold the folder, so that a second run into it is refused."""
        if (folder := self._folder) is None:
            if resume:
                raise InputError("--resume needs --out, with the folder of the earlier result.")
            yield
            return
        with exclusively(folder):
            if force:
                remove([path for pattern in OWN_FILES for path in folder.glob(pattern)])
            elif (folder / RESULT).exists():
                self._resume(folder, asked=resume)
            for page in (REPORT, COMPARISON):  # their exports would show the earlier runs
                remove(exported(folder / page))
            save(folder / RESULT, self.result.to_json())  # here a bad path is still bad input
            self._saved = self.result
            yield

    def _resume(self, folder: Path, *, asked: bool) -> None:
        """An unfinished sweep resumes even without --resume, since that loses nothing."""
        advice = "Choose another folder, or add --force."
        refusal = InputError(f"{folder} already holds a result. {advice}")
        if not (asked or self._scenario.sweep):
            raise refusal
        earlier = read_result(folder)
        same = _question(earlier.scenario) == _question(self.result.scenario)
        if not same or earlier.engine != self.result.engine:
            why = "holds a result of another scenario or engine, which cannot be resumed"
            raise InputError(f"{folder} {why}. {advice}")
        if earlier.policies != self.result.policies:
            why = f"A Python file has changed since the runs in {folder}, so they cannot be resumed"
            raise InputError(f"{why}. {advice}")
        if earlier.complete and not asked:
            raise refusal
        kept = [run for run in earlier.runs if run.usable or run.wrong]
        self.update(runs=kept, warnings=earlier.warnings, environment=earlier.environment)
        self.announce(f"Resuming: {len(kept)} of {len(self._keys)} runs are done")

    def _key(self, run: Run) -> RunKey:
        return self._key_of(run.variant, run.requested_size_bytes, run.seed)

    def _key_of(self, name: str, size_bytes: int, seed: int) -> RunKey:
        variant = self._scenario.variants.get(name)
        sizes = variant.workload.each_size if variant else []
        return RunKey(name, sizes[0] if len(sizes) == 1 else size_bytes, seed)

    @property
    def pending(self) -> list[RunKey]:
        done = {self._key(run) for run in self.result.runs}
        return [key for key in self._keys if key not in done]

    @property
    def place(self) -> str:
        return f"{len(self._runs)} of {len(self._keys)} done"

    def update(self, **changes: Any) -> None:
        self._change(**changes)
        if self._saving_s <= FREE_SAVING_S + SAVING_SHARE * (time.monotonic() - self._began):
            self._save_result()

    def _change(self, **changes: Any) -> None:
        self._result = self._result.model_copy(update=changes)
        if "runs" in changes:
            self._runs = list(changes["runs"])

    def _save_result(self) -> None:
        if self._folder:
            began = time.process_time()
            self.save(RESULT, self.result.to_json())
            self._saved = self.result
            self._saving_s += time.process_time() - began

    def announce(self, message: str) -> None:
        if len(self._runs) < MANY_RUNS or time.monotonic() > self._announced + ANNOUNCE_EVERY_S:
            self._tell(message)

    def _tell(self, message: str) -> None:
        if self._progress:
            self._announced = time.monotonic()
            self._progress(message, self.result)

    def warn(self, message: str) -> None:
        if message not in self._result.warnings:
            self.update(warnings=[*self._result.warnings, message])

    def describe(self, environment: Mapping[str, str | int]) -> None:
        both = {**self._result.environment, **environment}
        if "datapath" in self._result.environment:  # variants and workers may differ in it
            named = f"{self._result.environment['datapath']}, {both['datapath']}".split(", ")
            both["datapath"] = ", ".join(dict.fromkeys(named))
        self.update(environment=both)

    def add(self, run: Run, changes: int = 0) -> None:
        """`changes` is how often the links were meant to change during the run."""
        if self._scenario.sweep:
            run = run.model_copy(update={"point": self._scenario.cases[run.variant].point})
        if len(self._keys) > MOST_DETAILED:
            run = run.model_copy(update={"history": None, "timeline": {}})
        self._runs.append(run)
        self.update()
        if len(run.failures) < changes:
            if not self._ended_early:
                self.warn(
                    f"{run.variant} ended before some of its failures were due. Durations count at "
                    "the scenario's own rate and size; a share, such as 30%, is of the ideal time."
                )
            self._ended_early[run.variant] = None

    def attach(self, pattern: str, content: str | bytes, of: "Experiment | None" = None) -> None:
        """Save a file of that run or the latest. Its label replaces the * in `pattern`."""
        key = self._key_of(of.name, of.job.size_bytes, of.seed) if of else self._key(self._runs[-1])
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", key.name)
        self.save(
            pattern.replace("*", f"{self._keys[key] + 1}-{name[:100]}-seed{key.seed}"), content
        )

    def _finish(self) -> None:
        runs = sorted(self._runs, key=lambda run: self._keys.get(self._key(run), len(self._keys)))
        if others := list(self._ended_early)[1:]:
            self.warn(f"{listed(others)} also ended before some failures were due.")
        checks = [check for item in self._scenario.expect for check in item.evaluate(runs)]
        checks += self._baseline.evaluate(runs) if self._baseline else []
        self._change(complete=True, runs=runs, expectations=checks)

    def save(self, name: str, content: str | bytes) -> None:
        if self._folder:
            try:
                save(self._folder / name, content)
            except InputError as error:  # work has begun, so it is not bad input
                raise WriteError(str(error)) from None

    def _save_all(self) -> None:
        """If that fails, name the first thing that went wrong and say what the folder holds."""
        try:
            self._save_result()
            self._write_report()
        except WriteError as error:
            assert self._folder and self._saved
            cause, kept = self.result.error or str(error), self._saved
            if self.result.error and not cause.startswith("Cannot write"):
                cause += f" {error}"
            if kept is not self.result:
                self._change(error=cause)
                with suppress(WriteError):  # there may be room for the reason, if not for the runs
                    self.save(RESULT, kept.model_copy(update={"error": cause}).to_json())
            holds = f"{self._folder / RESULT} holds {len(kept.runs):,} of {len(self._keys):,} runs"
            step = "`railbed report` writes the rest" if kept.complete else "--resume goes on"
            raise WriteError(f"{cause} {holds}. Once there is room, {step} from there.") from None

    def _write_report(self) -> None:
        if self._folder and self.result.runs:
            from railbed.report.page import Report

            report = Report({"": self.result})
            self.save(REPORT, report.html())
            if table := report.tables.get(SWEEP_TABLE):
                self.save(SWEEP_TABLE, table)


def _question(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    """A stored scenario, with the keys that later releases added and without its description."""
    with suppress(ValueError):
        keys = Scenario.model_validate(keys).model_dump(mode="json")
    return {**keys, "description": ""}


def versions(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            found[package.replace("-", "_")] = metadata.version(package)
    return found
