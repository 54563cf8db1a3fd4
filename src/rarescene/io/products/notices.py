"""Saying what was read from products, and what was masked."""

from collections.abc import Sequence

from rarescene.formatting import listed, listing
from rarescene.imagery import Band
from rarescene.io.bands.identity import band_number
from rarescene.io.bands.names import FileBand
from rarescene.io.products.product import SURFACE, TOP_OF_ATMOSPHERE, Product
from rarescene.notices import warning

_MOST_BANDS = 16


def reading_notice(
    products: Sequence[Product], bands: Sequence[FileBand], keep_clouds: bool
) -> str:
    """One line on one day's products: the sensor, the date, the bands and the mask."""
    sensors = listed(dict.fromkeys(product.sensor or "STAC" for product in products))
    ids, date = listed((product.id for product in products), 3), products[0].date
    what = f"{sensors} product {ids}" if len(products) == 1 else f"{sensors} products {ids}, joined"
    when = f", of {date.day} {date:%B %Y}" if date else ""
    by_units: dict[str | None, list[str]] = {}
    for band in bands:
        meaning = band.common_name if band_number(band) else None
        by_units.setdefault(band.units, []).append(" ".join(filter(None, (band.name, meaning))))
    groups = [
        listing(names, _MOST_BANDS)
        + (f", {'as' if 'reflectance' in units else 'in'} {units}" if units else "")
        for units, names in by_units.items()
    ]
    masked = what_is_masked(products)
    clouds = f" {masked}." if masked else ""
    return (
        f"Read {what}{when}: {'; '.join(groups)}.{' Clouds are kept.' if keep_clouds else clouds}"
    )


def what_is_masked(products: Sequence[Product]) -> str:
    """A clause on what the products' quality layers hide. It is empty if they have none."""
    kinds = dict.fromkeys(product.quality.kind for product in products if product.quality)
    masked = "; ".join(f"{kind.name} masks {kind.hides}" for kind in kinds)
    return f"{masked} (--keep-clouds keeps them)" if kinds else ""


def missing_mask_notices(products: Sequence[Product]) -> list[str]:
    """A warning about optical products that come without a quality layer."""
    unmasked = [
        product.id
        for product in products
        if not product.quality and any(band.wavelength_nm for band in product.bands)
    ]
    notice = (
        f"No cloud mask comes with {listed(unmasked, 3)}, so clouds count as ground. Download the "
        "quality layer too (Landsat's QA_PIXEL, Sentinel-2's SCL), or give --mask or --keep-clouds."
    )
    return [warning(notice)] if unmasked else []


def level_notices(bands: Sequence[FileBand | Band]) -> list[str]:
    """A warning if these bands, of several products or of a model too, mix processing levels."""
    notice = (
        "Top-of-atmosphere reflectance (Level 1) meets surface reflectance (Level 2) here, and "
        "haze makes the first brighter. Use products of one level, in training and in mapping."
    )
    is_mixed = {SURFACE, TOP_OF_ATMOSPHERE} <= {band.units for band in bands}
    return [warning(notice)] if is_mixed else []
