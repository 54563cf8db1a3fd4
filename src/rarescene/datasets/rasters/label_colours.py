"""Finding the classes of labels that are painted in colours.

Each colour is a class. Smoothed edges and JPEG compression add many more colours, which fill no
area of their own. A pixel of such a colour joins the class that it nearly has, or is unlabelled.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from rarescene.errors import InputError

# Differences between colours are those of the band that differs most.
_ROUNDING = 8  # within this, a blend or a shade counts as the colour itself
_NOISE = 16  # within this, the pixels of a JPEG count as one colour
_REACH = 40  # a shade joins a class that is this near
_LEAST_FLAT = 0.1  # the share of a class's pixels that lie in a flat area
_MOST_THIN = 64  # more colours than this that fill no area were not drawn on purpose
_THIN_CLASS = 0.05  # among so many, the share that a class of thin lines has
_FEWEST = 8  # smooth pixels of a class, where colours are noisy
_MOST_GATHERED = 200  # classes, where colours are noisy
_CHECK_EARLY = 2000  # colours, from which a photo is refused without reading on
_LEVELS = np.array([0, 128, 255])
_NAMES = {
    "black": 0x000000, "grey": 0x808080, "light grey": 0xC8C8C8, "dark grey": 0x404040,
    "white": 0xFFFFFF, "red": 0xFF0000, "dark red": 0x800000, "orange": 0xFF9900,
    "brown": 0x8B5A2B, "beige": 0xE6D2A0, "yellow": 0xFFFF00, "olive": 0x808000,
    "green": 0x00E000, "dark green": 0x007000, "light green": 0x90EE90, "teal": 0x008080,
    "cyan": 0x00FFFF, "light blue": 0x78B4F0, "blue": 0x0030FF, "dark blue": 0x000080,
    "purple": 0x800080, "violet": 0x8A2BE2, "magenta": 0xFF00FF, "pink": 0xFFA0C0,
    "tan": 0xC89664,
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class ColourClasses:
    """The colours of painted labels, packed by `pack`, and the class of each."""

    colours: np.ndarray  # in rising order
    codes: np.ndarray  # the packed colour of each one's class, or NaN. Of greys, their level
    names: dict[int, str]  # by code; empty if all are greys, which are codes saved as RGB
    left_out: int  # pixels of no class

    def decode(self, packed: np.ndarray) -> np.ndarray:
        """The code of each packed colour. NaN stays NaN."""
        at = np.searchsorted(self.colours, packed).clip(max=len(self.colours) - 1)
        return np.where(self.colours[at] == packed, self.codes[at], np.nan)


@dataclass(frozen=True, eq=False)
class _Histogram:
    """The colours of a picture, with counts of their pixels."""

    colours: np.ndarray  # packed
    rgb: np.ndarray  # (colours, 3)
    counts: np.ndarray
    flat: np.ndarray  # pixels whose eight neighbours have the same colour
    smooth: np.ndarray  # pixels whose neighbours have nearly the same


def pack(bands: np.ndarray) -> np.ndarray:
    """Red, green and blue along the first axis, or one band of grey, as the number 0xRRGGBB."""
    red, green, blue = np.broadcast_to(bands, (3, *bands.shape[1:])).astype(np.int32)
    return np.asarray(red << 16 | green << 8 | blue)


def find_colour_classes(
    source: str, parts: Iterable[tuple[np.ndarray, np.ndarray]], lossy: bool
) -> ColourClasses:
    """Find the classes in the `parts` of some files, each as its bands and the mask of its labelled
    pixels. Raises InputError if they show a photo."""
    colours, sums, checked = np.empty(0, np.int32), np.empty((3, 0)), False
    for bands, labelled in parts:
        spread = _local_spread(bands)[labelled]
        colours, inverse = np.unique(np.append(colours, pack(bands)[labelled]), return_inverse=True)
        added = np.hstack([sums, [np.ones(len(spread)), spread == 0, spread <= _NOISE]])
        sums = np.array([np.bincount(inverse, row) for row in added])
        if len(colours) > _CHECK_EARLY and not checked:
            _classes(source, _Histogram(colours, _unpack(colours), *sums), lossy)
            checked = True
    if not len(colours):
        raise InputError(f"{source} is transparent or nodata throughout. Export it again.")
    return _classes(source, _Histogram(colours, _unpack(colours), *sums), lossy)


def _local_spread(bands: np.ndarray) -> np.ndarray:
    """For each pixel, the widest range of a band in its 3 × 3 neighbourhood."""
    padded = np.pad(bands, ((0, 0), (1, 1), (1, 1)), mode="edge")
    height, width = bands.shape[1:]
    around = [padded[:, r : r + height, c : c + width] for r, c in product(range(3), repeat=2)]
    return np.asarray((reduce(np.maximum, around) - reduce(np.minimum, around)).max(axis=0))


def _classes(source: str, found: _Histogram, lossy: bool) -> ColourClasses:
    rgb, thin = found.rgb, found.flat < _LEAST_FLAT * found.counts
    if lossy or thin.sum() > _MOST_THIN:
        owners = _gather_shades(found, thin, lossy)
        if _is_photo(found, owners, lossy):
            raise InputError(
                f"{source} looks like a photo: its colours fill no flat areas. Labels must be "
                "painted in a few plain colours and saved as PNG or TIFF, or be one band of class "
                "codes. Check that --labels names the right file."
            )
    else:
        # Where three colours meet, the blend lies between no two of them, but it is rarer.
        most = found.counts[_are_blends(found, thin, thin)].max(initial=0)
        owners = np.where(thin & (found.counts <= most), -1, np.arange(len(rgb)))
    if lossy:  # JPEG turns 255 into 254, and the name of a class must not depend on that
        nearest = _LEVELS[abs(rgb[..., None] - _LEVELS).argmin(axis=2)]
        rgb = np.where(abs(rgb - nearest) <= _ROUNDING, nearest, rgb)
    classes = np.unique(owners[owners >= 0])
    if np.ptp(rgb[classes], axis=1).any():
        codes = pack(rgb.T)
        names = {code: _name(code) for code in codes[classes].tolist()}
    else:
        codes, names = rgb[:, 0], {}
    codes = np.where(owners < 0, np.nan, codes[owners])
    return ColourClasses(found.colours, codes, names, int(found.counts[owners < 0].sum()))


def _are_blends(found: _Histogram, thin: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """Mask of the `tested` colours that lie between two colours that are not thin."""
    rgb, blends = found.rgb, np.zeros(len(found.rgb), bool)
    ends = rgb[~thin][np.argsort(-found.counts[~thin])[:_MOST_THIN]]
    starts, spans = ends[:, None], ends[None] - ends[:, None]
    lengths = (spans**2).sum(axis=2)
    apart = abs(spans).max(axis=2, initial=0) > _REACH  # unlike codes that are saved as greys
    for index in np.flatnonzero(tested):
        along = ((rgb[index] - starts) * spans).sum(axis=2) / lengths.clip(1)
        off = abs(starts + along[..., None] * spans - rgb[index]).max(axis=2, initial=0)
        blends[index] = (apart & (abs(along - 0.5) < 0.45) & (off <= _ROUNDING)).any()
    return blends


def _gather_shades(found: _Histogram, thin: np.ndarray, lossy: bool) -> np.ndarray:
    """For each colour, the index of its class's colour, or -1. The colour that fills most area
    takes all its shades, and then the next."""
    rgb, counts, smooth = found.rgb, found.counts, found.smooth
    owners, free = np.full(len(rgb), -1), np.ones(len(rgb), bool)
    # Without JPEG's noise, a colour that was drawn on purpose may be thin, or close to another.
    drawn = np.where(thin, counts >= _THIN_CLASS * counts[thin].sum(), found.flat > 2 * _FEWEST)
    drawn &= ~_are_blends(found, thin, drawn & thin) & (not lossy)
    for _ in range(_MOST_GATHERED):
        if not len(candidates := np.flatnonzero(free & ((smooth > 0) | drawn))):
            break
        best = candidates[np.lexsort((counts[candidates], smooth[candidates]))[-1]]
        gaps = abs(rgb - rgb[best]).max(axis=1)
        shades = free & (gaps <= np.where(drawn, _ROUNDING, _REACH))
        if drawn[best] or smooth[shades].sum() >= max(_LEAST_FLAT * counts[shades].sum(), _FEWEST):
            owners[shades] = best
        free &= ~shades
    return owners


def _is_photo(found: _Histogram, owners: np.ndarray, lossy: bool) -> bool:
    """Whether the classes fail to account for the picture. The largest is not counted, since it may
    be the black border of a photo."""
    classed, counts = owners >= 0, found.counts
    if len(classes := np.unique(owners[classed])) < 2:
        return True
    # JPEG's noise grows with contrast. A dull photo has much noise and little contrast.
    tolerance = _NOISE * np.ptp(found.rgb[classes], axis=0).max() / 255
    rest = owners != np.bincount(owners[classed], counts[classed]).argmax()
    plain = classed & (abs(found.rgb - found.rgb[owners]).max(axis=1) <= tolerance)
    return not (
        counts[rest & classed].sum() >= 0.2 * counts[rest].sum()
        and found.smooth[rest & plain].sum() >= 0.8 * found.smooth[rest].sum()
        and (lossy or found.flat[rest].sum() >= 0.02 * counts[rest].sum())
    )


def _unpack(colours: np.ndarray) -> np.ndarray:
    return np.asarray(colours[:, None] >> np.array([16, 8, 0]) & 255)


def _name(colour: int) -> str:
    """A colour's name and its exact value, such as `dark green #006400`."""
    gaps = _unpack(np.array(list(_NAMES.values()))) - _unpack(np.array([colour]))
    return f"{list(_NAMES)[(gaps**2).sum(axis=1).argmin()]} #{colour:06x}"
