"""Writing a row for each zone, as a CSV table or a GeoPackage layer.

A row has the zone's own fields, its majority class, and the share and area of each class.
"""

from abc import abstractmethod
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np

from rarescene.errors import OutputError
from rarescene.formatting import listed
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import distinct
from rarescene.io.output_files.vector_layer import MOST_FIELDS, VectorLayer, geometry_type
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import PredictedWindow
from rarescene.postprocess.zonal_statistics import ZonalStatistics
from rarescene.spreadsheets import csv_rows
from rarescene.writers.base import MapMetadata, Writer

_ROWS_AT_ONCE = 4096


class ZoneWriter(Writer[PredictedWindow]):
    """Base class that sums windows over the zones. A subclass stores the finished fields."""

    def __init__(self, destination: Destination, metadata: MapMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        assert metadata.zones is not None
        self._zones = metadata.zones
        self._statistics = ZonalStatistics(self._zones, metadata.model, metadata.grid)
        self._names = [*self._zones.file.fields, *self._statistics.field_names()]
        self.draft = stack.enter_context(self._open_draft(destination))

    def write(self, batch: PredictedWindow) -> None:
        self._statistics.add(batch)

    def finish(self, counts: ClassCounts) -> list[str]:
        names = distinct(self._names)
        columns = [*self._zones.file.fields.values(), *self._statistics.columns()]
        self._store(dict(zip(names, columns, strict=True)))
        notices = self._zones.notices + self._statistics.notices()
        pairs = zip(self._names, names, strict=True)
        if renamed := [f"{old} is {new}" for old, new in pairs if old != new]:
            notices.append(f"The zones have fields of these names, so the new {listed(renamed)}.")
        return notices

    @abstractmethod
    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        """Ask the destination for the kind of draft that this format needs."""

    @abstractmethod
    def _store(self, fields: dict[str, np.ndarray]) -> None:
        """Write the fields to the draft. Masked values are nulls."""


class ZoneTableWriter(ZoneWriter):
    """Writes the zones as a CSV table, without their geometry."""

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return destination.table_draft(with_checksum=True)

    def _store(self, fields: dict[str, np.ndarray]) -> None:
        with csv_rows(self.draft, fields) as write_row:
            for start in range(0, len(self._zones), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                for row in zip(*(_cells(values[rows]) for values in fields.values()), strict=True):
                    write_row(row)


class ZoneLayerWriter(ZoneWriter):
    """Writes the layer `zones`, with the geometry and coordinate system of the user's file."""

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        if len(self._names) > MOST_FIELDS:
            raise OutputError(
                f"The zones would have {len(self._names):,} fields, and a GeoPackage holds "
                f"{MOST_FIELDS:,}. Write a .csv instead."
            )
        return destination.layers_draft("zones")

    def _store(self, fields: dict[str, np.ndarray]) -> None:
        file = self._zones.file
        kind = geometry_type(file.geometries)
        *_, key, geometry = distinct([*fields, "fid", "geom"])
        layer = VectorLayer(self.draft, "zones", kind, file.layer.crs, file.key or key, geometry)
        layer.append(file.geometries, fields)
        layer.check()


def _cells(values: np.ndarray) -> list[object]:
    """Return a column's cells as NumPy scalars: as a Python float, float32 0.1 is 0.10000000149."""
    pairs = zip(np.ma.getdata(values), np.ma.getmaskarray(values), strict=True)
    return [None if missing else value for value, missing in pairs]
