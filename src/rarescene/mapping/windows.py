"""Reading and classifying one window of a map.

A window does not depend on any other, so threads and workers may take windows in any order.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import safetensors.numpy
from rasterio.windows import Window

from rarescene.imagery import valid_pixels
from rarescene.io.cell_grid import CellGrid
from rarescene.io.source import RasterSource
from rarescene.mapping.feature_rows import classify_in_batches
from rarescene.mapping.window_size import (
    PIXEL_WINDOWS_AT_ONCE,
    window_shape,
    windows_at_once,
)
from rarescene.model.dense_network import ground_offset
from rarescene.model.model import Model
from rarescene.model.network import Network
from rarescene.model.pixel_grid import pixels_of_cells
from rarescene.model.planes import trimmed
from rarescene.samples import Predictions


@dataclass(frozen=True, eq=False)
class PredictedWindow:
    """The classified cells of one window of a map."""

    window: Window
    mask: np.ndarray  # (rows, columns), true for the cells that have a prediction
    predictions: Predictions  # for the cells of the mask, in row-major order


@dataclass(frozen=True, eq=False)
class WindowTask:
    """A window to classify."""

    window: Window
    selected: np.ndarray  # (rows, columns), true for cells in the area of interest or the zones


@dataclass(frozen=True, eq=False)
class WindowPixels:
    """The pixels that the chips of one window are cut from."""

    window: Window
    mask: np.ndarray  # (rows, columns), true for the selected cells that have a valid pixel
    # (bands, height, width) in the source's data type, or float32 with NaN if some are missing.
    # None if the mask is empty.
    values: np.ndarray | None


@dataclass(frozen=True, eq=False)
class WindowResult:
    """The result of a task, as a worker returns it and a checkpoint stores it."""

    window: Window
    checksum: int  # see `WindowPredictor.checksum`
    predicted: PredictedWindow | None  # None if the window has no valid cell
    clear_dates: np.ndarray | None = None  # of a series, (rows, columns); −1 where not selected

    def to_bytes(self) -> bytes:
        """Serialise the result, without its window."""
        arrays = {"checksum": np.array([self.checksum], np.int64), "clear_dates": self.clear_dates}
        if self.predicted is not None:
            arrays |= {"mask": self.predicted.mask, **vars(self.predicted.predictions)}
        kept = {name: array for name, array in arrays.items() if array is not None}
        return safetensors.numpy.save({name: np.ascontiguousarray(kept[name]) for name in kept})

    @classmethod
    def from_bytes(cls, window: Window, stored: bytes) -> Self:
        """Restore a result from the output of `to_bytes`."""
        arrays = safetensors.numpy.load(stored)
        checksum, mask = int(arrays.pop("checksum")[0]), arrays.pop("mask", None)
        clear_dates = arrays.pop("clear_dates", None)
        predicted = None if mask is None else PredictedWindow(window, mask, Predictions(**arrays))
        return cls(window, checksum, predicted, clear_dates)


@dataclass(frozen=True, eq=False)
class WindowPredictor:
    """Reads the windows of a raster, and classifies their cells."""

    model: Model
    source: RasterSource
    grid: CellGrid
    all_probabilities: bool = True  # or only the chosen class's, which is all that most maps show

    @property
    def shape(self) -> tuple[int, int]:
        """The usual rows and columns of a window."""
        return window_shape(self.model, self.source, self.grid, self.all_probabilities)

    @property
    def at_once(self) -> int:
        """How many windows to classify in parallel."""
        return windows_at_once() if self.model.reach is None else PIXEL_WINDOWS_AT_ONCE

    def windows(self) -> Iterator[Window]:
        """Yield the windows that cover each cell once, row by row."""
        return self.grid.windows(*self.shape)

    def predict(self, task: WindowTask) -> WindowResult:
        """Read a window and classify it, in one call for a cluster's worker."""
        pixels = self.read(task)
        return self.classify(pixels, self.checksum(task, pixels))

    def read(self, task: WindowTask) -> WindowPixels:
        """Read a window's pixels, and find which of its selected cells can be classified."""
        window, mask = task.window, task.selected
        values = self.source.read_once(*self.grid.pixel_box(window))
        if values is None:
            return WindowPixels(window, np.zeros_like(mask), None)
        if values.dtype.kind == "f":
            reach = self.model.reach or 0  # no pixel of that margin can stand for a cell
            central = replace(self.grid, chip_size=self.grid.chip_size - 2 * reach)
            mask = mask & central.valid_cells(valid_pixels(trimmed(values, reach)))
        return WindowPixels(window, mask, values if mask.any() else None)

    def classify(self, pixels: WindowPixels, checksum: int) -> WindowResult:
        """Classify the cells of a window that has been read."""
        window, values = pixels.window, pixels.values
        if values is None:
            return WindowResult(window, checksum, None)
        if self.model.reach is not None:
            row, column = np.add(self.grid.pixel_box(window)[:2], self.model.reach).tolist()
            down, across = ground_offset(self.source.transform)
            predictions = self.model.classify_pixels(
                values,
                (row + down, column + across),
                pixels.mask,
                self.grid.stride,
                self.all_probabilities,
            )
            return WindowResult(window, checksum, PredictedWindow(window, pixels.mask, predictions))
        # Networks convert pixels to float32 themselves, a few chips at a time.
        if not all(isinstance(encoder, Network) for encoder in self.model.encoders):
            values = values.astype(np.float32, copy=False)
        if self.model.imagery.tabular:
            predictions = self._classify_variables(values, pixels.mask)
        else:
            predictions = self.model.classify_grid(values, self.grid.stride, pixels.mask)
        if not self.all_probabilities:
            predictions = predictions.of_chosen_classes()
        return WindowResult(window, checksum, PredictedWindow(window, pixels.mask, predictions))

    def _classify_variables(self, values: np.ndarray, mask: np.ndarray) -> Predictions:
        """Classify the cells' pixels as the rows of a table are, a batch at a time."""
        if (stride := self.grid.stride) == 1:
            chosen = values[:, mask]
        else:
            down, across = pixels_of_cells(valid_pixels(values), stride, mask).T
            chosen = values[:, down, across]
        return classify_in_batches(self.model, chosen.T)

    def checksum(self, task: WindowTask, pixels: WindowPixels | None = None) -> int:
        """Return a checksum of a task's inputs, which tells whether a stored result still holds.

        It covers the selected cells. It covers the pixels too if the source has no key to tell
        when they change, as with a file on a server.
        """
        checksum = zlib.crc32(np.ascontiguousarray(task.selected).data)
        if self.source.key is not None:
            return checksum
        values = (pixels or self.read(task)).values
        return checksum if values is None else zlib.crc32(values.ravel().data, checksum)
