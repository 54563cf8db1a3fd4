"""CSV files, workbooks and JSON lists of records, as columns of text under their headings."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, tee
from pathlib import Path
from typing import Any

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.encoding import open_text
from rarescene.io.header_rows import Layout, Row, find_header
from rarescene.io.headings import KNOWN, plain, repeated_heading_error
from rarescene.io.memory.frames import text_rows
from rarescene.io.memory.stand_ins import frame_at
from rarescene.io.packed_columns import LazyColumns, PackedCells
from rarescene.io.text_cells import clean_cells
from rarescene.io.workbooks import (
    RESAVE,
    choose_sheet,
    opened_workbook,
    sheet_header,
    sheet_rows,
    stored_sheet_rows,
    unreadable,
)
from rarescene.limits import MAX_LABEL_FEATURES
from rarescene.outputs import PathLike
from rarescene.urls import name_of, suffix_of

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_WORKBOOKS = (".xls", ".xlsb", ".ods", ".numbers")
TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".txt", *_WORKBOOKS, *_OTHER_WORKBOOKS})

_DELIMITERS = ",;\t|"
_LONGEST_CELL = 2**30  # the outline of a polygon soon passes the default of 131,072
_MOST_CELLS = 50_000_000
_END_MARKER = "\uffff"  # a Unicode noncharacter, put after the text to detect an open quote
_OPENS_A_LIST = re.compile(rb"[^{\[]*\[")

# Reads a file again, and yields each row's number and its cells as they are stored.
_StoredRows = Callable[[], Iterator[tuple[int, list[Any]]]]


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


@dataclass(frozen=True, eq=False)
class PackedTable:
    """A table whose columns are unpacked when they are looked up. Fields without a comment are as
    in `TextTable`."""

    columns: Mapping[str, list[str]]
    rows: list[int]
    repeated: frozenset[str]
    # Reads the file again, and yields the header and then each row, with cells as they are stored.
    as_written: Callable[[], Iterator[list[Any]]]
    delimiter: str | None  # of a CSV file
    joined: Callable[[str], str]  # from a heading to its column, as in `PackedCells.joined`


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
    with opened_workbook(path) as book:
        return book.sheetnames


def read_table(path: Path, layout: Layout, sheet: str | None = None) -> TextTable:
    """Read a table, wherever its header is and whatever separates its cells.

    Text that is not Unicode is read with the encoding of `io.encoding.text_encoding`.
    """
    table = read_packed_table(path, layout, sheet)
    return TextTable(dict(table.columns), table.rows, table.repeated)


def read_packed_table(path: Path, layout: Layout, sheet: str | None = None) -> PackedTable:
    """Read a table as `read_table` does, into about as much memory as its text takes."""
    if (frame := frame_at(path)) is not None:
        return _read_frame(path, frame, layout)
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise InputError(f"{path}: this kind of workbook is not read. {RESAVE}")
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _read_workbook(path, layout, sheet)
        if path.suffix.lower() == ".json":
            return _read_records(path, layout)
        return _read_text(path, layout)
    except OSError as error:
        raise unreadable(path, error) from error


def read_headings(path: Path, layout: Layout, sheet: str | None = None) -> list[str]:
    """The header row of a table, without reading the rest. Empty if there is none, or if the file
    cannot be read, which `read_table` then reports."""
    if (frame := frame_at(path)) is not None:
        headings = clean_cells(list(frame))
        return headings if layout.accepts(headings) else []
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        return []
    try:
        if path.suffix.lower() in _WORKBOOKS:
            with opened_workbook(path) as book:
                chosen = choose_sheet(path, book.worksheets, layout, sheet)
                return sheet_header(chosen, layout)[1]
        if path.suffix.lower() == ".json":
            return list(_read_records(path, layout).columns)
        with open_text(path) as file:
            header = find_csv_header(file, layout)
    except (InputError, OSError, csv.Error) as error:
        if isinstance(error.__cause__, UnicodeError):  # no other layout would help
            raise
        return []
    return header.headings if header else []


def find_csv_header(lines: Iterable[str], layout: Layout) -> CsvHeader | None:
    """The row near the top, and the delimiter, that give the most known headings.

    `lines` keep their line ends. Returns None if no row has one of the layout's key headings, and
    raises `csv.Error` for text that is no table.
    """
    copies = zip(_DELIMITERS, tee(lines, len(_DELIMITERS)), strict=True)
    found = [(*find_header(_text_rows(copy, each), layout), each) for each, copy in copies]
    (line, headings), _, delimiter = max(found, key=lambda each: each[1])
    return CsvHeader(line, headings, delimiter) if headings else None


def _read_text(path: Path, layout: Layout) -> PackedTable:
    try:
        with open_text(path) as file:
            header = find_csv_header(file, layout)
            if header is None:
                raise layout.not_found(path)
            file.seek(0)
            delimiter = header.delimiter

            def stored() -> Iterator[Row]:
                with open_text(path) as again:
                    yield from _stored_text_rows(again, delimiter)

            rows = _text_rows(file, delimiter)
            return _collect(path, rows, (header.line, header.headings), stored, delimiter)
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}. Check its quotation marks.") from error


def _text_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    for number, cells in _stored_text_rows(lines, delimiter):
        yield number, clean_cells(cells)


def _stored_text_rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(
        chain(lines, ["\n", _END_MARKER]), delimiter=delimiter, skipinitialspace=True
    )
    number = 1
    for cells in reader:
        if cells != [_END_MARKER]:
            yield number, cells
        number = reader.line_num + 1


def _read_records(path: Path, layout: Layout) -> PackedTable:
    """Read a JSON list of objects. A value that is not text becomes its JSON."""
    try:
        with open_text(path) as file:
            records = json.load(file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Export it again.") from error
    if not isinstance(records, list) or not all(isinstance(each, dict) for each in records):
        raise InputError(f"{path} is not a list of records. Export it again, or give a CSV file.")
    keys = list(dict.fromkeys(key for record in records for key in record))
    if not layout.accepts(keys):
        raise InputError(f"{path} has no records with {layout.description}. Check the export.")

    def stored() -> Iterator[Row]:
        yield 0, keys
        yield from enumerate(([_json_cell(each.get(key)) for key in keys] for each in records), 1)

    return _from_stored(path, stored)


def _read_frame(path: Path, frame: Any, layout: Layout) -> PackedTable:
    if not (headings := read_headings(path, layout)):
        raise InputError(f"{path} needs {layout.description}. It has: {listing(frame, 16)}.")
    return _from_stored(path, lambda: chain([(-1, headings)], text_rows(frame)))


def _from_stored(path: Path, stored: _StoredRows) -> PackedTable:
    """The table of some rows of text, of which the first is the header."""
    rows = ((number, clean_cells(cells)) for number, cells in stored())
    return _collect(path, rows, next(rows), stored)


def _json_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False)


def _read_workbook(path: Path, layout: Layout, wanted: str | None) -> PackedTable:
    with opened_workbook(path) as book:
        sheet = choose_sheet(path, book.worksheets, layout, wanted)
        title = sheet.title

        def stored() -> Iterator[tuple[int, list[Any]]]:
            with opened_workbook(path) as again:
                yield from stored_sheet_rows(again[title])

        return _collect(path, sheet_rows(sheet), sheet_header(sheet, layout), stored)


def check_table_size(source: object, rows: int, columns: int) -> None:
    """Refuse a table of more rows or cells than the limits."""
    if rows > MAX_LABEL_FEATURES:
        raise InputError(f"{source} has more than {MAX_LABEL_FEATURES:,} rows. Use a sample.")
    if rows * columns > _MOST_CELLS:
        raise InputError(
            f"{source} has more than {_MOST_CELLS:,} cells. Use a sample, or fewer columns."
        )


def _collect(
    path: Path, rows: Iterable[Row], header: Row, stored: _StoredRows, delimiter: str | None = None
) -> PackedTable:
    start, headings = header
    body, named = PackedCells(len(headings)), sum(map(bool, headings))
    numbers: list[int] = []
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
        body.append(cells)
        numbers.append(number)
        check_table_size(path, len(numbers), named)
    if not numbers:
        raise InputError(f"{path} has no rows under its header. Check that it was saved whole.")

    columns: dict[str, Callable[[], list[str]]] = {}
    repeated = set()
    for index, heading in enumerate(headings):
        if heading and heading not in columns:
            columns[heading] = partial(body.column, index)
        elif heading and columns[heading]() != body.column(index):
            if plain(heading) in KNOWN:
                raise repeated_heading_error(path, heading)
            repeated.add(heading)

    def as_written() -> Iterator[list[Any]]:
        kept, blanks = {start, *numbers}, [""] * len(headings)
        return ((cells + blanks)[: len(headings)] for at, cells in stored() if at in kept)

    def joined(heading: str) -> str:
        return body.joined(headings.index(heading))

    return PackedTable(
        LazyColumns(columns), numbers, frozenset(repeated), as_written, delimiter, joined
    )
