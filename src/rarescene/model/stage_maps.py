"""From the coarse maps of a network's stages to features of every pixel, with edges in place.

From each stage, a pixel takes the values at its place, their deviation over the 7 × 7 cells around,
and a local linear fit of the values to colour, read off at the pixel's own colour. That fit is the
one of "Guided Image Filtering". It changes where the colour does, so a road takes no halo of field.

All that follows the deviation is linear. A linear head is therefore applied at each stage's own
resolution, and only its few scores are filtered and enlarged.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rarescene.model.planes import doubled, local_means, mixed, trimmed, variances

_STEPS = (1, 2)
POOLED_CELLS = sum(_STEPS)  # to each side
_RIDGE = 0.03  # where the guide varies less than this, the fit is a plain mean
_FIRST_GUIDED = 1  # the first stage's cells are so small that edges need no help
_PIXELS_AT_ONCE = 64
_PAIRS = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]

Tile = tuple[slice, slice]


def width_of(channels: Sequence[int]) -> int:
    """The number of features that stages with these numbers of channels give."""
    return sum(_widths(channels))


def _widths(channels: Sequence[int]) -> list[int]:
    return [count * (2 + (stage >= _FIRST_GUIDED)) for stage, count in enumerate(channels)]


@dataclass(frozen=True, eq=False)
class StageMaps:
    """What a network made of a block. The block's pixels start at `first` in the first cell."""

    maps: Sequence[np.ndarray]  # of each stage, with a margin of POOLED_CELLS
    guides: Sequence[np.ndarray]  # of the pixels, and then like `maps`: whitened colours
    first: tuple[int, int]

    @property
    def width(self) -> int:
        """The number of features."""
        return width_of([len(cells) for cells in self.maps])

    def features(self, tile: Tile) -> np.ndarray:
        """The planes of all features of some of the block's pixels."""
        found = []
        for stage in range(len(self.maps)):
            constant, slopes = _terms(*self._cells(stage, tile), stage)
            planes = constant if slopes is None else np.concatenate([constant, slopes])
            for finer in reversed(range(stage + 1)):
                planes = self._enlarged(planes, finer, tile)
            found.append(_read_off(planes, len(constant), self._guide(tile)))
        return np.concatenate(found)

    def scores(self, tile: Tile, weights: np.ndarray) -> np.ndarray:
        """The planes of (classes, width) weights times the features, which are never made."""
        joints = list(accumulate(_widths([len(cells) for cells in self.maps])))
        classes, total = len(weights), None
        for stage, own in reversed(list(enumerate(np.hsplit(weights, joints[:-1])))):
            constant, slopes = _terms(*self._cells(stage, tile), stage, own)
            if total is None:
                total = constant if slopes is None else np.concatenate([constant, slopes])
            else:
                total[:classes] += constant
                if slopes is not None:
                    total[classes:] += slopes
            total = self._enlarged(total, stage, tile)
        assert total is not None
        return _read_off(total, classes, self._guide(tile))

    def features_at(self, pixels: np.ndarray) -> np.ndarray:
        """The (n, width) features of (n, 2) scattered pixels of the block."""
        parts = np.array_split(pixels + self.first, -(-len(pixels) // _PIXELS_AT_ONCE))
        return np.vstack([np.concatenate(list(self._features_at(*part.T))).T for part in parts])

    def _features_at(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
        """Each stage's (features, n), from the four cells around each pixel."""
        around = np.arange(2 * POOLED_CELLS + 2)[:, None]
        for stage, cells in enumerate(self.maps):
            (top, down), (left, across) = (np.divmod(at, 2 << stage) for at in (rows, columns))
            # The last pixel of a block lies on a cell, so the cell beyond it has no weight.
            near_rows = np.minimum(top + around, cells.shape[1] - 1)[:, None]
            near = (slice(None), near_rows, np.minimum(left + around, cells.shape[2] - 1))
            constant, slopes = _terms(cells[near], self.guides[stage + 1][near], stage)
            planes = constant if slopes is None else np.concatenate([constant, slopes])
            for share in (down, across):
                share = (share / (2 << stage)).astype(np.float32)
                planes = planes[:, 0] * (1 - share) + planes[:, 1] * share
            yield _read_off(planes, len(constant), self.guides[0][:, rows, columns])

    def _span(self, level: int, tile: Tile) -> Tile:
        """The cells of 2 ** level pixels that the tile's pixels lie on or between."""
        rows, columns = (
            slice((part.start + first) >> level, -(-(part.stop - 1 + first) >> level) + 1)
            for part, first in zip(tile, self.first, strict=True)
        )
        return rows, columns

    def _cells(self, stage: int, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        wider = [slice(s.start, s.stop + 2 * POOLED_CELLS) for s in self._span(stage + 1, tile)]
        return self.maps[stage][:, *wider], self.guides[stage + 1][:, *wider]

    def _guide(self, tile: Tile) -> np.ndarray:
        return self.guides[0][:, *self._span(0, tile)]

    def _enlarged(self, planes: np.ndarray, level: int, tile: Tile) -> np.ndarray:
        """Interpolate planes over the tile's span of the next coarser level to that of `level`."""
        kept = (
            slice(fine.start - 2 * coarse.start, fine.stop - 2 * coarse.start)
            for fine, coarse in zip(
                self._span(level, tile), self._span(level + 1, tile), strict=True
            )
        )
        return doubled(planes)[:, *kept]


def _terms(
    cells: np.ndarray, guide: np.ndarray, stage: int, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray | None]:
    """A stage's features, or else their products with `weights`, as a constant and as the slopes
    by which the last of them rise with each of the guide's three colours."""
    means = _pooled(cells)
    deviations = variances(_pooled(cells * cells), means)
    plain = [trimmed(cells, POOLED_CELLS), np.sqrt(deviations, out=deviations)]
    if weights is None:
        if stage < _FIRST_GUIDED:
            return np.concatenate(plain), None
        intercepts, slopes = _fit_to_guide(cells, means, guide)
        return np.concatenate([*plain, intercepts]), slopes
    constant = mixed(weights[:, : 2 * len(cells)], np.concatenate(plain))
    if stage < _FIRST_GUIDED:
        return constant, None
    guided = mixed(weights[:, 2 * len(cells) :], cells)
    intercepts, slopes = _fit_to_guide(guided, _pooled(guided), guide)
    return constant + intercepts, slopes


def _fit_to_guide(
    cells: np.ndarray, means: np.ndarray, guide: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Local ridge regression of planes on the guide: the intercepts, and all slopes of the first
    colour, of the second and of the third."""
    colours = _pooled(guide)
    squares = _pooled(np.stack([guide[i] * guide[j] for i, j in _PAIRS]))
    squares -= np.stack([colours[i] * colours[j] for i, j in _PAIRS])
    squares[:3] += np.float32(_RIDGE)
    # The inverse of a symmetric 3 × 3 matrix, written out, as LAPACK would take one at a time.
    aa, bb, cc, ab, ac, bc = squares
    first = [bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb]
    second = [first[1], aa * cc - ac * ac, ab * ac - aa * bc]
    inverse = np.array([first, second, [first[2], second[2], aa * bb - ab * ab]])
    inverse /= aa * first[0] + ab * first[1] + ac * first[2]

    shared = [_pooled(cells * guide[i]) - means * colours[i] for i in range(3)]
    slopes = [_weighted_sum(shared, row) for row in inverse]
    return means - _weighted_sum(slopes, colours), np.concatenate(slopes)


def _read_off(planes: np.ndarray, count: int, guide: np.ndarray) -> np.ndarray:
    """The first `count` planes, plus the slopes that follow them times the guide."""
    values, slopes = planes[:count], np.split(planes[count:], 3)
    if len(slopes[0]):
        values[-len(slopes[0]) :] += _weighted_sum(slopes, guide)
    return values


def _weighted_sum(terms: Sequence[np.ndarray], weights: np.ndarray) -> np.ndarray:
    total = terms[0] * weights[0]
    total += terms[1] * weights[1]
    total += terms[2] * weights[2]
    return total


def _pooled(planes: np.ndarray) -> np.ndarray:
    for step in _STEPS:
        planes = local_means(planes, step)
    return planes
