"""The map of a Dask-backed array, whose blocks are classified only when they are asked for."""

import threading
import uuid
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.windows import Window

from rarescene.errors import RaresceneError
from rarescene.io.archives.paths import user_path, user_text
from rarescene.io.cell_grid import CellSelection
from rarescene.io.memory.chunks import ChunkedArray
from rarescene.io.memory.stand_ins import rasters_of
from rarescene.io.source import RasterSource
from rarescene.mapping.series import SeriesPredictor
from rarescene.mapping.windows import WindowPredictor, WindowTask
from rarescene.writers.base import MapMetadata
from rarescene.writers.kept_result import KeptResult

if TYPE_CHECKING:
    from rarescene.writers.data_arrays import MapCells

_LEAST_MARGINS = 4  # the side of a block, in the margins that are read around it
_selecting = threading.Lock()  # GEOS does not let threads share a prepared geometry


def dask_chunks(source: RasterSource) -> tuple[int, int] | None:
    """The rows and columns of a chunk, if the source reads a Dask-backed array."""
    return next((each.chunk_shape for each in _arrays_of(source) if each.is_dask), None)


def can_be_read_later(source: RasterSource) -> bool:
    """Whether any worker can read the source after this call. An archive's unpacked files are gone
    by then, and an array that was persisted needs its client."""
    is_unpacked = any(user_path(path) != path for path in source.files)
    return not is_unpacked and not any(each.is_on_cluster for each in _arrays_of(source))


def _arrays_of(source: RasterSource) -> list[ChunkedArray]:
    bands = (band for raster in rasters_of(source.arrays) for band in raster.bands)
    return list(dict.fromkeys(band.pixels for band in bands))


def keep_lazy_map(
    source: RasterSource,
    selection: CellSelection | None,
    metadata: MapMetadata,
    destination: KeptResult,
) -> None:
    """Give the destination a DataArray with about the chunks of the source's array."""
    import dask.array

    from rarescene.writers.data_arrays import MapCells

    grid, cells = metadata.grid, MapCells(metadata)
    sides = [max(side, _LEAST_MARGINS * grid.margin) for side in dask_chunks(source) or ()]
    chunks = dask.array.core.normalize_chunks(
        tuple(max(side // grid.stride, 1) for side in sides), (grid.rows, grid.columns)
    )
    blocks = _Blocks(source, selection, cells, (chunks[0][0], chunks[1][0]))
    token = uuid.uuid4().hex  # or Dask would pickle the model and the input, to name them
    records = dask.array.map_blocks(
        _classify_block,
        dask.delayed(blocks, name=f"rarescene-model-{token}", traverse=False),
        name=f"rarescene-predict-{token}",
        chunks=chunks,
        dtype=cells.dtype,
        meta=np.empty((0, 0), cells.dtype),
    )
    destination.results.append(cells.as_data_array(records, destination.axes, {}))


@dataclass(frozen=True, eq=False)
class _Blocks:
    """All that is needed to classify any block."""

    source: RasterSource
    selection: CellSelection | None
    cells: "MapCells"
    shape: tuple[int, int]  # of every block but the last ones

    def classify(self, top: int, left: int) -> dict[str, np.ndarray]:
        """The rasters of the block that starts at this cell."""
        metadata, cells = self.cells.metadata, self.cells
        model, whole = metadata.model, metadata.grid
        grid = replace(
            whole,
            top=whole.top + top,
            left=whole.left + left,
            rows=min(self.shape[0], whole.rows - top),
            columns=min(self.shape[1], whole.columns - left),
        )
        selected = np.ones((grid.rows, grid.columns), bool)
        if self.selection:
            with _selecting:
                selected = self.selection.covers(Window(left, top, grid.columns, grid.rows))
        kind: Any = SeriesPredictor if model.imagery.season else WindowPredictor
        predictor = kind(model, self.source, grid, cells.needs_probabilities)
        rasters = cells.empty(grid.rows, grid.columns)
        for window in predictor.windows():
            if (own := selected[window.toslices()]).any():
                result = predictor.classify(predictor.read(WindowTask(window, own)), 0)
                if result.predicted is not None:
                    cells.put(rasters, result.predicted)
                if (dates := result.clear_dates) is not None:
                    cells.put_clear_dates(rasters, window, dates >= 0, dates[dates >= 0])
        return rasters


def _classify_block(blocks: _Blocks, block_id: Any = None) -> np.ndarray:
    try:
        rasters = blocks.classify(*np.multiply(block_id, blocks.shape).tolist())
    except RaresceneError as error:
        error.args = (user_text(str(error)),)
        raise
    records = np.empty(next(iter(rasters.values())).shape[:2], blocks.cells.dtype)
    for name, values in rasters.items():
        records[name] = values
    return records
