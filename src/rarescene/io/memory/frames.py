"""The contents of a data frame, in the forms that the readers of tables and layers return."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from rarescene.errors import InputError
from rarescene.io.headings import check_distinct

_ROWS_AT_ONCE = 2**14


def is_geo(frame: Any) -> bool:
    """Whether a data frame is a GeoDataFrame that still has its geometry."""
    return hasattr(type(frame), "active_geometry_name") and frame.active_geometry_name in frame


def heading_text(key: Any) -> str:
    """A column's key, which may be a number or have several levels, as a file's heading."""
    return "_".join(filter(None, map(str, key))) if isinstance(key, tuple) else str(key)


def with_plain_columns(given: Any, name: str) -> Any:
    """A frame with its headings as text, and with any named index as columns, as in a file."""
    levels = [level for level in given.index.names if level is not None and level not in given]
    frame = given.reset_index(levels) if levels else given.copy(deep=False)
    frame.columns = list(map(heading_text, frame.columns))
    check_distinct(name, frame.columns)
    if not len(frame):
        raise InputError(f"There are no rows in {name}. Check how they were selected.")
    return frame


def text_rows(frame: Any) -> Iterator[tuple[int, list[str]]]:
    """Each row's number, and its cells as a CSV file would have them. The number is the row's in
    the index, or its position if the index has no such numbers."""
    index = frame.index
    has_numbers = index.dtype.kind in "iu" and index.is_unique and index.min() >= 0
    numbers = iter(index.tolist() if has_numbers else range(len(frame)))
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        columns = [_texts(part[heading]).tolist() for heading in part]
        yield from ((next(numbers), list(cells)) for cells in zip(*columns, strict=True))


def frame_digest(frame: Any) -> str:
    """The SHA-256 of a frame's headings and cells."""
    digest = hashlib.sha256(ascii(list(frame)).encode())
    for _, cells in text_rows(frame):
        digest.update(ascii(cells).encode())
    return digest.hexdigest()


def layer_fields(frame: Any) -> tuple[dict[str, np.ndarray], dict[str, str]]:
    """The columns beside the geometries, and their types, as pyogrio reads those of a layer:
    whole numbers are floats if any is missing, and other cells are text or None."""
    fields, dtypes = {}, {}
    for heading, column in frame.items():
        if column.dtype.name == "category":
            column = column.astype(column.dtype.categories.dtype if not column.hasnans else object)
        if column.dtype.name == "geometry":
            continue
        dtype = getattr(column.dtype, "numpy_dtype", column.dtype)
        is_rounded = dtype.kind in "iu" and column.hasnans and (column.abs() >= 2**53).any()
        if dtype.kind in "biuf" and not is_rounded:
            fields[heading] = (
                column.to_numpy(float, na_value=np.nan)
                if column.hasnans
                else column.to_numpy(dtype)
            )
            dtypes[heading] = dtype.name
        elif dtype.kind == "M":
            fields[heading] = column.dt.tz_localize(None).to_numpy("datetime64[ms]")
            dtypes[heading] = "datetime64[ms]"
        else:
            fields[heading] = np.where(column.isna(), None, _texts(column))  # type: ignore[call-overload]
            dtypes[heading] = "object"
    return fields, dtypes


def _texts(column: Any) -> np.ndarray:
    return np.where(column.isna(), "", column.astype(str).to_numpy(object))
