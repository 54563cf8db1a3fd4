"""The categories of a column of words, and each row's code."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from rarescene.datasets.feature_tables.columns import Words
from rarescene.imagery import Categories
from rarescene.io.label_keys import TRUTH_VALUES, label_key, whole_number
from rarescene.io.nodata import SENTINELS
from rarescene.io.number_cells import is_blank

_LARGEST_CODE = 2**24  # float32 holds whole numbers exactly up to here
_ABBREVIATION = re.compile(r"[A-Z]{2}")


@dataclass(frozen=True, eq=False)
class CodedColumn:
    """A column as the codes of its categories."""

    categories: Categories
    codes: np.ndarray  # of each row. NaN for a blank, and for a category that is not among these


def code_column(
    column: Words,
    nodata: float | None,
    rows: np.ndarray | slice = slice(None),
    known: Collection[str] = (),
) -> CodedColumn:
    """Give a code to each category that occurs in some `rows`.

    Whole numbers are their own codes, false is 0 and true is 1. Other categories are counted from 1
    in sorted order, and named by their commonest spelling. `known` are the names of a model's.
    """
    uses = np.bincount(column.positions[rows], minlength=len(column.cells)).tolist()
    known_keys = set(map(label_key, known))
    used = [cell for cell, count in zip(column.cells, uses, strict=True) if count]
    blank = _blanks(column.cells, used, nodata, bool(known))
    keys = [label_key(cell) for cell in column.cells]
    names: dict[str, str] = {}
    for count, cell, key in sorted(zip(np.negative(uses), column.cells, keys, strict=True)):
        if count and key and (cell not in blank or key in known_keys):
            names.setdefault(key, key if whole_number(key) is not None else _tidied(cell))

    numbers = {key: code for key in names if (code := _own_code(key)) is not None}
    if len(numbers) == len(names) and not known_keys & names.keys():
        codes, names = numbers, {}
    elif names.keys() <= TRUTH_VALUES.keys():
        codes, names = {key: TRUTH_VALUES[key] for key in names}, {key: key for key in names}
    else:
        codes = {key: code for code, key in enumerate(sorted(names), 1)}
    categories = tuple(sorted((code, names.get(key)) for key, code in codes.items()))
    of_cell = np.array([codes.get(key, np.nan) for key in keys], float)
    return CodedColumn(categories, of_cell[column.positions])


def _tidied(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).split())


def _own_code(key: str) -> int | None:
    code = whole_number(key)
    return code if code is not None and abs(code) <= _LARGEST_CODE else None


def _blanks(
    cells: Collection[str], used: Collection[str], nodata: float | None, for_model: bool
) -> set[str]:
    """The cells that stand for a missing value.

    None is a category among words, as in none, slight and severe. NA is one among abbreviations of
    two capitals, as in EU, NA and SA. For a model, they are categories only if they were in
    training.
    """
    markers = () if nodata is not None and np.isnan(nodata) else (*SENTINELS, nodata)
    blank = {
        cell
        for cell in cells
        if is_blank(cell) or ((code := whole_number(cell)) is not None and code in markers)
    }
    others = [cell for cell in used if cell not in blank]
    if for_model or not others:
        return blank
    if all(map(_ABBREVIATION.fullmatch, others)):
        blank.discard("NA")
    if any(whole_number(cell) is None and cell.lower() not in TRUTH_VALUES for cell in others):
        blank -= {cell for cell in blank if cell.lower() == "none"}
    return blank
