"""A map as a PNG: north up, with a legend and a scale bar.

The figure is laid out in pixels, from its upper left corner.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib.style
import numpy as np
import rasterio
from affine import Affine
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from rarescene.classes import Classes
from rarescene.data.opening import open_dataset
from rarescene.evaluation.wording import percent
from rarescene.mapping.summary import Tally
from rarescene.palette import Colour, as_hex, class_colours

_MAP_SIDE = 1000
GAP = 32
LINE = 36
_SWATCH = 24
_TEXT = 20
_MOST_LINES = 26
_LONGEST_NAME = 40  # characters
_FONT = "DejaVu Sans"  # comes with Matplotlib
_REGULAR = ("normal", 400)  # style and weight; Matplotlib complains about a family that lacks it
INK, FAINT_INK = "#222222", "#666666"


@dataclass(frozen=True)
class _Entry:
    name: str
    colour: Colour | None
    share: float


class Page:
    """A figure on which x and y are pixels. Made by `new_page`."""

    def __init__(self, classes: Classes, missing_letters: set[str]) -> None:
        self.names = _legible_names(classes, missing_letters)
        self._missing_letters = missing_letters
        self._figure = Figure(figsize=(1, 1), dpi=72)  # at which a point is a pixel
        self.axes = self._figure.add_axes((0, 0, 1, 1))
        self.axes.set_axis_off()

    def save(self, path: Path, image: Image.Image, right: float, bottom: int) -> list[str]:
        """With an image in the upper left corner, and a margin all round. Returns notices."""
        width, height = math.ceil(right) + 2 * GAP, bottom + 2 * GAP
        self._figure.set_size_inches(width / 72, height / 72)
        self.axes.set(xlim=(-GAP, width - GAP), ylim=(height - GAP, -GAP))
        self._figure.figimage(np.asarray(image), xo=GAP, yo=height - GAP - image.height)
        self._figure.savefig(path, format="png", dpi=72, metadata={"Software": None})
        if self._missing_letters:
            return [
                f"No installed font has all the letters of the class names, so {path.name} shows "
                "some classes by their codes. The map and its style hold the names."
            ]
        return []


@contextmanager
def new_page(classes: Classes) -> Iterator[Page]:
    """A page with fonts for the names of these classes."""
    fonts, missing = _fonts_for("".join(classes.names))
    # A user's own Matplotlib settings may hand text to TeX; and $ is no formula in a class name.
    settings = {"font.family": fonts, "font.size": _TEXT, "text.parse_math": False}
    with matplotlib.style.context(["default", settings]):
        yield Page(classes, missing)


def write_picture(path: Path, map_path: Path, tally: Tally, cell_metres: float | None) -> list[str]:
    """Draw the map of classes at `map_path`. Returns notices."""
    colours = dict(zip(tally.classes.codes, class_colours(tally.classes), strict=True))
    with open_dataset(str(map_path)) as file:
        image, pixels_per_cell = draw_band(file, 1, colours, _MAP_SIDE)
    with new_page(tally.classes) as page:
        entries = _legend_entries(tally, page.names)
        left = image.width + GAP
        right = _draw_legend(page.axes, entries, left)
        bottom = max(image.height, len(entries) * LINE + (2 * LINE if cell_metres else 0))
        if cell_metres:
            draw_scale(page.axes, left, bottom, right - left, cell_metres / pixels_per_cell)
        return page.save(path, image, right, bottom)


def draw_band(
    file: rasterio.DatasetReader, band: int, colours: dict[int, Colour], side: int
) -> tuple[Image.Image, float]:
    """A band in colour without its empty margins, and a cell's length in its pixels."""
    shrink = max(1, max(file.shape) / side)
    codes = file.read(band, out_shape=tuple(math.ceil(cells / shrink) for cells in file.shape))
    to_image, size = _view(file, side)
    to_codes = Affine.scale(codes.shape[1] / file.width, codes.shape[0] / file.height)
    opaque = {code: (*colour, 255) for code, colour in colours.items()}
    present, places = np.unique(codes, return_inverse=True)
    table = np.array([opaque.get(code, (0, 0, 0, 0)) for code in present.tolist()], np.uint8)
    image = Image.fromarray(table[places]).transform(
        size, Image.Transform.AFFINE, tuple(to_codes @ ~to_image)[:6], Image.Resampling.NEAREST
    )
    return image.crop(image.getbbox()), math.sqrt(abs(to_image.determinant))


