"""A map as an xarray DataArray, with the rasters that would lie beside its file as coordinates."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from affine import Affine
from rasterio.windows import Window

from rarescene.displayed import shown_as_map
from rarescene.errors import InputError
from rarescene.io.cell_grid import CellGrid
from rarescene.io.output_files.fields import class_fields
from rarescene.io.output_files.geotiff import BandProfile
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.record import RECORD_TAG
from rarescene.notebook_extra import import_extra
from rarescene.palette import as_hex, class_colours
from rarescene.writers.base import MapMetadata, Writer
from rarescene.writers.kept_result import KeptResult
from rarescene.writers.maps import raster_contents

_MOST_BYTES = 4 * 10**9
_MAP, _CLEAR_DATES = "class", "clear_dates"
_SAME_PLACE, _MOST_ROUNDING = 0.01, 0.45  # of a cell


class MapCells:
    """The layout of a map's cells in memory: one record each, with a field for each raster."""

    def __init__(self, metadata: MapMetadata) -> None:
        for module in ("xarray", "rioxarray"):
            import_extra(module, "Returning a map", "name a file as output")
        self.metadata, classes = metadata, metadata.model.classes
        self.needs_probabilities = bool(metadata.sets or classes.several or classes.one_class)
        self._profiles = {name: profile for name, (profile, _) in self._contents().items()}
        if metadata.model.imagery.season:
            self._profiles[_CLEAR_DATES] = BandProfile(("",), "uint16", 2**16 - 1, "NEAREST")
        self.dtype = np.dtype(
            [(name, own.dtype, (len(own.descriptions),)) for name, own in self._profiles.items()]
        )

    def empty(self, rows: int, columns: int) -> dict[str, np.ndarray]:
        """Each raster as (rows, columns, bands) of nodata."""
        return {
            name: np.full((rows, columns, len(own.descriptions)), own.nodata, own.dtype)
            for name, own in self._profiles.items()
        }

    def put(self, rasters: dict[str, np.ndarray], batch: PredictedWindow) -> None:
        """Write a window's predictions into the rasters."""
        for name, (_, values_of) in self._contents().items():
            _put(rasters[name], batch.window, batch.mask, values_of(batch.predictions))

    def put_clear_dates(
        self, rasters: dict[str, np.ndarray], window: Window, mask: np.ndarray, counts: np.ndarray
    ) -> None:
        """As `Writer.write_clear_dates`."""
        _put(rasters[_CLEAR_DATES], window, mask, counts)

    def as_data_array(
        self, rasters: Any, axes: Sequence[dict[Any, np.ndarray]], totals: dict[int, Any]
    ) -> Any:
        """The map, from NumPy's or Dask's rasters by name. `axes` are those of the input's arrays,
        and `totals` has each code's cells and hectares in an area of interest, if known."""
        import xarray

        model, grid = self.metadata.model, self.metadata.grid
        coords, (down, across) = _axes(grid, axes)
        # Cells are put in the order of the input's pixels, so that their `values` match too.
        transform = grid.transform @ Affine(
            across, 0, grid.columns * (across < 0), 0, down, grid.rows * (down < 0)
        )
        y, x = tuple(coords) or ("y", "x")
        layers = {}
        for name, profile in self._profiles.items():
            attrs = (
                {}
                if np.isnan(profile.nodata)
                else {"_FillValue": np.dtype(profile.dtype).type(profile.nodata)}
            )
            values = rasters[name][::down, ::across]
            if len(profile.descriptions) == 1 and not (model.several_labels and name == _MAP):
                layers[name] = xarray.Variable((y, x), values[..., 0], attrs)
            elif model.several_labels:
                layers[name] = xarray.Variable(("label", y, x), values.transpose(2, 0, 1), attrs)
                coords["label"] = np.array(model.classes.names)
            else:  # a coordinate can have no dimension that the map lacks
                for at, field in enumerate(class_fields(f"{name}_", model.classes)):
                    layers[field] = xarray.Variable((y, x), values[..., at], attrs)
        codes = layers.pop(_MAP)
        array = xarray.DataArray(
            codes, coords | layers, name=_MAP, attrs=codes.attrs | self._attrs(totals)
        )
        array.rio.set_spatial_dims(x, y, inplace=True)
        if grid.crs:
            array.rio.write_crs(grid.crs, inplace=True)
        if x in coords:
            array.rio.write_coordinate_system(inplace=True)
        array.rio.write_transform(transform, inplace=True)
        return shown_as_map(array, model.classes)

    def _contents(self) -> dict[str, Any]:
        contents = raster_contents(self.metadata).items()
        return {(ending.split(".")[1] if ending else _MAP): own for ending, own in contents}

    def _attrs(self, totals: dict[int, Any]) -> dict[str, Any]:
        """The tags of the map's GeoTIFF, and its colours. They are text, which any format holds."""
        metadata, classes = self.metadata, self.metadata.model.classes
        attrs: dict[str, Any] = dict(self._profiles[_MAP].tags)
        if classes.several:
            attrs["long_name"] = tuple(classes.names)
        else:
            colours = map(as_hex, class_colours(classes))
            for key, texts in (("classes", classes.names), ("colours", colours)):
                attrs[key] = json.dumps(dict(zip(classes.codes, texts, strict=True)))
        if record_id := metadata.model.record_id:
            attrs[RECORD_TAG] = record_id
        if metadata.outline is not None and metadata.grid.crs:
            from rarescene.postprocess.area_tag import AREA_TAG, AreaTag

            # A lazy map has not been counted, so any of its cells may be mapped.
            total = sum(own for own, _ in totals.values()) or (
                metadata.grid.rows * metadata.grid.columns
            )
            attrs[AREA_TAG] = AreaTag.of(metadata.mapped_area(), total, totals).model_dump_json()
        return attrs


