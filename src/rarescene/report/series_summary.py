"""The dates of a time series, and how well they cover its season."""

import datetime

import numpy as np
from pydantic import BaseModel

from rarescene.formatting import count, listed
from rarescene.imagery import Imagery
from rarescene.io.findings import ClearDates
from rarescene.report.seasonal_curves import dated_band_names, day_and_month
from rarescene.season import Season

_THIN = 0.5  # of the samples
_MOST_GAPS = 3


class Range(BaseModel):
    """A figure that differs from sample to sample."""

    least: int
    median: int
    most: int

    def describe(self, noun: str) -> str:
        """The median with its noun, and the range if there is one."""
        varies = self.least < self.most
        return count(self.median, noun) + (f" ({self.least:,} to {self.most:,})" if varies else "")


class DateSummary(BaseModel):
    """The dates on which the labelled samples were seen."""

    count: int  # of distinct dates, clear or not
    first: datetime.date
    last: datetime.date
    clear_dates: Range  # of a sample
    longest_gap_days: Range  # of a sample, between its clear dates and the season's ends
    clear_shares: list[float]  # at each step, of the samples with a clear date nearest to it

    def describe(self, season: Season) -> str:
        """The dates, the clear dates and the gaps, in a few sentences."""
        text = (
            f"{count(self.count, 'date')} from {self.first} to {self.last}. A typical sample has "
            f"{self.clear_dates.describe('clear date')}, and its longest gap is "
            f"{self.longest_gap_days.describe('day')}."
        )
        is_thin = np.r_[False, np.array(self.clear_shares) < _THIN, False]
        runs = np.flatnonzero(np.diff(is_thin)).reshape(-1, 2).tolist()
        longest = sorted(runs, key=lambda run: run[0] - run[1])[:_MOST_GAPS]
        if gaps := [describe_steps(season, first, end - 1) for first, end in sorted(longest)]:
            text += f" The longest gaps that most samples share: {listed(gaps)}."
        return text


def describe_steps(season: Season, first: int, last: int) -> str:
    """The period from one step to another, such as "14 Sep to 1 Nov"."""
    start, end = day_and_month(season.dates[first]), day_and_month(season.dates[last])
    return start if first == last else f"{start} to {end}"


def summarise_dates(season: Season, clear: ClearDates) -> DateSummary:
    """Count the clear dates and the gaps of each sample."""
    samples, days = np.unique(np.stack([clear.samples, clear.days]), axis=1)
    _, firsts, counts = np.unique(samples, return_index=True, return_counts=True)
    before = np.diff(days, prepend=0)
    before[firsts] = days[firsts]
    after_last = season.length_days - days[firsts + counts - 1]
    seen = np.unique(np.stack([samples, season.step_of(days)]), axis=1)[1].astype(int)
    return DateSummary(
        count=len(clear.dates),
        first=clear.dates.min().item(),
        last=clear.dates.max().item(),
        clear_dates=_range(counts),
        longest_gap_days=_range(np.maximum(np.maximum.reduceat(before, firsts), after_last)),
        clear_shares=(np.bincount(seen[seen >= 0], minlength=season.steps) / len(firsts)).tolist(),
    )


def describe_colours(imagery: Imagery) -> str:
    """Say which bands and dates a picture of a series shows."""
    names, shown = dated_band_names(imagery), []
    for at in imagery.rgb:
        band = imagery.bands[at]
        name = names[at % len(names)] if band.date else band.name or f"band {at + 1}"
        shown.append(f"{name} of {day_and_month(band.date)}" if band.date else name)
    if len(set(shown)) == 1:
        return f"The picture shows {shown[0]}."
    return f"Red, green and blue show {listed(shown)}."


def _range(values: np.ndarray) -> Range:
    least, median, most = np.percentile(values, (0, 50, 100)).round().astype(int).tolist()
    return Range(least=least, median=median, most=most)
