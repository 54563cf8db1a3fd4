"""From the coarse maps of a network's stages to features of every pixel, with edges in place.

From each stage, a pixel takes the values at its place, their deviation over the 7 × 7 cells around,
and a local linear fit of the values to colour, read off at the pixel's own colour. That fit is the
one of "Guided Image Filtering". It changes where the colour does, so a road takes no halo of field.

All that follows the deviation is linear. A linear head is therefore applied at each stage's own
resolution, and only its few scores are filtered and enlarged.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from rarescene.model.planes import Tile, doubled, local_means, matmul, tiles_of, trimmed, variances
from rarescene.threads import parallel_map

_STEPS = (1, 2)
POOLED_CELLS = sum(_STEPS)  # to each side
_RIDGE = 0.03  # where the guide varies less than this, the fit is a plain mean
FEATURES_PER_CHANNEL = 3
_PIXELS_AT_ONCE = 64
_TILE = 640, 1280  # pixels, for the work on cells
_CLASSES_IN_A_TILE = 12  # more make it smaller
_PAIRS = [(0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2)]


@dataclass(frozen=True, eq=False)
class StageMaps:
    """What a network made of a block. The block's pixels start at `first` in the first cell."""

    # By rising level, where a cell has 2 ** level pixels. They have a margin of POOLED_CELLS.
    maps: Mapping[int, np.ndarray]
    guides: Mapping[int, np.ndarray]  # likewise: the cells' whitened colours
    colours: np.ndarray  # of the pixels, with a margin of 1
    whitening: np.ndarray
    first: tuple[int, int]

    @property
    def width(self) -> int:
        """The number of features."""
        return FEATURES_PER_CHANNEL * sum(map(len, self.maps.values()))

    def features(self, tile: Tile) -> np.ndarray:
        """The planes of all features of some of the block's pixels."""
        return np.concatenate(
            [
                self._read_off(_terms(*self._cells(level, tile)), level, len(cells), tile)
                for level, cells in self.maps.items()
            ]
        )

    def scorer(self, weights: np.ndarray) -> Callable[[Tile], np.ndarray]:
        """A function from a tile to its planes of scores: (classes, width) weights times the
        features, which are never made. The work on cells is done here, for the whole block."""
        joints = accumulate(FEATURES_PER_CHANNEL * len(cells) for cells in self.maps.values())
        own = dict(zip(self.maps, np.hsplit(weights, list(joints)[:-1]), strict=True))
        finest, coarsest = min(own), max(own)
        shape = trimmed(self.maps[finest], POOLED_CELLS).shape[1:]
        terms = np.empty((4 * len(weights), *shape), np.float32)

        def fill(tile: Tile) -> None:
            total = _terms(*self._cells(coarsest, tile), own[coarsest])
            for level in reversed(range(finest, coarsest)):
                total = self._enlarged(total, level, tile)
                if level in own:
                    total += _terms(*self._cells(level, tile), own[level])
            terms[:, *self._span(finest, tile)] = total

        def scores(tile: Tile) -> np.ndarray:
            return self._read_off(terms[:, *self._span(finest, tile)], finest, len(weights), tile)

        height, width = np.subtract(trimmed(self.colours, 1).shape[1:], self.first).tolist()
        shrinking = math.isqrt(len(weights) // _CLASSES_IN_A_TILE) + 1
        parallel_map(fill, tiles_of(height, width, *(side // shrinking for side in _TILE)))
        return scores

    def features_at(self, pixels: np.ndarray) -> np.ndarray:
        """The (n, width) features of (n, 2) scattered pixels of the block."""
        parts = np.array_split(pixels + self.first, -(-len(pixels) // _PIXELS_AT_ONCE))
        return np.vstack([np.concatenate(list(self._features_at(*part.T))).T for part in parts])

    def _features_at(self, rows: np.ndarray, columns: np.ndarray) -> Iterator[np.ndarray]:
        """Each stage's (features, n), from the four cells around each pixel."""
        around = np.arange(2 * POOLED_CELLS + 2)[:, None]
        colours = self.colours[:, (rows + around[:3])[:, None], columns + around[:3]]
        guide = matmul(self.whitening, local_means(colours, 1))[:, 0, 0]
        for level, cells in self.maps.items():
            (top, down), (left, across) = (np.divmod(at, 1 << level) for at in (rows, columns))
            # The last pixel of a block lies on a cell, so the cell beyond it has no weight.
            near_rows = np.minimum(top + around, cells.shape[1] - 1)[:, None]
            near = (slice(None), near_rows, np.minimum(left + around, cells.shape[2] - 1))
            planes = _terms(cells[near], self.guides[level][near])
            for share in (down, across):
                share = (share / (1 << level)).astype(np.float32)
                planes = planes[:, 0] * (1 - share) + planes[:, 1] * share
            yield _at_guide(planes, len(cells), guide)

    def _span(self, level: int, tile: Tile) -> Tile:
        """The cells of 2 ** level pixels that the tile's pixels lie on or between."""
        rows, columns = (
            slice((part.start + first) >> level, -(-(part.stop - 1 + first) >> level) + 1)
            for part, first in zip(tile, self.first, strict=True)
        )
        return rows, columns

    def _cells(self, level: int, tile: Tile) -> tuple[np.ndarray, np.ndarray]:
        wider = [slice(s.start, s.stop + 2 * POOLED_CELLS) for s in self._span(level, tile)]
        return self.maps[level][:, *wider], self.guides[level][:, *wider]

    def _read_off(self, terms: np.ndarray, level: int, fitted: int, tile: Tile) -> np.ndarray:
        """The values at the tile's pixels, from `_terms` over its span of a level. The terms are
        enlarged along the rows first, and then for one row of every cell at a time."""
        (rows, columns), cell = self._span(0, tile), 1 << level
        # A little blurred, so that noise leaves no specks.
        wider = self.colours[:, rows.start : rows.stop + 2, columns.start : columns.stop + 2]
        guide = matmul(self.whitening, local_means(wider, 1))
        terms = doubled(terms, [2] * level)[:, :, columns.start % cell :][:, :, : guide.shape[2]]
        rises = terms[:, 1:] - terms[:, :-1]
        values = np.empty((len(terms) - 3 * fitted, *guide.shape[1:]), np.float32)
        for first in range(min(cell, guide.shape[1])):
            top, down = divmod(rows.start % cell + first, cell)
            own = guide[:, first::cell]
            near = slice(top, top + own.shape[1])
            between = rises[:, near] * np.float32(down / cell) if down else terms[:, near]
            if down:
                between += terms[:, near]
            values[:, first::cell] = _at_guide(between, fitted, own)
        return values

    def _enlarged(self, planes: np.ndarray, level: int, tile: Tile) -> np.ndarray:
        """Interpolate planes over the tile's span of the next coarser level to that of `level`."""
        kept = (
            slice(fine.start - 2 * coarse.start, fine.stop - 2 * coarse.start)
            for fine, coarse in zip(
                self._span(level, tile), self._span(level + 1, tile), strict=True
            )
        )
        return doubled(planes)[:, *kept]


def means_and_deviations(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each channel around each cell, without a margin of POOLED_CELLS."""
    means = local_means(cells, *_STEPS)
    deviations = variances(local_means(cells * cells, *_STEPS), means)
    return means, np.sqrt(deviations, out=deviations)


def _terms(cells: np.ndarray, guide: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """A stage's features, or else their products with `weights`, where the guide is 0. They are
    followed by the slopes at which the fitted ones rise with each of the guide's three colours."""
    means, deviations = means_and_deviations(cells)
    plain = [trimmed(cells, POOLED_CELLS), deviations]
    if weights is None:
        return np.concatenate([*plain, *_fit_to_guide(cells, means, guide)])
    of_plain, of_fitted = np.hsplit(weights, [2 * len(cells)])
    fitted = matmul(of_fitted, cells)
    intercepts, *slopes = _fit_to_guide(fitted, local_means(fitted, *_STEPS), guide)
    return np.concatenate([intercepts + matmul(of_plain, np.concatenate(plain)), *slopes])


def _fit_to_guide(cells: np.ndarray, means: np.ndarray, guide: np.ndarray) -> list[np.ndarray]:
    """Local ridge regression of planes on the guide: the intercepts, and each colour's slopes."""
    colours = local_means(guide, *_STEPS)
    squares = local_means(np.stack([guide[i] * guide[j] for i, j in _PAIRS]), *_STEPS)
    squares -= np.stack([colours[i] * colours[j] for i, j in _PAIRS])
    squares[:3] += np.float32(_RIDGE)
    # The inverse of a symmetric 3 × 3 matrix, written out, as LAPACK would take one at a time.
    aa, bb, cc, ab, ac, bc = squares
    first = [bb * cc - bc * bc, ac * bc - ab * cc, ab * bc - ac * bb]
    second = [first[1], aa * cc - ac * ac, ab * ac - aa * bc]
    inverse = np.array([first, second, [first[2], second[2], aa * bb - ab * ab]])
    inverse /= aa * first[0] + ab * first[1] + ac * first[2]

    shared = [local_means(cells * guide[i], *_STEPS) - means * colours[i] for i in range(3)]
    slopes = [_weighted_sum(shared, row) for row in inverse]
    return [means - _weighted_sum(slopes, colours), *slopes]


def _at_guide(terms: np.ndarray, fitted: int, guide: np.ndarray) -> np.ndarray:
    """The values at the guide's colours, from `_terms` of which the last `fitted` have slopes."""
    count = len(terms) - 3 * fitted
    values = _weighted_sum(terms[count:].reshape(3, fitted, *terms.shape[1:]), guide)
    values += terms[count - fitted : count]
    return values if count == fitted else np.concatenate([terms[: count - fitted], values])


def _weighted_sum(terms: Sequence[np.ndarray] | np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sum of three stacks of planes, each times its plane of weights."""
    total = terms[0] * weights[0]
    total += terms[1] * weights[1]
    total += terms[2] * weights[2]
    return total
