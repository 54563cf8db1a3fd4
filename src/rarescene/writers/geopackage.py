"""Writing a GeoPackage with a polygon for each cell of a raster, or a point for each image."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import shapely
from rasterio.windows import Window

from rarescene.errors import InputError, OutputError
from rarescene.io.crs import LON_LAT
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import path_in_table
from rarescene.io.output_files.geotiff import as_write_errors, open_scratch
from rarescene.io.output_files.vector_layer import VectorLayer
from rarescene.limits import MAX_CELL_POLYGONS
from rarescene.mapping.images import PredictedImages
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import PredictedWindow
from rarescene.notices import warning
from rarescene.writers.base import MapMetadata, PredictionMetadata, Writer
from rarescene.writers.tables import prediction_fields

_CORNERS = np.array([(0, 0), (0, 1), (1, 1), (1, 0)])  # column, row
_ROOM_TO_SPARE = 1.05
_CELLS_AT_ONCE = 2**16  # a polygon takes a kilobyte of memory on its way to the file


class CellWriter(Writer[PredictedWindow]):
    """Writes the layer `cells`."""

    needs_probabilities = True

    def __init__(self, destination: Destination, metadata: MapMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        _check_cell_count(destination.path, metadata)
        self._metadata, self._area = metadata, metadata.mapped_area()
        self.draft = stack.enter_context(destination.layers_draft("cells"))
        self._layer = VectorLayer(self.draft, "cells", self._area.geometry_type, metadata.grid.wkt)
        self._clear_dates = None
        if metadata.model.imagery.season:  # they wait there while the sieve holds the predictions
            scratch = open_scratch(
                self.draft.with_name("clear-dates.spool"), metadata.grid, "int32"
            )
            self._clear_dates = stack.enter_context(scratch)

    def write_clear_dates(self, window: Window, mask: np.ndarray, counts: np.ndarray) -> None:
        assert self._clear_dates
        cells = np.zeros(mask.shape, np.int32)
        cells[mask] = counts
        with as_write_errors():
            self._clear_dates.write(cells, 1, window=window)

    def write(self, batch: PredictedWindow) -> None:
        rows, columns = np.nonzero(batch.mask)
        rows, columns = rows + batch.window.row_off, columns + batch.window.col_off
        clear_dates = None
        if self._clear_dates:
            with as_write_errors():
                clear_dates = self._clear_dates.read(1, window=batch.window)[batch.mask]
        for start in range(0, len(rows), _CELLS_AT_ONCE):
            part = np.arange(start, min(start + _CELLS_AT_ONCE, len(rows)))
            fields = prediction_fields(batch.predictions.take(part), self._metadata)
            if clear_dates is not None:
                fields["clear_dates"] = clear_dates[part]
            self._layer.append(self._polygons(rows[part], columns[part]), fields)

    def _polygons(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        transform = self._metadata.grid.transform
        # Anticlockwise on the ground, as the standard for simple features requires.
        corners = _CORNERS if transform.determinant < 0 else _CORNERS[::-1]
        xs, ys = columns[:, None] + corners[:, 0], rows[:, None] + corners[:, 1]
        return self._area.cut(shapely.polygons(np.stack(transform @ (xs, ys), axis=-1)))

    def finish(self, counts: ClassCounts) -> list[str]:
        self._layer.check()
        return []


class PointWriter(Writer[PredictedImages]):
    """Writes the layer `photos`. An image without a position gets a row without a geometry."""

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        self._output, self._metadata = destination.path, metadata
        self.draft = stack.enter_context(destination.layers_draft("photos"))
        self._layer = VectorLayer(self.draft, "photos", "Point", LON_LAT)

    def write(self, batch: PredictedImages) -> None:
        images = batch.images
        points = [shapely.Point(image.position) if image.position else None for image in images]
        readable = np.array([image.error is None for image in images])
        fields = {"path": _texts([path_in_table(image.path, self._output) for image in images])}
        for name, values in prediction_fields(batch.predictions, self._metadata).items():
            fields[name] = np.ma.masked_all(len(images), values.dtype)
            fields[name][readable] = values
        fields["error"] = _texts([image.error for image in images])
        self._layer.append(np.array(points, object), fields)

    def finish(self, counts: ClassCounts) -> list[str]:
        located = self._layer.geometry_count
        if not located:
            raise InputError(
                f"No image of {self._metadata.input_name} is georeferenced or has a GPS position, "
                "so there is nothing to put on a map. Write a .csv instead."
            )
        self._layer.check()
        if located < counts.total:
            return [
                warning(
                    f"{counts.total - located:,} of {counts.total:,} images have no GPS position. "
                    "They are in the table, without a point."
                )
            ]
        return []


def _check_cell_count(output: Path, metadata: MapMetadata) -> None:
    """Refuse a polygon for each cell of a map that is too large for that to be of use."""
    grid, outline = metadata.grid, metadata.outline
    cells = grid.rows * grid.columns if outline is None else round(outline.area)
    if cells <= MAX_CELL_POLYGONS:
        return
    # The last row and column of cells may reach past the raster, hence the room to spare.
    stride = math.ceil(grid.stride * math.sqrt(cells / MAX_CELL_POLYGONS) * _ROOM_TO_SPARE)
    raise OutputError(
        f"{output} would have a polygon for each of {cells:,} cells of {metadata.input_name}, and "
        f"the limit is {MAX_CELL_POLYGONS:,}. Add --dissolve for a polygon per patch of one class, "
        f"or write a .tif. For fewer cells, give --stride {stride} or a smaller area with --aoi."
    )


def _texts(texts: Sequence[str | None]) -> np.ndarray:
    """Return a text field. It must be valid Unicode, which a file's name need not be."""
    valid = [text and text.encode(errors="backslashreplace").decode() for text in texts]
    return np.array(valid, object)
