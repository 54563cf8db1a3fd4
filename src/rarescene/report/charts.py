"""Lines and dots over two axes, laid out for the template that draws them as SVG.

The browser sets all text, so names in any script, or with $ or <, need no special care.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, PURPLE = "#24618c", "#c8702a", "#2f8467", "#8559a5"
INK, GREY = "#22303c", "#c3cbd2"


@dataclass(frozen=True)
class Axis:
    """A chart axis: its range and its tick values."""

    label: str
    low: float
    high: float
    ticks: Sequence[float]
    percent: bool = False
    log: bool = False
    names: Mapping[float, str] | None = None  # of the ticks, in place of their values

    @classmethod
    def unit(cls, label: str = "") -> Self:
        """An axis from 0% to 100%."""
        return cls(label, 0, 1, (0, 0.5, 1), percent=True)

    @classmethod
    def around(cls, label: str, values: ArrayLike, percent: bool = False) -> Self:
        """A linear axis between round numbers that enclose the values."""
        low, high = _extremes(values)
        rough = (high - low or abs(high) / 10 or 1) / 5
        decade = 10 ** math.floor(math.log10(rough))
        step = next(decade * factor for factor in (1, 2, 5, 10) if decade * factor >= rough)
        first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
        if first == last:
            first, last = (first - 1, last) if low > 0 else (first, last + 1)
        ticks = [step * index for index in range(first, last + 1)]
        return cls(label, ticks[0], ticks[-1], ticks, percent)

    @classmethod
    def logarithmic(cls, label: str, values: ArrayLike) -> Self:
        """A logarithmic axis that encloses the values, which must be above 0."""
        low, high = _extremes(values)
        low, high = low / 1.5, high * 1.5
        factors = (1, 2, 5) if high / low < 500 else (1,)
        decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        ticks = [factor * 10.0**decade for decade in decades for factor in factors]
        return cls(label, low, high, [tick for tick in ticks if low <= tick <= high], log=True)

    def position(self, values: ArrayLike) -> np.ndarray:
        """The position of values along the axis, from 0 at its start to 1 at its end."""
        scale = np.log if self.log else np.asarray
        low, high = scale(self.low), scale(self.high)
        return (scale(np.asarray(values, float)) - low) / (high - low)

    def text(self, tick: float) -> str:
        if self.names:
            return self.names[tick]
        return f"{100 * tick:g}%" if self.percent else f"{tick:,g}"


@dataclass(frozen=True, eq=False)
class Series:
    """Points to draw as a line, as dots or as both. A series with a name appears in the legend."""

    x: ArrayLike
    y: ArrayLike
    colour: str = BLUE
    name: str = ""
    line: bool = True
    dots: bool = False
    faint: bool = False  # thin, as a backdrop
    mark: str = ""  # a digit or two, written in the dots
    hint: str = ""  # shown under the pointer
    spans: Sequence[Sequence[float]] = ()  # an interval in y for each point
    floor: ArrayLike | None = None  # the area between these values and `y` is filled


@dataclass(frozen=True)
class Shade:
    """A tint over a stretch of the x axis."""

    start: float
    end: float
    colour: str
    opacity: float
    hint: str


@dataclass(frozen=True)
class Chart:
    """A chart's axes and series, with its size and margins in pixels."""

    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    width: int = 440
    height: int = 290
    diagonal: bool = False
    shades: Sequence[Shade] = ()

    @cached_property
    def left(self) -> int:
        widest = max(len(self.y.text(tick)) for tick in self.y.ticks) if self.y.ticks else 0
        return max(44, 9 + 7 * widest) + (18 if self.y.label else 0)

    @property
    def right(self) -> int:
        return self.width - 18

    @property
    def top(self) -> int:
        return 12

    @property
    def bottom(self) -> int:
        return self.height - (44 if self.x.label else 24)

    def across(self, values: ArrayLike) -> np.ndarray:
        return (self.left + self.x.position(values) * (self.right - self.left)).round(1)

    def up(self, values: ArrayLike) -> np.ndarray:
        return (self.bottom - self.y.position(values) * (self.bottom - self.top)).round(1)

    def points(self, series: Series) -> list[list[float]]:
        """The pixel coordinates of a series. A line keeps one point per pixel."""
        points = np.column_stack([self.across(series.x), self.up(series.y)])
        points = points[np.isfinite(points).all(axis=1)]
        if series.dots:
            return points.tolist()
        moved = np.diff(points.round(), axis=0, prepend=np.nan).any(axis=1)
        return points[moved].tolist()

    def outline(self, series: Series) -> list[list[float]]:
        """The pixel coordinates around the area between a series and its floor."""
        assert series.floor is not None
        return self.points(series) + self.points(Series(series.x, series.floor))[::-1]


def _extremes(values: ArrayLike) -> tuple[float, float]:
    finite = np.asarray(values, float)
    finite = finite[np.isfinite(finite)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (1, 1)
