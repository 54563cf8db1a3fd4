"""Writing an xlsx workbook of one sheet, in which text stays text and numbers stay numbers."""

import datetime
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

from rarescene.io.output_files.column_types import cell_text

MOST_ROWS, MOST_COLUMNS, LONGEST_TEXT = 1_048_575, 16_384, 32_767  # Excel's, under a header
_EXACT = 10**15  # Excel keeps 15 digits
_FIRST_YEAR = 1900  # of Excel's calendar


class TextTooLong(Exception):
    """A cell has more characters than Excel holds. openpyxl would cut it short in silence."""


@contextmanager
def sheet_rows(path: Path, title: str) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that appends a row of Python's values. The first row stays in view."""
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(title)
    sheet.freeze_panes = "A2"
    try:
        yield lambda row: sheet.append([_cell(sheet, value) for value in row])
    except BaseException:
        sheet.close()  # its rows are in a temporary file
        raise
    book.save(path)


def _cell(sheet: Any, value: object) -> object:
    if value is None or _is_held(value):
        return value
    text = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", cell_text(value))
    if len(text) > LONGEST_TEXT:
        raise TextTooLong
    if not text.startswith(("=", "#")):
        return text
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # and neither a formula nor an error
    return cell


def _is_held(value: object) -> bool:
    """Whether Excel has a type, other than text, that holds this value unchanged."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < _EXACT
    if isinstance(value, datetime.date | datetime.time):
        is_local = getattr(value, "tzinfo", None) is None
        return is_local and getattr(value, "year", _FIRST_YEAR) >= _FIRST_YEAR
    return isinstance(value, datetime.timedelta)
