"""Put a scenario through one of the two engines."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from scenarios.journal import Journal, Progress
from scenarios.naming import check_link
from scenarios.regression.baseline import TOLERANCE, Baseline
from scenarios.remote.cluster import spread
from scenarios.result import Result
from scenarios.spec.loader import DEFAULT, Source, load
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, RailbedError
from testbed.memory import uncollected

if TYPE_CHECKING:
    from scenarios.hands_on.lent import LiveFabric

# The engines are imported inside the functions: NumPy and SciPy would double the start-up time of
# `railbed --help` and `validate`, and the emulator imports only on Linux.

Place = str | PathLike[str] | None
Work = Callable[[Scenario, Journal], None]


def predict(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: Place = None,
    force: bool = False,
    progress: Progress | None = None,
    resume: bool = False,
    cluster: str | None = None,
    baseline: Place = None,
    tolerance: float | str = TOLERANCE,
) -> Result:
    """Run the flow-level model at the scenario's own rates and size.

    `out` is a folder for result.json; one that holds a result is refused unless `force` or
    `resume` is set. `progress` is called with a message and the Result so far. `cluster` is the
    address of a Dask scheduler, whose workers then do the runs. `baseline` is an earlier result,
    which no variant may be slower than by more than `tolerance` and its seeds' spread.
    """
    scenario = _loaded(scenario)
    journal = _journal(scenario, "model", out, progress, baseline, tolerance)
    with recording(journal, force, resume):
        spread(scenario, journal, cluster) if cluster else _model(scenario, journal)
    return journal.result


def run(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: Place = None,
    force: bool = False,
    progress: Progress | None = None,
    resume: bool = False,
    cluster: str | None = None,
    baseline: Place = None,
    tolerance: float | str = TOLERANCE,
    pcap: Sequence[str] = (),
    ssh: str | None = None,
) -> Result:
    """Emulate the scenario on real packets. The arguments are those of `predict`, and two more.

    `pcap` names links, such as "leaf0-spine1", whose packets are saved in `out`. `ssh` is a host
    to run on. An invalid measurement, wrong data or a failed expectation shows in the Result and in
    its `exit_status`. A host that cannot run it raises HostError; a job that fails, JobError.
    """
    scenario = _loaded(scenario)
    if pcap and out is None:
        raise InputError("A capture needs an output folder. Add --out DIR.")
    if cluster and (pcap or ssh):
        raise InputError("--cluster does not go with --pcap or --ssh.")
    for link in pcap:
        check_link(scenario, link)
    journal = _journal(scenario, "emulator", out, progress, baseline, tolerance)
    work: Work
    if ssh:
        from scenarios.remote.ssh import run_there

        work = partial(run_there, target=ssh, pcap=pcap)
    else:
        work = partial(spread, address=cluster) if cluster else local_work(scenario, pcap)
    with recording(journal, force, resume):
        work(scenario, journal)
    return journal.result


def bring_up(
    scenario: Scenario | Source = DEFAULT, variant: str | None = None
) -> AbstractContextManager["LiveFabric"]:
    """One variant's fabric, by default the first's, up for the length of a `with` block."""
    require_linux()
    from scenarios.hands_on.lent import lent

    return lent(_loaded(scenario), variant)


def local_work(scenario: Scenario, pcap: Sequence[str]) -> Work:
    """Raises HostError, before anything starts, if this machine cannot emulate it."""
    require_linux()
    from scenarios import datapaths, emulation

    return partial(emulation.emulate, choices=datapaths.choose(scenario), pcap=pcap)


def require_linux() -> None:
    if sys.platform != "linux":
        raise HostError("Emulation needs Linux. Add --ssh HOST or --ssh vagrant, or use `predict`.")


def _model(scenario: Scenario, journal: Journal) -> None:
    from scenarios.forecast import Forecast
    from scenarios.records import predicted_run

    for plan in (slot.plan(scenario) for slot in journal.pending):
        journal.announce(f"Predicting {plan.label}")
        with uncollected():
            journal.add(*predicted_run(Forecast.of(plan)))


def _loaded(scenario: Scenario | Source) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else load(scenario)


def _journal(
    scenario: Scenario,
    engine: Literal["emulator", "model"],
    out: Place,
    progress: Progress | None,
    baseline: Place,
    tolerance: float | str,
) -> Journal:
    earlier = Baseline.read(baseline, tolerance, scenario, engine) if baseline else None
    return Journal(scenario, engine, None if out is None else Path(out), progress, earlier)


@contextmanager
def recording(journal: Journal, force: bool, resume: bool = False) -> Iterator[None]:
    """However the block ends, the Result says so, and keeps the runs that finished."""
    with journal.claiming_folder(force=force, resume=resume):
        try:
            yield
            journal.finish()
        except (RailbedError, KeyboardInterrupt) as error:
            journal.update(error=str(error) or "Interrupted.")
            raise
        finally:
            journal.announce("Finished")
            journal.write_report()
