"""The Result as it grows. With an output folder, every change is on disk before the next run."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any, Literal

from scenarios import advice
from scenarios.folder import make_folder, save
from scenarios.result import Result, Run
from scenarios.spec.scenario import Scenario
from scenarios.stored import RESULT
from testbed.errors import InputError

Progress = Callable[[str, Result], None]
"""Told what is about to happen, with the Result so far."""

REPORT = "report.html"
OWN_FILES = ("logs/[0-9]*.log", "flow-tables/[0-9]*.txt", "captures/[0-9]*.pcap", REPORT)


class Journal:
    def __init__(
        self,
        scenario: Scenario,
        engine: Literal["emulator", "model"],
        folder: Path | None,
        progress: Progress | None,
    ) -> None:
        self._scenario, self._folder, self._progress = scenario, folder, progress
        self.result = Result(
            engine=engine,
            scenario=scenario.resolved(),
            environment={
                **versions(["railbed", "numpy", "scipy"]),
                "python": platform.python_version(),
                "system": f"{platform.system()} {platform.release()}",
                "cpus": os.cpu_count() or 1,
            },
            arguments=list(scenario._arguments),
            warnings=advice.warnings(scenario),
        )

    def claim_folder(self, *, force: bool) -> None:
        """Make result.json at once, so that a second run into the same folder is refused."""
        if (folder := self._folder) is None:
            return
        try:
            make_folder(folder)
            if force:
                for stale in [path for pattern in OWN_FILES for path in folder.glob(pattern)]:
                    stale.unlink()
            (folder / RESULT).touch(exist_ok=force)
        except FileExistsError as error:
            if not folder.is_dir():
                raise InputError(f"{error.filename} is a file, so cannot hold results.") from None
            raise InputError(
                f"{folder} already holds a result. Choose another folder, or add --force."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
        self.update()

    def update(self, **changes: Any) -> None:
        self.result = self.result.model_copy(update=changes)
        if self._folder:
            self.save(RESULT, self.result.to_json())

    def announce(self, message: str) -> None:
        if self._progress:
            self._progress(message, self.result)

    def warn(self, message: str) -> None:
        if message not in self.result.warnings:
            self.update(warnings=[*self.result.warnings, message])

    def describe(self, environment: Mapping[str, str]) -> None:
        self.update(environment={**self.result.environment, **environment})

    def add(self, run: Run, changes: int) -> None:
        """`changes` is how often the links were meant to change during the run."""
        self.update(runs=[*self.result.runs, run])
        if len(run.failures) < changes:
            self.warn(
                f"{run.variant} ended before some of its failures were due. Durations count at the "
                "scenario's own rate and size; a share, such as 30%, is of the ideal time."
            )

    def attach(self, pattern: str, content: str | bytes) -> None:
        """Save a file of the latest run, whose label goes in place of the * in `pattern`."""
        run = self.result.runs[-1]
        name = re.sub(r"[^A-Za-z0-9_-]+", "_", run.variant)
        self.save(pattern.replace("*", f"{len(self.result.runs)}-{name}-seed{run.seed}"), content)

    def finish(self) -> None:
        runs = self.result.runs
        checks = [check for item in self._scenario.expect for check in item.evaluate(runs)]
        self.update(complete=True, expectations=checks)

    def save(self, name: str, content: str | bytes) -> None:
        if self._folder:
            save(self._folder / name, content)

    def write_report(self) -> None:
        if self._folder and self.result.runs:
            from scenarios.report.page import Report

            self.save(REPORT, Report({"": self.result}).html())


def versions(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            found[package.replace("-", "_")] = metadata.version(package)
    return found
