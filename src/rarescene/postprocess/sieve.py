"""The sieve, which gives each patch under a minimum area the class of a neighbouring patch.

A patch's size is known only when the map around it is. So predictions wait on disk, and are then
passed on with their new class, whose probability becomes their confidence.

rasterio's sieve would hold the whole map in memory, and counts cells, which may differ in area.
Here each tile is sieved by itself, and the patches at the tiles' edges are then merged in one graph
for the whole map.
"""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import shapely
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.cell_grid import CellGrid, CellSelection
from rarescene.io.hectares import cell_hectares
from rarescene.io.output_files.drafts import WriteError
from rarescene.io.output_files.geotiff import as_write_errors, open_scratch
from rarescene.mapping.summary import SieveSummary
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.model import Model
from rarescene.notices import warning
from rarescene.postprocess.cell_runs import CellRuns
from rarescene.postprocess.mapped_area import MappedArea
from rarescene.postprocess.patch_graph import PatchGraph, adjacent_pairs
from rarescene.progress import track
from rarescene.samples import Predictions
from rarescene.threads import ahead, thread_count

_TILE = 512
_MOST_THREADS = 8
_ROUNDING = 1e-9  # three cells of 0.01 ha are not under 0.03 ha
_HEAVY_LOSS = 0.25  # the share of a class whose removal earns a notice