class DataArrayWriter(Writer[PredictedWindow]):
    """Gathers a whole map in memory."""

    def __init__(self, destination: KeptResult, metadata: MapMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self.draft, self._destination, grid = destination.path, destination, metadata.grid
        self._cells = MapCells(metadata)
        self.needs_probabilities = self._cells.needs_probabilities
        if (size := grid.rows * grid.columns * self._cells.dtype.itemsize) > _MOST_BYTES:
            raise InputError(
                f"The map of {metadata.input_name} would take {size / 1e9:,.1f} GB of memory, and "
                f"the limit is {_MOST_BYTES / 1e9:.0f} GB. Name a file as output, or give an aoi, "
                "or an array in Dask's chunks without min_area."
            )
        self._rasters = self._cells.empty(grid.rows, grid.columns)
        is_cut = metadata.outline is not None and grid.crs and not metadata.model.several_labels
        self._area = metadata.mapped_area() if is_cut else None
        self._hectares = np.zeros(len(metadata.model.classes))

    def write(self, batch: PredictedWindow) -> None:
        self._cells.put(self._rasters, batch)
        if self._area:
            hectares = self._area.hectares(batch.window)[batch.mask]
            self._hectares += np.bincount(batch.predictions.labels, hectares, len(self._hectares))

    def write_clear_dates(self, window: Window, mask: np.ndarray, counts: np.ndarray) -> None:
        self._cells.put_clear_dates(self._rasters, window, mask, counts)

    def finish(self, counts: ClassCounts) -> list[str]:
        pairs = zip(counts.counts.tolist(), self._hectares.tolist(), strict=True)
        totals = dict(zip(counts.classes.codes, pairs, strict=True)) if self._area else {}
        array = self._cells.as_data_array(self._rasters, self._destination.axes, totals)
        self._destination.results.append(array)
        return []


def _put(raster: np.ndarray, window: Window, mask: np.ndarray, values: np.ndarray) -> None:
    cells = np.moveaxis(raster[window.toslices()], -1, 0)
    for band, own in zip(cells, np.atleast_2d(values.T), strict=True):
        band[mask] = own


def _axes(
    grid: CellGrid, given: Sequence[dict[Any, np.ndarray]]
) -> tuple[dict[Any, np.ndarray], list[int]]:
    """The cells' centres along y and x, or nothing for a rotated grid, and for each axis 1, or -1
    if it runs against the grid's.

    If they are an input's pixels, they get its names, its order and its very numbers, by which
    xarray aligns.
    """
    a, b, c, d, e, f = grid.transform[:6]
    if b or d:
        return {}, [1, 1]
    y, x = f + e * (np.arange(grid.rows) + 0.5), c + a * (np.arange(grid.columns) + 0.5)
    for axes in (axes for axes in given if len(axes) == 2):
        found, directions = {}, []
        for (name, axis), centres, step in zip(axes.items(), (y, x), (e, a), strict=True):
            directions.append(-1 if (float(axis[-1]) - float(axis[0])) * step < 0 else 1)
            wanted = centres[:: directions[-1]]
            own = axis[np.abs(axis - wanted[0]).argmin() :][: len(wanted)]
            # Coordinates of 32 bits lie off their grid by up to their last digit.
            rounding = np.spacing(np.abs(axis).max()) if axis.dtype.kind == "f" else 0
            slack = np.clip(rounding / abs(step), _SAME_PLACE, _MOST_ROUNDING) * abs(step)
            if len(own) == len(wanted) and np.abs(own - wanted).max() <= slack:
                found[name] = own.copy()
        if len(found) == 2:
            return found, directions
    return {"y": y, "x": x}, [1, 1]
