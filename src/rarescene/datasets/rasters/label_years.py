"""Matching labels that have dates or periods with the years of the imagery."""

import datetime
from dataclasses import dataclass

import numpy as np
import shapely

from rarescene.datasets.labels.periods import Periods
from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.io.findings import Findings
from rarescene.io.series.dating import FEWEST_DATES
from rarescene.io.series.source import SeriesSource
from rarescene.io.series.years import covered_starts, describe_year
from rarescene.io.source import RasterSource
from rarescene.notices import warning
from rarescene.season import Season

OUTSIDE, UNDATED = -1, -2
DROPPED = {OUTSIDE: "outside the imagery's period", UNDATED: "no date or period"}

_ONE_YEAR_DAYS = 400  # a season may lap over a little
_SEVERAL_YEARS_DAYS = 550
_LEAST_OVERLAP = 0.5  # of a label's period or of the season, whichever is shorter
_SURVEY_DAYS = 183  # how long before or after the only season a label may have been surveyed
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True, eq=False)
class LabelYears:
    """The imagery of each year that has labels, the most labelled first, and each label's year."""

    rasters: list[RasterSource]
    of_rows: np.ndarray  # an index into `rasters`, or a key of DROPPED


def match_years(
    source: str,
    periods: Periods,
    shapes: np.ndarray,
    raster: RasterSource,
    has_model: bool,
    findings: Findings,
) -> LabelYears | None:
    """Find each label's year. None if all labels are to be read in `raster` as it is."""
    if not periods.known.any():
        return None
    if not isinstance(raster, SeriesSource):
        return _on_single_date(periods, raster)
    season = raster.season if has_model else _season_of_labels(periods, raster)
    starts = covered_starts(season, raster.all_dates)
    one_year = len(starts) == 1 or not has_several_years(raster)
    surveyed = one_year and _are_surveys(periods, shapes)
    years = _years_of(periods, season, starts, _SURVEY_DAYS if surveyed else 0)
    if not starts or not (years >= 0).any():
        if periods.exact.any():
            firsts, lasts = periods.firsts[periods.exact], periods.lasts[periods.exact]
            raise InputError(
                f"The labels of {source} hold from {firsts.min()} to {lasts.max()}, and the "
                f"imagery, from {raster.all_dates[0]} to {raster.all_dates[-1]}, covers too little "
                "of any label's period. Add imagery of those periods or, if the labels hold for "
                "this imagery too, remove their fields of dates."
            )
        findings.notices.append(_all_are_used(source, "None"))
        return None
    if surveyed and np.mean(years[periods.known] == OUTSIDE) > 0.5:
        findings.notices.append(_all_are_used(source, "Under half"))
        years[years == OUTSIDE] = years.max()
    if one_year:
        years[years == UNDATED] = years.max()

    used, counts = np.unique(years[years >= 0], return_counts=True)
    order = used[np.argsort(-counts, kind="stable")]
    if not has_model:
        season = season.model_copy(update={"start": starts[order[0]]})
    same = (season, starts[order[0]], len(order)) == (raster.season, raster.start, 1)
    series = [raster] if same else [raster.in_season(season, starts[year]) for year in order]
    if not same:
        each = listed(map(describe_year, sorted(series, key=lambda each: each.start)))
        series[0].notices[0] = (
            f"The labels have dates, so each is read in its own season, of {season}, with gaps "
            f"filled from the dates around them. The seasons start in {each}."
        )
    ranks = np.zeros(len(starts), int)
    ranks[order] = np.arange(len(order))
    return LabelYears(list(series), np.where(years >= 0, ranks[years.clip(0)], years))


def has_several_years(raster: RasterSource) -> bool:
    """Whether the imagery is a series in which a label's date chooses among seasons."""
    if not isinstance(raster, SeriesSource):
        return False
    return (raster.all_dates[-1] - raster.all_dates[0]).days > _SEVERAL_YEARS_DAYS


def _on_single_date(periods: Periods, raster: RasterSource) -> LabelYears | None:
    """If some labels' periods hold the imagery's date, drop those whose periods do not."""
    dates = np.array([band.date for band in raster.bands if band.date], "datetime64[D]")
    if not len(dates):
        return None
    holds = (periods.firsts <= dates.max()) & (periods.lasts >= dates.min())
    if not (holds & periods.exact).any():
        return None
    return LabelYears([raster], np.where(periods.exact & ~holds, OUTSIDE, 0))


