"""Writing a table of features with its predictions in typed columns: Parquet or GeoPackage."""

from contextlib import AbstractContextManager, ExitStack
from pathlib import Path

import numpy as np
import shapely

from rarescene.errors import OutputError
from rarescene.io.crs import LON_LAT
from rarescene.io.output_files.column_types import TypedColumns, has_time_zones, in_utc
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.fields import distinct
from rarescene.io.output_files.vector_layer import MOST_FIELDS, VectorLayer, geometry_type
from rarescene.notices import warning
from rarescene.writers.feature_rows import TITLE, ColumnWriter, TableMetadata


class ParquetWriter(ColumnWriter):
    """Writes Parquet, or GeoParquet if the table has a geometry."""

    def _store(self, added: TypedColumns) -> None:
        from rarescene.io.output_files import parquet

        own = self._own
        if (table := own.arrow) is None:
            table = parquet.arrow_table(self._own_columns(ignores_case=False))
            if own.shapes is not None:
                table = parquet.with_geometry(table, self._geometry_heading, own.shapes, own.crs)
        parquet.write_parquet(parquet.with_columns(table, added), self.draft)


class LayerWriter(ColumnWriter):
    """Writes the layer `predictions`, with the table's geometry, or points from its coordinates."""

    def __init__(self, destination: Destination, metadata: TableMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        if (width := len(self._own.headings) + len(self._added.names)) > MOST_FIELDS:
            raise OutputError(
                f"{self._output} would have {width:,} fields, and a GeoPackage holds "
                f"{MOST_FIELDS:,}. Write a .csv or a .parquet instead."
            )

    def _open_draft(self, destination: Destination) -> AbstractContextManager[Path]:
        return destination.layers_draft(TITLE)

    def _store(self, added: TypedColumns) -> None:
        fields: dict[str, np.ndarray] = {**self._own_columns(ignores_case=True), **added}
        zoned = [name for name, values in fields.items() if has_time_zones(np.ma.asarray(values))]
        fields |= {name: in_utc(np.ma.asarray(fields[name])) for name in zoned}
        *_, key, geometry = distinct(
            [*fields, self._own.key[0] if self._own.key else "fid", "geom"]
        )
        if self._own.key:
            fields[key] = self._own.key[1]
        shapes, crs = self._shapes()
        kind = None if shapes is None else geometry_type(shapes)
        layer = VectorLayer(self.draft, TITLE, kind, crs, key, geometry, in_utc=zoned)
        layer.append(shapes, fields)
        layer.check()

    def _shapes(self) -> tuple[np.ndarray | None, str | None]:
        if self._own.shapes is not None:
            return self._own.shapes, self._own.crs
        rows, source = self._metadata.rows, self._metadata.table.source
        if rows.coordinates is None:
            self._notices.append(f"{source} has no coordinates, so the layer has no geometry.")
            return None, None
        placed = np.isfinite(rows.coordinates).all(axis=1)
        points = np.full(len(rows), None)
        points[placed] = shapely.points(rows.coordinates[placed])
        crs = rows.crs.to_wkt() if rows.crs else LON_LAT if rows.in_degrees else None
        if crs is None:
            self._notices.append(
                f"{source} does not say which coordinate system it is in, so the points have none. "
                "Assign it in your GIS."
            )
        if unplaced := np.count_nonzero(~placed):
            self._notices.append(
                warning(f"{unplaced:,} of {len(rows):,} rows have no coordinates, and so no point.")
            )
        return points, crs
