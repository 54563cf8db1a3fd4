"""Choosing the size of the chips that are cut from a raster."""

import numpy as np
import shapely

from rarescene.imagery import SMALLEST_SCENE
from rarescene.io.options import DataOptions
from rarescene.io.reprojection import shapes_on
from rarescene.io.shapes import simple_parts
from rarescene.io.source import RasterSource
from rarescene.io.vectors import Layer


def choose_chip_size(
    raster: RasterSource, layer: Layer | None, options: DataOptions
) -> tuple[int, str]:
    """The side of a chip in pixels, and the reason for it as part of a notice."""
    if (size := options.get("chip_size")) is not None:
        return size, "as asked"
    size, reason = raster.default_chip_size(), "by default"
    if layer and layer.chip_size:
        size, reason = layer.chip_size, "as when they were labelled"
    elif options.get("min_cover") is not None:
        size = max(size, SMALLEST_SCENE)
    elif layer and (fitting := _chip_in_polygons(layer, raster)) < size:
        size, reason = int(fitting), "to fit the polygons"
    return size, f"{reason} (--chip-size sets another)"


def _chip_in_polygons(layer: Layer, raster: RasterSource) -> float:
    """The side of a scene chip that the median polygon fills; a wider chip would show mostly other
    ground. Infinite if most labels are points or lines."""
    parts, _ = simple_parts(shapes_on(layer, raster.grid, raster.name))
    with np.errstate(invalid="ignore"):
        areas = shapely.area(parts) / abs(raster.transform.determinant)
    areas = areas[np.isfinite(areas)]
    if 2 * np.count_nonzero(areas) <= len(areas):
        return np.inf
    side = round(float(np.median(areas[areas > 0])) ** 0.5)
    return SMALLEST_SCENE * max(side // SMALLEST_SCENE, 1)
