"""A table's column of measurements as numbers."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from rarescene.errors import InputError

_BLANKS = frozenset({"", "-", "--", "na", "n/a", "null", "none", "nodata"})
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_CELLS_SAMPLED = 200


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether most of a column's cells that are not blank are numbers."""
    filled = list(filter(None, cells))
    sampled = filled[:: len(filled) // _CELLS_SAMPLED + 1]
    sampled = [cell for cell in sampled if cell.lower() not in _BLANKS]
    return 2 * sum(_number(cell, "") is not None for cell in sampled) >= len(sampled)


def parse_numbers(cells: Sequence[str], where: Callable[[int], str]) -> np.ndarray:
    """A column as float64, with NaN for blanks such as NA. `where` names a cell in messages."""
    with suppress(ValueError):
        return np.array([cell or "nan" for cell in cells], np.float64)
    distinct = dict.fromkeys(cells)
    comma = "" if _separates_thousands(list(distinct)) else "."
    numbers = {
        cell: np.nan if cell.lower() in _BLANKS else _number(cell, comma) for cell in distinct
    }
    for cell, number in numbers.items():
        if number is None:
            raise InputError(
                f"{where(cells.index(cell))}: '{cell[:40]}' is not a number. Correct it, or leave "
                "the cell empty."
            )
    return np.fromiter(map(numbers.__getitem__, cells), np.float64, len(cells))


def _separates_thousands(cells: Sequence[str]) -> bool:
    """Whether commas separate thousands, as in a column with both 987 and 1,234."""
    if not all(_THOUSANDS.fullmatch(cell) for cell in cells if "," in cell):
        return False
    return any(
        "." in cell or cell.count(",") > 1 or re.fullmatch(r"-?\d{3}", cell) for cell in cells
    )


def _number(cell: str, comma: str) -> float | None:
    try:
        return float(cell.replace(",", comma).replace("−", "-"))
    except ValueError:
        return None
