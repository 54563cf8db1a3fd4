"""The cloud mask of Sentinel-2's Level 1C before baseline 04.00, which is polygons in GML."""

from pathlib import Path

import numpy as np
from rasterio.features import rasterize
from rasterio.windows import Window

from rarescene.io.grid import Grid
from rarescene.io.products.listing import damaged, read_xml

_METRES = 60  # the polygons are outlines of pixels of this size


class CloudPolygons:
    """The polygons as a raster over a band's grid, which is 1 in cloud and cirrus."""

    def __init__(self, path: str, band: Grid) -> None:
        self.grid = band.scaled(max(1, round(_METRES / (band.pixel_size() or _METRES))))
        self.height, self.width = self.grid.height, self.grid.width
        self._flags = np.zeros((self.height, self.width), np.uint8)
        if polygons := _polygons(Path(path)):
            rasterize(polygons, out=self._flags, transform=self.grid.transform)

    def read(self, window: Window) -> np.ndarray:
        """The window as (1, height, width)."""
        return self._flags[(None, *window.toslices())]


def _polygons(file: Path) -> list[dict[str, object]]:
    """The polygons as GeoJSON. They are read here since GDAL writes a schema beside a GML file."""
    polygons: list[dict[str, object]] = []
    try:
        for polygon in read_xml(file).iterfind(".//{*}Polygon"):
            rings = [
                np.array((ring.text or "").split(), float)
                .reshape(-1, int(ring.get("srsDimension", 2)))[:, :2]
                .tolist()
                for ring in polygon.iterfind(".//{*}posList")
            ]
            polygons.append({"type": "Polygon", "coordinates": rings})
    except ValueError as error:
        raise damaged(file, str(error)) from None
    return polygons
