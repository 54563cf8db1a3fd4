"""Choosing the size of windows, so that memory stays bounded and the source is decoded once.

Windows go row by row, and are low enough that GDAL's block cache holds the source under one row of
them. A strip that spans the raster is then decoded for the first window, and is still there for the
last, and for the overlap with the next row. On a tiled source, windows end at tile edges.

The shape does not depend on the number of cores or workers, so neither does the map.
"""

import math

import numpy as np
from rasterio.env import get_gdal_config

from rarescene.io.cell_grid import CellGrid
from rarescene.io.source import RasterSource
from rarescene.model.model import Model
from rarescene.model.network import Network
from rarescene.threads import thread_count

_BLOCK_VALUES = 2**22  # pixels × bands of a window
_PART_VALUES = 2**20  # the same of a part of a window, in a series
_CELL_VALUES = 2**23  # cells × the values each takes while it is classified
_WORKING_VALUES = 300  # per cell beyond features and probabilities, mostly novelty's distances
_NETWORK_PIXELS = 2**21  # that a window gives a network, so that Ctrl-C need not wait long
_COVARIATE_CELLS = 2**17  # a read costs much the same for each layer, however small it is
_MOST_WINDOWS = 8
PIXEL_WINDOWS_AT_ONCE = 2  # each spreads over all cores; the second fills the gaps of the first
_PIXEL_BLOCK_VALUES, _RESULT_VALUES, _FEWEST_PIXELS = 2**24, 2**23, 2**19
_REACHES, _LEAST_REACHES = 5.5, 3  # the side of a window, and the least of a block, in margins
_CACHE_SHARE = 0.4  # the rest is for blocks that straddle rows, masks, and the maps being written


def window_shape(
    model: Model, source: RasterSource, grid: CellGrid, all_probabilities: bool = True
) -> tuple[int, int]:
    """Return a window's rows and columns of cells. It is as nearly square as the limits allow,
    since chips reach beyond a window on every side."""
    bands = len(source.band_names)
    most_pixels, most_cells = _BLOCK_VALUES // bands, _most_cells(model)
    if model.reach is not None:
        most_pixels = max(_PIXEL_BLOCK_VALUES // bands, (_LEAST_REACHES * model.reach) ** 2)
        most_cells = _most_pixel_cells(model, grid, all_probabilities)
    elif model.imagery.tabular:  # classified in parts, so only its results set the size
        most_cells = max(
            most_cells, min(_COVARIATE_CELLS, _RESULT_VALUES // 4 // len(model.classes))
        )
    row_bytes = source.width * bands * np.dtype(source.dtype).itemsize
    cached_rows = _CACHE_SHARE * get_gdal_config("GDAL_CACHEMAX") / row_bytes

    def cells_within(pixels: float) -> int:
        return int(pixels - grid.chip_size) // grid.stride + 1

    side = min(math.isqrt(most_cells), cells_within(math.isqrt(most_pixels)))
    # A window hardly higher than a chip would spend its time on the overlap with its neighbours.
    low = cells_within(max(cached_rows, 1.5 * grid.chip_size))

    def fitted(cells: int, most: int, total: int) -> int:
        # A wide margin crosses tiles anyway, and a sliver of a window would pay for all of it.
        if model.reach is not None and model.reach > source.block_height / 2:
            return math.ceil(total / math.ceil(total / cells))
        return _in_whole_tiles(cells, most, source, grid)

    rows = min(fitted(max(1, min(side, low)), side, grid.rows), grid.rows)
    columns = max(1, min(most_cells // rows, cells_within(most_pixels / grid.span(rows))))
    return rows, fitted(columns, columns, grid.columns)


def part_shape(model: Model, values_per_pixel: int, grid: CellGrid) -> tuple[int, int]:
    """Return the rows and columns of cells that are aligned and classified at once in a window of
    a series, whose cells are those of `grid`. Parts are wide, since rows are quick to copy."""
    cells = max(1, min(_most_cells(model), _PART_VALUES // values_per_pixel // grid.stride**2))
    overlap = max(grid.chip_size - grid.stride, 0) // grid.stride
    rows = min(grid.rows, max(cells // grid.columns, min(8 * overlap + 1, math.isqrt(cells))))
    return rows, math.ceil(grid.columns / math.ceil(grid.columns / max(cells // rows, 1)))


def rows_at_once(model: Model) -> int:
    """Return how many rows, or pixels of covariates, one thread classifies together."""
    return max(1, min(model.imagery.batch_size, _most_cells(model)))


def windows_at_once() -> int:
    """Return how many windows are classified in parallel. Their networks share all the cores."""
    return min(thread_count(), _MOST_WINDOWS)


def _most_cells(model: Model) -> int:
    cells = _CELL_VALUES // (model.width + len(model.classes) + _WORKING_VALUES)
    for encoder in model.encoders:
        if isinstance(encoder, Network):
            cells = max(1, min(cells, _NETWORK_PIXELS // encoder.size**2))
    return cells


def _most_pixel_cells(model: Model, grid: CellGrid, all_probabilities: bool) -> int:
    """A model of pixels works in small tiles, so only its results and its margin set the size."""
    assert model.reach is not None
    pixels = max(_FEWEST_PIXELS, round(_REACHES * model.reach) ** 2)
    # A dense encoder holds four terms for each class in every sixteenth pixel.
    affordable = _RESULT_VALUES * (1 if all_probabilities else 4) // len(model.classes)
    return max(1, min(pixels, affordable) // grid.stride**2)


def _in_whole_tiles(cells: int, most: int, source: RasterSource, grid: CellGrid) -> int:
    """Round a number of cells to whole tiles of the source, unless one tile exceeds `most`."""
    unit = math.lcm(source.block_height, grid.stride) // grid.stride
    return max(unit, cells - cells % unit) if unit <= most else cells
