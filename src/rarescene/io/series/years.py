"""The years that a series of several years has a season in."""

import datetime
from collections.abc import Sequence

import numpy as np

from rarescene.formatting import count
from rarescene.io.series.source import SeriesSource
from rarescene.season import LEAST_COVERAGE, Season, days_since


def covered_starts(season: Season, dates: Sequence[datetime.date]) -> list[datetime.date]:
    """The first day of the season in each year in which the rising dates cover enough of it."""
    years = np.arange(dates[0].year - int(season.length_days // 365) - 1, dates[-1].year + 2)
    starts = season.start_in(years)
    covered = season.coverage(days_since(starts, np.array(dates, "datetime64[D]")[:, None]))
    return list(starts[covered.round(6) >= LEAST_COVERAGE].tolist())


def describe_year(source: SeriesSource) -> str:
    """For notices: "2016 (21 dates from 2016-01-07 to 2016-12-22)"."""
    dates = source.dates
    return f"{source.start.year} ({count(len(dates), 'date')} from {dates[0]} to {dates[-1]})"
