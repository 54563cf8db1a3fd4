"""Dissolving cells into a polygon for each patch: cells of one class, or with one label, that are
connected by their sides.

GDAL would hold every polygon of a map in memory. So the map is traced a strip at a time, and the
corners of a patch that continues in the next strip are kept until it ends.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise, starmap
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rarescene.io.cell_grid import CellGrid
from rarescene.io.output_files.geotiff import as_write_errors, open_scratch
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.model import Model
from rarescene.postprocess.cell_runs import CellRuns
from rarescene.postprocess.corners import find_corners, polygons_of
from rarescene.postprocess.mapped_area import MappedArea
from rarescene.postprocess.patch_graph import components
from rarescene.progress import track

_STRIP_CELLS = 2**19


class Patch(NamedTuple):
    """A patch of a map."""

    label: int
    cells: int
    hectares: float
    polygon: shapely.Polygon  # of its whole cells, in the map's coordinates, running anticlockwise


@dataclass(frozen=True)
class Dissolver:
    """Collects a map's labels in a scratch raster, and then traces their patches."""

    area: MappedArea
    # Class indices plus 1, or 0 for none. With several labels per cell it has a band per class.
    raster: DatasetWriter

    def add(self, predicted: PredictedWindow) -> None:
        """Store the labels of one window."""
        predictions, bands = predicted.predictions, self.raster.count
        cells = np.zeros((bands, *predicted.mask.shape), np.uint16)
        if predictions.present is None:
            cells[:, predicted.mask] = predictions.labels + 1
        else:
            cells[:, predicted.mask] = (predictions.present * np.arange(1, bands + 1)).T
        with as_write_errors():
            self.raster.write(cells, window=predicted.window)

    def patches(self) -> Iterator[list[Patch]]:
        """Yield all patches, in batches that are never empty. Call it after the last `add`."""
        for band in self.raster.indexes:
            tracer = _Tracer(self.area, self.raster.width)
            yield from filter(None, starmap(tracer.add, self._strips(band)))

    def _strips(self, band: int) -> Iterator[tuple[Window, np.ndarray]]:
        height, width = self.raster.shape
        step = max(1, _STRIP_CELLS // width)
        for top in track(range(0, height, step), "Tracing patches"):
            window = Window(0, top, width, min(step, height - top))
            with as_write_errors():
                values = self.raster.read(band, window=window)
            yield window, values
        # An empty row below the map ends all patches.
        yield Window(0, height, width, 1), np.zeros((1, width), np.uint16)


@contextmanager
def open_dissolver(
    model: Model, grid: CellGrid, area: MappedArea, scratch: Path
) -> Iterator[Dissolver]:
    """Yield a dissolver whose raster is in `scratch`, a folder that will be deleted."""
    bands = len(model.classes) if model.several_labels else 1
    with open_scratch(scratch / "labels.spool", grid, "uint16", bands) as raster:
        yield Dissolver(area, raster)


def outlines(patches: list[Patch], area: MappedArea) -> np.ndarray:
    """Return each patch's part within the area of interest, running anticlockwise."""
    return area.cut(np.fromiter((patch.polygon for patch in patches), object, len(patches)))


class _Tracer:
    """Takes the strips of a map from the top down. It keeps the unfinished patches, which are those
    that reach the last row so far."""

    def __init__(self, area: MappedArea, width: int) -> None:
        self._area = area
        # For each cell of the last row: its value, and the index of its unfinished patch or −1.
        self._values, self._ids = np.zeros(width, np.uint16), np.full(width, -1, np.int32)
        self._labels: np.ndarray = np.empty(0, int)
        self._cells: np.ndarray = np.empty(0)
        self._hectares: np.ndarray = np.empty(0)
        self._corners: list[list[np.ndarray]] = []  # of each unfinished patch, in pieces

    def add(self, window: Window, values: np.ndarray) -> list[Patch]:
        """Return the patches that cannot continue below this strip."""
        ids, continued = self._join(window, values)
        corners = find_corners(ids, window.row_off)
        is_open = np.zeros(len(self._labels), bool)
        is_open[ids[-1, values[-1] > 0]] = True
        waits = is_open[corners["patch"]]

        kept, finished = _by_patch(corners[waits]), [corners[~waits]]
        for index, pieces in zip(continued.tolist(), self._corners, strict=True):
            if is_open[index]:
                # The shorter list joins the longer, so a tall patch is not copied for each strip.
                shorter, kept[index] = sorted([kept.get(index, []), pieces], key=len)
                kept[index] += shorter
            else:
                finished.append(np.concatenate(pieces))
                finished[-1]["patch"] = index
        self._corners = [kept[index] for index in np.flatnonzero(is_open).tolist()]

        figures = [self._labels[~is_open], self._cells[~is_open].astype(int)]
        figures.append(self._hectares[~is_open])
        self._labels, self._cells = self._labels[is_open], self._cells[is_open]
        self._hectares = self._hectares[is_open]
        self._values = values[-1]
        self._ids = np.append(is_open.cumsum() - 1, -1).astype(np.int32)[ids[-1]]
        if is_open.all():
            return []
        polygons = polygons_of(np.concatenate(finished), self._area.transform)
        return list(map(Patch, *(column.tolist() for column in [*figures, polygons])))

    def _join(self, window: Window, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Add a strip's patches to the unfinished ones that they continue, and renumber them all.

        Return the patch of each cell of the last row and the strip, or −1, and the new index of
        each unfinished patch.
        """
        runs, before = CellRuns.of(values), len(self._labels)
        first_row = runs.painted(np.arange(len(runs), dtype=np.int32))[0]
        continues = (self._values == values[0]) & (self._values > 0)
        seam = np.stack([self._ids[continues], before + first_row[continues]])
        pairs, _ = runs.borders()
        alike = pairs[:, runs.values[pairs[0]] == runs.values[pairs[1]]]
        count, new_ids = components(before + len(runs), np.hstack([seam, before + alike]))

        labels = np.empty(count, int)
        labels[new_ids] = np.append(self._labels, runs.values.astype(int) - 1)
        has_area = self._area.crs and len(runs)
        hectares = runs.sums(self._area.hectares(window) if has_area else np.array(np.nan))
        self._labels = labels
        self._cells = np.bincount(new_ids, np.append(self._cells, runs.lengths), count)
        self._hectares = np.bincount(new_ids, np.append(self._hectares, hectares), count)
        above = np.append(new_ids[:before], np.int32(-1))[self._ids]
        return np.vstack([above, runs.painted(new_ids[before:])]), new_ids[:before]


def _by_patch(corners: np.ndarray) -> dict[int, list[np.ndarray]]:
    """Group corners by their patch. The groups are copies, so that none keeps the others alive."""
    corners = corners[np.argsort(corners["patch"], kind="stable")]
    patches, starts = np.unique(corners["patch"], return_index=True)
    spans = pairwise([*starts.tolist(), len(corners)])
    groups = ([corners[start:end].copy()] for start, end in spans)
    return dict(zip(patches.tolist(), groups, strict=True))
