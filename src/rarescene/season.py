"""The season of a time series: its regular steps, and where it lies among observed dates."""

import datetime
import math
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from rarescene.errors import InputError
from rarescene.limits import MAX_BANDS

LEAST_COVERAGE = 2 / 3  # of a season, by the dates that are aligned to it
_MOST_STEPS = 48
_ENOUGH_DATES = 3
_REACH = 1 / 8  # the share of the season that a date covers on each of its sides
_STRAY_SHARE = 0.05  # of samples, which may begin before the season or end after it
_YEAR_DAYS = 365.2425

Dates = Sequence[datetime.date] | np.ndarray


class Season(BaseModel):
    """Regular steps from a day of the year. A season may cross New Year, and last over a year."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    start: datetime.date  # of the first step in training. Other years have the same month and day.
    step_days: float = Field(ge=1)
    steps: int = Field(ge=2, le=MAX_BANDS)

    @classmethod
    def of(cls, dates: Dates, source: str, bands: int = 1, undated: int = 0) -> Self:
        """The season of the dates that all pixels of a raster share."""
        days = np.unique(np.asarray(dates, "datetime64[D]"))
        return cls.of_samples(days, np.zeros(len(days), int), source, bands, undated)

    @classmethod
    def of_samples(
        cls, dates: np.ndarray, samples: np.ndarray, source: str, bands: int = 1, undated: int = 0
    ) -> Self:
        """The season of samples that have their own dates, perhaps in different years.

        `samples` numbers the sample of each date. Both are sorted by sample and then by date, and
        no pair repeats. The steps leave room for `bands` per step and for `undated` more.
        """
        same = samples[1:] == samples[:-1]
        gaps = np.diff(dates)[same].astype(int)
        if not len(gaps):
            raise InputError(f"{source} has one date only. A time series needs two or more.")
        room = min(_MOST_STEPS, (MAX_BANDS - undated) // bands)
        if room < 2:
            raise InputError(
                f"{source} has {bands:,} bands on each date, and a series may have {MAX_BANDS:,} "
                "in all. Choose fewer with --bands."
            )
        firsts, lasts = np.flatnonzero(np.r_[True, ~same]), np.flatnonzero(np.r_[~same, True])
        firsts, lasts = firsts[lasts > firsts], lasts[lasts > firsts]
        start, length = _common_period(dates[firsts], dates[lasts])
        most_steps = min(room, 2 * int((lasts - firsts).max() + 1))
        usual_gap = float(np.median(gaps))
        # A multiple of the usual gap gives each step equally many dates.
        step = usual_gap * max(1, math.ceil(round(length / usual_gap) / (most_steps - 1)))
        intervals = min(max(round(length / step), 1), most_steps - 1)
        return cls(start=start, step_days=length / intervals, steps=intervals + 1)

    @property
    def length_days(self) -> float:
        """From the first step to the last."""
        return self.step_days * (self.steps - 1)

    @property
    def dates(self) -> tuple[datetime.date, ...]:
        """The date of each step, in the year of `start`."""
        days = (round(step * self.step_days) for step in range(self.steps))
        return tuple(self.start + datetime.timedelta(day) for day in days)

    @property
    def fewest_dates(self) -> int:
        """The number of clear dates that a pixel needs: three, or fewer if steps are few."""
        return min(_ENOUGH_DATES, math.ceil(self.steps / _ENOUGH_DATES))

    def __str__(self) -> str:
        return (
            f"{self.steps} steps of {self.step_days:.0f} days from {self.start.day} {self.start:%B}"
        )

    def start_in(self, years: np.ndarray | int) -> np.ndarray:
        """The day on which the season starts in each year. 29 February may become 1 March."""
        januaries = (np.asarray(years) - 1970).astype("datetime64[Y]").astype("datetime64[M]")
        months = januaries + np.timedelta64(self.start.month - 1, "M")
        return months.astype("datetime64[D]") + np.timedelta64(self.start.day - 1, "D")

    def step_of(self, days: np.ndarray) -> np.ndarray:
        """The step nearest to each day in the season, or -1 for NaN and days outside the season."""
        nearest = np.floor(days / self.step_days + 0.5)
        return np.where((nearest >= 0) & (nearest < self.steps), nearest, -1).astype(int)

    def coverage(self, days: np.ndarray) -> np.ndarray:
        """The share of the season that lies near any of the days, which rise along axis 0."""
        reach = max(self.step_days / 2, _REACH * self.length_days)
        inside = self.step_of(days) >= 0
        begins = np.where(inside, days - reach, 0).clip(0, self.length_days)
        ends = np.where(inside, days + reach, 0).clip(0, self.length_days)
        begins[1:] = np.maximum(begins[1:], np.maximum.accumulate(ends)[:-1])
        return np.maximum(ends - begins, 0).sum(axis=0) / self.length_days

    def best_starts(self, dates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each column of rising (dates, samples), padded with NaT: the start of the season
        that the dates cover best, the latest of equals, and that `coverage`."""
        earliest = _year_of(dates[0]) - math.ceil(self.length_days / _YEAR_DAYS)
        latest = _year_of(np.fmax.reduce(dates)) + 1
        starts, best = self.start_in(earliest), np.zeros(dates.shape[1])
        for later in range(int((latest - earliest).max()) + 1):
            candidates = self.start_in(earliest + later)
            covered = self.coverage(days_since(candidates, dates)).round(6)
            starts, best = np.where(covered >= best, candidates, starts), np.maximum(covered, best)
        return starts, best

    def find_start(self, dates: Dates, source: str) -> datetime.date:
        """Where the season starts among a raster's dates. Refuses dates that cover too little."""
        days = np.unique(np.asarray(dates, "datetime64[D]"))
        (start,), (covered,) = self.best_starts(days[:, None])
        if covered < LEAST_COVERAGE:
            raise InputError(
                f"{source} has dates from {days[0]} to {days[-1]}, which cover {covered:.0%} of "
                f"the model's season ({self}). Add dates from the rest of the season, or train a "
                "model on this part of it."
            )
        return start.item()


def days_since(start: datetime.date | np.ndarray, dates: Dates) -> np.ndarray:
    """Each date's day in the season that begins at `start`. NaT gives NaN."""
    elapsed = np.asarray(dates, "datetime64[D]") - np.asarray(start, "datetime64[D]")
    return elapsed / np.timedelta64(1, "D")


def _year_of(dates: np.ndarray) -> np.ndarray:
    return dates.astype("datetime64[Y]").astype(int) + 1970


def _common_period(firsts: np.ndarray, lasts: np.ndarray) -> tuple[datetime.date, int]:
    """The start and length in days of the period that samples span, each in its own year."""
    middles = firsts.astype(int) + (lasts - firsts).astype(int) / 2
    turns = np.exp(2j * np.pi * middles / _YEAR_DAYS)
    usual_middle = np.angle(turns.mean()) / (2 * np.pi) * _YEAR_DAYS
    years = np.rint((middles - usual_middle) / _YEAR_DAYS).astype(int)
    distinct, counts = np.unique(years, return_counts=True)
    months = firsts.astype("datetime64[M]")
    later = (12 * (distinct[counts.argmax()] - years)).astype("timedelta64[M]")
    shifts = (months + later).astype("datetime64[D]") - months.astype("datetime64[D]")
    first = np.quantile((firsts + shifts).astype(int), _STRAY_SHARE, method="lower")
    last = np.quantile((lasts + shifts).astype(int), 1 - _STRAY_SHARE, method="higher")
    return np.datetime64(int(first), "D").item(), max(1, int(last - first))
