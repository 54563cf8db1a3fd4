"""Telling rarescene's tables and layers from a user's by their content, where no checksum is kept.

The columns must be exactly those of an output. A label that somebody has entered or corrected gives
itself away, since it no longer agrees with the figures in its row.
"""

import csv
import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from rarescene.io.output_files.checksums import Provenance
from rarescene.io.output_files.fields import class_field
from rarescene.spreadsheets import from_text

Row = dict[str, Any]

_EACH, _COPY = r"(?:\0{}_[^\0]*)+", r"(?:_\d+)*"
_ONE_OR_SEVERAL = r"\0(?:label\0code\0confidence|labels)\0novelty" + _EACH.format("p")
_SETS = r"(?:\0possible\0possible_count)?"
# For each kind of output, a pattern of its column names, each with a NUL before it.
_COLUMNS = {
    # A CSV of images, or of the samples of a table of series.
    "images": r"\0(?:path|id\0(?:longitude\0latitude|x\0y)\0start_date)"
    + rf"\0(?:label\0confidence|labels){_EACH.format('p')}\0novelty{_SETS}"
    + r"(?:\0clear_dates)?\0error",
    "cells": _ONE_OR_SEVERAL + _SETS,
    "photos": rf"\0path{_ONE_OR_SEVERAL}{_SETS}\0error",
    "samples": rf"\0id\0start_date{_ONE_OR_SEVERAL}{_SETS}\0clear_dates\0error",
    "patches": r"\0label\0code\0cells\0hectares",
    "zones": rf".*?(?P<own>(?:\0label{_COPY}\0code{_COPY})?\0mapped_share{_COPY}\0mapped_ha{_COPY}"
    + rf"{_EACH.format('share')}{_EACH.format('ha')})",
    "points": r"\0id\0label\0(?:longitude\0latitude|x\0y)\0stratum\0weight\0stratum_ha\0map_digest",
    "predictions": r"(?!)",  # a user's own columns may have been edited, so only a checksum tells
    "strata": r"\0name\0code\0cell_size\0cells\0hectares\0points\0map_digest",
}
LAYERS = tuple(kind for kind in _COLUMNS if kind != "images")
_SIX_DECIMALS = re.compile(r"(-?\d+\.\d{6}|nan|inf)?")


def provenance_of_table(path: Path) -> Provenance:
    """Tell who wrote a CSV table."""
    try:
        with path.open(encoding="utf-8", newline="") as file:
            rows = ([from_text(cell) for cell in row] for row in csv.reader(file))
            header = next(rows, [])
            kind = "images" if _match("images", header) else "zones"
            return provenance_of_rows(kind, header, rows)
    except (UnicodeError, csv.Error):
        return Provenance.FOREIGN


def provenance_of_rows(
    kind: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Provenance:
    """Tell who wrote the rows of a table of `images`, or of one of LAYERS.

    `columns` leaves out the key and the geometry.
    """
    if not (match := _match(kind, columns)):
        return Provenance.FOREIGN
    own = match["own"].split("\0")[1:] if kind == "zones" else columns
    checks = _checks(kind, own)
    try:
        named = (dict(zip(columns, row, strict=True)) for row in rows)
        unchanged = all(check(row) for row in named for check in checks)
    except (ValueError, TypeError):  # a missing cell, or text in the place of a number
        unchanged = False
    return Provenance.UNCHANGED if unchanged else Provenance.CHANGED


def _match(kind: str, columns: Sequence[str]) -> re.Match[str] | None:
    return re.fullmatch(_COLUMNS[kind], "".join(f"\0{name}" for name in columns), re.DOTALL)


def _checks(kind: str, columns: Sequence[str]) -> list[Callable[[Row], bool]]:
    checks: list[Callable[[Row], bool]] = []
    if kind == "points":
        checks.append(lambda row: not row["label"])
    if kind == "images":  # a spreadsheet drops the zeros at the end of a number
        figures = [name for name in columns if name.startswith(("p_", "novelty"))]
        checks.append(lambda row: all(_SIX_DECIMALS.fullmatch(row[name]) for name in figures))
    if "error" in columns:
        checks.append(lambda row: bool(row["error"]) == (row["novelty"] in ("", None)))
    if "labels" in columns:
        checks.append(_labels_follow_thresholds(columns))
    elif "confidence" in columns:
        checks.append(_label_has("label", "p_", columns, lambda row: row["confidence"]))
    elif kind == "zones" and columns[0].startswith("label"):
        shares = [name for name in columns if name.startswith("share_")]

        def largest(row: Row) -> float:
            return max(float(row[name]) for name in shares)

        checks.append(_label_has(columns[0], "share_", columns, largest))
    elif kind == "patches":
        labels: dict[Any, Any] = {}
        codes: dict[Any, Any] = {}
        checks.append(lambda row: labels.setdefault(row["code"], row["label"]) == row["label"])
        checks.append(lambda row: codes.setdefault(row["label"], row["code"]) == row["code"])
    return checks


def _columns_of(prefix: str, columns: Sequence[str]) -> Callable[[str], list[str]]:
    """Return a function from a class's name to its column, or to several where names clash."""

    @cache
    def find(name: str) -> list[str]:
        pattern = re.escape(class_field(prefix, name)) + _COPY
        return [each for each in columns if each == prefix + name or re.fullmatch(pattern, each)]

    return find


def _label_has(
    field: str, prefix: str, columns: Sequence[str], figure: Callable[[Row], Any]
) -> Callable[[Row], bool]:
    """Return a check that a row's figure, such as its confidence, is in its label's column."""
    columns_of = _columns_of(prefix, columns)
    first = next(name for name in columns if name.startswith(prefix))

    def check(row: Row) -> bool:
        if not row[field]:
            return row[first] in ("", None)
        return any(float(row[name]) == float(figure(row)) for name in columns_of(row[field]))

    return check


def _labels_follow_thresholds(columns: Sequence[str]) -> Callable[[Row], bool]:
    """Return a check that no row has a label that another lacks at no lower a probability."""
    columns_of = _columns_of("p_", columns)
    lowest_with = {name: math.inf for name in columns if name.startswith("p_")}
    highest_without = dict.fromkeys(lowest_with, -math.inf)

    def check(row: Row) -> bool:
        if row["novelty"] in ("", None):
            return not row["labels"]
        names = next(csv.reader([row["labels"] or ""], delimiter=";", skipinitialspace=True), [])
        if not all(map(columns_of, names)):
            return False
        present = {columns_of(name)[0] for name in names}
        for name in lowest_with:
            if name in present:
                lowest_with[name] = min(lowest_with[name], float(row[name]))
            else:
                highest_without[name] = max(highest_without[name], float(row[name]))
        return all(highest_without[name] < lowest for name, lowest in lowest_with.items())

    return check
