"""Railbed's Python API. These names, and no others in any package, are public."""

from controllers.policies.own import Demand
from scenarios.pricing import cost
from scenarios.result import Result
from scenarios.runner import bring_up, predict, run
from scenarios.spec.loader import load
from scenarios.spec.scenario import Scenario
from testbed.errors import HostError, InputError, JobError, RailbedError

__all__ = [
    "Demand",
    "HostError",
    "InputError",
    "JobError",
    "RailbedError",
    "Result",
    "Scenario",
    "bring_up",
    "cost",
    "load",
    "predict",
    "run",
]
