"""Giving a column of cells the one type that holds them all, for formats whose columns have types.

A typed column is a masked array of numbers, booleans or datetime64. Or it holds objects: text, or
else times with a time zone, which NumPy lacks.
"""

import datetime
import json
import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

TypedColumns = dict[str, np.ma.MaskedArray]  # by heading

_MOST_DIGITS = 15  # that a float always keeps
# Without a leading zero or a plus, as ids and telephone numbers have. 12E3 is more likely an id.
_WHOLE = r"0|-?[1-9]\d*"
_DECIMAL = r"-?(?:0|[1-9]\d*)(?:\.\d+(?:[eE][+-]?\d+)?|[eE][+-]\d+)?"
_ALL_WHOLE, _ALL_DECIMAL = (re.compile(rf"(?:(?:{each})\n)*+") for each in (_WHOLE, _DECIMAL))


def column_of_text(cells: Sequence[str]) -> np.ma.MaskedArray:
    """A CSV's column as numbers, if that loses nothing, or else as text."""
    texts = np.array(cells, object)
    empty = texts == ""
    filled = texts[~empty].tolist()
    lines = "\n".join([*filled, ""])
    if filled and lines.count("\n") == len(filled):
        if _ALL_WHOLE.fullmatch(lines) and max(map(len, filled)) < 21:
            if (whole := _whole_numbers(list(map(int, filled)))) is not None:
                return _masked(whole, empty)
        elif _ALL_DECIMAL.fullmatch(lines):
            numbers = np.array(filled, np.float64)
            if _are_kept(filled, numbers):
                return _masked(numbers, empty)
    return np.ma.array(texts, mask=empty)


def column_of_objects(cells: Sequence[object]) -> np.ma.MaskedArray:
    """A column of Python's values, with None for an empty cell. Mixed kinds become text."""
    empty = np.array([cell is None or cell != cell for cell in cells], bool)  # NaN and NaT too
    filled: list = [cell for cell, is_empty in zip(cells, empty, strict=True) if not is_empty]
    kinds = set(map(type, filled))
    if kinds == {bool}:
        return _masked(np.array(filled, bool), empty)
    if kinds == {int} and (whole := _whole_numbers(filled)) is not None:
        return _masked(whole, empty)
    if float in kinds and kinds <= {int, float} and all(float(cell) == cell for cell in filled):
        return _masked(np.array(filled, np.float64), empty)
    if kinds == {Decimal}:
        texts = ["" if cell is None else f"{cell:f}" for cell in cells]
        return column_of_text(texts)
    if kinds == {datetime.date}:
        return _masked(np.array(filled, "datetime64[D]"), empty)
    if kinds and all(issubclass(kind, datetime.date) for kind in kinds):
        zoned = {getattr(cell, "tzinfo", None) is not None for cell in filled}
        if len(zoned) == 1:
            return _masked(np.array(filled, object if True in zoned else "datetime64[us]"), empty)
    return _masked(np.array(list(map(cell_text, filled)), object), empty)


def has_time_zones(column: np.ma.MaskedArray) -> bool:
    """Whether a typed column holds times with a time zone."""
    return column.dtype == object and isinstance(
        next(iter(column.compressed()), None), datetime.datetime
    )


def in_utc(column: np.ma.MaskedArray) -> np.ma.MaskedArray:
    """A column of times with time zones, as datetime64 in UTC."""
    times = [time.astimezone(datetime.UTC).replace(tzinfo=None) for time in column.compressed()]
    return _masked(np.array(times, "datetime64[us]"), np.ma.getmaskarray(column))


def cell_text(cell: object) -> str:
    """Any value as text: times in ISO 8601, bytes in hexadecimal, and lists as JSON."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, datetime.date | datetime.time):
        return cell.isoformat()
    if isinstance(cell, bytes):
        return cell.hex()
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return "" if cell is None else str(cell)


def python_cells(column: np.ma.MaskedArray) -> list[object]:
    """A typed column's cells as Python's values, with None for an empty one."""
    if column.dtype.kind == "f" and column.itemsize < 8:  # or 0.1 would be 0.10000000149
        return column.astype(str).astype(np.float64).tolist()
    return column.tolist()


def _whole_numbers(numbers: Sequence[int]) -> np.ndarray | None:
    fits = np.iinfo(np.int64).min <= min(numbers) and max(numbers) <= np.iinfo(np.int64).max
    return np.array(numbers, np.int64) if fits else None


def _are_kept(texts: Sequence[str], numbers: np.ndarray) -> bool:
    """Whether floats keep every digit, and keep apart what differed, as plots 1.1 and 1.10 do."""
    long = (at for at, text in enumerate(texts) if len(text) > _MOST_DIGITS)
    return (
        np.isfinite(numbers).all()
        and all(Decimal(texts[at]) == Decimal(repr(float(numbers[at]))) for at in long)
        and len(set(texts)) == len(np.unique(numbers))
    )


def _masked(filled: np.ndarray, empty: np.ndarray) -> np.ma.MaskedArray:
    """A column that has the `filled` values wherever the mask `empty` is false."""
    values = np.zeros(len(empty), filled.dtype)
    values[~empty] = filled
    return np.ma.array(values, mask=empty)
