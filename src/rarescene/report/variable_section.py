"""The section of a report that shows each variable class by class, and where a table's rows lie."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.evaluation.importance import Importance
from rarescene.evaluation.variables import value_text
from rarescene.report.charts import BLUE, GREEN, GREY, ORANGE, PURPLE, Axis, Chart, Series
from rarescene.report.dataset_summary import Summary
from rarescene.report.importance_section import by_importance
from rarescene.report.pictures import background_layer
from rarescene.report.season_section import FEWEST_TO_SHARE
from rarescene.report.variable_summary import Distribution, VariableSummary
from rarescene.samples import Samples

_MOST_PANELS, _MOST_CLASSES = 24, 30
_CATEGORY_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, "#d9b13b", "#6fb1d9", "#b8506a")
_OTHERS = "all others"
_MOST_DOTS = 3000
_MAP_WIDTH, _MAP_HEIGHT, _LEAST_MAP_SIDE = 820, 620, 0.3  # the last as a share of the longer side


@dataclass(frozen=True)
class BarSegment:
    """A coloured part of a bar, which runs from 0 to 100."""

    start: float
    length: float
    colour: str
    hint: str = ""


@dataclass(frozen=True)
class VariablePanel:
    """One variable, with a bar for each class: a box plot, or the shares of the categories."""

    name: str
    bars: dict[
        str, list[BarSegment]
    ]  # of an amount: the middle 80%, the middle half and the median
    ends: tuple[str, str] | None = None  # the values at the two ends of an amount's bars
    legend: dict[str, str] | None = None  # each category's colour


@dataclass(frozen=True)
class VariableSection:
    """What the template variables.html shows."""

    panels: list[VariablePanel]
    by_importance: bool  # the panels' order; else by association with the class
    places: Chart | None  # of a table's rows
    background: str  # the covariate over which the labels are drawn
    withheld: list[str]  # classes that are too small to show in a copy that is passed on
    undrawn: list[str]  # how many classes and variables found no room


def ranked_variables(summary: Summary, importance: Importance | None) -> list[str]:
    """The variables' names, with the most important first or, where that is unknown, those that
    follow the class most closely."""
    if importance:
        return by_importance(importance)
    variables = summary.variables or {}
    return sorted(variables, key=lambda name: -(variables[name].class_association or 0))


def lay_out_variables(
    samples: Samples,
    summary: Summary,
    colours: Mapping[str, str],
    importance: Importance | None = None,
    to_share: bool = False,
) -> VariableSection:
    """Lay out the variables that matter most. `to_share` is for the model's folder."""
    assert summary.variables
    order = ranked_variables(summary, importance)
    groups = {name: one.groups for name, one in summary.by_size() if one.samples}
    withheld = [name for name in groups if to_share and groups[name] < FEWEST_TO_SHARE]
    classes = [name for name in groups if name not in withheld]
    undrawn = [
        f"{len(names) - most:,} of the {noun}"
        for names, most, noun in (
            (classes, _MOST_CLASSES, "smallest classes"),
            (order, _MOST_PANELS, "variables"),
        )
        if len(names) > most
    ]
    panels = []
    for name in order[:_MOST_PANELS] if classes else ():
        variable = summary.variables[name]
        shown = {label: variable.classes[label] for label in classes[:_MOST_CLASSES]}
        if variable.kind == "amount":
            panels.append(_box_plots(name, shown, colours))
        else:
            panels.append(_category_shares(name, variable, shown))
    places = None if to_share else _places_chart(samples, colours)
    background = list(summary.variables)[background_layer(samples.imagery)]
    return VariableSection(panels, importance is not None, places, background, withheld, undrawn)


def _box_plots(
    name: str, classes: Mapping[str, Distribution], colours: Mapping[str, str]
) -> VariablePanel:
    known = {label: one.percentiles for label, one in classes.items() if one.percentiles}
    low = min((each[10] for each in known.values()), default=0)
    high = max((each[90] for each in known.values()), default=0)
    bars: dict[str, list[BarSegment]] = {label: [] for label in classes}
    for label, percentiles in known.items():
        at = {
            key: 100 * (value - low) / (high - low) if high > low else 50
            for key, value in percentiles.items()
        }
        hint = f"median {value_text(percentiles[50])}, usually {classes[label].describe_usual()}"
        bars[label] = [
            BarSegment(round(at[start], 1), round(at[end] - at[start], 1), colours[label], hint)
            for start, end in ((10, 90), (25, 75), (50, 50))
        ]
    return VariablePanel(name, bars, ends=(value_text(low), value_text(high)))


