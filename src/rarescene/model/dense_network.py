"""The dense encoder: the first stages of a frozen network, run once over a block of a raster.

A stage halves the resolution, so a pixel's features depend on where it lies among the stage's
cells. The cells are therefore fixed on the ground, and a block is given the whole margin that its
cells see. Training and mapping then agree, and no window leaves a seam.
"""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from itertools import product
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, model_validator

from rarescene.caching import cache_key
from rarescene.imagery import Imagery
from rarescene.model.mirroring import REACH, mirror_into_holes
from rarescene.model.network import Origin
from rarescene.model.part import Floats, Graph, Part
from rarescene.model.planes import halved, local_means, mixed, trimmed
from rarescene.model.preparation import UNIT_RANGE
from rarescene.model.runtime import session
from rarescene.model.stage_maps import POOLED_CELLS, StageMaps, width_of
from rarescene.model.views import View
from rarescene.threads import parallel_map

# Input cells a side that each stage gets at once, so that its activations stay in the cache.
_TILES = (256, 160, 160, 256)
_starting = threading.Lock()

Pair = tuple[int, int]  # a row and a column, or a height and a width


def ground_offset(transform: Any) -> Pair:
    """The place of a raster's first pixel, counted in pixels from the origin of its coordinates.
    Crops and neighbouring tiles of a raster then share their cells."""
    column, row = ~transform @ (0, 0)
    return -math.floor(row + 0.25), -math.floor(column + 0.25)  # grids start at 0 or at a half


class Stage(Part):
    """A part of a network. Its output cell i is centred on its input cell 2i."""

    graph: Graph = Field(repr=False)  # from `cells` to `stage`
    channels: int = Field(ge=1, le=4096)  # of its output
    halo: int = Field(ge=2, le=64, multiple_of=2)  # input cells that it sees to each side


