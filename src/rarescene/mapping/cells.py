"""Classifying a raster window by window.

A window's result depends on nothing but the window, and writers take them in any order.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from rasterio.windows import Window

from rarescene.data.raster import Raster
from rarescene.errors import InputError
from rarescene.mapping.budget import window_shape
from rarescene.mapping.grid import Grid
from rarescene.mapping.options import PredictOptions
from rarescene.mapping.prefetch import read_ahead
from rarescene.mapping.summary import Tally
from rarescene.model.model import Model
from rarescene.progress import progress
from rarescene.samples import Predictions

if TYPE_CHECKING:
    from rarescene.mapping.area import Area


@dataclass(frozen=True, eq=False)
class Patch:
    """The classified cells of one window."""

    window: Window
    wanted: np.ndarray  # (rows, columns) mask of the cells that have a class
    predictions: Predictions  # for those, in row-major order


@dataclass(frozen=True, eq=False)
class Block:
    """The pixels that hold the chips of one window."""

    window: Window
    wanted: np.ndarray
    pixels: np.ndarray | None  # None if no cell is wanted


class Mapper:
    """A model, a raster, and the cells to classify."""

    def __init__(self, model: Model, raster: Raster, options: PredictOptions) -> None:
        self.model, self.raster = model, raster
        stride = options.get("stride") or model.stride
        self.grid = Grid(
            crs=raster.crs,
            pixel_transform=raster.transform,
            stride=stride,
            chip_size=model.imagery.chip_size,
            rows=math.ceil(raster.height / stride),
            columns=math.ceil(raster.width / stride),
        )
        self.area: Area | None = None
        if (aoi := options.get("aoi")) is not None:
            from rarescene.mapping import area  # geopandas is slow to import

            self.area = area.Area(aoi, raster, self.grid)
            self.grid = self.area.grid

    @contextmanager
    def resumable(self, output: Path) -> Iterator[None]:
        """Wrap all writing of the outputs named after `output`."""
        yield

    def read(self, window: Window) -> Block:
        """A window outside the area of interest is not read at all."""
        wanted = np.ones((window.height, window.width), bool)
        if self.area is not None:
            wanted = self.area.covers(window)
        if not wanted.any():
            return Block(window, wanted, None)
        pixels = self.raster.read(*self.grid.block(window))
        wanted &= self.grid.occupied(pixels)
        return Block(window, wanted, pixels if wanted.any() else None)

    def classify(self, block: Block) -> Patch | None:
        """None for an empty window."""
        if block.pixels is None:
            return None
        predictions = self.model.classify_grid(block.pixels, self.grid.stride, block.wanted)
        return Patch(block.window, block.wanted, predictions)

    def run(self, write: Callable[[Patch], None], name: str) -> Tally:
        """Classify every window, and hand those that are not empty to `write`."""
        tally = Tally(self.model.classes)
        windows = self.grid.windows(*window_shape(self.model, self.raster, self.grid))
        with (
            progress("Mapping cells", self.grid.rows * self.grid.columns) as advance,
            read_ahead(self.read, windows) as blocks,
        ):
            for block in blocks:
                if patch := self.classify(block):
                    write(patch)
                    tally.add(patch.predictions)
                advance(block.wanted.size)
        if not tally.total:
            where = " in the area of interest" if self.area else ""
            raise InputError(
                f"{name} has no valid pixel{where}, so there is nothing to map. "
                "Check its nodata value, and any --nodata, --mask or --stride."
            )
        tally.notices += self.raster.notices
        return tally
