"""Cleaning the cells of a table's row."""

import re

from rarescene.spreadsheets import from_text

_INVISIBLE_CHARACTERS = "\ufeff\u200b\u200e\u200f\u2060\x00\x1a"
_INVISIBLE = re.compile(f"[{_INVISIBLE_CHARACTERS}]")
_NEEDS_CLEANING = re.compile(f"[{_INVISIBLE_CHARACTERS}'#]")
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}


def clean_cells(cells: list[str]) -> list[str]:
    """The cells without spaces around them, invisible characters and a spreadsheet's errors."""
    if not _NEEDS_CLEANING.search("".join(cells)):
        return list(map(str.strip, cells))
    cleaned = (from_text(_INVISIBLE.sub("", cell).strip()) for cell in cells)
    return ["" if cell in _FORMULA_ERRORS else cell for cell in cleaned]
