"""Dates as people and programs write them, in a table's cells or within a name."""

import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from rarescene.errors import InputError

_YEAR = r"(?<!\d)((?:19[7-9]|20\d)\d)"
_SEPARATED = re.compile(_YEAR + r"([-_./])(\d\d?)\2(\d\d?)(?!\d)")
_COMPACT = re.compile(_YEAR + r"(\d\d)(\d\d)(?:\d{6})?(?!\d)")
_DAY_OF_YEAR = re.compile(r"(?:^|(?<![a-z])a|doy)" + _YEAR + r"(\d{3})(?!\d)", re.IGNORECASE)
_YEAR_LAST = re.compile(r"(\d\d?)([-./])(\d\d?)\2(\d{4})(?:[ T].*)?")
_OTHER_FORMS = ("%b %d, %Y", "%B %d, %Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%Y-%m")
_EPOCH = datetime.date(1970, 1, 1)
_SECONDS_RANGE = 1e8, 4e9  # from 1973 to 2096


def date_in_name(name: str) -> datetime.date | None:
    """The first date in a name such as S2_2020-01-05, 20200105T103421_T32UNU or MOD13Q1.A2020005.
    Only spellings that start with the year count, since the others are ambiguous."""
    for match in sorted((*_SEPARATED.finditer(name), *_COMPACT.finditer(name)), key=re.Match.start):
        year, *_, month, day = match.groups()
        with suppress(ValueError):
            return datetime.date(int(year), int(month), int(day))
    if (found := _DAY_OF_YEAR.search(name)) and 1 <= int(found[2]) <= 366:
        return datetime.date(int(found[1]), 1, 1) + datetime.timedelta(int(found[2]) - 1)
    return None


def is_date(cell: str) -> bool:
    """Whether a cell holds a date in any reading."""
    return bool(_YEAR_LAST.fullmatch(cell) or _parse(cell, day_first=True))


def parse_dates(cells: Sequence[str], where: Callable[[int], str]) -> np.ndarray:
    """A column's dates as datetime64[D], with NaT for blanks. `where` names a cell in messages."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell]
    day_first = _is_day_first(distinct, lambda cell: where(cells.index(cell)))
    days = {"": np.iinfo(np.int64).min}  # which is NaT
    for cell in distinct:
        if (date := _parse(cell, day_first)) is None:
            raise InputError(
                f"{where(cells.index(cell))}: cannot read '{cell[:40]}' as a date. Write it as "
                "year-month-day, such as 2024-02-01."
            )
        days[cell] = (date - _EPOCH).days
    return np.fromiter(map(days.__getitem__, cells), np.int64, len(cells)).view("datetime64[D]")


def _is_day_first(cells: Sequence[str], where: Callable[[str], str]) -> bool:
    """Whether dates that end in the year start with the day. A number above 12 tells, or dots."""
    matches = list(filter(None, map(_YEAR_LAST.fullmatch, cells)))
    if any(int(match[1]) > 12 for match in matches):
        return True
    if any(int(match[3]) > 12 for match in matches):
        return False
    for match in matches:
        if match[2] != "." and int(match[1]) != int(match[3]):
            raise InputError(
                f"{where(match[0])}: '{match[0]}' may have the day or the month first, and no date "
                "in the column tells which. Write dates as year-month-day, such as 2024-02-01."
            )
    return True


def _parse(cell: str, day_first: bool) -> datetime.date | None:
    if match := _YEAR_LAST.fullmatch(cell):
        day, month = (match[1], match[3]) if day_first else (match[3], match[1])
        return date_in_name(f"{match[4]}-{month}-{day}")
    with suppress(ValueError):
        number = float(cell.replace("_", " "))
        for seconds in (number, number / 1000):  # since 1970; Earth Engine counts milliseconds
            if _SECONDS_RANGE[0] < seconds < _SECONDS_RANGE[1]:
                return _EPOCH + datetime.timedelta(seconds=seconds)
    if date := date_in_name(cell):
        return date
    for form in _OTHER_FORMS:
        with suppress(ValueError):
            return datetime.datetime.strptime(cell, form).date()
    return None
