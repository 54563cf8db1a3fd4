"""Writing CSV that a spreadsheet opens as text, whatever users called their files and classes."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
# Also as other countries and programs write them, and the dashes that stand for a missing one.
_NUMBER = re.compile(r"[+-]?(?:[.,]?\d[\d.,]*+(?:[eE][+-]?\d+)?%?|(?i:inf|nan))|--?")
_ANY_FORMULA = re.compile(rf"\0(?=['=+\-@\t\r])(?!(?:{_NUMBER.pattern})\0)")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else cell


def from_text(cell: str) -> str:
    """The inverse of `as_text`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


@contextmanager
def csv_rows(path: Path, header: Iterable[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yield a function that appends a row. None is an empty cell."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)

        def write(row: Iterable[object]) -> None:
            cells: list[Any] = list(row)
            if line := _plain_line(cells):
                file.write(line + writer.dialect.lineterminator)
            else:
                writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)

        write(header)
        yield write


def _plain_line(cells: list[Any]) -> str | None:
    """A row as a line of CSV, if it is all text that needs neither quotes nor an apostrophe. Most
    rows are, and this is several times quicker than looking at each cell."""
    try:
        marked = "\0".join(["", *cells, ""])
    except TypeError:
        return None
    if any(mark in marked for mark in ',"\r\n') or marked.count("\0") != len(cells) + 1:
        return None
    return None if _ANY_FORMULA.search(marked) else marked[1:-1].replace("\0", ",")
