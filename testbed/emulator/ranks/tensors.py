"""The ranks' tensors, and the check of what they hold at the end."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from testbed.workload.schedule import Schedule

# Integers that wrap sum exactly in any order, so every flipped bit shows. Floats would not.
ELEMENT = np.dtype(np.uint32)
Tensor = NDArray[np.uint32]


class Tensors:
    """Random input on each rank. The expected result is computed apart from any algorithm."""

    def __init__(self, schedule: Schedule) -> None:
        rows = _memory(len(schedule.ranks), schedule.size_bytes // ELEMENT.itemsize)
        random = np.random.default_rng(schedule.seed)
        for row in rows:
            row[:] = random.integers(2**32, size=len(row), dtype=ELEMENT)
        self.of: dict[str, Tensor] = dict(zip(schedule.ranks, rows, strict=True))
        self._expected = rows.sum(axis=0, dtype=ELEMENT)

    def wrong(self) -> dict[str, int]:
        """How many elements differ from the expected result, on each rank that has any."""
        counts = {rank: int(np.count_nonzero(t != self._expected)) for rank, t in self.of.items()}
        return {rank: count for rank, count in counts.items() if count}


@lru_cache(maxsize=1)
def _memory(ranks: int, elements: int) -> Tensor:
    """Kept from run to run: in a VM, freeing memory and touching it anew can take seconds."""
    return np.empty((ranks, elements), ELEMENT)