def _view(file: rasterio.DatasetReader, side: int) -> tuple[Affine, tuple[int, int]]:
    """The transform from cells to the image's pixels, and the image's width and height."""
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


def _fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Installed fonts that between them have the letters of a text, and the letters none has."""
    fonts, missing = [], {letter for letter in text if letter.isprintable()}
    installed = {
        font.name
        for font in font_manager.fontManager.ttflist
        if (font.style, font.weight) == _REGULAR
    }
    # Matplotlib's last resort has a placeholder for every letter.
    others = sorted(name for name in installed - {_FONT} if not name.startswith("Last Resort"))
    for name in [_FONT, *others]:
        path = font_manager.findfont(font_manager.FontProperties(family=[name]))
        known = font_manager.get_font(path).get_charmap()
        found = {letter for letter in missing if ord(letter) in known}
        if found or name == _FONT:
            fonts.append(name)
        missing -= found
        if not missing:
            break
    return fonts, missing


def _legible_names(classes: Classes, missing_letters: set[str]) -> list[str]:
    names = []
    for name, code in zip(classes.names, classes.codes, strict=True):
        text = "".join(letter if letter.isprintable() else " " for letter in name)
        if missing_letters & set(text):
            text = f"class {code}"
        names.append(shortened(text, _LONGEST_NAME))
    return names


def shortened(text: str, most: int) -> str:
    """At most so many characters."""
    return text if len(text) <= most else text[: most - 1] + "…"


def _legend_entries(tally: Tally, names: list[str]) -> list[_Entry]:
    """The largest class first. Those for which there is no room share the last line."""
    shares = tally.counts / tally.total
    entries = list(map(_Entry, names, class_colours(tally.classes), shares))
    entries.sort(key=lambda entry: -entry.share)
    if len(entries) > _MOST_LINES:
        rest = entries[_MOST_LINES - 1 :]
        others = _Entry(f"{len(rest)} more classes", None, sum(entry.share for entry in rest))
        entries[_MOST_LINES - 1 :] = [others]
    return entries


def _draw_legend(page: Axes, entries: list[_Entry], left: int) -> float:
    """Returns the legend's right edge."""
    name_left, widest = left + _SWATCH + _SWATCH // 2, 0.0
    baselines = [line * LINE + _SWATCH - 5 for line in range(len(entries))]
    for line, entry in enumerate(entries):
        if entry.colour:
            corner, colour = (left, line * LINE), as_hex(entry.colour)
            page.add_patch(Rectangle(corner, _SWATCH, _SWATCH, facecolor=colour))
        name = page.text(name_left, baselines[line], entry.name, color=INK)
        widest = max(widest, name.get_window_extent().width)
    right = name_left + widest + 4.5 * _TEXT
    for baseline, entry in zip(baselines, entries, strict=True):
        page.text(right, baseline, percent(entry.share), color=FAINT_INK, ha="right")
    return right


def draw_scale(page: Axes, left: int, bottom: int, room: float, metres_per_pixel: float) -> None:
    """A bar of a round length, at most `room` pixels."""
    most = min(room, _MAP_SIDE / 4) * metres_per_pixel
    power = 10 ** math.floor(math.log10(most))
    metres = power * max([1, *(step for step in (2, 5) if step * power <= most)])
    label = f"{metres / 1000:,g} km" if metres >= 1000 else f"{metres:g} m"
    page.add_patch(Rectangle((left, bottom - 6), metres / metres_per_pixel, 6, facecolor=INK))
    page.text(left, bottom - 16, label, color=INK)
