"""Opening an xlsx workbook, choosing its sheet, and reading that sheet's rows."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rarescene.errors import InputError, suggest
from rarescene.io.header_rows import Layout, Row, find_header, known_headings
from rarescene.io.text_cells import clean_cells

RESAVE = "Save it as CSV UTF-8 or as .xlsx."


def unreadable(path: Path, error: OSError) -> InputError:
    """The error for a table that the system cannot open."""
    return InputError(f"Cannot read {path}: {error.strerror}. Check the path.")


@contextmanager
def opened_workbook(path: Path) -> Iterator[Any]:
    """Open a workbook to read the values of its cells."""
    import openpyxl

    try:
        with (
            warnings.catch_warnings(action="ignore"),  # about styles and other decoration
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
        ):
            yield book
    except InputError:
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise unreadable(path, error) from error
    except Exception as error:  # openpyxl passes on whatever zip and XML parsers raise
        raise InputError(f"{path} is not a readable workbook ({error}). {RESAVE}") from error


def choose_sheet(path: Path, sheets: list[Any], layout: Layout, wanted: str | None) -> Any:
    """The sheet of the `wanted` name, or else the only visible one with such a header."""
    if wanted is None:
        choices = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (choices := [sheet for sheet in sheets if sheet.title == wanted]):
        hint = suggest(wanted, [sheet.title for sheet in sheets])
        raise InputError(f"{path} has no sheet '{wanted}'. {hint}")
    headers = [(sheet, sheet_header(sheet, layout)[1]) for sheet in choices]
    choices = [sheet for sheet, cells in headers if known_headings(cells, layout)]
    choices = choices or [sheet for sheet, cells in headers if cells]
    if not choices:
        raise layout.not_found(path)
    if len(choices) > 1:
        titles = ", ".join(sheet.title for sheet in choices)
        raise InputError(f"{path} has several sheets of labels: {titles}. Name one with --layer.")
    return choices[0]


def sheet_header(sheet: Any, layout: Layout) -> Row:
    """A sheet's header row, which has no cells if there is none."""
    return find_header(sheet_rows(sheet), layout)[0]


def sheet_rows(sheet: Any) -> Iterator[Row]:
    """Yield each row's number, and its cells as cleaned text."""
    for number, values in stored_sheet_rows(sheet):
        yield number, clean_cells(["" if value is None else str(value) for value in values])


def stored_sheet_rows(sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    """Each row's number, and its cells in their own types."""
    sheet.reset_dimensions()  # some programs state too small a range
    return enumerate(map(list, sheet.iter_rows(values_only=True)), 1)
