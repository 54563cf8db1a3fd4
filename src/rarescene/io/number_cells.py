"""A table's column of measurements as numbers."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from rarescene.errors import InputError

_BLANKS = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "<null>"}
    | {"none", "nodata", "no data"}
)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_THOUSANDS_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_GROUPING = re.compile(r"(?<=\d)[ '’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_CELLS_SAMPLED = 200


def is_blank(cell: str) -> bool:
    """Whether a cell in a column of numbers stands for a missing value, as NA does."""
    return cell.lower() in _BLANKS


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, in any way of writing one, nor blank."""
    return not is_blank(cell) and _number(cell, {ord(","): None, ord("."): None}) is None


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether most of a column's cells that are not blank are numbers."""
    filled = list(filter(None, cells))
    sampled = filled[:: len(filled) // _CELLS_SAMPLED + 1]
    sampled = [cell for cell in sampled if not is_blank(cell)]
    return 2 * sum(map(is_word, sampled)) <= len(sampled)


def plain_numbers(cells: Sequence[str]) -> np.ndarray | None:
    """A column as float64 if every cell is empty or a number as programs write one."""
    with suppress(ValueError):
        return np.array([cell or "nan" for cell in cells] if "" in cells else cells, np.float64)
    return None


def parse_numbers(cells: Sequence[str], where: Callable[[int], str]) -> np.ndarray:
    """A column as float64, with NaN for blanks such as NA. `where` names a cell in messages."""
    if (plain := plain_numbers(cells)) is not None:
        return plain
    distinct = dict.fromkeys(cells)
    marks = _separators(list(distinct))
    numbers = {cell: np.nan if is_blank(cell) else _number(cell, marks) for cell in distinct}
    for cell, number in numbers.items():
        if number is None:
            raise InputError(
                f"{where(cells.index(cell))}: '{cell[:40]}' is not a number. Correct it, or leave "
                "the cell empty."
            )
    return np.fromiter(map(numbers.__getitem__, cells), np.float64, len(cells))


def _separators(cells: Sequence[str]) -> dict[int, str | None]:
    """The translation that leaves a column's numbers with a decimal point and nothing else.

    Commas separate thousands in a column with both 987 and 1,234. Points do in one with 1.234,5.
    """
    with_comma = [cell for cell in cells if "," in cell]
    if all(map(_THOUSANDS.fullmatch, with_comma)) and any(
        "." in cell or cell.count(",") > 1 or re.fullmatch(r"-?\d{3}", cell) for cell in cells
    ):
        by_points = any(cell.count(".") > 1 for cell in cells)
        if with_comma or not by_points:
            return {ord(","): None}
    with_point = [cell for cell in cells if "." in cell and not is_blank(cell)]
    if all(map(_THOUSANDS_BY_POINTS.fullmatch, with_point)):
        return {ord(","): ".", ord("."): None}
    return {ord(","): "."}


def _number(cell: str, marks: dict[int, str | None]) -> float | None:
    text = cell.translate(marks)
    with suppress(ValueError):
        return float(text)
    with suppress(ValueError):
        return float(_GROUPING.sub("", text).replace("−", "-"))
    return None
