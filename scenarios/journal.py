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
from scenarios.result import Result, Run
from scenarios.spec.scenario import Scenario
from testbed.errors import InputError

Progress = Callable[[str, Result], None]
"""Told what is about to happen, with the Result so far."""

RESULT = "result.json"
OWN_FILES = ("logs/[0-9]*.log", "flow-tables/[0-9]*.txt")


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
            warnings=advice.warnings(scenario),
        )

    def claim_folder(self, *, force: bool) -> None:
        """Make result.json at once, so that a second run into the same folder is refused."""
        if (folder := self._folder) is None:
            return
        try:
            _make_folder(folder)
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

    def add(self, run: Run, changes: int, flow_tables: Mapping[str, str] | None = None) -> None:
        """`changes` is how often the links were meant to change during the run."""
        self.update(runs=[*self.result.runs, run])
        if len(run.failures) < changes:
            self.warn(
                f"{run.variant} ended before some of its failures were due. Durations count at the "
                "scenario's own rate and size; a share, such as 30%, is of the ideal time."
            )
        if flow_tables:
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", run.variant)
            self.save(
                f"flow-tables/{len(self.result.runs)}-{name}-seed{run.seed}.txt",
                "\n".join(f"# {switch}\n{table}" for switch, table in flow_tables.items()),
            )

    def finish(self) -> None:
        runs = self.result.runs
        checks = [check for item in self._scenario.expect for check in item.evaluate(runs)]
        self.update(complete=True, expectations=checks)

    def save(self, name: str, text: str) -> None:
        """Replace a file in one step, so that a kill never leaves half of it."""
        if self._folder is None:
            return
        path = self._folder / name
        draft = path.with_name(f".{path.name}.draft")
        try:
            _make_folder(path.parent)
            draft.unlink(missing_ok=True)
            draft.write_text(text, encoding="utf-8")
            _give_to_user(draft)
            draft.replace(path)
        except OSError as error:
            raise InputError(f"Cannot write {path}: {error.strerror}.") from None


def versions(packages: Iterable[str]) -> dict[str, str]:
    found = {}
    for package in packages:
        with suppress(metadata.PackageNotFoundError):
            found[package.replace("-", "_")] = metadata.version(package)
    return found


def _make_folder(folder: Path) -> None:
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for path in new:
        _give_to_user(path)


def _give_to_user(path: Path) -> None:
    """Under sudo, results belong to whoever called it."""
    if "SUDO_UID" in os.environ:
        with suppress(PermissionError):  # shared folders of a VM have one fixed owner
            os.lchown(path, int(os.environ["SUDO_UID"]), int(os.environ.get("SUDO_GID", -1)))
