"""Dissolving cells into a polygon for each patch: cells of one class, or with one label, that are
connected by their sides.

GDAL would hold every polygon of a map in memory. So it traces a strip at a time, and a patch that
continues in the next strip is kept, in pieces, until it ends.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from rasterio.features import shapes
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from rarescene.io.cell_grid import CellGrid
from rarescene.io.output_files.geotiff import as_write_errors, open_scratch
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.model import Model
from rarescene.postprocess.mapped_area import MappedArea
from rarescene.postprocess.patch_graph import PatchGraph, components
from rarescene.progress import track

_STRIP_CELLS = 2**19


@dataclass(slots=True)
class Patch:
    """A patch, or the part of it that has been traced so far."""

    label: int
    cells: int
    hectares: float
    pieces: list[shapely.Polygon]  # x is the column and y the row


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
            yield from filter(
                None, _complete_patches(self._strips(band), self.area, self.raster.width)
            )

    def _strips(self, band: int) -> Iterator[tuple[Window, np.ndarray]]:
        height, width = self.raster.shape
        step = max(1, _STRIP_CELLS // width)
        for top in track(range(0, height, step), "Tracing patches"):
            window = Window(0, top, width, min(step, height - top))
            with as_write_errors():
                values = self.raster.read(band, window=window)
            yield window, values


@contextmanager
def open_dissolver(
    model: Model, grid: CellGrid, area: MappedArea, scratch: Path
) -> Iterator[Dissolver]:
    """Yield a dissolver whose raster is in `scratch`, a folder that will be deleted."""
    bands = len(model.classes) if model.several_labels else 1
    with open_scratch(scratch / "labels.spool", grid, "uint16", bands) as raster:
        yield Dissolver(area, raster)


def outlines(patches: list[Patch], area: MappedArea) -> np.ndarray:
    """Return each patch's polygon in the map's coordinate system, running anticlockwise."""
    in_cells = [_union(patch.pieces) for patch in patches]
    placed = shapely.transform(in_cells, lambda x, y: area.transform @ (x, y), interleaved=False)
    return area.cut(shapely.orient_polygons(placed))


def _complete_patches(
    strips: Iterable[tuple[Window, np.ndarray]], area: MappedArea, width: int
) -> Iterator[list[Patch]]:
    """Yield, for each strip, the patches that cannot continue below it."""
    unfinished: list[Patch] = []
    # For each cell of the last row so far: its value, and the index of its unfinished patch.
    above, above_ids = np.zeros((2, width), int)
    for window, values in strips:
        traced, ids = _trace(window, values, area)
        ids += len(unfinished)
        continues = (above == values[0]) & (above > 0)
        patches, new_ids = _join(unfinished + traced, above_ids[continues], ids[0, continues])
        above, above_ids = values[-1], np.zeros(width, int)
        open_ids, above_ids[above > 0] = np.unique(new_ids[ids[-1, above > 0]], return_inverse=True)
        unfinished = [patches[index] for index in open_ids]
        yield [patches[index] for index in np.setdiff1d(np.arange(len(patches)), open_ids)]
    yield unfinished


def _trace(window: Window, values: np.ndarray, area: MappedArea) -> tuple[list[Patch], np.ndarray]:
    """Return a strip's patches, and for each of its cells the index of the cell's patch."""
    areas = area.hectares(window) if area.crs else np.array(np.nan)
    graph, ids = PatchGraph.of_cells(values, areas)
    counts = np.bincount(ids[values > 0])
    rows = zip((graph.labels - 1).tolist(), counts.tolist(), graph.hectares, strict=True)
    patches = [Patch(*row, pieces=[]) for row in rows]
    if patches:
        for outline, index in shapes(ids, mask=values > 0):
            shell, *holes = (np.add(ring, (0, window.row_off)) for ring in outline["coordinates"])
            patches[int(index)].pieces.append(shapely.Polygon(shell, holes))
    return patches, ids


def _join(
    patches: list[Patch], first: np.ndarray, second: np.ndarray
) -> tuple[list[Patch], np.ndarray]:
    """Merge each patch of `first` with its partner in `second`. Return the merged patches, and the
    new index of each former patch."""
    _, new_ids = components(len(patches), np.stack([first, second]))
    joined: dict[int, Patch] = {}
    for patch, index in zip(patches, new_ids.tolist(), strict=True):
        whole = joined.setdefault(index, patch)
        if whole is not patch:
            whole.cells += patch.cells
            whole.hectares += patch.hectares
            whole.pieces += patch.pieces
    return [joined[index] for index in range(len(joined))], new_ids


def _union(pieces: list[shapely.Polygon]) -> shapely.Polygon:
    """Join a patch's pieces. Their holes each lie within one strip, so they are added afterwards:
    the many holes of a large patch would slow the union down."""
    if len(pieces) == 1:
        return pieces[0]
    shell, *holes = shapely.get_rings(
        shapely.union_all(shapely.polygons(shapely.get_exterior_ring(pieces)))
    )
    holes += [ring for piece in pieces for ring in shapely.get_rings(piece)[1:]]
    return shapely.polygons(shell, holes or None)
