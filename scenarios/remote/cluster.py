"""Spread a scenario's runs over a Dask cluster. Dask gives a lost worker's run to another."""

import copy
import errno
import socket
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from scenarios.journal import Journal
from scenarios.plan import Slot
from scenarios.remote.parcel import Parcel, pack, unpack
from scenarios.result import Result
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, RailbedError

CONNECT_TIMEOUT_S = 10
MACHINE_LOCK = "\0railbed emulation"  # an abstract socket: no file, and it goes with its process


class Delivery(NamedTuple):
    machine: str
    result: str
    files: dict[str, bytes]


def spread(scenario: Scenario, journal: Journal, address: str) -> None:
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import FutureCancelledError
        from distributed.comm import get_address_host_port, parse_address
        from distributed.comm.registry import get_backend
    except ModuleNotFoundError:
        raise HostError(
            "--cluster needs Dask. In the checkout, run `.venv/bin/pip install -e '.[cluster]'`."
        ) from None
    journal.announce(f"Connecting to {address}")
    try:
        get_backend(parse_address(address)[0])
        get_address_host_port(address)
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--cluster takes an address like tcp://head:8786 ({error}).") from None
    except OSError:
        raise HostError(f"No Dask scheduler answers at {address}.") from None
    with client:
        if not client.nthreads():
            journal.announce("Waiting for a worker to join")
        engine, version = journal.result.engine, metadata.version("railbed")
        slots = {
            client.submit(work, _parcel(scenario, slot), engine, version, pure=False): slot
            for slot in journal.pending
        }
        for future in as_completed(slots, loop=client.loop):
            slot = slots.pop(future)
            try:
                _take(future.result(), slot, journal)
            except KilledWorker:
                raise HostError(f"Every worker that tried {slot.name} was lost.") from None
            except (FutureCancelledError, OSError):
                raise HostError(f"The scheduler at {address} was lost.") from None


def _parcel(scenario: Scenario, slot: Slot) -> Parcel:
    keys = scenario.variant(slot.name).resolved()
    keys |= {"seed": slot.seed, "repeats": 1}
    if keys["workload"]["sizes"]:
        keys["workload"] |= {"size": f"{slot.size_bytes}B", "sizes": []}
    return pack(keys | {"compare": {slot.name[:60].strip(): {}}})


def _take(delivery: Delivery, slot: Slot, journal: Journal) -> None:
    result = Result.model_validate_json(delivery.result)
    journal.describe(result.environment)
    for warning in result.warnings:
        journal.warn(warning)
    journal.add(
        result.runs[0].model_copy(update={"variant": slot.name, "machine": delivery.machine})
    )
    for pattern, content in delivery.files.items():
        journal.attach(pattern, content)
    journal.announce(f"{slot.name}, seed {slot.seed} ran on {delivery.machine} ({journal.place})")


def work(parcel: Parcel, engine: str, version: str) -> Delivery:
    """Runs on a worker."""
    from scenarios import runner

    machine = socket.gethostname()
    if (own := metadata.version("railbed")) != version:
        raise HostError(f"{machine} has Railbed {own}, and this machine has {version}.")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        scenario, renamed = unpack(copy.deepcopy(parcel), folder)
        try:
            if engine == "model":
                return Delivery(machine, runner.predict(scenario).to_json(), {})
            with _machine_to_ourselves():
                result = runner.run(scenario, out=folder)
        except RailbedError as error:
            raise type(error)(f"On {machine}: {renamed(str(error))}") from None
        (tables,) = folder.glob("flow-tables/*")
        return Delivery(machine, result.to_json(), {"flow-tables/*.txt": tables.read_bytes()})


@contextmanager
def _machine_to_ourselves() -> Iterator[None]:
    """Two emulations on one machine would spoil each other, however many workers it has."""
    with socket.socket(socket.AF_UNIX) as lock:
        while True:
            try:
                lock.bind(MACHINE_LOCK)
                break
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                time.sleep(0.1)
        yield
