"""Put a scenario through one of the two engines."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

from scenarios.journal import Journal, Progress
from scenarios.naming import check_link
from scenarios.plan import plans
from scenarios.result import Result
from scenarios.spec.loader import DEFAULT, Source, load
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, RailbedError

# The engines are imported inside the functions: NumPy and SciPy would double the start-up time of
# `railbed --help` and `validate`.


def predict(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run the flow-level model at the scenario's own rates and size. Needs no root.

    `out` is a folder for result.json; one that holds a result is refused unless `force` is set.
    `progress` is called with a message and the Result so far.
    """
    from scenarios.forecast import Forecast
    from scenarios.records import predicted_run

    scenario = _loaded(scenario)
    journal = Journal(scenario, "model", None if out is None else Path(out), progress)
    with recording(journal, force):
        for plan in plans(scenario):
            journal.announce(f"Predicting {plan.label}")
            forecast = Forecast.of(plan)
            with forecast.naming_the_cut():
                journal.add(predicted_run(forecast), len(forecast.epochs) - 1)
    return journal.result


def run(
    scenario: Scenario | Source = DEFAULT,
    *,
    out: str | PathLike[str] | None = None,
    force: bool = False,
    progress: Progress | None = None,
    pcap: Sequence[str] = (),
) -> Result:
    """Emulate the scenario on real packets. Needs root. The arguments are those of `predict`.

    `pcap` names links, such as "leaf0-spine1", whose packets are saved in `out`.

    An invalid measurement, wrong data or a failed expectation shows in the Result and in its
    `exit_status`. A host that cannot run it raises HostError; a job that cannot finish, JobError.
    """
    scenario = _loaded(scenario)
    if pcap and out is None:
        raise InputError("A capture needs an output folder. Add --out DIR.")
    for link in pcap:
        check_link(scenario, link)
    require_linux()
    from scenarios.emulation import emulate, refuse_what_cannot_run

    refuse_what_cannot_run(scenario)
    journal = Journal(scenario, "emulator", None if out is None else Path(out), progress)
    with recording(journal, force):
        emulate(scenario, journal, pcap)
    return journal.result


def require_linux() -> None:
    if sys.platform != "linux":
        raise HostError("Emulation needs Linux. Use `vagrant up`, or `railbed predict`.")


def _loaded(scenario: Scenario | Source) -> Scenario:
    return scenario if isinstance(scenario, Scenario) else load(scenario)


@contextmanager
def recording(journal: Journal, force: bool) -> Iterator[None]:
    """However the block ends, the Result says so, and keeps the runs that finished."""
    journal.claim_folder(force=force)
    try:
        yield
        journal.finish()
    except (RailbedError, KeyboardInterrupt) as error:
        journal.update(error=str(error) or "Interrupted.")
        raise
    finally:
        journal.announce("Finished")
        journal.write_report()
