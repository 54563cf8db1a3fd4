"""Finding the products among a user's inputs."""

import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.io.gdal import is_remote
from rarescene.io.products.listing import files_under, gdal_path, is_archive
from rarescene.io.products.product import Item, Product, ProductReader, without_twins
from rarescene.io.products.readers import READERS
from rarescene.io.products.stac import Sign, item_product, read_items
from rarescene.io.remote import vsi
from rarescene.io.remote.web_files import WebFile, download
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of

_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2")
_METADATA_SUFFIXES = (".txt", ".xml", ".json", ".safe")


@dataclass(frozen=True)
class Found:
    """A user's inputs, sorted into products and other files."""

    products: list[Product]  # in order of date, without those that a reprocessed twin replaces
    others: list[PathLike]
    notices: list[str]


def find_products(inputs: Sequence[PathLike]) -> Found:
    """Describe the products that the inputs are, or are the files of. No raster is opened.

    An input may be an archive, a STAC item, a metadata file or one of a product's rasters. A folder
    stands for the products in it. If only some of a product's rasters are named, it has only
    those bands.
    """
    products: list[Product] = []
    others: list[PathLike] = []
    named: dict[tuple[ProductReader, Hashable], list[Path]] = {}
    for given in dict.fromkeys(inputs):
        if _is_item(given):
            products += _open_items(given)
            continue
        files = [] if is_remote(str(given)) else _files_of(Path(os.path.abspath(given)))  # noqa: PTH100
        owned = [(owner, file) for file in files if (owner := _owner(file))]
        has_bands = any(reader.band_in(file.name) for (reader, _), file in owned)
        if not has_bands and any(file.suffix.lower() in _METADATA_SUFFIXES for _, file in owned):
            raise InputError(
                f"{given} has a product's metadata, but none of its bands. Download them, and keep "
                "their names."
            )
        for owner, file in owned:
            named.setdefault(owner, []).append(file)
        unowned = [gdal_path(file) for file in _rasters(files) if not _owner(file)]
        others += unowned if owned else [given]
    bandless: list[PathLike] = []
    for (reader, _), files in named.items():
        if any(reader.band_in(file.name) for file in files):
            products.append(_read(reader, files))
        else:
            bandless += map(gdal_path, _rasters(files))
    others += [] if products else bandless  # such as a true-colour picture by itself
    products, replaced = without_twins(products)
    notices = [f"Left out, as a newer product has its scene: {old.id}." for old in replaced]
    return Found(products, others, notices)


def product_of_item(
    item: Item, location: Path | str | None = None, sign: Sign | None = None
) -> Product:
    """Describe a STAC item, with what is known of its sensor and its catalogue.

    `location` is the item's file or URL, against which relative assets are found. `sign` is given
    each asset's URL, and returns the one to read. Nothing is fetched.
    """
    product = item_product(item, location, sign)
    corrected = (reader.from_item(item, product) for reader in READERS)
    return next(filter(None, corrected), product)


def is_part_of_product(file: Path) -> bool:
    """Whether a file's name, or its place in a SAFE, shows that it belongs to a product."""
    return _owner(file.absolute()) is not None


def stands_for_product(path: PathLike) -> bool:
    """Whether this is a STAC item, a product's metadata file, or an archive of products alone."""
    if is_remote(str(path)):
        return _is_item(path)
    if is_archive(file := Path(path)):
        rasters = _rasters(files_under(file))
        has_band = any(reader.band_in(each.name) for each in rasters for reader in READERS)
        # GDAL does not find all names in a tar. Such an archive is unpacked instead.
        return has_band and all(is_part_of_product(r) and vsi.exists(gdal_path(r)) for r in rasters)
    is_metadata = file.suffix.lower() in _METADATA_SUFFIXES and file.is_file()
    return (is_metadata and is_part_of_product(file)) or _is_item(path)


def _rasters(files: Sequence[Path]) -> list[Path]:
    return [file for file in files if file.suffix.lower() in _RASTER_SUFFIXES]


def _files_of(path: Path) -> list[Path]:
    """The files that an input stands for. A metadata file stands for all those of its product."""
    if path.is_dir() or is_archive(path):
        return [member for file in files_under(path) for member in _members(file)]
    if not path.exists():
        return []
    owner = _owner(path) if path.suffix.lower() in _METADATA_SUFFIXES else None
    return owner[0].files_of(path) if owner else [path]


def _members(file: Path) -> list[Path]:
    return files_under(file) if is_archive(file) else [file]


def _owner(file: Path) -> tuple[ProductReader, Hashable] | None:
    return next(((reader, key) for reader in READERS if (key := reader.product_of(file))), None)


def _read(reader: ProductReader, named: Sequence[Path]) -> Product:
    """The product that these files belong to, with the bands that are among them."""
    band_files = list(dict.fromkeys(file for file in named if reader.band_in(file.name)))
    files = reader.files_of(band_files[0])
    product = reader.read(files, band_files)
    unnamed = {gdal_path(file) for file in set(_rasters(files)).difference(named)}
    if unnamed <= {product.quality and product.quality.path}:
        return product
    bands = [replace(band, by_default=True) for band in product.bands]
    if band_files != sorted(band_files):  # a shell's order is no choice, and any other is
        order = [gdal_path(file) for file in band_files]
        bands.sort(key=lambda band: order.index(band.path))
    used = {*map(gdal_path, band_files), product.quality and product.quality.path}
    unused = [file.name for file in _rasters(named) if gdal_path(file) not in used]
    notices = [f"Left out, as no bands of imagery: {listed(unused, 4)}."] if unused else []
    return replace(product, bands=tuple(bands), notices=(*product.notices, *notices))


def _is_item(path: PathLike) -> bool:
    """Whether a file holds a STAC item, or a URL is spelled like that of one."""
    if is_remote(str(path)):
        address, suffix = WebFile.at(str(path)), suffix_of(path)
        is_in_api = address is not None and Path(address.location).parent.name == "items"
        return address is not None and (suffix == ".json" or (is_in_api and not suffix))
    is_json = suffix_of(path) in (".json", ".geojson") and Path(path).is_file()
    return is_json and bool(read_items(Path(path)))


def _open_items(path: PathLike) -> list[Product]:
    address = WebFile.at(str(path))
    items = read_items(Path(download(str(path), address) if address else path))
    if not items:
        raise InputError(f"{path} is not a STAC item. Give the address of one item, or a raster.")
    location = address.location + address.query if address else Path(path)
    return [product_of_item(item, location) for item in items]
