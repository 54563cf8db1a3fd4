"""Which bands a download has, and where each scene keeps them."""

from collections.abc import Sequence

from rarescene.downloading.assets import BadAssetError
from rarescene.errors import InputError
from rarescene.io.bands.choosing import find_bands
from rarescene.io.products.product import Product, ProductBand

_FOR_THE_ATMOSPHERE = ("coastal", "nir09", "cirrus")


def choose_bands(
    products: Sequence[Product], wanted: Sequence[int | str] | None, source: str
) -> list[str]:
    """The names of the wanted bands, or else of those that show the ground.

    They are common names where those tell the bands apart, since Landsat's satellites number one
    band in different ways. A number means what it does in the latest of the fullest products.
    """
    fullest = max(products, key=lambda product: (len(product.bands), product.date))
    if wanted is None:
        usual = [band for band in fullest.bands if band.by_default]
        chosen = [band for band in usual if band.common_name not in _FOR_THE_ATMOSPHERE] or usual
    else:
        chosen = [fullest.bands[at] for at in find_bands(fullest.file_bands(), wanted, source)]
    if not chosen or len(set(chosen)) < len(chosen):
        raise InputError("--bands needs one band or more, and each once, as in red,nir.")
    common = [band.common_name for band in fullest.bands]
    return [
        band.common_name if band.common_name and common.count(band.common_name) == 1 else band.name
        for band in chosen
    ]


def band_of(product: Product, name: str) -> ProductBand:
    """The band of a product that has one of the names from `choose_bands`, or can serve for it."""
    try:
        return product.bands[find_bands(product.file_bands(), [name], product.id)[0]]
    except InputError:
        raise BadAssetError(f"{product.id} has no band '{name}'.") from None
