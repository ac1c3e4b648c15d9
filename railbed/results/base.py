"""What every stored record has in common."""

import operator
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

MAIN = "workload"
"""The name of the tenant that is being measured."""

NOISE = 0.03
"""Times closer than this are called equal: the emulator cannot tell them apart."""


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)


class Directed(Record):
    src: str = Field(validation_alias="from", serialization_alias="from")
    dst: str = Field(validation_alias="to", serialization_alias="to")

    @property
    def ends(self) -> tuple[str, str]:
        return self.src, self.dst

    @property
    def name(self) -> str:
        return f"{self.src}→{self.dst}"


class FlowName(Directed):
    tenant: str
    src_port: int


def rare() -> Any:
    """A field that is usually None, and is then not written.

    The test is not a lambda: pydantic would turn a Ctrl-C inside one into an error of its own.
    """
    return Field(None, exclude_if=partial(operator.is_, None))
