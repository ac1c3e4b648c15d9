"""What is counted for each link, and for a run as a whole."""

from dataclasses import dataclass
from typing import NamedTuple


class LinkCounters(NamedTuple):
    """Each end of a link fills in what it knows, and the two are added up."""

    sent_bytes: int = 0
    """Of data frames, as they are on the wire."""
    drops: int = 0
    queue_bytes: int = 0
    peak_queue_bytes: int = 0
    """Since the last reading, as is the next."""
    peak_held_bytes: int = 0
    """What the far switch held of the frames that came by this link."""
    pauses: int = 0
    paused_time: int = 0
    ecn_marks: int = 0


@dataclass
class NicCounters:
    """For all NICs together."""

    frames: int = 0
    """Of data, with those that were sent again."""
    resent_frames: int = 0
    slowed_frames: int = 0
    """They left while congestion control held their flow under the line rate."""
    naks: int = 0
    timeouts: int = 0
    cnps: int = 0
    bad_frames: int = 0
    """They had a wrong ICRC, or came to the wrong NIC."""
