"""A pandas DataFrame or a GeoDataFrame as a `ColumnTable`. Nothing here imports pandas."""

from functools import partial
from typing import Any

import numpy as np

from rarescene.io.column_tables import ColumnTable
from rarescene.io.headings import check_distinct
from rarescene.io.packed_columns import LazyColumns


def table_of_frame(frame: Any, source: str = "the data frame") -> ColumnTable:
    """The columns of a frame, with their types. Its index names the rows, and is no column."""
    names = [str(name).strip() for name in frame.columns]
    check_distinct(source, names)
    series = dict(zip(names, (column for _, column in frame.items()), strict=True))
    geometries = [name for name in names if series[name].dtype.name == "geometry"]
    shapes, crs = None, None
    if geometries:
        active = str(getattr(frame, "active_geometry_name", ""))
        geometry = series[active if active in geometries else geometries[0]].array
        shapes, crs = np.asarray(geometry), geometry.crs and geometry.crs.to_wkt()
    kept = [name for name in names if name not in geometries]
    return ColumnTable(
        source,
        LazyColumns({name: partial(_as_array, series[name]) for name in kept}),
        partial(_row_name, np.asarray(frame.index)),
        shapes,
        crs,
        frozenset(name for name in kept if series[name].dtype.name == "category"),
    )


def _row_name(labels: np.ndarray, index: int) -> str:
    return f"row {labels[index]}"


def _as_array(series: Any) -> np.ndarray:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return series.to_numpy()
    null = series.isna().to_numpy()
    if dtype.kind == "f":
        return series.to_numpy(getattr(dtype, "numpy_dtype", np.float64), na_value=np.nan)
    if dtype.kind in "iub" and hasattr(dtype, "numpy_dtype"):
        return np.ma.array(
            series.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)), mask=null
        )
    if dtype.kind == "M":  # with a time zone
        return series.to_numpy("datetime64[us]")
    cells = series.to_numpy(object, copy=True)
    cells[null] = None
    return cells
