"""The first and last day of a download."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Self

from rarescene.errors import InputError
from rarescene.limits import MAX_DOWNLOAD_YEARS

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)")


@dataclass(frozen=True)
class Period:
    """Days in UTC, as in products' names. Both ends are included."""

    first: date
    last: date

    @classmethod
    def between(cls, start: date | str, end: date | str) -> Self:
        """Parse both ends, and refuse a period that is reversed, in the future or too long."""
        first, last = _day(start, "--from"), _day(end, "--to")
        if last < first:
            raise InputError(f"--from {first} is after --to {last}. Swap them.")
        if first > datetime.now(UTC).date():
            raise InputError(f"--from {first} is in the future. Give a day that has passed.")
        if (last - first).days >= 366 * MAX_DOWNLOAD_YEARS:
            raise InputError(
                f"{first} to {last} is {(last - first).days / 365.25:,.1f} years, and the limit is "
                f"{MAX_DOWNLOAD_YEARS}. Download one season to a folder."
            )
        return cls(first, last)

    @property
    def interval(self) -> str:
        """The period as a STAC search takes it."""
        return f"{self.first}T00:00:00Z/{self.last}T23:59:59.999999Z"

    def __contains__(self, day: date) -> bool:
        return self.first <= day <= self.last

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"


def _day(given: date | str, option: str) -> date:
    if isinstance(given, date):  # which a datetime is too
        return date(given.year, given.month, given.day)
    if not (found := _YEAR_FIRST.fullmatch(str(given).strip())):
        raise InputError(f"{option} is '{given}'. Give the year, month and day, as in 2023-04-30.")
    try:
        return date(*(int(part) for part in found.groups() if part))
    except ValueError as error:
        raise InputError(f"{option} {given} is no date ({error}). Check it.") from None
