"""CSV files, workbooks and JSON lists of records, as columns of text under their headings."""

import csv
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any

from rarescene.errors import InputError, suggest
from rarescene.io.encoding import open_text
from rarescene.io.headings import KNOWN, plain
from rarescene.limits import MAX_LABEL_FEATURES
from rarescene.outputs import PathLike
from rarescene.spreadsheets import from_text
from rarescene.urls import name_of, suffix_of

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", *_WORKBOOKS, *_OTHER_WORKBOOKS})

_DELIMITERS = ",;\t|"
_LONGEST_CELL = 2**30  # the outline of a polygon soon passes the default of 131,072
_ROWS_SEARCHED = 50
_INVISIBLE_CHARACTERS = "\ufeff\u200b\u200e\u200f\u2060\x00\x1a"
_INVISIBLE = re.compile(f"[{_INVISIBLE_CHARACTERS}]")
_NEEDS_CLEANING = re.compile(f"[{_INVISIBLE_CHARACTERS}'#]")
_END_MARKER = "\uffff"  # a Unicode noncharacter, put after the text to detect an open quote
_FORMULA_ERRORS = {"#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!"}
_OPENS_A_LIST = re.compile(rb"[^{\[]*\[")
_RESAVE = "Save it as CSV UTF-8 or as .xlsx."

Row = tuple[int, list[str]]  # the number that an editor shows for the row, and its cells


@dataclass(frozen=True)
class Layout:
    """How to recognise a table's header."""

    key: Sequence[str]  # headings, of which the header has at least one
    description: str  # of the columns needed, for the error if there is no header


@dataclass(frozen=True)
class CsvHeader:
    """The header row of a CSV file."""

    line: int  # on which it starts, counted from 1
    headings: list[str]
    delimiter: str


@dataclass(frozen=True)
class TextTable:
    """A table as columns of text by heading, without its blank rows."""

    columns: dict[str, list[str]]
    rows: list[int]  # each row's number in the file, for messages
    repeated: frozenset[str] = frozenset()  # headings of columns that differ; the first is kept


def is_table(path: PathLike) -> bool:
    """Whether a file or URL is named like a CSV file or a workbook, or is a JSON list."""
    if name_of(path).upper().endswith("_MTL.TXT"):  # Landsat's metadata
        return False
    return suffix_of(path) in TABLE_SUFFIXES or _is_json_list(path)


def _is_json_list(path: PathLike) -> bool:
    """GeoJSON may end in .json too, but is never a list."""
    if suffix_of(path) != ".json" or not Path(path).is_file():
        return False
    with suppress(OSError), Path(path).open("rb") as file:
        return _OPENS_A_LIST.match(file.read(1024)) is not None
    return False


def is_text_table(path: PathLike) -> bool:
    """Whether the name is that of a table without sheets, such as a CSV file."""
    return is_table(path) and suffix_of(path) not in _WORKBOOKS + _OTHER_WORKBOOKS


def sheet_names(path: Path) -> list[str]:
    """The names of a workbook's sheets. Any other file has none."""
    if path.suffix.lower() not in _WORKBOOKS:
        return []
    with _opened_workbook(path) as book:
        return book.sheetnames


def read_table(path: Path, layout: Layout, sheet: str | None = None) -> TextTable:
    """Read a table, wherever its header is and whatever separates its cells.

    Text that is not Unicode is read with the encoding of `io.encoding.text_encoding`.
    """
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path}: this kind of workbook is not read. {_RESAVE}")
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, layout, sheet)
        if path.suffix.lower() == ".json":
            return _read_records(path, layout)
        return _read_text(path, layout)
    except OSError as error:
        raise _unreadable(path, error) from error


