"""Outlining patches of cells from their corners.

An outline that follows the cells' edges is fixed by its corners alone: along each grid line, a
patch's first and second corners share an edge, as do its third and fourth, and so on. So corners
can be collected a strip at a time, and a patch that spans many strips needs no union of pieces.
"""

import numpy as np
import shapely
from affine import Affine
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order

from rarescene.postprocess.patch_graph import components

# Outlines run clockwise on a screen, with the patch on their right. `step` says which way.
CORNER = np.dtype([("patch", np.int32), ("x", np.int32), ("y", np.int32), ("step", np.int8)])
_LEFT_ARM, _LEAVES_SIDEWAYS = 1, 2  # its level edge lies to its left; the outline leaves by that


def find_corners(ids: np.ndarray, top: int) -> np.ndarray:
    """Return the corners on the grid lines between the rows of `ids`, which holds each cell's patch
    or −1. `top` is the y of the first such line."""
    padded = np.pad(ids, ((0, 0), (1, 1)), constant_values=-1)
    across, down = padded[:, 1:] != padded[:, :-1], padded[1:] != padded[:-1]
    turns = np.flatnonzero((across[1:] | across[:-1]) & (down[:, 1:] | down[:, :-1]))
    y, x = np.divmod(turns, across.shape[1])
    around = {(row, column): padded[y + row, x + column] for row in (0, 1) for column in (0, 1)}
    found = []
    for (row, column), own in around.items():
        beside, stacked = around[row, 1 - column], around[1 - row, column]
        opposite = around[1 - row, 1 - column]
        convex = (own != beside) & (own != stacked)
        concave = convex & (opposite == beside) & (opposite == stacked)
        for chosen, patch, sideways in [
            (convex, own, row == column),
            (concave, opposite, row != column),
        ]:
            at = np.flatnonzero(chosen & (patch >= 0))
            corners = np.empty(len(at), CORNER)
            corners["patch"], corners["x"], corners["y"] = patch[at], x[at], y[at] + top
            corners["step"] = _LEFT_ARM * (column == 0) + _LEAVES_SIDEWAYS * sideways
            found.append(corners)
    return np.concatenate(found)


def polygons_of(corners: np.ndarray, transform: Affine) -> np.ndarray:
    """Return a valid polygon, running anticlockwise, for each patch in ascending order. `corners`
    must hold all corners of those patches, and `transform` places them on the ground."""
    x, y, ring_starts, patch_starts = _rings(corners, reverse=transform.determinant < 0)
    points = np.column_stack(transform @ np.stack([x, y]))
    polygon = shapely.GeometryType.POLYGON
    return shapely.from_ragged_array(polygon, points, (ring_starts, patch_starts))


def _rings(corners: np.ndarray, reverse: bool) -> tuple[np.ndarray, ...]:
    """Return the x and y of closed rings, where each ring starts, and each patch's first ring."""
    in_row = corners["x"].astype(np.int64) * 2 + (corners["step"] & _LEFT_ARM == 0)
    in_patch = corners["y"] * (in_row.max() + 1) + in_row
    corners = corners[np.lexsort((in_patch, corners["patch"]))]
    following = _following(corners, reverse)
    # Rings are numbered by their first corners, and a patch's topmost corner is on its shell.
    _, rings = components(len(corners), np.stack([np.arange(len(corners)), following]))
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(rings), prepend=-1))
    order = _in_ring_order(following, rings, firsts)
    ends = np.bincount(rings).cumsum()
    order = np.insert(order, ends, firsts)
    ring_starts = np.append(0, ends + np.arange(1, len(ends) + 1))
    patch_starts = np.flatnonzero(np.diff(corners["patch"][firsts], prepend=-1, append=-1))
    return corners["x"][order], corners["y"][order], ring_starts, patch_starts


def _following(corners: np.ndarray, reverse: bool) -> np.ndarray:
    """Return the next corner on each corner's ring. Corners are sorted by patch, y and x."""
    sideways = corners["step"] & _LEAVES_SIDEWAYS > 0
    column = corners["patch"] * np.int64(corners["x"].max() + 1) + corners["x"]
    upright = np.argsort(column, kind="stable")
    # Where a patch touches itself across a corner, each ring must turn around one of the two other
    # cells. Turning around the patch's own cells would make a ring touch itself, which is invalid.
    touching = (np.diff(column) == 0) & (np.diff(corners["y"]) == 0) & sideways[:-1]
    swapped = np.flatnonzero(np.append(touching, False)[upright])
    upright[swapped], upright[swapped + 1] = upright[swapped + 1], upright[swapped]
    following = np.empty(len(corners), np.int32)
    following[upright] = upright.reshape(-1, 2)[:, ::-1].ravel()
    level = np.flatnonzero(sideways != reverse)
    following[level] = level ^ 1
    return following


def _in_ring_order(following: np.ndarray, rings: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """List the corners ring after ring, by linking each ring's last corner to the next ring's first
    and walking the one path that results."""
    is_last = following == firsts[rings]
    path = np.where(is_last, np.roll(firsts, -1).astype(np.int32)[rings], following)
    links = csr_array((np.ones(len(path)), path, np.arange(len(path) + 1, dtype=np.int32)))
    return np.asarray(breadth_first_order(links, 0, return_predecessors=False))
