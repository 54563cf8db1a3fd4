"""Sparing the judgement of true zeros where clouds were set to 0 in every band's file."""

import numpy as np
from rasterio.windows import Window

from rarescene.io.rasters.true_zeros import TrueZeros

_REMEMBERED = 3  # windows, since a date's files may have three pixel sizes


class ZerosBesideClouds(TrueZeros):
    """Passes a window's zeros on to `judge` only where another band has a value.

    The judge reads all bands around each zero, which decodes their neighbouring blocks too. This
    reads only the window itself, once for all files.
    """

    def __init__(self, judge: TrueZeros) -> None:
        self.group, self._full_judge = judge.group, judge
        self._partial: dict[tuple[Window, tuple[int, ...]], np.ndarray | None] = {}

    def among(self, zeros: np.ndarray, window: Window) -> np.ndarray:
        partial = self._zero_in_some(window, zeros.shape)
        if partial is None:
            return np.zeros_like(zeros)
        return self._full_judge.among(zeros & partial, window)

    def in_overview(self, window: Window, shape: tuple[int, int]) -> np.ndarray:
        if self._zero_in_some(window, shape) is None:
            return np.zeros(shape, bool)
        return self._full_judge.in_overview(window, shape)

    def _zero_in_some(self, window: Window, shape: tuple[int, ...]) -> np.ndarray | None:
        """The mask of the pixels that are 0 in some bands but not in all, or None without any."""
        if (window, shape) not in self._partial:
            if len(self._partial) == _REMEMBERED:
                del self._partial[next(iter(self._partial))]
            zeros = self.group.read(window, (shape[0], shape[1])) == 0
            partial = zeros.any(axis=0) & ~zeros.all(axis=0)
            self._partial[window, shape] = partial if partial.any() else None
        return self._partial[window, shape]
