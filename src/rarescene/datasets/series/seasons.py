"""Cutting the rows of series into samples of one season each, and aligning those to its steps."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rarescene.alignment import align
from rarescene.datasets.numbering import combined
from rarescene.season import LEAST_COVERAGE, Season, days_since

_CELLS_AT_ONCE = 2**17  # dates × samples
_HALF_A_YEAR = np.timedelta64(182, "D")


@dataclass(frozen=True, eq=False)
class SeasonSamples:
    """The samples that some rows make up. A series that spans several seasons gives several."""

    of_row: np.ndarray  # (rows,) each row's sample, or -1 if it lies in no season
    starts: np.ndarray  # (samples,) the date on which each one's season starts
    coverage: np.ndarray  # (samples,) the share of the season that its dates cover


def choose_season(
    dates: np.ndarray, series: np.ndarray, source: str, bands: int = 1, undated: int = 0
) -> Season:
    """The season of rows with these dates and series. Series that last far longer than the shorter
    ones are places that were sampled in several years, and do not count."""
    rows = np.unique(combined(series, dates), return_index=True)[1]
    dates, series = dates[rows], series[rows]
    _, firsts, counts = np.unique(series, return_index=True, return_counts=True)
    spans = dates[firsts + counts - 1] - dates[firsts]
    usual = np.quantile(spans[counts > 1], 0.25, method="lower") if counts.max() > 1 else spans[0]
    kept = np.repeat(spans <= usual + _HALF_A_YEAR, counts)
    return Season.of_samples(dates[kept], series[kept], source, bands, undated)


def cut_into_seasons(season: Season, dates: np.ndarray, series: np.ndarray) -> SeasonSamples:
    """Give each series the season that its dates cover best, and then any more that the remaining
    dates cover. A series that covers none is one sample, with too little coverage."""
    starts = np.full(len(dates), np.datetime64("NaT", "D"))
    coverage = np.zeros(len(dates))
    pending, is_first = np.lexsort((dates, series)), True
    while len(pending):
        left = [pending[:0]]
        for _, padded in _padded(series[pending]):
            rows, real = pending[padded], padded >= 0
            own = np.where(real, dates[rows], np.datetime64("NaT"))
            start, covered = season.best_starts(own)
            inside = season.step_of(days_since(start, own)) >= 0
            taken = np.where(covered >= LEAST_COVERAGE, inside, real & is_first)
            _, column = np.nonzero(taken)
            starts[rows[taken]], coverage[rows[taken]] = start[column], covered[column]
            left.append(rows[real & ~taken & (covered >= LEAST_COVERAGE)])
        pending, is_first = np.concatenate(left), False
        pending = pending[np.lexsort((dates[pending], series[pending]))]
    used = np.flatnonzero(~np.isnat(starts))
    of_row = np.full(len(dates), -1)
    of_row[used] = combined(series[used], starts[used])
    firsts = used[np.unique(of_row[used], return_index=True)[1]]
    return SeasonSamples(of_row, starts[firsts], coverage[firsts])


def align_samples(
    season: Season, samples: SeasonSamples, dates: np.ndarray, values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's (steps × bands) values and its number of clear dates, from the rows' dates and
    (rows, bands) values. Rows of one day are averaged."""
    used = np.flatnonzero(samples.of_row >= 0)
    day_of_row = combined(samples.of_row[used], dates[used])
    firsts = used[np.unique(day_of_row, return_index=True)[1]]
    means, sample = mean_by(day_of_row, values[used]), samples.of_row[firsts]
    days = days_since(samples.starts[sample], dates[firsts])
    aligned = np.empty((len(samples.starts), season.steps * values.shape[1]), np.float32)
    clear_dates = np.empty(len(aligned), int)
    for some, rows in _padded(sample):
        result = align(season, means[rows].swapaxes(1, 2), np.where(rows >= 0, days[rows], np.nan))
        aligned[some], clear_dates[some] = (
            result.values.reshape(-1, len(some)).T,
            result.clear_dates,
        )
    return aligned, clear_dates


def mean_by(numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The mean of the (rows, columns) values that share each number, leaving out NaN."""
    means = np.empty((numbers.max() + 1, values.shape[1]), np.float32)
    for mean, column in zip(means.T, values.T, strict=True):
        present = np.isfinite(column)
        counts = np.bincount(numbers, present)
        mean[:] = np.bincount(numbers, np.where(present, column, 0)) / np.where(
            counts, counts, np.nan
        )
    return means


def _padded(numbers: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For rising numbers: some of the distinct ones, and the (most rows, those) positions of their
    rows, padded with -1. Numbers with about equally many rows come together."""
    distinct, firsts, counts = np.unique(numbers, return_index=True, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    while len(order):
        longest = counts[order[0]]
        some, order = np.split(order, [max(1, _CELLS_AT_ONCE // longest)])
        places = np.arange(longest)[:, None]
        yield distinct[some], np.where(places < counts[some], firsts[some] + places, -1)
