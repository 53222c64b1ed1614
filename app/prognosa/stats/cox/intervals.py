"""Sums over runs of slots with no subtraction, for weights of very different sizes.

A difference of running sums loses a light risk set's digits once a far heavier row has passed.
Here each row's run is split where its two ends first differ in binary. The left part then ends,
and the right part begins, at the edge of a block whose size is a power of two, so running sums
within blocks are enough. The cost is one pass for each size of block.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prognosa.arrays import Floats, Ints


@dataclass(frozen=True)
class Intervals:
    """Row i covers the slots from first[i] to before end[i]."""

    first: Ints
    end: Ints
    slots: int

    def _parts(self) -> Iterator[tuple[Ints, Ints, int, int]]:
        """Rows, the outer end of their part, the block's size, and the way to its edge."""
        last = self.end - 1
        level = np.where(self.first <= last, np.frexp(self.first ^ last)[1], -1)
        for each in np.unique(level[level >= 0]).tolist():
            rows, block = np.flatnonzero(level == each), 2 ** max(each - 1, 0)
            yield rows, self.first[rows], block, 1
            if each:
                yield rows, last[rows], block, -1

    def _within_blocks(self, values: Floats, block: int, direction: int) -> Floats:
        blocks = np.pad(values, (0, -self.slots % block)).reshape(-1, block)
        return np.cumsum(blocks[:, ::direction], axis=1)[:, ::direction].ravel()[: self.slots]

    def by_slot(self, values: Floats) -> Floats:
        """From [value, row]: the sum over the rows that cover each slot."""
        sums = np.zeros((len(values), self.slots))
        for rows, outer, block, direction in self._parts():
            for total, each in zip(sums, values, strict=True):
                entering = np.bincount(outer, each[rows], self.slots).astype(float)
                total += self._within_blocks(entering, block, direction)
        return sums

    def by_row(self, values: Floats) -> Floats:
        """From [value, slot]: the sum over the slots that each row covers."""
        sums = np.zeros((len(values), len(self.first)))
        for rows, outer, block, direction in self._parts():
            for total, each in zip(sums, values, strict=True):
                total[rows] += self._within_blocks(each, block, -direction)[outer]
        return sums
