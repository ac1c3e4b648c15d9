"""Spread a scenario's runs over a Dask cluster. Dask gives a lost worker's run to another."""

import errno
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from railbed.results.records import EngineName, Result
from railbed.runner.deadlocks import Deadlocks
from railbed.runner.local import local_work
from railbed.runner.remote.packing import PackedScenario, pack, unpacked
from railbed.runner.writer import ResultWriter
from railbed.schema.scenario import RunKey, Scenario
from testbed.errors import HostError, InputError, RailbedError

CONNECT_TIMEOUT_S = 10
MACHINE_LOCK = "\0railbed emulation"  # an abstract socket: no file, and freed when its process ends


class Delivery(NamedTuple):
    machine: str
    result: str
    flow_tables: list[bytes]


def spread(scenario: Scenario, writer: ResultWriter, address: str) -> None:
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import FutureCancelledError
        from distributed.comm import get_address_host_port, parse_address
        from distributed.comm.registry import get_backend
    except ModuleNotFoundError:
        raise HostError(
            "--cluster needs Dask. In the checkout, run `.venv/bin/pip install -e '.[cluster]'`."
        ) from None
    writer.announce(f"Connecting to {address}")
    try:
        get_backend(parse_address(address)[0])
        get_address_host_port(address)
        client = Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--cluster takes an address like tcp://head:8786 ({error}).") from None
    except OSError:
        raise HostError(f"No Dask scheduler answers at {address}.") from None
    deadlocks = Deadlocks(writer)
    with client:
        if not client.nthreads():
            writer.announce("Waiting for a worker to join")
        futures = {
            client.submit(work, _packed(scenario, key), writer.result.engine, pure=False): key
            for key in writer.pending
        }
        for future in as_completed(futures, loop=client.loop):
            key = futures.pop(future)
            try:
                with deadlocks.noted(f"{key.name}, seed {key.seed}"):
                    _record(future.result(), key, writer)
            except KilledWorker:
                raise HostError(f"Every worker that tried {key.name} was lost.") from None
            except (FutureCancelledError, OSError):
                raise HostError(f"The scheduler at {address} was lost.") from None
    deadlocks.raise_if_any()


def _packed(scenario: Scenario, key: RunKey) -> PackedScenario:
    keys = scenario.variant(key.name).resolved()
    keys |= {"seed": key.seed, "repeats": 1}
    if keys["workload"]["sizes"]:
        keys["workload"] |= {"size": f"{key.size_bytes}B", "sizes": []}
    return pack(keys | {"compare": {key.name[:60].strip(): {}}})


def _record(delivery: Delivery, key: RunKey, writer: ResultWriter) -> None:
    result = Result.model_validate_json(delivery.result)
    writer.describe(result.environment)
    for warning in result.warnings:
        writer.warn(warning)
    writer.add(result.runs[0].model_copy(update={"variant": key.name, "machine": delivery.machine}))
    for content in delivery.flow_tables:
        writer.attach("flow-tables/*.txt", content)
    writer.announce(f"{key.name}, seed {key.seed} ran on {delivery.machine} ({writer.place})")


def work(packed: PackedScenario, engine: EngineName) -> Delivery:
    """Make one run. Dask calls this on a worker."""
    machine, measured = socket.gethostname(), engine == "emulator"
    try:
        with unpacked(packed) as (scenario, folder):
            writer = ResultWriter(scenario, engine, folder if measured else None, None)
            with _machine_lock() if measured else nullcontext(), writer.recording():
                local_work(scenario, writer)()
            tables = [file.read_bytes() for file in folder.glob("flow-tables/*")]
    except RailbedError as error:
        raise type(error)(f"On {machine}: {error}") from None
    return Delivery(machine, writer.result.to_json(), tables)


@contextmanager
def _machine_lock() -> Iterator[None]:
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
