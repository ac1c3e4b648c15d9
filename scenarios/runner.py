"""Put a scenario through one of the two engines."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from os import PathLike
from pathlib import Path

from scenarios.journal import Journal, Progress
from scenarios.naming import check_link
from scenarios.remote.cluster import spread
from scenarios.result import Result
from scenarios.spec.loader import DEFAULT, Source, load
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, RailbedError
from testbed.memory import uncollected

# The engines are imported inside the functions: NumPy and SciPy would double the start-up time of
# `railbed --help` and `validate`.


def predict(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    resume: bool = False,
    cluster: str | None = None,
) -> Result:
    """Run the flow-level model at the scenario's own rates and size. Needs no root.

    `out` is a folder for result.json; one that holds a result is refused unless `force` or
    `resume` is set. `progress` is called with a message and the Result so far. `cluster` is the
    address of a Dask scheduler, whose workers then do the runs.
    """
    from scenarios.forecast import Forecast
    from scenarios.records import predicted_run

    scenario = _loaded(scenario)
    journal = Journal(scenario, "model", None if out is None else Path(out), progress)
    with recording(journal, force, resume):
        if cluster:
            spread(scenario, journal, cluster)
        for plan in (slot.plan(scenario) for slot in journal.pending):
            journal.announce(f"Predicting {plan.label}")
            with uncollected():
                journal.add(*predicted_run(Forecast.of(plan)))
    return journal.result


def run(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    resume: bool = False,
    cluster: str | None = None,
    pcap: Sequence[str] = (),
) -> Result:
    """Emulate the scenario on real packets. The arguments are those of `predict`.

    `pcap` names links, such as "leaf0-spine1", whose packets are saved in `out`.

    An invalid measurement, wrong data or a failed expectation shows in the Result and in its
    `exit_status`. A host that cannot run it raises HostError; a job that cannot finish, JobError.
    """
    scenario = _loaded(scenario)
    if pcap and out is None:
        raise InputError("A capture needs an output folder. Add --out DIR.")
    for link in pcap:
        check_link(scenario, link)
    if cluster and pcap:
        raise InputError("--pcap does not go with --cluster.")
    if cluster:
        work = partial(spread, address=cluster)
    else:
        require_linux()
        from scenarios import datapaths, emulation

        work = partial(emulation.emulate, choices=datapaths.choose(scenario), pcap=pcap)
    journal = Journal(scenario, "emulator", None if out is None else Path(out), progress)
    with recording(journal, force, resume):
        work(scenario, journal)
    return journal.result


def require_linux() -> None:
    if sys.platform != "linux":
        raise HostError("Emulation needs Linux. Use `vagrant up`, or `railbed predict`.")


def _loaded(scenario: Scenario | Source) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else load(scenario)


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
