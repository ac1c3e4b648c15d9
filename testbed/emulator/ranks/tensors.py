"""The ranks' tensors, and the check of what they hold at the end."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from testbed.workload.schedule import Collective, Schedule

# Integers that wrap sum exactly in any order, so every flipped bit shows. Floats would not.
ELEMENT = np.dtype(np.uint32)
Tensor = NDArray[np.uint32]

Definition = Callable[[Tensor, Collective], Iterator[tuple[int, int, Tensor]]]
"""From every rank's input, one row each: (rank, offset, the values that must end up there).

Values that the collective will overwrite are copied.
"""


def _all_reduce(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    total = rows.sum(axis=0, dtype=ELEMENT)
    return ((rank, 0, total) for rank in range(len(rows)))


def _reduce_scatter(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    shards = np.split(rows.sum(axis=0, dtype=ELEMENT), len(rows))
    return ((rank, rank * len(shard), shard) for rank, shard in enumerate(shards))


def _own_shards(rows: Tensor) -> Tensor:
    return np.concatenate([row.reshape(len(rows), -1)[rank] for rank, row in enumerate(rows)])


def _all_gather(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    whole = _own_shards(rows)
    return ((rank, 0, whole) for rank in range(len(rows)))


def _broadcast(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    original = rows[0].copy()
    return ((rank, 0, original) for rank in range(len(rows)))


def _all_to_all(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    n, size = rows.shape
    for sender, row in enumerate(rows):
        for rank, shard in enumerate(row.reshape(n, -1)):
            if rank != sender:  # a rank's shard for itself never moves
                yield rank, size + sender * len(shard), shard


def _permutation(rows: Tensor, collective: Collective) -> Iterator[tuple[int, int, Tensor]]:
    return ((rank, rows.shape[1], rows[sender]) for rank, sender in enumerate(collective.senders))


def _incast(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    yield 0, 0, _own_shards(rows[1:])


def _send(rows: Tensor, _: Collective) -> Iterator[tuple[int, int, Tensor]]:
    half = len(rows) // 2
    return ((half + rank, 0, rows[rank]) for rank in range(half))


DEFINITIONS: dict[str, Definition] = {
    "all-reduce": _all_reduce,
    "reduce-scatter": _reduce_scatter,
    "all-gather": _all_gather,
    "broadcast": _broadcast,
    "all-to-all": _all_to_all,
    "permutation": _permutation,
    "incast": _incast,
    "send": _send,
}


class Tensors:
    """Random data on each rank. What must result follows from DEFINITIONS, not the algorithm."""

    def __init__(self) -> None:
        self._expected: list[tuple[str, Tensor, Tensor]] = []
        # Kept from run to run: in a VM, freeing memory and touching it anew can take seconds.
        self._memory = self._free = np.empty(0, ELEMENT)

    def reset(self, schedule: Schedule) -> None:
        self._expected, self._random = [], np.random.SFC64(schedule.seed)
        if len(self._memory) < (needed := schedule.memory_bytes // ELEMENT.itemsize):
            self._memory = np.empty(needed, ELEMENT)
        self._free = self._memory

    def take(self, collective: Collective, size_bytes: int) -> dict[str, Tensor]:
        """Each rank's tensor for one run of a collective."""
        ranks, size = collective.ranks, size_bytes // ELEMENT.itemsize
        taken, self._free = np.split(self._free, [len(ranks) * size * collective.buffers])
        rows = taken.reshape(len(ranks), -1)
        for row in rows:
            row[:] = self._random.random_raw((len(row) + 1) // 2).view(ELEMENT)[: len(row)]
        self._expected += [
            (ranks[rank], rows[rank, offset : offset + len(values)], values)
            for rank, offset, values in DEFINITIONS[collective.kind](rows[:, :size], collective)
        ]
        return dict(zip(ranks, rows, strict=True))

    def wrong(self) -> dict[str, int]:
        """How many elements differ from the expected result, on each rank that has any."""
        counts: dict[str, int] = {}
        for rank, held, values in self._expected:
            if count := np.count_nonzero(held != values):
                counts[rank] = counts.get(rank, 0) + int(count)
        return counts
