"""Converting points between map coordinates and a raster's rows and columns."""

import numpy as np

from rarescene.io.crs import check_relatable, restored_crs, transformer
from rarescene.io.source import RasterSource


def to_pixels(xy: np.ndarray, crs: str | None, raster: RasterSource) -> np.ndarray:
    """The fractional rows and columns of (n, 2) coordinates in `crs`. They are not finite for a
    point that has no place in the raster's CRS. With no `crs`, the raster's own is meant."""
    x, y = _reprojected(xy, crs, raster, "FORWARD")
    with np.errstate(invalid="ignore"):
        columns, rows = raster.grid.pixels_at(x, y)
    return np.column_stack([abs(rows) if raster.transform.is_identity else rows, columns])


def to_coordinates(pixels: np.ndarray, crs: str | None, raster: RasterSource) -> np.ndarray:
    """The inverse of `to_pixels`. An image without georeferencing gets negative y, since QGIS shows
    it below the x axis."""
    rows, columns = pixels.T
    x, y = raster.transform @ (columns, rows)
    xy = np.column_stack([x, -y if raster.transform.is_identity else y])
    return _reprojected(xy, crs, raster, "INVERSE").T


def on_raster(pixels: np.ndarray, raster: RasterSource) -> np.ndarray:
    """A mask of the (n, 2) rows and columns that lie within the raster."""
    rows, columns = pixels.T
    return (rows >= 0) & (rows < raster.height) & (columns >= 0) & (columns < raster.width)


def _reprojected(
    xy: np.ndarray, crs: str | None, raster: RasterSource, direction: str
) -> np.ndarray:
    if crs is None or raster.crs is None:
        return xy.T
    own, _ = restored_crs(crs, raster.crs, "The file of points")
    if own == raster.crs:
        return xy.T
    check_relatable(own, "the file of points", raster.crs, raster.name)
    x, y = xy.T.tolist()
    return np.array(transformer(own, raster.crs).transform(x, y, direction=direction))
