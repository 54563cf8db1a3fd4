"""A STAC item as a product, by what the item says of itself.

Version 1.0 describes bands in `eo:bands` and `raster:bands`, and version 1.1 in `bands`.
"""

import datetime
import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from rarescene.errors import InputError
from rarescene.io.bands.common_names import common_name
from rarescene.io.bands.identity import identify_names
from rarescene.io.gdal import is_remote
from rarescene.io.products.listing import damaged, files_in, gdal_path, read_metadata, stored_file
from rarescene.io.products.product import Item, Product, ProductBand, QualityLayer
from rarescene.io.quality_layers import QualityKind, kind_named
from rarescene.io.rasters.band_storage import BandStorage
from rarescene.urls import name_of, suffix_of

Asset = Mapping[str, Any]
Sign = Callable[[str], str]

_RASTER_TYPES = ("tiff", "jp2")
_RASTER_SUFFIXES = (".tif", ".tiff", ".jp2", ".vrt", ".img")
_PICTURE_ROLES = {"visual", "thumbnail", "overview", "graphic"}
_FLAG_ROLES = {"metadata", "cloud", "cloud-shadow", "snow-ice", "water-mask", "data-mask"}
_FLAG_ROLES |= {"saturation", "quality", "qa", "mask"}
_HIDING = re.compile(r"cloud|cirrus|shadow")
_NOT_HIDING = re.compile(r"confidence|free|(?<![a-z])(not?|non|clear)(?![a-z])|terrain|topo|cast")
_FILL = re.compile(r"fill|no.?data")


def read_items(file: Path) -> list[Item]:
    """The STAC item in a JSON file, or the items of a saved search. Any other file has none."""
    try:
        content = json.loads(read_metadata(file))
    except (InputError, ValueError, RecursionError):
        return []
    items = content.get("features", [content]) if isinstance(content, dict) else []
    has_assets = isinstance(items, list) and all(
        isinstance(item, dict) and isinstance(item.get("assets"), dict) for item in items
    )
    return items if has_assets else []


def time_of(item: Item) -> datetime.datetime:
    """When an item was sensed, in UTC."""
    properties = item["properties"]
    time = datetime.datetime.fromisoformat(properties["datetime"] or properties["start_datetime"])
    return time.astimezone(datetime.UTC) if time.tzinfo else time.replace(tzinfo=datetime.UTC)


def item_product(item: Item, location: Path | str | None, sign: Sign | None = None) -> Product:
    """Describe an item that was read from a file, from a URL, or from a search (None)."""
    try:
        return _product(item, location, sign)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise damaged(location or f"The STAC item {item.get('id')}", error) from None


def _product(item: Item, location: Path | str | None, sign: Sign | None) -> Product:
    properties = item["properties"]
    assets = {key: asset for key, asset in item["assets"].items() if _is_raster(key, asset)}
    paths = _paths(assets, location)
    if sign:
        paths = {key: sign(path) if is_remote(path) else path for key, path in paths.items()}
    kinds = {key: kind for key in paths if (kind := _quality_kind(key, assets[key]))}
    quality = min(kinds, key=lambda key: not kinds[key].pattern, default=None)
    bands = [
        band
        for key, path in paths.items()
        if key not in kinds and not _FLAG_ROLES.intersection(assets[key].get("roles", ()))
        for band in _bands(key, assets[key], path, properties)
    ]
    if not bands:
        raise InputError(
            f"The STAC item {location or item['id']} has no asset with bands of imagery, as "
            "GeoTIFF or JPEG 2000. Give an item that has, or the raster files themselves."
        )
    identities = identify_names([band.name for band in bands], properties.get("platform"))
    bands = [
        replace(
            band,
            common_name=band.common_name or known.common_name,
            wavelength_nm=band.wavelength_nm or known.wavelength_nm,
        )
        for band, known in zip(bands, identities, strict=True)
    ]
    if any(band.common_name or band.wavelength_nm for band in bands):
        # Beside spectral bands, other layers such as angles and aerosols are read only on request.
        bands = [replace(b, by_default=bool(b.common_name or b.wavelength_nm)) for b in bands]
    return Product(
        str(item["id"]),
        next((known.sensor for known in identities if known.sensor), None),
        time_of(item).date(),
        tuple(bands),
        QualityLayer(paths[quality], kinds[quality]) if quality else None,
        scene=str(item["id"]),
        files=(stored_file(location),) if isinstance(location, Path) else (),
    )


def _is_raster(key: str, asset: Asset) -> bool:
    """Whether an asset holds numbers on a grid, and is no picture."""
    if key in _PICTURE_ROLES or _PICTURE_ROLES.intersection(asset.get("roles", ())):
        return False
    has_type = any(word in asset.get("type", "") for word in _RASTER_TYPES)
    return has_type or suffix_of(asset["href"]) in _RASTER_SUFFIXES


