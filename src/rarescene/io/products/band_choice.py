"""Choosing the bands that are read from each of one day's products."""

from collections.abc import Sequence
from contextlib import suppress

from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.imagery import Band
from rarescene.io.bands import choosing
from rarescene.io.bands.matching import match_bands, select_bands
from rarescene.io.bands.names import FileBand
from rarescene.io.bands.pairing import pair_bands
from rarescene.io.products.product import Product

Wanted = Sequence[int | str] | None


def choose_product_bands(
    products: Sequence[Product],
    wanted: Wanted,
    expected: Sequence[Band] | None,
    are_variables: bool = False,
) -> tuple[list[list[int]], list[str]]:
    """For each product, the positions of the same bands in one order. Also returns notices.

    They are those that the user `wanted` or a model `expected`, or else those that all have.
    `are_variables` says that the model is one of variables.
    """
    first, *others = products
    notices = []
    if wanted or expected:
        positions, notice = _select(first, wanted, expected, are_variables)
    else:
        positions, notice = _shared(first, others)
    chosen, own = [positions], first.file_bands()
    for product in others:
        if wanted or not expected:
            offered = _offered(product, None, bands := [own[at].record() for at in positions])
            matched, _ = match_bands(offered, bands, product.id, owner=first.id)
            chosen.append([offered[at].number - 1 for at in matched])
        else:
            matched, other_notice = _select(product, None, expected, are_variables)
            chosen.append(matched)
            notices.append(other_notice)
    return chosen, [text for text in dict.fromkeys([notice, *notices]) if text]


def bands_on_offer(product: Product, wanted: Wanted, expected: Sequence[Band] | None) -> list[int]:
    """The positions of the bands that are read by default, and of any that are asked for."""
    return [band.number - 1 for band in _offered(product, wanted, expected)]


def _offered(product: Product, wanted: Wanted, expected: Sequence[Band] | None) -> list[FileBand]:
    bands = product.file_bands()
    records = [FileBand.from_record(n, band) for n, band in enumerate(expected or (), 1)]
    asked = set(pair_bands(bands, records))
    for item in choosing.listed(wanted or ()):
        with suppress(InputError):  # it may name a band of another file
            asked.update(choosing.find_bands(bands, [item], product.id))
    usual = [at for at, band in enumerate(product.bands) if band.by_default]
    return [band for at, band in enumerate(bands) if at in usual or at in asked or not usual]


def _select(
    product: Product, wanted: Wanted, expected: Sequence[Band] | None, are_variables: bool
) -> tuple[list[int], str | None]:
    offered = product.file_bands() if wanted else _offered(product, None, expected)
    positions, notice = select_bands(
        offered, wanted, expected, product.id, are_variables=are_variables
    )
    return [offered[at].number - 1 for at in positions], notice


def _shared(first: Product, others: Sequence[Product]) -> tuple[list[int], str | None]:
    """The default bands of the first product that all the others have too."""
    bands = _offered(first, None, None)
    pairs = [pair_bands(other.file_bands(), bands) for other in others]
    shared = [band for at, band in enumerate(bands) if all(own[at] is not None for own in pairs)]
    if not shared:
        raise InputError(
            f"{listed(product.id for product in (first, *others))} have no band in common, so "
            "they make no mosaic. Give them one at a time."
        )
    fullest = max((_offered(each, None, None) for each in (first, *others)), key=len)
    notice = "Only the bands that all products have are read."
    return [band.number - 1 for band in shared], notice if len(shared) < len(fullest) else None