class Sieve:
    """Removes the patches under `hectares` from one map. A patch is a group of cells of one class
    that are connected by their sides. Only its part within the `outline` of an area of interest
    counts."""

    def __init__(
        self, model: Model, grid: CellGrid, outline: shapely.Geometry | None, hectares: float
    ) -> None:
        if model.several_labels:
            raise InputError(
                "--min-area gives a speck the class around it, but with this model a cell has "
                "several labels and no one class. Leave out --min-area."
            )
        if not grid.crs:
            raise InputError(
                "--min-area is in hectares, but the raster has no coordinate system, so its cells "
                "have no known area. Assign one, or leave out --min-area."
            )
        self._classes, self._grid = model.classes, grid
        self._area = MappedArea(grid.crs, grid.transform, outline)
        middle = Window(grid.columns // 2, grid.rows // 2, 1, 1)
        self._cell_area = cell_hectares(grid.crs, grid.transform, middle).item()
        # Patches are measured in such cells. Equal patches then have exactly equal areas.
        self._min_cells = hectares / self._cell_area * (1 - _ROUNDING)
        if hectares > (whole := grid.rows * grid.columns * self._cell_area):
            raise InputError(
                f"--min-area is {hectares:g} hectares, and the whole map has only about "
                f"{whole:,.4g}. Give a smaller area, in hectares of 10,000 m²."
            )
        self._before, self._removed, self._gained = np.zeros((3, len(model.classes)))  # hectares

    def apply(
        self, windows: Iterable[PredictedWindow], scratch: Path, zones: CellSelection | None = None
    ) -> Generator[PredictedWindow, None, None]:
        """Take all windows of the map, and then yield them with their small patches relabelled.

        `scratch` is a folder that will be deleted. With `zones`, only their cells are yielded.
        """
        with (
            (scratch / "predictions.spool").open("w+b") as spool,
            open_scratch(scratch / "patches.spool", self._grid, "int32") as raster,
        ):
            stored = [_store(predicted, spool, raster) for predicted in windows]
            if not stored:
                return
            with as_write_errors():
                graph, joined_ids = self._sieve_tiles(raster).joined()
            graph, sieved_ids = graph.sieved(self._min_cells)
            own = np.arange(len(self._classes) + 1)
            label_of = np.append(own, graph.labels[sieved_ids[joined_ids]]) - 1
            spool.seek(0)
            is_empty = True
            for predicted in _load(spool, stored, len(self._classes)):
                relabelled = self._relabel(predicted, raster, label_of, zones)
                if len(relabelled.predictions):
                    is_empty = False
                    yield relabelled
        if is_empty:
            raise InputError("No zone lies on a valid pixel. Check --zones.")

    def summary(self) -> dict[str, SieveSummary]:
        """Return the hectares that each class had, lost and gained in the yielded windows."""
        rows = zip(self._classes.names, self._before, self._removed, self._gained, strict=True)
        return {
            name: SieveSummary(before=before, removed=removed, gained=gained)
            for name, before, removed, gained in rows
        }

    def notices(self) -> list[str]:
        """Say if the minimum area was too small to matter, or took much of a class."""
        if self._min_cells < 1 and not self._removed.any():
            return [f"--min-area removed nothing: one cell has {self._cell_area:.4g} hectares."]
        losses = [
            f"{areas.removed / areas.before:.0%} of {name}"
            for name, areas in self.summary().items()
            if areas.removed > _HEAVY_LOSS * areas.before
        ]
        advice = "Rare classes often come in small patches: if these matter, give a smaller area."
        return [warning(f"--min-area removed {', '.join(losses)}. {advice}")] if losses else []

    def _sieve_tiles(self, raster: DatasetWriter) -> PatchGraph:
        """Sieve each tile by itself, and return the graph of the patches that other tiles bear on.

        In the scratch raster, a cell of such a patch gets the patch's id, counted on from the last
        class. Any other cell gets its final class.
        """
        graphs, seams, count = [], [], 0
        first_id = len(self._classes) + 1
        # The patch ids of the cells just above the tile, and just to its left.
        above, beside = np.full(raster.width, -1, np.int32), np.empty(0, np.int32)
        tiles = track(list(self._grid.windows(_TILE, _TILE)), "Removing specks")
        read = ((tile, raster.read(1, window=tile), self._area.hectares(tile)) for tile in tiles)
        threads = min(thread_count(), _MOST_THREADS)
        with ahead(lambda each: self._sieve_tile(*each), read, threads) as results:
            for tile, graph, cells in results:
                np.add(cells, count, out=cells, where=cells >= first_id)
                if cells.any():
                    raster.write(cells, 1, window=tile)
                _, columns = tile.toslices()
                pairs = [adjacent_pairs(above[columns], cells[0] - first_id)]
                pairs += [adjacent_pairs(beside, cells[:, 0] - first_id)] if tile.col_off else []
                seams.append(np.unique(np.hstack(pairs), axis=1, return_counts=True))
                graphs.append(replace(graph, pairs=count + graph.pairs))
                above[columns], beside = cells[-1] - first_id, cells[:, -1] - first_id
                count += len(graph)
        return PatchGraph(
            np.hstack([graph.labels for graph in graphs]),
            np.hstack([graph.areas for graph in graphs]),
            np.zeros(count, bool),
            np.hstack([graph.pairs for graph in graphs] + [pairs for pairs, _ in seams]),
            np.hstack([graph.lengths for graph in graphs] + [lengths for _, lengths in seams]),
        )

    def _sieve_tile(
        self, tile: Window, values: np.ndarray, hectares: np.ndarray
    ) -> tuple[Window, PatchGraph, np.ndarray]:
        """Return the tile, the graph of its unsettled patches, and its cells' new values."""
        runs = CellRuns.of(values)
        graph, ids = PatchGraph.of_runs(runs, hectares / self._cell_area)
        graph, new_ids = graph.sieved(self._min_cells)
        unsettled, kept = graph.unsettled(self._min_cells)
        numbers = graph.labels.copy()
        numbers[kept] = len(self._classes) + 1 + np.arange(len(unsettled))
        return tile, unsettled, runs.painted(numbers[new_ids[ids]] - 1) + 1

    def _relabel(
        self,
        predicted: PredictedWindow,
        raster: DatasetWriter,
        label_of: np.ndarray,
        zones: CellSelection | None,
    ) -> PredictedWindow:
        """Give each cell the final label of its patch, and add the changes to the summary."""
        window, count = predicted.window, len(self._classes)
        with as_write_errors():
            values = raster.read(1, window=window)
        if not np.array_equal(values > 0, predicted.mask):
            raise WriteError("A scratch file does not read back as written")
        old, mask = predicted.predictions, predicted.mask
        if zones:
            mask = mask & zones.covers(window)
            old = old.take(mask[predicted.mask])
        new = replace(old, labels=label_of[values[mask]])
        areas = np.broadcast_to(self._area.hectares(window), mask.shape)[mask]
        changed = np.flatnonzero(old.labels != new.labels)
        self._before += np.bincount(old.labels, areas, count)
        self._removed += np.bincount(old.labels[changed], areas[changed], count)
        self._gained += np.bincount(new.labels[changed], areas[changed], count)
        return PredictedWindow(window, mask, new)


def _store(predicted: PredictedWindow, spool: BinaryIO, raster: DatasetWriter) -> Window:
    """Append a window's predictions to the spool, and write its labels plus 1 to the raster."""
    predictions = predicted.predictions
    for array, dtype in [
        (predicted.mask, bool),
        (predictions.labels, np.uint16),
        (predictions.novelty, np.float32),
        (predictions.probabilities.T, np.float32),
    ]:
        spool.write(np.ascontiguousarray(array, dtype).data)
    cells = np.zeros(predicted.mask.shape, np.int32)
    cells[predicted.mask] = predictions.labels + 1
    with as_write_errors():
        raster.write(cells, 1, window=predicted.window)
    return predicted.window


def _load(spool: BinaryIO, windows: list[Window], class_count: int) -> Iterator[PredictedWindow]:
    """Read back the predictions that `_store` appended."""
    for window in track(windows, "Writing cells"):
        mask = np.fromfile(spool, bool, window.height * window.width)
        count = np.count_nonzero(mask)
        labels = np.fromfile(spool, np.uint16, count)
        numbers = np.fromfile(spool, np.float32, count * (1 + class_count)).reshape(-1, count)
        predictions = Predictions(numbers[1:].T, labels, numbers[0])
        yield PredictedWindow(window, mask.reshape(window.height, window.width), predictions)