def _paths(assets: Mapping[str, Asset], location: Path | str | None) -> dict[str, str]:
    """Where each asset is. If some are on this machine, the others count as not downloaded."""
    hrefs = {key: str(asset["href"]) for key, asset in assets.items()}
    if isinstance(location, Path):
        beside = {file.name: file for file in files_in(location.parent)}
        local = {key: _local(key, href, location.parent, beside) for key, href in hrefs.items()}
        if any(local.values()):
            return {key: gdal_path(file) for key, file in local.items() if file}
        if hrefs and not any(map(is_remote, hrefs.values())):
            raise InputError(
                f"None of the files of the STAC item {location} is there, such as "
                f"{min(hrefs.values())}. Put them beside the item."
            )
    elif location:
        hrefs = {key: _relative_to(location, href) for key, href in hrefs.items()}
    # Earth Search lists each band again as JPEG 2000, in a bucket that charges the reader.
    copies = {f"{key}-jp2" for key in hrefs}
    return {
        key: href
        for key, href in hrefs.items()
        if key not in copies and urlsplit(href).scheme in ("http", "https", "s3", "gs", "az")
    }


def _local(key: str, href: str, folder: Path, beside: Mapping[str, Path]) -> Path | None:
    """An asset's file: at its path, or else beside the item under its own name or its key."""
    path = unquote(urlsplit(href).path) if "://" in href else href
    if not is_remote(href) or href.startswith("file:"):
        for file in (folder / path, folder / unquote(path)):
            if file in files_in(file.parent):
                return file
    name = PurePosixPath(path)
    return beside.get(name.name) or beside.get(key + name.suffix)


def _relative_to(address: str, href: str) -> str:
    """An asset's URL. One that is given relative to the item shares the item's access key."""
    joined, query = urljoin(address, href), urlsplit(address).query
    is_beside = not urlsplit(href).netloc and not urlsplit(href).query
    return f"{joined}?{query}" if query and is_beside else joined


def _bands(key: str, asset: Asset, path: str, properties: Asset) -> Iterator[ProductBand]:
    # Before version 1.0, `eo:bands` held positions in the item's own list.
    spectral = [
        properties["eo:bands"][band] if isinstance(band, int) else band
        for band in asset.get("eo:bands", ())
    ]
    listed = zip_longest(spectral, asset.get("raster:bands", ()), asset.get("bands", ()))
    described = [{**(a or {}), **(b or {}), **(c or {})} for a, b, c in listed] or [{}]
    for number, own in enumerate(described, 1):
        # What all bands share may stand in the asset or in the item.
        fields = {
            name.removeprefix("eo:").removeprefix("raster:"): value
            for level in (properties, asset, own)
            for name, value in level.items()
            if value is not None
        }
        storage = None
        if fields.keys() & {"scale", "offset", "nodata"}:
            nodata = float(fields["nodata"]) if "nodata" in fields else None
            scale, offset = float(fields.get("scale", 1)), float(fields.get("offset", 0))
            if not (storage := BandStorage(scale, offset, nodata)).gives_values:
                raise ValueError(f"{key} has a scale of {scale:g} and an offset of {offset:g}")
        micrometres = fields.get("center_wavelength")
        yield ProductBand(
            str(own.get("name") or (key if len(described) == 1 else f"{key} {number}")),
            path,
            storage,
            common_name(fields.get("common_name", "")),
            round(float(micrometres) * 1000, 3) if micrometres else None,
            fields.get("unit"),
            number,
        )


def _quality_kind(key: str, asset: Asset) -> QualityKind | None:
    """The kind of a quality layer: a known one, or what STAC's classification extension says."""
    if known := kind_named(key) or kind_named(name_of(asset["href"])):
        return known
    fields = {**asset, **next(iter(asset.get("bands") or asset.get("raster:bands") or ()), {})}
    codes = {
        int(each["value"]): str(each.get("name") or each.get("description")).casefold()
        for each in fields.get("classification:classes", ())
    }
    bits = {
        int(each["offset"]): str(each.get("name") or each.get("description")).casefold()
        for each in fields.get("classification:bitfields", ())
        if each["length"] == 1 and 0 <= each["offset"] < 32
    }

    def hiding(names: Mapping[int, str]) -> tuple[int, ...]:
        return tuple(n for n, s in names.items() if _HIDING.search(s) and not _NOT_HIDING.search(s))

    def fill(names: Mapping[int, str]) -> tuple[int, ...]:
        return tuple(number for number, name in names.items() if _FILL.fullmatch(name))

    if not hiding(codes) and not hiding(bits):
        return None
    hides = "what it marks as cloud or shadow"
    return QualityKind(key, hides, hiding(codes), hiding(bits), fill(codes), fill(bits))
