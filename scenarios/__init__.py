"""Railbed's Python API. These names, and no others in any package, are public."""

from scenarios.loader import load
from scenarios.result import Result
from scenarios.runner import predict, run
from scenarios.schema import Scenario
from testbed.errors import HostError, InputError, JobError, RailbedError

__all__ = [
    "HostError",
    "InputError",
    "JobError",
    "RailbedError",
    "Result",
    "Scenario",
    "load",
    "predict",
    "run",
]
