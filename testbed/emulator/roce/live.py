"""What somebody who watches a RoCE run is told while it lasts."""

from collections.abc import Sequence
from typing import NamedTuple

from testbed.engine import Table
from testbed.roce.counters import LinkCounters
from testbed.transport import Deadlock

HELD, PAUSED = (1 + LinkCounters._fields.index(x) for x in ("peak_held_bytes", "paused_time"))
"""Columns of `LiveReading.links`. Those before them are as under TCP."""


class LiveReading(NamedTuple):
    links: Table
    """A row for each link: the time, and then its LinkCounters. Times are in the run's seconds."""
    delivered_bytes: Table
    """For each flow."""
    deadlocks: Sequence[Deadlock]
    """Those that still last."""
    stopped: str = ""
    """If a deadlock has ended the run, the message that says so."""