def _season_of_labels(periods: Periods, raster: SeriesSource) -> Season:
    """The season that the imagery's dates span within the labels' usual period."""
    dates = np.array(raster.all_dates, "datetime64[D]")
    spans = np.column_stack([periods.firsts, periods.lasts])[periods.exact]
    spans = spans[np.diff(np.searchsorted(dates, spans))[:, 0] >= FEWEST_DATES]
    if len(spans) and (yearly := np.diff(spans)[:, 0] <= _ONE_YEAR_DAYS * _DAY).mean() > 0.5:
        spans = spans[yearly]
    elif not len(spans) and has_several_years(raster):
        spans = _whole_years(dates)
    distinct, counts = np.unique(spans, axis=0, return_counts=True)
    within = [dates[(dates >= first) & (dates <= last)] for first, last in distinct]
    if all(len(own) == len(dates) for own in within):
        return raster.season
    # A period that the imagery only touches would shorten the season, or move it.
    lengths = np.array([np.ptp(own) / _DAY for own in within])
    kept = np.flatnonzero(lengths >= _LEAST_OVERLAP * lengths.max())
    weighted = np.repeat(kept, np.ceil(100 * counts[kept] / counts.sum()).astype(int))
    samples = np.repeat(np.arange(len(weighted)), [len(within[at]) for at in weighted])
    dated = sum(band.date == raster.season.start for band in raster.bands)
    undated = sum(band.date is None for band in raster.bands)
    every = np.concatenate([within[at] for at in weighted])
    return Season.of_samples(every, samples, raster.name, dated, undated)


def _whole_years(dates: np.ndarray) -> np.ndarray:
    """The (years, 2) first and last days of the calendar years in the rising dates, or of the
    years from the first date's month if more of those are whole."""

    def from_month(month: np.datetime64) -> tuple[int, np.ndarray]:
        starts = np.arange(month, dates[-1].astype("datetime64[M]") + 13, 12).astype(dates.dtype)
        spans = np.column_stack([starts[:-1], starts[1:] - _DAY])
        days = np.diff(np.minimum(np.maximum(spans, dates[0]), dates[-1]))[:, 0] / _DAY
        return int((days > 310).sum()), spans

    months = (dates[0].astype(unit).astype("datetime64[M]") for unit in ("M8[Y]", "M8[M]"))
    spans = max(map(from_month, months), key=lambda each: each[0])[1]
    return spans[np.diff(np.searchsorted(dates, spans))[:, 0] >= 2]


def _years_of(
    periods: Periods, season: Season, starts: list[datetime.date], reach: int
) -> np.ndarray:
    """The index of the start whose season each label overlaps most, or a key of DROPPED. A
    single date may lie `reach` days outside its season."""
    if not starts:
        return np.full(len(periods.firsts), OUTSIDE)
    begins = np.array(starts, "datetime64[D]")[:, None]
    firsts, lasts = (periods.firsts - begins) / _DAY, (periods.lasts - begins) / _DAY
    overlaps = np.minimum(lasts, season.length_days) - np.maximum(firsts, 0)  # a gap is negative
    least = _LEAST_OVERLAP * np.minimum(lasts[0] - firsts[0], season.length_days)
    # A date between two seasons goes to the nearer.
    between = max((365 - season.length_days) / 2, season.step_days) + 1
    least[periods.are_dates] = -max(between, reach)
    years = np.where(overlaps.max(axis=0) >= least, overlaps.argmax(axis=0), OUTSIDE)
    return np.where(periods.known, years, UNDATED)


def _are_surveys(periods: Periods, shapes: np.ndarray) -> bool:
    """Whether all that is known is one date for each place."""
    if not periods.are_dates[periods.known].all():
        return False
    places = shapely.to_wkb(shapes).tolist()
    years = periods.firsts.astype("datetime64[Y]").astype(int).tolist()
    return len(set(zip(places, years, strict=True))) == len(set(places))


def _all_are_used(source: str, share: str) -> str:
    return warning(
        f"{share} of the dates in {source} lie in the imagery's period, so they are taken to say "
        "when the ground was surveyed, and all labels are used. That suits only classes that stay."
    )
