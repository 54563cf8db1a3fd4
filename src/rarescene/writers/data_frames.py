"""Predictions as a DataFrame or GeoDataFrame, with the columns that their file would have."""

import re
import warnings
from collections.abc import Mapping
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from rarescene.classes import Classes
from rarescene.io.memory.stand_ins import stand_in_at
from rarescene.io.output_files.column_types import TypedColumns
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import distinct
from rarescene.mapping.images import PredictedImages
from rarescene.mapping.series_tables import PredictedSeries
from rarescene.mapping.summary import ClassCounts
from rarescene.notebook_extra import import_extra
from rarescene.samples import Predictions
from rarescene.writers.base import MapMetadata, PredictionMetadata, Writer
from rarescene.writers.feature_rows import ColumnWriter, TableMetadata
from rarescene.writers.kept_result import KeptResult
from rarescene.writers.patches import PatchWriter
from rarescene.writers.tables import masked_fields, prediction_headings
from rarescene.writers.zone_tables import ZoneWriter

Batch = TypeVar("Batch")

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,17}")


def _pandas() -> Any:
    return import_extra("pandas", "Returning a DataFrame", "name a file as output")


def _geopandas() -> Any:
    return import_extra("geopandas", "Returning a GeoDataFrame", "name a file as output")


def as_frame(columns: Mapping[str, np.ndarray], shapes: Any = None, crs: Any = None) -> Any:
    """A frame of columns in which masked values are missing. With `shapes`, a GeoDataFrame."""
    frame = _pandas().DataFrame({name: _column(own) for name, own in columns.items()})
    if shapes is None:
        return frame
    name = distinct([*columns, "geometry"])[-1]
    frame[name] = _geopandas().GeoSeries(shapes, crs=crs)
    return _geopandas().GeoDataFrame(frame, geometry=name)


def with_columns(given: Any, columns: Mapping[str, np.ndarray]) -> Any:
    """A copy of a user's frame, with further columns in the order of its rows."""
    frame = given.copy()
    # pandas warns of a frame that is built column by column, as one of many classes is.
    with warnings.catch_warnings(action="ignore", category=_pandas().errors.PerformanceWarning):
        for name, values in columns.items():
            frame[name] = _column(values)
    return frame


def _typed_labels(labels: np.ndarray, classes: Classes) -> np.ndarray:
    """A column of class names as whole numbers or booleans if every class is one, so that it can
    be compared with the user's own labels. pandas reads the column of a CSV in the same way."""
    if classes.several:
        return labels
    if all(map(_WHOLE_NUMBER.fullmatch, classes.names)):
        values = np.ma.filled(labels, "0").astype(np.int64)
    elif {name.casefold() for name in classes.names} == {"false", "true"}:
        values = np.char.lower(np.ma.getdata(labels).astype(str)) == "true"
    else:
        return labels
    return np.ma.array(values, mask=np.ma.getmaskarray(labels))


def _column(values: np.ndarray) -> Any:
    """The values in a type of pandas that can hold the masked ones as missing."""
    data, missing = np.ma.getdata(values), np.ma.getmaskarray(values)
    if not missing.any():
        return data
    if data.dtype.kind in "biu":
        column = _pandas().array(data)
        column[missing] = None
        return column
    data = data.copy() if data.dtype.kind in "fmM" else data.astype(object)
    data[missing] = None
    return data


