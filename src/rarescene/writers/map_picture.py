"""Drawing a map as a PNG: north up, with a legend and a scale bar."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from PIL import Image

from rarescene.formatting import percent
from rarescene.io.gdal import open_dataset
from rarescene.mapping.summary import ClassCounts
from rarescene.palette import Colour, class_colours
from rarescene.writers.map_canvas import GAP, LINE, Caption, MapCanvas, class_caption

_MAP_SIDE = 1000
_SWATCH = 24
_INDENT, _LONGEST_NAME, _SHARE = 36, 500, 90  # widths in a line of the legend
_MOST_LINES = 26


@dataclass(frozen=True)
class _LegendEntry:
    name: Caption
    colour: Colour | None
    share: float


def write_picture(
    path: Path, map_path: Path, counts: ClassCounts, cell_metres: float | None
) -> list[str]:
    """Draw the map of classes at `map_path` to a PNG at `path`, and return notices."""
    colours = dict(zip(counts.classes.codes, class_colours(counts.classes), strict=True))
    with open_dataset(str(map_path)) as file:
        image, pixels_per_cell = draw_band(file, 1, colours, _MAP_SIDE)
    entries = _legend_entries(counts)
    left = image.width + GAP
    right = left + _INDENT + max(entry.name.width for entry in entries) + _SHARE
    bottom = max(image.height, len(entries) * LINE + (2 * LINE if cell_metres else 0))
    canvas = MapCanvas(right, bottom)
    canvas.paste(image, 0, 0)
    for line, entry in enumerate(entries):
        if entry.colour:
            canvas.box(left, line * LINE, (_SWATCH, _SWATCH), entry.colour)
        share, baseline = Caption(percent(entry.share)), line * LINE + _SWATCH - 5
        canvas.write(entry.name, left + _INDENT, baseline)
        canvas.write(share, right - share.width, baseline, faint=True)
    if cell_metres:
        canvas.scale_bar(left, bottom, right - left, cell_metres / pixels_per_cell)
    return canvas.save(path)


def draw_band(
    file: rasterio.DatasetReader, band: int, colours: dict[int, Colour], side: int
) -> tuple[Image.Image, float]:
    """Return a band in colour, without its empty margins, and a cell's side in image pixels."""
    shrink = max(1, max(file.shape) / side)
    codes = file.read(band, out_shape=tuple(math.ceil(cells / shrink) for cells in file.shape))
    to_image, size = _view(file, side)
    to_codes = Affine.scale(codes.shape[1] / file.width, codes.shape[0] / file.height)
    opaque = {code: (*colour, 255) for code, colour in colours.items()}
    known = np.array(sorted([*colours, int(file.nodata)]), codes.dtype)
    table = np.array([opaque.get(code, (0, 0, 0, 0)) for code in known.tolist()], np.uint8)
    image = Image.fromarray(table.take(np.searchsorted(known, codes), axis=0)).transform(
        size, Image.Transform.AFFINE, tuple(to_codes @ ~to_image)[:6], Image.Resampling.NEAREST
    )
    return image.crop(image.getbbox()), math.sqrt(abs(to_image.determinant))


def _view(file: rasterio.DatasetReader, side: int) -> tuple[Affine, tuple[int, int]]:
    """Return the transform from cells to image pixels, and the image's width and height."""
    in_pixel_coordinates = not file.crs and file.transform.is_rectilinear and file.transform.e > 0
    view = file.transform if in_pixel_coordinates else Affine.scale(1, -1) @ file.transform
    if file.crs and file.crs.is_geographic:
        _, latitude = file.transform @ (file.width / 2, file.height / 2)
        view = Affine.scale(math.cos(math.radians(min(abs(latitude), 89))), 1) @ view
    corners = np.array([view @ (x, y) for x in (0, file.width) for y in (0, file.height)])
    extent = np.ptp(corners, axis=0)
    zoom = side / extent.max()
    width, height = np.maximum(np.rint(extent * zoom), 1).astype(int).tolist()
    to_origin = Affine.translation(*-corners.min(axis=0))
    return Affine.scale(width / extent[0], height / extent[1]) @ to_origin @ view, (width, height)


def _legend_entries(counts: ClassCounts) -> list[_LegendEntry]:
    """Return the legend, largest class first. Classes that do not fit share the last line."""
    shares, colours = counts.counts / counts.total, class_colours(counts.classes)
    order = np.argsort(-counts.counts, kind="stable").tolist()
    shown = order if len(order) <= _MOST_LINES else order[: _MOST_LINES - 1]
    entries = []
    for index in shown:
        name = class_caption(counts.classes, index).within(_LONGEST_NAME)
        entries.append(_LegendEntry(name, colours[index], shares[index]))
    if rest := order[len(shown) :]:
        entries.append(_LegendEntry(Caption(f"{len(rest)} more classes"), None, shares[rest].sum()))
    return entries
