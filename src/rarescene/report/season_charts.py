"""Charts over the calendar: each class's seasonal curve, and a sample's against its class's."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from rarescene.report.charts import BLUE, GREY, INK, ORANGE, Axis, Chart, Series, Shade
from rarescene.report.seasonal_curves import ClassCurves, day_and_month
from rarescene.season import Season, days_since

_MOST_BANDS, _MOST_CLASSES, _MOST_PANELS = 16, 60, 240
_MOST_OVERLAID = 16  # classes; more lines cannot be told apart
_FEW_MONTHS, _MANY_MONTHS = 3, 18
_PANEL_WIDTH, _PANEL_HEIGHT = 200, 140


@dataclass(frozen=True)
class BandCharts:
    """The classes' curves in one band."""

    name: str
    together: Chart | None  # the medians of all classes
    by_class: list[Chart]  # each titled with its class


def step_days(season: Season) -> np.ndarray:
    """The day in the season of each step."""
    return np.arange(season.steps) * season.step_days


def calendar_axis(season: Season, most_ticks: int) -> Axis:
    """An axis of the days in a season, marked with months, or with dates if the season is short."""
    first, last = np.array([season.dates[0], season.dates[-1]], "datetime64[D]")
    months = np.arange(first.astype("datetime64[M]"), last.astype("datetime64[M]") + 1)
    dates = [date for date in months.astype("datetime64[D]").tolist() if date >= season.start]
    if len(dates) < _FEW_MONTHS:
        dates, most_ticks = list(season.dates), max(2, most_ticks * 2 // 3)
        texts = list(map(day_and_month, dates))
    elif len(dates) > _MANY_MONTHS:
        texts, most_ticks = [f"{date:%b %Y}" for date in dates], max(2, most_ticks // 2)
    else:
        texts = [f"{date:%b}" for date in dates]
    every = math.ceil(len(dates) / most_ticks)
    ticks = days_since(season.start, dates[::every]).tolist()
    names = dict(zip(ticks, texts[::every], strict=True))
    return Axis("", 0, season.length_days, ticks, names=names)


def class_charts(curves: ClassCurves, colours: Mapping[str, str]) -> list[BandCharts]:
    """Charts of the first bands and classes. All panels of a band have the same scale."""
    names, season = list(curves.percentiles)[:_MOST_CLASSES], curves.bands.season
    days, found = step_days(season), []
    narrow, wide = calendar_axis(season, 5), calendar_axis(season, 13)
    for band, title in enumerate(curves.bands.names[:_MOST_BANDS] if names else ()):
        medians = {name: curves.median(name)[band] for name in names}
        together = None
        if len(names) <= _MOST_OVERLAID:
            lines = [Series(days, medians[n], colours[n], n, hint=n) for n in reversed(names)]
            y = Axis.around("", list(medians.values()))
            together = Chart(f"Median {title} of each class", wide, y, lines, height=260)
        others = medians.values() if band == 0 and together else ()
        backdrop = [Series(days, median, GREY, faint=True) for median in others]
        y = Axis.around("", [curves.percentiles[name][:, band] for name in names])
        panels = [
            Chart(
                name,
                narrow,
                y,
                [
                    *backdrop,
                    *_spread(curves, name, band, colours[name]),
                    Series(days, medians[name], INK),
                ],
                _PANEL_WIDTH,
                _PANEL_HEIGHT,
            )
            for name in (names if band * len(names) < _MOST_PANELS else ())
        ]
        if together or panels:
            found.append(BandCharts(title, together, panels))
    return found


def sample_chart(
    curves: ClassCurves,
    sample: np.ndarray,
    label: str,
    other: str = "",
    *,
    band: int = 0,
    colour: str = BLUE,
    shades: Sequence[Shade] = (),
    large: bool = False,
) -> Chart:
    """A sample's (bands drawn, steps) curve in black, over the spread of the class `label` in
    `colour` and the median of an `other` class in orange. Classes without curves are left out."""
    season, series = curves.bands.season, []
    days = step_days(season)
    if label in curves.percentiles:
        series += _spread(curves, label, band, colour)
    if other in curves.percentiles:
        series.append(Series(days, curves.median(other)[band], ORANGE, hint=other))
    series.append(Series(days, sample[band], INK))
    drawn = [values for one in series for values in (one.y, one.floor) if values is not None]
    size = (440, 260) if large else (_PANEL_WIDTH, _PANEL_HEIGHT)
    x, y = calendar_axis(season, 13 if large else 5), Axis.around("", np.array(drawn))
    return Chart(f"{curves.bands.names[band]} by date", x, y, series, *size, shades=shades)


def clear_share_chart(season: Season, shares: Sequence[float]) -> Chart:
    """The share of the samples that have a clear date at each step."""
    bars = [(0, share) for share in shares]
    dots = Series(step_days(season), shares, line=False, dots=True, spans=bars)
    title = "Samples with a clear date at each step"
    return Chart(title, calendar_axis(season, 13), Axis.unit(), [dots], height=260)


def _spread(curves: ClassCurves, name: str, band: int, colour: str) -> list[Series]:
    """The areas in which 80% and 50% of a class lie."""
    days, (lowest, low, _, high, highest) = (
        step_days(curves.bands.season),
        curves.percentiles[name][:, band],
    )
    return [
        Series(days, top, colour, line=False, floor=floor)
        for floor, top in ((lowest, highest), (low, high))
    ]
