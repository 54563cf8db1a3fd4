"""One stage of a dense encoder's network, run over planes of any size."""

import threading
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rarescene.model.part import Graph, Part
from rarescene.model.planes import Tile, doubled, tiles_of, trimmed
from rarescene.model.runtime import session
from rarescene.threads import parallel_map

_TILE = 64  # output cells a side, so that the activations stay in the processor's cache
_TILE_HALOS = 12  # but a tile is at least this many halos wide, or they would take the time
_starting = threading.Lock()


class Stage(Part):
    """A part of a network. Its output cell i is centred on its input cell i × stride."""

    graph: Graph = Field(repr=False)  # from `cells` to `stage`
    channels: int = Field(ge=1, le=4096)  # of its output
    stride: Literal[2, 4]
    halo: int = Field(ge=2, le=64)  # input cells that it sees to each side, in whole strides
    enlarges: bool = False  # the graph has twice the stride and halo, and gets its input doubled

    @model_validator(mode="after")
    def _have_whole_halo(self) -> Self:
        if self.halo % self.stride:
            raise ValueError("a stage's halo is not a multiple of its stride")
        return self

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """The output for the input cells that lie within the halo, made a tile at a time."""
        with _starting:
            running = self._session
        shape = [(length - 2 * self.halo - 1) // self.stride + 1 for length in cells.shape[1:]]
        output = np.empty((self.channels, *shape), np.float32)

        rows, columns = (self._varying(cells, axis, shape[axis - 1]) for axis in (1, 2))
        inputs = cells[:, rows.start * self.stride :, columns.start * self.stride :]
        outputs = output[:, rows, columns]

        def run(tile: Tile) -> None:
            seen = (
                slice(part.start * self.stride, (part.stop - 1) * self.stride + 2 * self.halo + 1)
                for part in tile
            )
            own = doubled(inputs[:, *seen]) if self.enlarges else inputs[:, *seen]
            found = running.run(None, {"cells": own[None]})[0][0]
            outputs[:, *tile] = trimmed(found, self.halo // self.stride)

        side = max(_TILE, _TILE_HALOS * self.halo // self.stride)
        parallel_map(run, tiles_of(outputs.shape[1], outputs.shape[2], side, side))
        output[:, rows, : columns.start] = output[:, rows, columns.start, None]
        output[:, rows, columns.stop :] = output[:, rows, columns.stop - 1, None]
        output[:, : rows.start] = output[:, rows.start, None]
        output[:, rows.stop :] = output[:, rows.stop - 1, None]
        return output

    def _varying(self, cells: np.ndarray, axis: int, count: int) -> slice:
        """The `count` output rows or columns, less those at either end that repeat their
        neighbour because their input does, as it does beyond the edge of a raster."""
        lines = np.moveaxis(cells, axis, 0)
        before, after = (
            max(_repeats(each, self.stride) - 2 * self.halo, 0) // self.stride
            for each in (lines, lines[::-1])
        )
        start = min(before, count - 1)
        return slice(start, max(count - after, start + 1))

    @cached_property
    def _session(self) -> Any:
        return session(self.graph, any_size=True)


def _repeats(lines: np.ndarray, step: int) -> int:
    """How many of the lines after the first are equal to it, counted in whole steps."""
    count = 0
    while count + 4 * step < len(lines) and (lines[count + 1 :][: 4 * step] == lines[0]).all():
        count += 4 * step
    return count
