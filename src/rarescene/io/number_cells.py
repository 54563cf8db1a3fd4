"""A table's column of measurements as numbers."""

import io
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from rarescene.errors import InputError
from rarescene.io.packed_columns import BETWEEN_CELLS

_BLANKS = frozenset(
    {"", "-", "--", "–", "—", ".", "?", "na", "n/a", "n.a.", "<na>", "nan", "null", "<null>"}
    | {"none", "nodata", "no data", "#n/a", "#div/0!", "#value!", "#num!"}
)
_AS_NAN = {case(blank): "nan" for blank in _BLANKS for case in (str.lower, str.upper, str.title)}
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_THOUSANDS_BY_POINTS = re.compile(r"[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?")
_GROUPING = re.compile(r"(?<=\d)[ '’\u00a0\u202f\u2009](?=\d{3}(?!\d))")
_DECIMAL_MARK = re.compile(r"[+-]?(?:0([.,])\d+|[\d.,]*\d([.,])(?:\d\d?|\d{4,}))")
_CELLS_SAMPLED = 200


def is_blank(cell: str) -> bool:
    """Whether a cell in a column of numbers stands for a missing value, as NA does."""
    return cell.strip().lower() in _BLANKS


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, in any way of writing one, nor blank."""
    if is_blank(cell) or _THOUSANDS.fullmatch(cell) or _THOUSANDS_BY_POINTS.fullmatch(cell):
        return False
    return _number(cell, {ord(","): "."}) is None


def holds_numbers(cells: Sequence[str]) -> bool:
    """Whether most of a column's cells that are not blank are numbers."""
    filled = list(filter(None, cells))
    sampled = filled[:: len(filled) // _CELLS_SAMPLED + 1]
    sampled = [cell for cell in sampled if not is_blank(cell)]
    return 2 * sum(map(is_word, sampled)) <= len(sampled)


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that a table's cells agree on. One before three digits does not tell."""
    found = filter(None, map(_DECIMAL_MARK.fullmatch, cells))
    marks = {match[1] or match[2] for match in found}
    return marks.pop() if len(marks) == 1 else None


def plain_numbers(joined: str, mark: str | None) -> np.ndarray | None:
    """The numbers of a packed column, if each cell is empty, NA or a number with the table's
    decimal `mark`. This is several times quicker than `parse_numbers`, which reads any other."""
    from arro3.core import DataType, Field, Schema
    from arro3.io import read_csv

    if any(character in joined for character in ('"', "\n", "\r", "." if mark == "," else ",")):
        return None
    text = f"\n{joined}\n".replace(BETWEEN_CELLS, "\n").replace(",", ".")
    for blank in ("\n\n", "\nNA\n"):  # twice, as neighbours share a line end
        text = text.replace(blank, "\nnan\n").replace(blank, "\nnan\n")
    schema, stream = Schema([Field("value", DataType.float64())]), io.BytesIO(text.encode())
    with suppress(Exception):  # arro3 has no class of its own for errors
        return read_csv(stream, schema, has_header=False).read_all()["value"].to_numpy()
    return None


def parse_numbers(
    cells: Sequence[str], where: Callable[[int], str], mark: str | None = None
) -> np.ndarray:
    """A column as float64, with NaN for blanks such as NA. `where` names a cell in messages.

    `mark` is the decimal mark of the rest of the table, which tells what 1,234 and 1.234 are.
    """
    filled = list(map(_AS_NAN.get, cells, cells))
    if mark != ",":
        with suppress(ValueError):
            return np.array(filled, np.float64)
    marks = _separators(filled, mark)
    with suppress(ValueError):
        plain = BETWEEN_CELLS.join(filled).translate(marks).split(BETWEEN_CELLS)
        return np.array(plain, np.float64).reshape(len(cells))
    distinct = dict.fromkeys(cells)
    numbers = {cell: np.nan if is_blank(cell) else _number(cell, marks) for cell in distinct}
    for cell, number in numbers.items():
        if number is None:
            raise InputError(
                f"{where(cells.index(cell))}: '{cell[:40]}' is not a number. Correct it, or leave "
                "the cell empty."
            )
    return np.fromiter(map(numbers.__getitem__, cells), np.float64, len(cells))


def _separators(cells: Sequence[str], mark: str | None) -> dict[int, str | None]:
    """The translation that leaves a column's numbers with a decimal point and no other mark.

    Commas separate thousands in a column with both 987 and 1,234. Points do in one with 1.234,5.
    """
    commas, points = ([cell for cell in cells if each in cell] for each in ",.")
    if all(map(_THOUSANDS_BY_POINTS.fullmatch, points)):
        is_certain = any("," in cell or cell.count(".") > 1 for cell in points)
        if is_certain or mark == ",":
            return {ord(","): ".", ord("."): None}
    if commas and all(map(_THOUSANDS.fullmatch, commas)):
        is_mixed = mark != "," and any(re.fullmatch(r"-?\d{3}", cell) for cell in cells)
        if mark == "." or points or is_mixed or any(cell.count(",") > 1 for cell in commas):
            return {ord(","): None}
    return {ord(","): "."}


def _number(cell: str, marks: dict[int, str | None]) -> float | None:
    text = cell.translate(marks)
    with suppress(ValueError):
        return float(text)
    text = _GROUPING.sub("", text).replace("\uff0e", ".").replace("−", "-")
    with suppress(ValueError):
        # A spreadsheet shows 0.12 as 12%, and exports what it shows.
        return float(f"{text[:-1].strip()}e-2" if text.endswith("%") else text)
    return None