def read_headings(path: Path, layout: Layout, sheet: str | None = None) -> list[str]:
    """The header row of a table, without reading the rest. Empty if there is none, or if the file
    cannot be read, which `read_table` then reports."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        return []
    try:
        if path.suffix.lower() in _WORKBOOKS:
            with _opened_workbook(path) as book:
                chosen = _choose_sheet(path, book.worksheets, layout, sheet)
                return _find_header(_sheet_rows(chosen), layout)[1]
        if path.suffix.lower() == ".json":
            return list(_read_records(path, layout).columns)
        with open_text(path) as file:
            header = find_csv_header(file, layout)
    except (InputError, OSError, csv.Error) as error:
        if isinstance(error.__cause__, UnicodeError):  # no other layout would help
            raise
        return []
    return header.headings if header else []


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror}. Check the path.")


def find_csv_header(lines: Iterable[str], layout: Layout) -> CsvHeader | None:
    """The row near the top, and the delimiter, that give the most known headings.

    `lines` keep their line ends. Returns None if no row has one of the layout's key headings, and
    raises `csv.Error` for text that is no table.
    """
    copies = zip(_DELIMITERS, tee(lines, len(_DELIMITERS)), strict=True)
    headers = [
        CsvHeader(*_find_header(_text_rows(copy, delimiter), layout), delimiter)
        for delimiter, copy in copies
    ]
    best = max(headers, key=lambda header: _header_score(header.headings, layout))
    return best if best.headings else None


def _read_text(path: Path, layout: Layout) -> TextTable:
    try:
        with open_text(path) as file:
            header = find_csv_header(file, layout)
            if header is None:
                raise _no_header(path, layout)
            file.seek(0)
            rows = _text_rows(file, header.delimiter)
            return _collect(path, rows, (header.line, header.headings))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Check its quotation marks.") from error


def _text_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(
        chain(lines, ["\n", _END_MARKER]), delimiter=delimiter, skipinitialspace=True
    )
    number = 1
    for cells in reader:
        if cells != [_END_MARKER]:
            yield number, _clean_cells(cells)
        number = reader.line_num + 1


def _read_records(path: Path, layout: Layout) -> TextTable:
    """Read a JSON list of objects. A value that is not text becomes its JSON."""
    try:
        with open_text(path) as file:
            records = json.load(file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Export it again.") from error
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise InputError(f"{path} is not a list of records. Export it again, or give a CSV file.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not _header_score(keys, layout):
        raise InputError(f"{path} has no records with {layout.description}. Check the export.")
    rows = (_clean_cells([_json_cell(record.get(key)) for key in keys]) for record in records)
    return _collect(path, enumerate(rows, 1), (0, keys))


def _json_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _read_workbook(path: Path, layout: Layout, wanted: str | None) -> TextTable:
    with _opened_workbook(path) as book:
        sheet = _choose_sheet(path, book.worksheets, layout, wanted)
        return _collect(path, _sheet_rows(sheet), _find_header(_sheet_rows(sheet), layout))


@contextmanager
def _opened_workbook(path: Path) -> Iterator[Any]:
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
        raise _unreadable(path, error) from error
    except Exception as error:  # openpyxl passes on whatever zip and XML parsers raise
        raise InputError(f"{path} is not a readable workbook ({error}). {_RESAVE}") from error


def _choose_sheet(path: Path, sheets: list[Any], layout: Layout, wanted: str | None) -> Any:
    if wanted is None:
        choices = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    elif not (choices := [sheet for sheet in sheets if sheet.title == wanted]):
        hint = suggest(wanted, [sheet.title for sheet in sheets])
        raise InputError(f"{path} has no sheet '{wanted}'. {hint}")
    choices = [sheet for sheet in choices if _find_header(_sheet_rows(sheet), layout)[1]]
    if not choices:
        raise _no_header(path, layout)
    if len(choices) > 1:
        titles = ", ".join(sheet.title for sheet in choices)
        raise InputError(f"{path} has several sheets of labels: {titles}. Name one with --layer.")
    return choices[0]


def _sheet_rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state too small a range
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, _clean_cells(["" if value is None else str(value) for value in values])


def _clean_cells(cells: list[str]) -> list[str]:
    if not _NEEDS_CLEANING.search("".join(cells)):
        return list(map(str.strip, cells))
    cleaned = (from_text(_INVISIBLE.sub("", cell).strip()) for cell in cells)
    return ["" if cell in _FORMULA_ERRORS else cell for cell in cleaned]


def _header_score(cells: list[str], layout: Layout) -> int:
    """The number of known headings in a row, or 0 if it has none of the key headings.

    One key heading is not enough to find the header, since a title may hold that word too.
    """
    headings = {plain(cell) for cell in cells}
    return len(headings & {*KNOWN, *layout.key}) if headings.intersection(layout.key) else 0


def _find_header(rows: Iterable[Row], layout: Layout) -> Row:
    """The row near the top that is most like a header. It has no cells if none is."""
    top = islice((row for row in rows if any(row[1])), _ROWS_SEARCHED)
    likely = [row for row in top if _header_score(row[1], layout)]
    return max(
        likely,
        key=lambda row: (_header_score(row[1], layout), sum(map(bool, row[1]))),
        default=(0, []),
    )


def _no_header(path: Path, layout: Layout) -> InputError:
    return InputError(
        f"{path} has no header row with {layout.description}. Rename the columns, or add a header "
        "with commas, semicolons or tabs between its cells."
    )


def _collect(path: Path, rows: Iterable[Row], header: Row) -> TextTable:
    start, headings = header
    body: list[list[str]] = []
    numbers = []
    for number, cells in rows:
        if number <= start or not any(cells) or cells == headings:  # joined tables repeat headers
            continue
        if cells[-1].endswith(_END_MARKER):  # the cell has swallowed the rest of the file
            raise InputError(f"{path}, row {number}: a quotation mark is never closed. Close it.")
        if any(cells[len(headings) :]) and path.suffix.lower() not in _WORKBOOKS:
            raise InputError(
                f"{path}, row {number}: there are more cells than headings. Put quotation marks "
                "around text that holds the separator, or give every column a heading."
            )
        if len(body) == MAX_LABEL_FEATURES:
            raise InputError(f"{path} has more than {MAX_LABEL_FEATURES:,} rows. Use a sample.")
        body.append(cells)
        numbers.append(number)
    if not body:
        raise InputError(f"{path} has no rows under its header. Check that it was saved whole.")

    columns: dict[str, list[str]] = {}
    repeated = set()
    for index, heading in enumerate(headings):
        column = [cells[index] if index < len(cells) else "" for cells in body]
        if heading and columns.setdefault(heading, column) != column:
            if plain(heading) in KNOWN:
                raise InputError(
                    f"{path} has two columns called '{heading}'. Rename or remove one."
                )
            repeated.add(heading)
    return TextTable(columns, numbers, frozenset(repeated))
