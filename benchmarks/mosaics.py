"""Large rasters made of real chips, to time maps on.

python benchmarks/mosaics.py DATA OUT [CELLS]
"""

import math
import os
import sys
from itertools import product
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import rasterio
from affine import Affine
from PIL import Image
from rasterio.windows import Window

CRS = "EPSG:32633"
CITY = (56_064, 27_648)  # width and height: 23,652 tiles of 256 pixels
_SHEET = 4096  # pixels a side of the files that a mosaic is made of
_COLOURS = ("Red", "Green", "Blue")


def chip_raster(data: Path, path: Path, cells: int, compress: str = "deflate") -> int:
    """Write a tiled GeoTIFF of EuroSAT chips, nearly square. Returns their number, which is
    `cells` or a few more. `compress` is GDAL's name for a compression, or "none"."""
    chips = _chips(data / "eurosat" / "images", 64)
    columns = 4 * math.ceil(math.sqrt(cells) / 4)
    rows = 4 * math.ceil(cells / columns / 4)
    _write(path, chips, (rows, columns), metres=10, compress=compress)
    return rows * columns


def tile_mosaic(data: Path, folder: Path, width: int = CITY[0], height: int = CITY[1]) -> Path:
    """Write a VRT of UC Merced images over JPEG-compressed GeoTIFFs, and return its path.

    Eight sheets repeat, each time under a name of its own, so that GDAL decodes every one of them
    although the disk holds only eight.
    """
    folder.mkdir(parents=True, exist_ok=True)
    side = _SHEET // 256
    sheets = [folder / f"sheet-{number}.tif" for number in range(8)]
    if not all(sheet.exists() for sheet in sheets):
        chips = _chips(data / "ucmerced" / "images", 256)
        for number, sheet in enumerate(sheets):
            own = chips[number * side**2 : (number + 1) * side**2]
            _write(sheet, own, (side, side), metres=0.3, compress="jpeg", photometric="ycbcr")

    root = ElementTree.Element("VRTDataset", rasterXSize=str(width), rasterYSize=str(height))
    ElementTree.SubElement(root, "SRS").text = CRS
    ElementTree.SubElement(root, "GeoTransform").text = ",".join(map(str, _place(0.3).to_gdal()))
    bands = []
    for number, colour in enumerate(_COLOURS, 1):
        band = ElementTree.SubElement(root, "VRTRasterBand", dataType="Byte", band=str(number))
        ElementTree.SubElement(band, "ColorInterp").text = colour
        bands.append(band)
    for index, (top, left) in enumerate(product(range(0, height, _SHEET), range(0, width, _SHEET))):
        link = folder / f"part-{index}.tif"
        if not link.exists():
            os.link(sheets[index % len(sheets)], link)
        window = Window(left, top, min(_SHEET, width - left), min(_SHEET, height - top))
        for band in bands:
            _add_source(band, link.name, window)
    path = folder / f"mosaic-{width}x{height}.vrt"
    ElementTree.ElementTree(root).write(path)
    return path


def _chips(folder: Path, side: int) -> list[np.ndarray]:
    """The images of that size, as (3, side, side), in a fixed random order."""
    paths = sorted(folder.rglob("*.jpg"))
    chips = []
    for index in np.random.default_rng(0).permutation(len(paths)):
        with Image.open(paths[index]) as image:
            if image.size == (side, side):
                chips.append(np.moveaxis(np.asarray(image), -1, 0))
    return chips


def _place(metres: float) -> Affine:
    return Affine(metres, 0, 450_000, 0, -metres, 5_000_000)


def _write(
    path: Path, chips: list[np.ndarray], shape: tuple[int, int], metres: float, **layout: str
) -> None:
    """Lay the chips row by row, starting again when they run out."""
    (rows, columns), side = shape, chips[0].shape[-1]
    size = {"width": columns * side, "height": rows * side, "count": 3, "dtype": "uint8"}
    layout = {"tiled": "yes", "bigtiff": "if_safer", "photometric": "rgb"} | layout
    with (
        rasterio.Env(GDAL_CACHEMAX=2**25),  # a child process's peak memory starts from this one's
        rasterio.open(path, "w", crs=CRS, transform=_place(metres), **size, **layout) as file,
    ):
        for row in range(rows):
            own = [chips[(row * columns + column) % len(chips)] for column in range(columns)]
            file.write(np.concatenate(own, axis=2), window=Window(0, row * side, file.width, side))


def _add_source(band: ElementTree.Element, name: str, window: Window) -> None:
    source = ElementTree.SubElement(band, "SimpleSource")
    ElementTree.SubElement(source, "SourceFilename", relativeToVRT="1").text = name
    ElementTree.SubElement(source, "SourceBand").text = band.get("band")
    sheet = {"RasterXSize": str(_SHEET), "RasterYSize": str(_SHEET), "DataType": "Byte"}
    ElementTree.SubElement(source, "SourceProperties", sheet, BlockXSize="256", BlockYSize="256")
    size = {"xSize": str(window.width), "ySize": str(window.height)}
    ElementTree.SubElement(source, "SrcRect", size, xOff="0", yOff="0")
    place = {"xOff": str(window.col_off), "yOff": str(window.row_off)}
    ElementTree.SubElement(source, "DstRect", size | place)


if __name__ == "__main__":
    data, out = map(Path, sys.argv[1:3])
    print(tile_mosaic(data, out))
    count = chip_raster(data, out / "chips.tif", int(sys.argv[3]) if sys.argv[3:] else 20_000)
    print(out / "chips.tif", f"({count:,} chips)")
