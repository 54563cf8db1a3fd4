"""Checking that a mask covers all the imagery that is needed, and leaves some of it."""

import math

import numpy as np
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.imagery import valid_pixels
from rarescene.io.grid import Grid
from rarescene.io.rasters.empty_bands import whole_windows
from rarescene.io.rasters.mask_file import MaskFile
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.sources.base import RasterSource
from rarescene.outputs import PathLike

# A mask may lack a rim of this many of the imagery's pixels. A coarser one may lack one of its own
# pixels, or two on a large raster, but no more than a share of the raster's side.
_RIM = 2.5
_SIDE_SHARE_FOR_TWO, _MOST_SIDE_SHARE = 0.02, 0.1
_PROBES = 256  # along each side of the imagery


def check_coverage(mask: RasterFile, raster: RasterSource, area: PathLike | None) -> None:
    """Refuse a mask that leaves out valid pixels, since these may be clear or cloud.

    `area` is a file of polygons, if only the pixels in them are needed.
    """
    grid = raster.grid
    rim = _rim(mask.grid, grid)
    lattice = _lattice(0, 0, grid.width, grid.height)
    if _is_covered(mask, grid, lattice, rim).all():
        return
    whole = "the raster"
    if area is not None:
        lattice, whole = _within(area, raster), f"the area of {area}"
    bare = lattice[~_is_covered(mask, grid, lattice, rim)]
    if _has_valid_pixel(raster, bare.astype(int)):
        share = _is_covered(mask, grid, lattice, 0).mean()
        raise InputError(
            f"The mask {mask.path} covers only {min(share, 0.99):.0%} of {whole}, and the rest may "
            "be clear or cloud. Give a mask of all of it, or clip the imagery to the mask, as "
            "`predict` does with an --aoi."
        )


def check_not_all_hidden(mask: MaskFile, raster: RasterSource) -> None:
    """Refuse a mask that leaves no valid pixel, and name the likely cause."""
    if raster.sample.size or not mask.hides_any():
        return
    windows = whole_windows(Window(0, 0, raster.width, raster.height), len(raster.bands))
    if all(raster.read_once(w.row_off, w.col_off, w.height, w.width) is None for w in windows):
        raise InputError(f"The mask {mask.path} leaves no valid pixel. {mask.why_all_is_hidden()}")


def _rim(mask: Grid, grid: Grid) -> float:
    """The width of the rim that the mask may lack, in the mask's own pixels."""
    columns = grid.width / 2 + np.array([0, 1, 0])
    rows = grid.height / 2 + np.array([0, 0, 1])
    corners = np.column_stack(mask.pixels_at(*grid.coordinates(columns, rows, mask.crs)))
    pixel = float(np.linalg.norm(corners[1:] - corners[0], axis=1).max())
    side = pixel * min(grid.width, grid.height)
    own = min(max(_SIDE_SHARE_FOR_TWO * side, 1), 2, _MOST_SIDE_SHARE * side)
    return max(_RIM * pixel, own)


def _lattice(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The (n, 2) columns and rows of pixel centres all over an extent, out to its edges."""
    axes = [
        np.unique(np.linspace(math.floor(low), math.ceil(high) - 1, _PROBES).round()) + 0.5
        for low, high in ((left, right), (top, bottom))
    ]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)


def _within(area: PathLike, raster: RasterSource) -> np.ndarray:
    """As `_lattice`, for the part of the raster in a file's polygons, however small these are."""
    import shapely  # slow to import, and seldom needed

    from rarescene.io.areas_of_interest import read_area

    to_pixels = ~raster.transform
    polygons = read_area(area, raster.grid, raster.name, [])
    outline = shapely.transform(polygons, lambda x, y: to_pixels @ (x, y), interleaved=False)
    outline = outline.intersection(shapely.box(0, 0, raster.width, raster.height))
    if outline.is_empty:
        return np.empty((0, 2))
    lattice = _lattice(*outline.bounds)
    inside = shapely.get_coordinates(shapely.point_on_surface(shapely.get_parts(outline)))
    return np.vstack([lattice[shapely.contains_xy(outline, *lattice.T)], inside])


def _is_covered(mask: RasterFile, grid: Grid, pixels: np.ndarray, rim: float) -> np.ndarray:
    """Whether each of the grid's (n, 2) columns and rows lies on the mask, or within `rim`."""
    if not len(pixels):
        return np.ones(0, bool)
    own = mask.grid
    columns, rows = own.pixels_at(*grid.coordinates(pixels[:, 0], pixels[:, 1], own.crs))
    across = (columns >= -rim) & (columns <= own.width + rim)
    return np.asarray(across & (rows >= -rim) & (rows <= own.height + rim))


def _has_valid_pixel(raster: RasterSource, pixels: np.ndarray) -> bool:
    """Whether any of the (n, 2) columns and rows is valid. Those in the middle are tried first."""
    pixels = pixels[np.argsort(np.abs(pixels - (raster.width / 2, raster.height / 2)).sum(axis=1))]
    squares = (pixels // _PROBES) @ (1, raster.width)
    for square in dict.fromkeys(squares.tolist()):
        near = pixels[squares == square]
        (column, row), (width, height) = near.min(axis=0), np.ptp(near, axis=0) + 1
        window = raster.read_once(row, column, height, width)
        columns, rows = (near - (column, row)).T
        if window is not None and valid_pixels(window)[rows, columns].any():
            return True
    return False
