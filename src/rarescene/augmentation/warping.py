"""Reading chips at fractional positions, by bilinear interpolation or the nearest pixel."""

import numpy as np

from rarescene.imagery import valid_pixels


def warp(chips: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Read (n, bands, size, size) chips at the (n, size, size) positions, given in pixels.

    Gives the warped chips, without NaN, and an (n, 1, size, size) mask of their missing pixels.
    """
    missing = ~valid_pixels(chips)[:, None]
    holed = np.flatnonzero(missing.any(axis=(1, 2, 3)))
    if not len(holed):
        return _interpolate(chips, rows, columns), missing
    filled = np.nan_to_num(chips)
    warped = _interpolate(filled, rows, columns)
    # Only valid pixels are blended, so a hole neither grows nor darkens its rim.
    cover = _interpolate((~missing[holed]).astype(np.float32), rows[holed], columns[holed])
    warped[holed] /= np.maximum(cover, 0.5)
    # A crop that fell wholly inside a hole would be an empty chip with a label.
    empty = (cover < 0.5).all(axis=(1, 2, 3))
    warped[holed[empty]] = filled[holed[empty]]
    missing[holed[~empty]] = cover[~empty] < 0.5
    return warped, missing


def nearest(chips: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Read chips as `warp` does, but at the nearest pixel, since codes cannot be blended."""
    return _interpolate(np.nan_to_num(chips), np.rint(rows), np.rint(columns))


def _interpolate(chips: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """SciPy's `map_coordinates` with `order=1` and `mode="mirror"`, for each band of each chip.
    Finding the neighbours once for all bands is several times quicker."""
    count, band_count, size, _ = chips.shape
    if size == 1:
        return chips.copy()
    top, down = _neighbour_and_weight(rows, size)
    left, across = _neighbour_and_weight(columns, size)
    first = np.arange(count)[:, None, None] * chips[0].size + (top * size + left)
    values, warped = chips.ravel(), np.empty(chips.shape, np.float32)
    for band in range(band_count):
        start = band * size * size
        corners = (values[start + step :].take(first) for step in (0, 1, size, size + 1))
        upper, lower = (_blend(next(corners), next(corners), across) for _ in range(2))
        warped[:, band] = _blend(upper, lower, down)
    return warped


def _neighbour_and_weight(positions: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The pixel before each position on one axis, and the weight of the pixel after it."""
    last = size - 1
    # Zooming out and shifting reach past the edge. A mirror image there is still of its class.
    positions = np.abs(positions - 2 * last * np.rint(positions / (2 * last)))
    before = np.minimum(np.floor(positions), last - 1)
    return before.astype(np.int32), positions - before


def _blend(start: np.ndarray, end: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Linear interpolation, which overwrites `end`."""
    end -= start
    end *= weight
    end += start
    return end
