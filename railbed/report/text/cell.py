"""A cell of a table, for a terminal or a page."""

from typing import Literal, NamedTuple


class Cell(NamedTuple):
    text: str
    below: str = ""
    tone: Literal["", "name", "good", "bad"] = ""


class Detail(NamedTuple):
    """A further table, whose rows map the column headings to cells, and the note under it."""

    rows: list[dict[str, Cell]]
    note: str
