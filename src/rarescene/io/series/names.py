"""Reading the dates of a set of files, folders or bands from their names.

Names are read together, since only the set shows which of two dates in a name is the observation's,
and whether 04-05-2017 starts with the day.
"""

import calendar
import datetime
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise, takewhile
from pathlib import PurePosixPath

from rarescene.io.dates import date_in_name, parse_dates

Date = datetime.date
Dates = list[Date | None]

_YEAR = r"(?:19[7-9]|20\d)\d"
_MONTHS = [name.casefold() for name in calendar.month_name[1:]]
_MONTH_NAME = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_YEAR_FIRST = re.compile(
    rf"(?<!\d)(?:{_YEAR}([-_./])\d\d?\1\d\d?|{_YEAR}\d{{4}}(?:\d{{6}})?)(?!\d|m(?![a-z]))"
    rf"(?:T\d[\d:]{{3,}}Z?)?"
    rf"|(?:^|(?<![a-z])a|doy){_YEAR}\d{{3}}(?!\d)",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(rf"(?<!\d)(\d\d)([-_.]?)(\d\d)\2({_YEAR})(?!\d)")
_DAY_OF_YEAR = re.compile(
    rf"(?<!\d)({_YEAR})(?:[-_.]?doy[-_]?|[-_.]?)(\d{{3}})(?![\dm])", re.IGNORECASE
)
_MONTH = re.compile(rf"(?<!\d)({_YEAR})(?:[-_./](\d\d?)|(\d\d))(?![-_./]?\d\d(?![\dm]))(?!\d)")
_NAMED_MONTH = re.compile(
    rf"(?<![a-z\d])(?:({_YEAR})[-_. ]?({_MONTH_NAME})(?:[-_. ]?(\d\d?)(?![\dm]))?(?![a-z])"
    rf"|(?:(\d\d?)[-_. ]?)?({_MONTH_NAME})[-_. ]?(?:(\d\d?)[-_., ]+)?({_YEAR})(?!\d))",
    re.IGNORECASE,
)
_SPELLINGS = _YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH, _DAY_OF_YEAR, _MONTH
_LANDSAT = re.compile(r"(?<![a-z])L[COTEM]0\d_", re.IGNORECASE)
_MID_MONTH = 15


def dates_of_paths(paths: Sequence[str]) -> Dates:
    """Each file's date: from its name or, if names tell fewer dates apart, from its folders'."""
    files = [PurePosixPath(path.replace("\\", "/")) for path in paths]
    by_name = dates_of_names([file.stem for file in files])
    folders = [file.parent.parts for file in files]
    shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*folders, strict=False))))
    # A date in a folder that all files share is no file's, but the year of 2017/04/21 is.
    while shared and folders[0][shared - 1].isdecimal() and len(folders[0][shared - 1]) <= 4:
        shared -= 1
    by_folder = dates_of_names(["/".join(parts[shared:]) for parts in folders])
    if _distinct(by_folder) > _distinct(by_name):
        return [folder or name for name, folder in zip(by_name, by_folder, strict=True)]
    return by_name


def dates_of_names(names: Sequence[str]) -> Dates:
    """Each name's date, or None. A month stands for its 15th, and a period for its middle.

    Raises InputError if day and month cannot be told apart.
    """
    readers: list[Callable[[Sequence[str]], Dates]]
    readers = [_year_first, _year_last, _named_months, _days_of_year, _months]
    best: Dates = [None] * len(names)
    for read in readers:
        if _distinct(best) < 2 and _distinct(found := read(names)) > _distinct(best):
            best = found
    return best


def without_dates(name: str) -> str:
    """The name with a space in place of each date."""
    for spelling in _SPELLINGS:
        if spelling.search(name):
            return spelling.sub(" ", name)
    return name


def dates_as_written(name: str) -> str:
    """The digits of the dates in a name that end in the year."""
    return "".join(match[0] for match in _YEAR_LAST.finditer(name))


def _distinct(dates: Dates) -> int:
    return len(set(dates) - {None})


def _year_first(names: Sequence[str]) -> Dates:
    found = [
        [date for match in _YEAR_FIRST.finditer(name) if (date := date_in_name(match[0]))]
        for name in names
    ]
    firsts: Dates = [own[0] if own else None for own in found]
    seconds: Dates = [own[:2][-1] if own else None for own in found]
    if _distinct(firsts) == 1 < _distinct(seconds) and not any(map(_LANDSAT.search, names)):
        return seconds  # after the date of an export
    # A date of processing, as in a Landsat's name, is not the end of a period before the next one.
    periods = sorted({(own[0], own[1]) for own in found if len(own) > 1})
    lengths = [(end - start).days for start, end in periods]
    are_periods = (
        len(periods) == _distinct(firsts) > 1
        and min(lengths) > 0
        and max(lengths) <= 2 * sorted(lengths)[len(lengths) // 2]
        and all(end <= later for (_, end), (later, _) in pairwise(periods))
        and not any(_LANDSAT.search(name) or re.search(r"MSIL[12]", name) for name in names)
    )
    if not are_periods:
        return firsts
    return [own[0] + (own[:2][-1] - own[0]) / 2 if own else None for own in found]


def _year_last(names: Sequence[str]) -> Dates:
    matches = [_YEAR_LAST.search(name) for name in names]
    cells = [
        f"{m[1]}{'.' if m[2] == '.' else '-'}{m[3]}{'.' if m[2] == '.' else '-'}{m[4]}"
        if m and 0 < min(int(m[1]), int(m[3])) <= 12 and max(int(m[1]), int(m[3])) <= 31
        else ""
        for m in matches
    ]
    if len(set(cells) - {""}) < 2:
        return [None] * len(names)
    return list(parse_dates(cells, names.__getitem__).tolist())


def _named_months(names: Sequence[str]) -> Dates:
    def date(match: re.Match[str]) -> Date:
        month = [name[:3] for name in _MONTHS].index((match[2] or match[5])[:3].casefold()) + 1
        day = match[3] or match[6] or match[4] or _MID_MONTH
        return Date(int(match[1] or match[7]), month, int(day))

    return _if_all_valid(_NAMED_MONTH, date, names)


def _days_of_year(names: Sequence[str]) -> Dates:
    def date(match: re.Match[str]) -> Date:
        return datetime.datetime.strptime(f"{match[1]} {match[2]}", "%Y %j").date()

    return _if_all_valid(_DAY_OF_YEAR, date, names)


def _months(names: Sequence[str]) -> Dates:
    def date(match: re.Match[str]) -> Date:
        return Date(int(match[1]), int(match[2] or match[3]), _MID_MONTH)

    return _if_all_valid(_MONTH, date, names)


def _if_all_valid(
    spelling: re.Pattern[str], date: Callable[[re.Match[str]], Date], names: Sequence[str]
) -> Dates:
    """The dates in a spelling that other numbers share: with a 2017_13, 2017_04 is no month."""
    with suppress(ValueError):
        return [date(match) if (match := spelling.search(name)) else None for name in names]
    return [None] * len(names)