def _category_shares(
    name: str, variable: VariableSummary, classes: Mapping[str, Distribution]
) -> VariablePanel:
    """The categories that get a colour are the commonest where each class counts the same, so
    that one which marks a rare class is among them."""
    shares = {
        label: {
            category: 100 * (1 - one.missing_share) * size / sum(sizes.values())
            for category, size in sizes.items()
        }
        for label, one in classes.items()
        for sizes in [one.categories or {}]
    }
    totals = {
        category: sum(own.get(category, 0) for own in shares.values())
        for category in variable.categories or ()
    }
    commonest = sorted(filter(totals.get, totals), key=lambda category: -totals[category])
    legend = dict(zip(commonest, _CATEGORY_COLOURS, strict=False))
    bars = {}
    for label, own in shares.items():
        parts = [(category, own.get(category, 0), colour) for category, colour in legend.items()]
        parts.append((_OTHERS, sum(own[each] for each in own if each not in legend), GREY))
        starts = np.cumsum([0, *(share for _, share, _ in parts)]).tolist()
        bars[label] = [
            BarSegment(round(start, 1), round(share, 1), colour, f"{category}: {share:.0f}%")
            for (category, share, colour), start in zip(parts, starts, strict=False)
            if share
        ]
    others = {_OTHERS: GREY} if len(commonest) > len(legend) else {}
    return VariablePanel(name, bars, legend=legend | others)


def _places_chart(samples: Samples, colours: Mapping[str, str]) -> Chart | None:
    """A dot for each row of a table that has coordinates, with rare classes on top. Of a large
    table, the classes give rows in turn."""
    rows = samples.in_turns(0)[:_MOST_DOTS]
    points, in_degrees = np.full((len(rows), 2), np.nan), False
    for at, chip in enumerate(samples.chips[row] for row in rows):
        if isinstance(chip.source, FeatureRows) and chip.source.coordinates is not None:
            points[at], in_degrees = chip.source.coordinates[chip.index], chip.source.in_degrees
    placed = np.isfinite(points).all(axis=1)
    if not placed.any():
        return None
    points, targets = points[placed], samples.targets[rows[placed]]
    dots = [
        Series(x, y, colours[name], line=False, dots=True, hint=name)
        for index in np.argsort(-samples.counts, kind="stable")
        for name, (x, y) in [(samples.classes.names[index], points[targets[:, index]].T)]
    ]
    # A degree of longitude is shorter than one of latitude.
    unit = np.array([max(math.cos(math.radians(points[:, 1].mean())), 0.1) if in_degrees else 1, 1])
    extent = np.ptp(points, axis=0) * unit
    reach = np.maximum(extent, _LEAST_MAP_SIDE * extent.max() or 1) * 0.53
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    labels = ("Longitude", "Latitude") if in_degrees else ("x", "y")
    x, y = map(_map_axis, labels, middle - reach / unit, middle + reach / unit)
    width, height = reach * min(_MAP_WIDTH / reach[0], _MAP_HEIGHT / reach[1])
    title = (
        f"{len(points):,} of the {len(samples):,} rows"
        if len(points) < len(samples)
        else "All rows"
    )
    if len(samples) > _MOST_DOTS:
        title += ", drawn from each class in turn"
    chart = Chart(title, x, y, dots, width=0, height=0)
    margins = chart.left - chart.right, chart.top - chart.bottom
    return replace(chart, width=round(width) + margins[0], height=round(height) + margins[1])


def _map_axis(label: str, low: float, high: float) -> Axis:
    """An axis with exactly this range, whose ticks are written in full."""
    ticks = [tick for tick in Axis.around("", [low, high]).ticks if low <= tick <= high]
    return Axis(label, low, high, ticks, names={tick: f"{tick:z.10g}" for tick in ticks})
