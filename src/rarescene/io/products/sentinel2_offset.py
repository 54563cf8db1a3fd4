"""Telling from Sentinel-2's pixels whether 1000 was added to them, where no metadata says so.

With that offset a number under 1000 is a negative reflectance, so many dark pixels rule it out.
Nothing proves it, since a desert has no dark pixels either way.
"""

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
from rasterio.windows import Window

from rarescene.io.products.product import Probe, Product, ProductBand
from rarescene.io.rasters.band_storage import BandStorage
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.notices import warning

COUNTS, OFFSET = 10_000, -1000

_DARK = 800  # with the offset, a reflectance of −0.02
_MANY, _SOME = 0.05, 0.001  # shares of a band's pixels
_PROBE = 256  # pixels a side
_TELLING = ("B10", "B4", "B2", "B12", "B3", "B1", "B11", "B8")  # the darkest bands come first
_MOST_PROBED = 4
_MOST_REFLECTANCE = 10
_REMEDY = "To be sure, put the product's MTD_MSIL2A.xml or MTD_MSIL1C.xml beside the bands."


def storage_with(offset: float, counts: float = COUNTS) -> BandStorage:
    """How a band is stored whose reflectance is (number + offset) / counts."""
    return BandStorage(1 / counts, offset / counts, 0)


def from_values(product: Product, probe: Probe | None) -> Product:
    """Settle the offset of a product of which nothing is known."""
    share = _dark_share(product, probe or _overview)
    if share is None:
        return _stored(product, None)
    if share >= _MANY:
        return _stored(product, storage_with(0))
    guess = "not to hold it, as a few values are" if share >= _SOME else "to hold it, as none is"
    notice = warning(
        f"Nothing says whether {product.id} holds the offset of 1000 that Sentinel-2 has from "
        f"baseline 04.00. It was taken {guess} far below 1000. If that is wrong, reflectance is "
        f"off by 0.1. {_REMEDY}"
    )
    return _stored(product, storage_with(0 if share >= _SOME else OFFSET), notice)


def unless_removed(product: Product, probe: Probe | None) -> Product:
    """Keep the offset that the product's baseline has, unless a converter has taken it out."""
    share = _dark_share(product, probe or _overview)
    if share is None:
        return _stored(product, None)
    if share < _MANY:
        return product
    notice = (
        f"The baseline of {product.id} has an offset of 1000, but {share:.0%} of a band's values "
        "are far below that. So it had been subtracted already, and was not again."
    )
    return _stored(product, storage_with(0), notice)


def if_really_removed(product: Product, probe: Probe | None) -> Product:
    """Warn if a product whose offset should be gone has no dark pixel to show it."""
    share = _dark_share(product, probe or _overview)
    if share is None or share >= _SOME:
        return product
    notice = warning(
        f"{product.id} was read as having its offset of 1000 subtracted, as is usual in Earth "
        "Search's sentinel-2-l2a. Its item denies that, and no dark pixel confirms it, so "
        "reflectance may be 0.1 too high. The collection sentinel-2-c1-l2a leaves no doubt."
    )
    return replace(product, notices=(*product.notices, notice))


def _stored(product: Product, storage: BandStorage | None, *notices: str) -> Product:
    bands = tuple(replace(band, storage=storage) for band in product.bands)
    return replace(product, bands=bands, notices=(*product.notices, *notices))


def _dark_share(product: Product, probe: Probe) -> float | None:
    """The largest share of dark pixels in a band. None if the files give reflectance themselves."""
    ranks = {name: rank for rank, name in enumerate(_TELLING)}
    share = 0.0
    for band in sorted(product.bands, key=lambda b: ranks.get(b.name, math.inf))[:_MOST_PROBED]:
        values = probe(band)
        if not (values := values[values > 0]).size:
            continue
        if values.max() < _MOST_REFLECTANCE and (values % 1).any():
            return None
        if (share := max(share, float(np.mean(values < _DARK)))) >= _MANY:
            break
    return share


def _overview(band: ProductBand) -> np.ndarray:
    """A sample of a band's values, away from missing pixels, which an overview may blend in."""
    from scipy.ndimage import binary_dilation  # slow to import, and seldom needed

    with closing(RasterFile(band.path, nodata=0)) as file:
        shape = min(file.height, _PROBE), min(file.width, _PROBE)
        values, missing = file.read_masked([1], Window(0, 0, file.width, file.height), shape)
    is_reduced = shape != (file.height, file.width)
    return np.asarray(
        values[0][~(binary_dilation(missing, iterations=3) if is_reduced else missing)]
    )