class DenseNetwork(Part):
    """Gives every pixel features from each stage; see `StageMaps`."""

    form: Literal["dense-network"] = "dense-network"
    stages: tuple[Stage, ...] = Field(min_length=1, max_length=len(_TILES))
    bands: tuple[NonNegativeInt, NonNegativeInt, NonNegativeInt]  # as red, green and blue
    low: Floats  # (3,) the values that become 0
    span: Floats
    flat: Floats  # (3,) from 0 to 1: the colour of missing pixels far from any valid one
    whitening: Floats  # (3, 3) from those colours to the guide that edges follow
    origin: Origin | None = None

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        shapes = [each.shape for each in (self.low, self.span, self.flat, self.whitening)]
        if shapes != [(3,), (3,), (3,), (3, 3)]:
            raise ValueError("the dense encoder's arrays do not fit together")
        return self

    @cached_property
    def digest(self) -> str:
        """Equal for encoders that give the same features."""
        graphs = [np.frombuffer(stage.graph, np.uint8) for stage in self.stages]
        return cache_key(self.bands, self.low, self.span, self.flat, self.whitening, *graphs)

    @property
    def cell(self) -> int:
        """The side of a cell of the last stage, in pixels."""
        return 1 << len(self.stages)

    @property
    def reach(self) -> int:
        """The margin that a block needs around the pixels to encode."""
        return self.cell - 1 + self._margin + REACH

    @property
    def width(self) -> int:
        """The number of features."""
        return width_of([stage.channels for stage in self.stages])

    @property
    def _margin(self) -> int:
        """How many pixels the network sees beyond the cells that hold the pixels to encode."""
        halos = sum(stage.halo << index for index, stage in enumerate(self.stages))
        return POOLED_CELLS * self.cell + halos

    def encode(self, chips: np.ndarray, imagery: Imagery) -> np.ndarray:
        """Map chips (n, bands, size, size) with a margin of `reach` to features (n, width).

        A chip has no place on the ground, so its centre is taken for the centre of a cell.
        """
        start, centre = (chips.shape[-1] - 1) // 2 - self.reach, np.zeros((1, 2), int)
        seen = slice(start, start + 2 * self.reach + 1)
        return np.vstack(
            [self.encode_pixels(chip[:, seen, seen], (0, 0), centre) for chip in chips]
        )

    def encode_pixels(
        self, block: np.ndarray, corner: Pair, pixels: np.ndarray, view: View | None = None
    ) -> np.ndarray:
        """The (n, width) features of (n, 2) pixels, as `maps` takes its arguments. With a `view`,
        they are those of the block turned and mirrored."""
        if view:
            last = np.array(block.shape[1:]) - 2 * self.reach - 1
            if view.mirrored:
                block, corner = block[..., ::-1], (corner[0], -corner[1] - last[1])
                pixels = np.column_stack([pixels[:, 0], last[1] - pixels[:, 1]])
            for _ in range(view.turns):
                block, corner = np.rot90(block, axes=(1, 2)), (-corner[1] - last[1], corner[0])
                pixels, last = np.column_stack([last[1] - pixels[:, 1], pixels[:, 0]]), last[::-1]
        return self.maps(block, corner).features_at(pixels)

    def maps(self, block: np.ndarray, corner: Pair) -> StageMaps:
        """Run the network over a block of bands, for its pixels within a margin of `reach`.

        `corner` is the place on the ground of the first of those pixels; see `ground_offset`.
        """
        first = corner[0] % self.cell, corner[1] % self.cell
        colours = self._colours(block, first)
        cells, margin, maps = colours, self._margin, []
        guide_margin = (POOLED_CELLS + 1) * self.cell
        guide = mixed(self.whitening, trimmed(colours, margin - guide_margin))
        guides = [local_means(trimmed(guide, guide_margin - 1), 1)]
        for index, stage in enumerate(self.stages):
            cells, margin = self._run(index, cells), (margin - stage.halo) // 2
            maps.append(trimmed(cells, margin - POOLED_CELLS))
            # An odd margin keeps the cells centred on the pixels that the stage's are centred on.
            guide = halved(trimmed(guide, 1 - guide_margin % 2))
            guide_margin = (guide_margin - 1) // 2
            guides.append(trimmed(guide, guide_margin - POOLED_CELLS))
        return StageMaps(maps, guides, first)

    def _colours(self, block: np.ndarray, first: Pair) -> np.ndarray:
        """The network's input: whole cells with `_margin`, from 0 to 1, and without holes."""
        spans = []
        for length, before in zip(block.shape[1:], first, strict=True):
            cells = math.ceil((before + length - 2 * self.reach - 1) / self.cell)
            start = self.cell - 1 - before
            spans.append(slice(start, start + cells * self.cell + 1 + 2 * (self._margin + REACH)))
        block = block[:, spans[0], spans[1]]
        valid = np.isfinite(block).all(axis=0) if block.dtype.kind == "f" else None
        if valid is not None and trimmed(valid[None], REACH).all():
            valid = None
        block = trimmed(block, REACH) if valid is None else block
        colours = np.empty((3, *block.shape[1:]), np.float32)
        for plane, band, low, span in zip(colours, self.bands, self.low, self.span, strict=True):
            np.subtract(block[band], low, out=plane)
            plane /= span
        colours.clip(*UNIT_RANGE, out=colours)
        if valid is None:
            return colours
        mirror_into_holes(colours, valid, self.flat)
        return trimmed(colours, REACH)

    def _run(self, index: int, cells: np.ndarray) -> np.ndarray:
        """A stage's output for the input cells within its halo, a tile at a time."""
        with _starting:
            stage, running = self.stages[index], self._sessions[index]
        shape = [(length - 2 * stage.halo + 1) // 2 for length in cells.shape[1:]]
        output = np.empty((stage.channels, *shape), np.float32)

        def run(tile: Sequence[slice]) -> None:
            seen = (slice(2 * part.start, 2 * part.stop - 1 + 2 * stage.halo) for part in tile)
            found = running.run(None, {"cells": cells[None, :, *seen]})[0][0]
            output[:, *tile] = trimmed(found, stage.halo // 2)

        parallel_map(run, list(product(*(even_parts(each, _TILES[index] // 2) for each in shape))))
        return output

    @cached_property
    def _sessions(self) -> list[Any]:
        return [session(stage.graph) for stage in self.stages]


def even_parts(length: int, most: int) -> list[slice]:
    """Split a length into the fewest parts of like size that are no longer than `most`."""
    count = math.ceil(length / most)
    return [slice(length * part // count, length * (part + 1) // count) for part in range(count)]
