"""Put paused links in the order in which pauses travel: from a congested port to the senders."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar

from railbed.results.roce_records import Deadlock
from railbed.results.snapshot import Ends, Link, by_number
from testbed.transport import FRAME_BYTES

QUEUE_BYTES = 6 * FRAME_BYTES
"""Flows that merely take turns keep a few frames waiting. More than this is a queue."""

Item = TypeVar("Item")


class Row(NamedTuple):
    link: Ends
    hops: int
    """How many links upstream it is. 0 is a congested port, or a link in a cycle of paused ones."""
    paused: bool

    @property
    def label(self) -> str:
        name = "→".join(self.link)
        return f"{name} ({self.hops or 'cycle'})" if self.paused else f"▶ {name}"


def upstream(
    paths: Iterable[Sequence[str]], paused: Collection[Ends], queues: Mapping[Ends, float]
) -> list[Row]:
    """Each congested port, followed by the paused links that lead to it, the nearest first.

    A paused link is taken to wait for the longest queue that its flows go on to. One whose flows
    meet no queue, as at the edge of a scheduled fabric, has no port before it.
    """
    waits_for: dict[Ends, Ends] = {}
    for link, onward in sorted({pair for path in paths for pair in pairwise(pairwise(path))}):
        longest = queues[waits_for[link]] if link in waits_for else QUEUE_BYTES
        if link in paused and queues.get(onward, 0) > longest:
            waits_for[link] = onward
    places: dict[Ends, tuple[Ends, int]] = {}
    for link in paused:
        trail = [link]
        while (after := waits_for.get(trail[-1])) and after not in trail:
            trail.append(after)
        if after:
            hops = trail.index(after)
            places[link] = min(trail[hops:]), hops
        elif trail[-1] in paused:
            places[link] = ("", ""), len(trail)
        else:
            places |= {link: (trail[-1], len(trail) - 1), trail[-1]: (trail[-1], 0)}

    def order(link: Ends) -> tuple[float, Ends, int, str]:
        port, hops = places[link]
        return -queues.get(port, 0), port, hops, by_number(" ".join(link))

    return [Row(link, places[link][1], link in paused) for link in sorted(places, key=order)]


def thinned(items: Sequence[Item], most: int) -> list[Item]:
    """No more than so many, evenly spread, and with the first."""
    count = min(most, len(items))
    return [items[n * len(items) // count] for n in range(count)]


def paused_s(link: Link) -> float:
    """Of parallel cables, the one that was paused longest counts."""
    return max(cable.counted.paused_s or 0 for cable in link.each)


def cycle_links(deadlock: Deadlock) -> list[Ends]:
    return list(pairwise([*deadlock.cycle, deadlock.cycle[0]]))
