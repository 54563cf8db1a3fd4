"""A window of a map as runs: the stretches of a row whose cells have one value.

Even a map with many specks has about ten cells to a run, so patches are found from runs.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class CellRuns:
    """The runs of values above 0, in row-major order. A run's id is its place in that order."""

    begins: np.ndarray  # (rows, columns), true where a run or a stretch of zeros begins
    starts: np.ndarray  # the flat indices of those cells
    filled: np.ndarray  # for each of those, true if it begins a run
    values: np.ndarray  # (runs,)

    @classmethod
    def of(cls, cells: np.ndarray) -> Self:
        """Find the runs in (rows, columns) values."""
        begins = np.ones(cells.shape, bool)
        np.not_equal(cells[:, 1:], cells[:, :-1], out=begins[:, 1:])
        starts = np.flatnonzero(begins)
        values = cells.ravel()[starts]
        return cls(begins, starts, values > 0, values[values > 0])

    def __len__(self) -> int:
        return len(self.values)

    @property
    def lengths(self) -> np.ndarray:
        """The cells of each run."""
        return np.asarray(self._spans[self.filled])

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """Sum weights, which broadcast to the cells, over each run."""
        if weights.size == 1:
            return np.asarray(self.lengths * float(weights.item()))
        flat = np.broadcast_to(weights, self.begins.shape).ravel()
        return np.asarray(np.add.reduceat(flat, self.starts)[self.filled])

    def at_edge(self) -> np.ndarray:
        """Return the mask of the runs that touch the window's edge."""
        edge = np.ones(self.begins.shape, bool)
        edge[1:-1, 1:-1] = False
        first, last = edge.ravel()[self.starts], edge.ravel()[self.starts + self._spans - 1]
        return np.asarray((first | last)[self.filled])

    def borders(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (2, n) ids of runs that adjoin, and the cell sides that each pair shares."""
        ids, width = (
            self.painted(np.arange(len(self), dtype=np.int32)).ravel(),
            self.begins.shape[1],
        )
        rights = self.starts[self.starts % width > 0]
        # Two rows have one pair of runs from each place where either begins a run to the next.
        uppers = np.flatnonzero(self.begins[1:] | self.begins[:-1])
        pairs = ids[np.stack([np.append(rights - 1, uppers), np.append(rights, uppers + width)])]
        lengths = np.append(np.ones_like(rights), np.diff(uppers, append=len(ids) - width))
        both = (pairs[0] >= 0) & (pairs[1] >= 0)
        return pairs.compress(both, axis=1), lengths[both]

    def painted(self, numbers: np.ndarray) -> np.ndarray:
        """Return the window with each run's number in its cells, and −1 elsewhere."""
        every = np.full(len(self.starts), -1, numbers.dtype)
        every[self.filled] = numbers
        return every.repeat(self._spans).reshape(self.begins.shape)

    @cached_property
    def _spans(self) -> np.ndarray:
        return np.diff(self.starts, append=self.begins.size)