class _SampleFrameWriter(Writer[Batch]):
    """Gathers a row for each image or sample."""

    def __init__(
        self, destination: KeptResult, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        super().__init__(destination, metadata, stack)
        _pandas()
        self.draft, self._destination, self._metadata = destination.path, destination, metadata
        self._batches: list[dict[str, np.ndarray]] = []

    def finish(self, counts: ClassCounts) -> list[str]:
        joined = {
            name: np.ma.concatenate([own[name] for own in self._batches])
            for name in self._batches[0]
        }
        label = prediction_headings(self._metadata)[0]
        joined[label] = _typed_labels(joined[label], self._metadata.model.classes)
        self._destination.results.append(as_frame(joined))
        return []

    def _fields(self, predictions: Predictions, errors: np.ndarray) -> TypedColumns:
        """The fields of predictions, masked in the rows that have an error."""
        fields = masked_fields(predictions, ~errors.astype(bool), self._metadata)
        return {name: fields[name] for name in prediction_headings(self._metadata)}


class ImageFrameWriter(_SampleFrameWriter[PredictedImages]):
    """Gathers each image's path, and its predictions or the reason why it could not be read."""

    def write(self, batch: PredictedImages) -> None:
        paths = np.array([str(image.path) for image in batch.images], object)
        errors = np.array([image.error for image in batch.images], object)
        self._batches.append(
            {"path": paths, **self._fields(batch.predictions, errors), "error": errors}
        )


class SeriesFrameWriter(_SampleFrameWriter[PredictedSeries]):
    """Gathers each sample's id, place and season, and its predictions or why it has none."""

    def write(self, batch: PredictedSeries) -> None:
        table, rows, errors = batch.table, batch.rows, np.array(batch.errors, object)
        self._batches.append(
            {
                "id": table.ids[rows],
                **dict(zip(table.axis_names, table.places[rows].T, strict=True)),
                "start_date": table.starts[rows],
                **self._fields(batch.predictions, errors),
                "clear_dates": table.clear_dates[rows],
                "error": errors,
            }
        )


class RowFrameWriter(ColumnWriter):
    """Gathers a table's rows. Those of a data frame keep its columns, types and index."""

    def __init__(self, destination: KeptResult, metadata: TableMetadata, stack: ExitStack) -> None:
        (_pandas if metadata.table.shapes is None else _geopandas)()
        super().__init__(destination, metadata, stack)
        self._destination = destination

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return nullcontext(destination.path)

    def _store(self, added: TypedColumns) -> None:
        label = next(iter(added))
        added[label] = np.ma.array(_typed_labels(added[label], self._metadata.model.classes))
        if stand_in := stand_in_at(self._metadata.table.source):
            frame = with_columns(stand_in.given, added)
        else:
            own = as_frame(self._own_columns(ignores_case=False), self._own.shapes, self._own.crs)
            frame = with_columns(own, added)
        self._destination.results.append(frame)


class ZoneFrameWriter(ZoneWriter):
    """Gathers the zones. Those of a data frame keep its columns, types and index."""

    def __init__(self, destination: KeptResult, metadata: MapMetadata, stack: ExitStack) -> None:
        _geopandas()
        super().__init__(destination, metadata, stack)
        self._destination, self._classes = destination, metadata.model.classes

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return nullcontext(destination.path)

    def _store(self, fields: dict[str, np.ndarray]) -> None:
        file = self._zones.file
        label = list(fields)[len(file.fields)]
        fields[label] = _typed_labels(fields[label], self._classes)
        if (stand_in := stand_in_at(file.layer.source)) is None:
            frame = as_frame(fields, file.geometries, file.layer.crs)
        else:
            frame = with_columns(stand_in.given, dict([*fields.items()][len(file.fields) :]))
            if not isinstance(frame, _geopandas().GeoDataFrame):
                frame = _geopandas().GeoDataFrame(
                    frame, geometry=file.geometries, crs=file.layer.crs
                )
        self._destination.results.append(frame)


class PatchFrameWriter(PatchWriter):
    """Gathers the patches, by way of a GeoPackage in the scratch folder."""

    def __init__(self, destination: KeptResult, metadata: MapMetadata, stack: ExitStack) -> None:
        _geopandas()
        scratch = replace(destination, path=destination.path.with_suffix(".gpkg"))
        super().__init__(scratch, metadata, stack)
        self._destination = destination

    def finish(self, counts: ClassCounts) -> list[str]:
        notices = super().finish(counts)
        frame = _geopandas().read_file(self.draft)
        frame["label"] = _column(_typed_labels(frame["label"].to_numpy(object), self._classes))
        self._destination.results.append(frame)
        return notices
