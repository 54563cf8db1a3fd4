"""The time that each label holds for, from fields such as start_date and end_date, date or year."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from rarescene.io import headings
from rarescene.io.dates import parse_dates

_YEARS = re.compile(r"((?:19|20)\d\d)(?:\.0*|\s*[-/–]\s*((?:19|20)?\d\d))?")
_SHORTEST_DAYS = np.timedelta64(31, "D")  # less is a visit, not a season
_OPEN_DAYS = np.timedelta64(36_500, "D")  # stands for a start or an end that is left blank


@dataclass(frozen=True, eq=False)
class Periods:
    """For each label, its first and last day, or NaT. Those of a single date are equal."""

    firsts: np.ndarray
    lasts: np.ndarray
    exact: np.ndarray  # mask of the labels that state a start or an end, not just a year or a date

    @classmethod
    def none(cls, count: int) -> Self:
        blank = np.full(count, "NaT", "datetime64[D]")
        return cls(blank, blank, np.zeros(count, bool))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(each).values() for each in parts), strict=True)))

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.firsts[rows], self.lasts[rows], self.exact[rows])

    @property
    def known(self) -> np.ndarray:
        return ~np.isnat(self.firsts)

    @property
    def are_dates(self) -> np.ndarray:
        """Mask of the labels with a single date, which may only say when they were surveyed."""
        return np.asarray(self.lasts - self.firsts < _SHORTEST_DAYS)


def read_periods(
    source: str, columns: Mapping[str, Sequence[str]], names: Sequence[str]
) -> Periods:
    """Read each row's start and end, or else its year, or else its date. `names` names the rows.

    Raises InputError for a cell that is no date.
    """

    def read(wanted: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        heading = headings.find([each for each in columns if any(columns[each])], wanted)
        cells = [cell.strip() for cell in columns[heading]] if heading else [""] * len(names)
        years = {cell: _days_of_years(cell) for cell in set(cells)}
        dates = ["" if years[cell] else cell for cell in cells]
        days = parse_dates(dates, lambda row: f"{source}, '{heading}' of {names[row]}")
        spans = [years[cell] or (day, day) for cell, day in zip(cells, days, strict=True)]
        firsts, lasts = np.array(spans, "datetime64[D]").reshape(-1, 2).T
        return firsts, lasts

    firsts, lasts = read(headings.START)[0], read(headings.END)[1]
    if np.isnat(lasts).all():  # a start alone is that of one season
        lasts = firsts + np.timedelta64(364, "D")
    elif np.isnat(firsts).all():
        firsts = lasts - np.timedelta64(364, "D")
    firsts = np.where(np.isnat(firsts), lasts - _OPEN_DAYS, firsts)
    lasts = np.where(np.isnat(lasts), firsts + _OPEN_DAYS, lasts)
    firsts, lasts = np.minimum(firsts, lasts), np.maximum(firsts, lasts)
    exact = lasts - firsts >= _SHORTEST_DAYS
    for wanted in (headings.YEAR, headings.DATE):
        if (blank := np.isnat(firsts)).any():
            firsts[blank], lasts[blank] = (days[blank] for days in read(wanted))
    return Periods(firsts, lasts, exact)


def _days_of_years(cell: str) -> tuple[str, str] | None:
    """The first and last day of a year such as 2017, or of a crop year such as 2016/17."""
    if not (match := _YEARS.fullmatch(cell)):
        return None
    year = int(match[1])
    if not match[2]:
        return f"{year}-01-01", f"{year}-12-31"
    return (f"{year}-07-01", f"{year + 1}-06-30") if str(year + 1).endswith(match[2]) else None
