"""Filling the missing pixels of a raster's block for a network, from no farther than a set reach.

A flat fill would look like water or sand, and draw an edge that is not there. Unlike a chip's
`fill_holes`, this gives a pixel the same value in every block that holds its surroundings.
"""

import numpy as np

_DEPTH = 32  # pixels into a hole that are mirrored
REACH = 2 * _DEPTH


def mirror_into_holes(planes: np.ndarray, valid: np.ndarray, flat: np.ndarray) -> None:
    """Mirror valid pixels of (channels, height, width) into the holes beside them, in place: along
    the rows and then along the columns. What is left gets the (channels,) values of `flat`."""
    valid = valid.copy()
    _mirror_rows(planes, valid, *_true_cells(valid[:, :-1] != valid[:, 1:]))
    _mirror_rows(planes.swapaxes(1, 2), valid.T, *_true_cells(valid[:-1] != valid[1:])[::-1])
    np.copyto(planes, flat[:, None, None], where=~valid)


def _true_cells(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.nonzero`, which is many times slower on a plane."""
    return np.divmod(np.flatnonzero(mask), mask.shape[1])


def _mirror_rows(
    planes: np.ndarray, valid: np.ndarray, rows: np.ndarray, before: np.ndarray
) -> None:
    """Fill holes from the nearer edge in their row, and mark them as valid. Each edge of a hole
    lies in one of `rows`, after the column `before`."""
    inward = np.where(valid[rows, before], 1, -1)  # from the valid pixel of an edge into its hole
    edges, last = before + (inward < 0), valid.shape[1] - 1
    known = valid.copy(order="K")
    for depth in range(1, _DEPTH + 1):
        holes = (edges + depth * inward).clip(0, last)
        is_open = ~valid[rows, holes]
        rows, edges, inward, holes = (each[is_open] for each in (rows, edges, inward, holes))
        sources = (edges - (depth - 1) * inward).clip(0, last)
        sources = np.where(known[rows, sources], sources, edges)
        for side in (inward < 0, inward > 0):  # in turn, since both may reach a hole's middle
            planes[:, rows[side], holes[side]] = planes[:, rows[side], sources[side]]
        valid[rows, holes] = True
