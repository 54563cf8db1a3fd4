"""Reading and classifying the windows of a time series.

A window spans whole blocks of the files, and so is too large to align and classify at once. That is
done in parts, side by side.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
from rasterio.windows import Window

from rarescene.formatting import count, percent
from rarescene.io.series.source import SeriesSource
from rarescene.io.series.windows import HeldWindow
from rarescene.mapping.window_size import part_shape, windows_at_once
from rarescene.mapping.windows import (
    PredictedWindow,
    WindowPixels,
    WindowPredictor,
    WindowResult,
    WindowTask,
)
from rarescene.notices import warning
from rarescene.samples import Predictions
from rarescene.season import Season
from rarescene.threads import ahead

_MANY_LOST = 0.05  # the share of cells with too few clear dates that earns a warning


@dataclass(frozen=True, eq=False)
class SeriesPixels(WindowPixels):
    """The observations under a window. `mask` has its selected cells, valid or not."""

    held: HeldWindow
    parts: list[Window]  # counted from the window's first cell


@dataclass(frozen=True, eq=False)
class SeriesPredictor(WindowPredictor):
    """Reads the windows of a series, and classifies their cells."""

    source: SeriesSource

    @property
    def at_once(self) -> int:
        return 1

    def windows(self) -> Iterator[Window]:
        """Yield windows whose chips end where the source's windows do, row by row."""
        grid, source = self.grid, self.source
        height, width = source.window_shape()
        rows = self._edges(grid.top, grid.rows, height, source.height)
        columns = self._edges(grid.left, grid.columns, width, source.width)
        return (Window.from_slices(*spans) for spans in product(pairwise(rows), pairwise(columns)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.window_shape()

    def read(self, task: WindowTask) -> SeriesPixels:
        window, grid = task.window, self.grid
        own = replace(
            grid,
            rows=window.height,
            columns=window.width,
            top=grid.top + window.row_off,
            left=grid.left + window.col_off,
        )
        shape = part_shape(self.model, self.source.values_per_pixel, own)
        parts = [part for part in own.windows(*shape) if task.selected[part.toslices()].any()]
        boxes, overlap = list(map(own.pixel_box, parts)), grid.chip_size - grid.stride
        held = self.source.hold(grid.pixel_box(window), boxes, overlap)
        return SeriesPixels(window, task.selected, None, held, parts)

    def classify(self, pixels: WindowPixels, checksum: int) -> WindowResult:
        assert isinstance(pixels, SeriesPixels)
        grid, centre = self.grid, (self.grid.chip_size - 1) // 2
        mask = np.zeros_like(pixels.mask)
        clear_dates = np.full(mask.shape, -1, np.int16)

        def classify_part(index: int) -> PredictedWindow | None:
            part = pixels.parts[index]
            values, clear = self.source.read_part(pixels.held, index)
            selected = pixels.mask[part.toslices()]
            clear = clear[centre :: grid.stride, centre :: grid.stride][: part.height, : part.width]
            np.copyto(clear_dates[part.toslices()], clear, "unsafe", where=selected)
            valid = mask[part.toslices()] = selected & grid.valid_cells(np.isfinite(values[0]))
            own = WindowPixels(part, valid, values if valid.any() else None)
            predicted = WindowPredictor.classify(self, own, checksum).predicted
            return predicted and replace(predicted, predictions=_narrowed(predicted.predictions))

        indices = range(len(pixels.parts))
        with closing(pixels.held), ahead(classify_part, indices, windows_at_once()) as results:
            parts = [part for part in results if part]
        if not parts:
            return WindowResult(pixels.window, checksum, None, clear_dates)
        numbers = np.arange(mask.size).reshape(mask.shape)
        order = np.argsort(np.concatenate([numbers[p.window.toslices()][p.mask] for p in parts]))
        predictions = Predictions.join([part.predictions for part in parts]).take(order)
        predicted = PredictedWindow(pixels.window, mask, predictions)
        return WindowResult(pixels.window, checksum, predicted, clear_dates)

    def checksum(self, task: WindowTask, pixels: WindowPixels | None = None) -> int:
        checksum = zlib.crc32(np.ascontiguousarray(task.selected).data)
        if self.source.key is not None:
            return checksum
        held = (pixels if isinstance(pixels, SeriesPixels) else self.read(task)).held
        for index in range(len(held.parts)):
            for values in held.part(index):
                checksum = zlib.crc32(b"-" if values is None else values.ravel().data, checksum)
        return checksum

    def _edges(self, first: int, cells: int, side: int, pixels: int) -> list[int]:
        """The cells at which windows start and end along one axis."""
        grid = self.grid
        ends = (np.arange(side, pixels, side) + grid.margin - grid.chip_size) // grid.stride + 1
        return sorted({0, cells, *(ends - first).clip(0, cells).tolist()})


def _narrowed(predictions: Predictions) -> Predictions:
    """The predictions in half the bytes. Joining them, and keeping them to resume from, is a large
    share of the time of a map of series."""
    probabilities = predictions.probabilities.astype(np.float32)
    return replace(predictions, probabilities=probabilities)


class ClearDates:
    """Counts the clear dates of a map's cells, and passes them on to `write`."""

    def __init__(
        self, season: Season, write: Callable[[Window, np.ndarray, np.ndarray], None]
    ) -> None:
        self._season, self._write = season, write
        self._cells = np.zeros(1, np.int64)  # by their number of clear dates

    def add(self, window: Window, clear_dates: np.ndarray) -> None:
        """Take a window's (rows, columns) counts, which are negative outside the selection."""
        selected = clear_dates >= 0
        self._write(window, selected, clear_dates[selected])
        cells = np.bincount(clear_dates[selected], minlength=len(self._cells))
        cells[: len(self._cells)] += self._cells
        self._cells = cells

    def notice(self) -> str:
        """A sentence on how many clear dates the cells had, and how many had too few."""
        fewest, total = self._season.fewest_dates, self._cells.sum()
        enough = np.cumsum(self._cells[fewest:])
        low, median, high = fewest + np.searchsorted(enough, [1, enough[-1] / 2, enough[-1]])
        span = f"{low} to {high} clear dates ({median} is typical)"
        text = f"The mapped cells have {span if low < high else count(int(low), 'clear date')}."
        if not (lost := self._cells[:fewest].sum() / total):
            return text
        text += f" {percent(lost)} of all cells have fewer than {fewest}, and are nodata."
        # Cells without any date may lie outside the imagery's footprint.
        return warning(text) if self._cells[1:fewest].sum() > _MANY_LOST * total else text
