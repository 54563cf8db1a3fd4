"""How the footprints of raster files overlap, and the grid on which they are read together."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import numpy as np

from rarescene.errors import InputError
from rarescene.io.grid import Extent, Grid, box_around, world_width
from rarescene.io.rasters.raster_file import RasterFile

# For each file, the share of its footprint that lies in each file that it overlaps.
Overlaps = dict[RasterFile, dict[RasterFile, float]]

_TOUCHING = 1e-9  # of a footprint
_MUCH_NARROWER = 0.6  # of its width, at which a mosaic is laid across the antimeridian
_ROUNDING = 0.05


def find_overlaps(files: Sequence[RasterFile]) -> Overlaps:
    """Compare the files' bounding boxes. Each pair is compared in the CRS of the larger file, since
    the outline of a continent may not survive reprojection."""
    by_crs: dict[object, list[int]] = defaultdict(list)
    for index, file in enumerate(files):
        by_crs[file.grid.crs].append(index)
    ranks = np.arange(len(files))
    if len(by_crs) > 1:
        ranks = np.argsort([_ground_area(file.grid) for file in files], kind="stable").argsort()
    overlaps: Overlaps = {file: {} for file in files}
    for members in by_crs.values():
        crs = files[members[0]].grid.crs
        boxes = np.array([box_around(*file.grid.outline(crs)) for file in files])
        areas = (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
        for index in members:
            shared = _shared_areas(boxes, boxes[index], world_width(crs))
            meeting = (ranks < ranks[index]) & (shared > _TOUCHING * areas)
            for other in np.flatnonzero(meeting).tolist():
                overlaps[files[other]][files[index]] = min(shared[other] / areas[other], 1)
                overlaps[files[index]][files[other]] = min(shared[other] / areas[index], 1)
    return overlaps


def covering_grid(files: Sequence[RasterFile]) -> Grid:
    """The finest of the files' grids, in the CRS of the first, grown to cover them all."""
    finest = _finest(files, files[0].grid)
    outlines = [file.grid.outline(finest.crs) for file in files]
    for file, (xs, _) in zip(files, outlines, strict=True):
        if not len(xs):
            raise InputError(f"{file.path} has no place in the CRS of {files[0].path}. Check both.")
    spans = np.array([(xs.min(), xs.max()) for xs, _ in outlines])
    world = world_width(finest.crs)
    shifts = _closest_shifts(spans, world)
    # A file that spans the globe already has every longitude.
    west, east = next((s for s in spans if world and np.ptp(s) >= world), (-np.inf, np.inf))
    moved = [((xs + x).clip(west, east), ys) for (xs, ys), x in zip(outlines, shifts, strict=True)]
    return finest.expanded_to([box_around(*(~finest.transform @ points)) for points in moved])


def shared_grid(stacks: Sequence[Sequence[RasterFile]]) -> Grid:
    """The grid of the ground that all layers have. Each stack has one file of every layer.

    It is in the CRS of the smallest layer, and about as fine as the finest.
    """
    layers = [list(dict.fromkeys(layer)) for layer in zip(*stacks, strict=True)]
    smallest = min(layers, key=lambda layer: sum(_ground_area(file.grid) for file in layer))
    files = [*smallest, *(file for layer in layers for file in layer)]
    around = covering_grid(smallest)
    finest = _finest(files, around)
    xs, ys = around.outline(around.crs)
    shift = around.middle_x - finest.nearest_x(np.array(around.middle_x)).item()
    finest = finest.shifted(shift)
    grid = finest.expanded_to([box_around(*(~finest.transform @ (xs, ys)))])
    grid = cropped_to_stacks(grid, stacks)
    size = grid.pixel_size()
    others = [file.grid.pixel_size() for file, *_ in layers if not file.grid.shares_crs(grid)]
    finer = max((size / other for other in others if size and other), default=1)
    return grid.scaled(1 / max(math.floor(finer + _ROUNDING), 1))


def cropped_to_stacks(grid: Grid, stacks: Sequence[Sequence[RasterFile]]) -> Grid:
    """The part of a grid on which some stack has all of its files."""
    if all(len(stack) == 1 for stack in stacks):
        return grid
    overlap = cache(lambda own: own.overlap_in(grid))
    extents = [_intersection([overlap(file.grid) for file in stack]) for stack in stacks]
    if not any(extents):
        raise no_shared_ground(stacks[0])
    return grid.expanded_to([extent for extent in extents if extent])


def no_shared_ground(layers: Sequence[RasterFile]) -> InputError:
    """The error for layers, each given by one of its files, that have no ground in common."""
    return InputError(
        f"{', '.join(file.path for file in layers)} are different layers, and no ground has all of "
        "them. Leave out those of another area."
    )


def _finest(files: Sequence[RasterFile], in_crs_of: Grid) -> Grid:
    grids = [file.grid for file in files if file.grid.shares_crs(in_crs_of)]
    return min(grids, key=lambda grid: abs(grid.transform.determinant))


def _ground_area(grid: Grid) -> float:
    size = grid.pixel_size() or math.sqrt(abs(grid.transform.determinant))
    return size**2 * grid.width * grid.height


def _shared_areas(boxes: np.ndarray, box: np.ndarray, world: float | None) -> np.ndarray:
    """The area that each of the (n, 4) boxes has in common with one, on any turn of the globe."""
    shared = np.zeros(len(boxes))
    for shift in (0, -world, world) if world else (0,):
        starts = np.maximum(boxes[:, :2], box[:2] + np.array([shift, 0]))
        ends = np.minimum(boxes[:, 2:], box[2:] + np.array([shift, 0]))
        shared += (ends - starts).clip(0).prod(axis=1)
    return shared


def _intersection(extents: Sequence[Extent]) -> Extent | None:
    corners = np.array(extents)
    (left, top), (right, bottom) = corners[:, :2].max(axis=0), corners[:, 2:].min(axis=0)
    return (left, top, right, bottom) if left < right and top < bottom else None


def _closest_shifts(spans: np.ndarray, world: float | None) -> np.ndarray:
    """What to add to the x of each (west, east) span, so that tiles on both sides of the
    antimeridian adjoin. The western ones keep their x."""
    unmoved = np.zeros(len(spans))
    if not world or np.ptp(spans) < world / 2:
        return unmoved
    wests = spans[:, 0]
    choices = (np.ceil((start - wests) / world) * world for start in np.unique(wests))
    best = min(choices, key=lambda shifts: np.ptp(spans + shifts[:, None]))
    narrower = np.ptp(spans + best[:, None]) < _MUCH_NARROWER * np.ptp(spans)
    return np.asarray(best) if narrower else unmoved
