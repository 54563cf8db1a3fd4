"""Telling a table of series by its headings, and what each of its columns is for."""

import re
from collections.abc import Sequence
from pathlib import Path

from rarescene.errors import InputError
from rarescene.io import headings
from rarescene.io.headings import find, plain
from rarescene.io.series_headings import DATE, END, SAMPLE_ID, WIDE_KEY, dates_in_headings
from rarescene.io.tables import Layout, is_table, read_headings
from rarescene.outputs import PathLike

_LAYOUT = Layout(DATE, "a column of dates, called date")
_WIDE_LAYOUT = Layout(WIDE_KEY, "a column called id")

_BOOKKEEPING = re.compile(
    r"year|month|week|day|doy|dayofyear|season|fold|random|cube|unnamed\d+|system.*|weight"
    r"|(shape|st)*(area|ar|leng(th)?|le)(ha|m2)?|perimeter|hectares|count|(sensing)?orbit.*"
)
_QUALITY = re.compile(
    r".*(cloud|cldprb|snwprb|quality|reliability).*|qa.*|.*qa|msk.*|f?mask|scl|clm|clp|cs(cdf)?"
)


def is_series_table(path: PathLike, sheet: str | None = None) -> bool:
    """Whether a file is a table with dates in a column or in its headings, and with no files."""
    if not is_table(path) or not Path(path).is_file():
        return False
    found = _layout_and_headings(Path(path), sheet)[1]
    is_from_earth_engine = find(found, ["systemindex"]) and not find(found, headings.PATH[:4])
    return bool(found) and bool(is_from_earth_engine or not find(found, headings.PATH))


def layout_of(path: Path, sheet: str | None) -> Layout:
    """How the header of a table of series is recognised."""
    return _layout_and_headings(path, sheet)[0]


def _layout_and_headings(path: Path, sheet: str | None) -> tuple[Layout, list[str]]:
    if found := read_headings(path, _LAYOUT, sheet):
        return _LAYOUT, found
    found = read_headings(path, _WIDE_LAYOUT, sheet)
    is_wide = not find(found, headings.PATH) and dates_in_headings(found)
    return (_WIDE_LAYOUT, found) if is_wide else (_LAYOUT, [])


def are_series_tables(paths: Sequence[PathLike], sheet: str | None = None) -> bool:
    """Whether the inputs are tables of series. Refuses a mix of those with other data."""
    if not any(is_series_table(path, sheet) for path in paths if is_table(path)):
        return False
    for path in paths:
        if not is_series_table(path, sheet):
            raise InputError(
                f"{path} is given beside a table of series, and is not one. Give only tables with "
                "a row for each sample and date. A table of labelled places goes after --labels."
                if Path(path).exists()
                else f"{path} does not exist. Check the path."
            )
    return True


def describes_row(heading: str) -> bool:
    """Whether a column says where, when or of what class a row is. It is then never a band."""
    return plain(heading) in (*headings.KNOWN, *DATE, *END, *SAMPLE_ID)


def is_bookkeeping(heading: str) -> bool:
    """Whether a heading is that of a quality flag, a part of the date, an area or the like."""
    name = plain(heading)
    return bool(
        headings.is_never_class(heading) or _BOOKKEEPING.fullmatch(name) or _QUALITY.fullmatch(name)
    )
