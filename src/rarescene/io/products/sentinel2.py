"""Sentinel-2 at Level 1C and Level 2A: a SAFE, a folder of its bands, or a STAC item.

Reflectance is (number + offset) / 10,000. The offset is −1000 from processing baseline 04.00, which
includes old scenes that were processed again. Some providers subtract it from the pixels.
"""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from rarescene.io.bands.identity import identify
from rarescene.io.bands.sensors import SENTINEL_2, mentions
from rarescene.io.products import sentinel2_offset as offsets
from rarescene.io.products.listing import (
    damaged,
    files_in,
    files_under,
    gdal_path,
    read_xml,
    stored_file,
)
from rarescene.io.products.product import (
    SURFACE,
    TOP_OF_ATMOSPHERE,
    Item,
    Probe,
    Product,
    ProductBand,
    ProductReader,
    QualityLayer,
    in_sensor_order,
    sensor_band,
)
from rarescene.io.products.stac import item_product, read_items
from rarescene.io.quality_layers import MSK_CLASSI, MSK_CLOUDS, SCL
from rarescene.io.rasters.band_storage import BandStorage
from rarescene.urls import name_of, suffix_of

_SENSOR = SENTINEL_2.name
_BANDS = [row.name for row in SENTINEL_2.bands]  # in the order of the metadata's `band_id`
_DAY = r"20\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])"
_TILE = r"\d\d?[A-Z]{3}"
_LAYER = re.compile(
    rf"(?:(?:L2A_)?T(?P<tile>{_TILE})_(?P<day>{_DAY})T\d{{6}}_"
    rf"|S2._(?:OPER|USER)_\w+?_T(?P<granule>{_TILE})_(?:N\d\d\.\d\d_)?)?"  # until December 2016
    r"(?:L2A_)?(?P<layer>B0[1-9]|B1[012]|B8A|SCL|TCI|AOT|WVP|PVI|(?:CLD|SNW)(?:PRB)?)"
    r"(?:_(?P<metres>[126]0)m)?\.(?:jp2|tiff?)",
    re.IGNORECASE,
)
_METADATA = re.compile(r"MTD_MSIL(1C|2A)\.xml|S2._\w{4}_MTD_SAFL(1C|2A)_.*\.xml", re.IGNORECASE)
_SAFE_FOLDERS = {"GRANULE", "DATASTRIP", "AUX_DATA", "HTML", "rep_info"}
_SIZE_FOLDERS = {"R10m", "R20m", "R60m", "IMG_DATA"}
_ESA_ID = re.compile(
    rf"S2[A-D]_MSIL(?P<level>1C|2A)_(?P<day>{_DAY})T\d{{6}}(?:_N(?P<baseline>\d{{4}}))?_R\d{{3}}"
    rf"_T(?P<tile>{_TILE})_(?P<processed>\d{{8}}T\d{{6}})"
)
# Of Earth Search. Those of its Collection 1 have a T before the tile.
_SEARCH_ID = re.compile(
    rf"S2[A-D]_(?P<c1>T)?(?P<tile>{_TILE})_(?P<day>{_DAY})(?:T\d{{6}}|_(?P<processed>\d+))"
    r"_L(?P<level>1C|2A)"
)
_FIRST_WITH_OFFSET, _OFFSET_SINCE = "0400", "20220125"
_NO_BASELINE = "9999"  # Sen2Cor writes this when a user runs it


class _Facts(NamedTuple):
    """What names or metadata say of a product. An empty text is unknown."""

    id: str = ""
    tile: str = ""
    day: str = ""
    level: str = ""
    baseline: str = ""
    processed: str = ""


class Sentinel2(ProductReader):
    """A product is a SAFE, or the files in one folder that have one tile and time in their names.

    Files that are called B02.tif and so on need an SCL, metadata or a folder's name to show it.
    """

    def product_of(self, file: Path) -> tuple[Path, str] | None:
        named = _LAYER.fullmatch(file.name)
        if safe := _safe_around(file):  # which until December 2016 held several tiles
            return safe, (named and named["granule"]) or ""
        if named and named.start("layer") > len("L2A_"):
            return _home(file), file.name[: named.start("layer")].upper()
        return (_home(file), "") if named and _shows_a_product(_home(file)) else None

    def files_of(self, file: Path) -> list[Path]:
        key = self.product_of(file)
        assert key
        if _safe_around(file) and not key[1]:
            return files_under(key[0])
        return [other for other in files_under(key[0]) if self.product_of(other) == key]

    def band_in(self, name: str) -> str | None:
        named = _LAYER.fullmatch(name)
        layer = named["layer"].upper() if named and "_MSK_" not in name else ""
        return f"B{layer[1:].lstrip('0')}" if layer.startswith("B") else None

    def read(self, files: Sequence[Path], band_files: Sequence[Path]) -> Product:
        first = band_files[0]
        home = _safe_around(first) or _home(first)
        finest = {self.band_in(file.name): file for file in _coarsest_first(band_files)}
        paths = {name: gdal_path(file) for name, file in finest.items() if name}
        quality, facts = _quality(files, first), _named_facts(first, home, files)
        for file in files_in(home):
            if _METADATA.fullmatch(file.name) and (told := _read_metadata(file, facts)):
                product = _described(told[0], paths, quality, told[1])
                return replace(_checked(product), files=(stored_file(file),))
        for file, item in _items_in(home):
            described = self.from_item(item, item_product(item, file))
            if described and (own := [b for b in described.bands if b.path in paths.values()]):
                return replace(described, bands=tuple(own), quality=described.quality or quality)
        return replace(_without_metadata(facts, paths, quality), files=(stored_file(first),))

    def from_item(self, item: Item, product: Product) -> Product | None:
        properties = item["properties"]
        told = f"{properties.get('platform')} {properties.get('constellation')} {product.id}"
        facts = _id_facts(f"{properties.get('s2:product_uri')} {product.id}")
        is_sentinel = facts.level or mentions(told, SENTINEL_2.words)
        level = facts.level or str(properties.get("s2:product_type", ""))[-2:]
        names = {band: self._band_of(band) for band in product.bands}
        if not is_sentinel or not level or not any(names.values()):
            return None  # such as a mosaic made of Sentinel-2, which has its own scales
        finest = sorted(product.bands, key=lambda band: -_metres(name_of(band.path)))
        bands = {name: band for band in finest if (name := names[band]) and band.number == 1}
        baseline = properties.get("s2:processing_baseline") or properties.get("processing:version")
        facts = facts._replace(
            id=product.id,
            tile=facts.tile or product.scene,
            day=f"{product.date:%Y%m%d}",
            level=level,
            baseline=str(baseline).replace(".", "").zfill(4) if baseline else facts.baseline,
        )
        paths = {name: band.path for name, band in bands.items()}
        declared = {name: band.storage for name, band in bands.items() if band.storage}
        is_original = all(suffix_of(path) == ".jp2" for path in paths.values())
        applied = properties.get("earthsearch:boa_offset_applied")
        if not is_original and (applied is not None or _has_offset_removed(product.id)):
            # Its tags say −0.1 all the same, and its flag is often false by mistake.
            described = _described(facts, paths, product.quality, offsets.storage_with(0))
            if applied is False and facts.baseline >= _FIRST_WITH_OFFSET:
                described = replace(described, check=offsets.if_really_removed)
        elif len(declared) == len(bands) and all(each.is_scaled for each in declared.values()):
            filled = {
                name: replace(each, nodata=each.nodata or 0) for name, each in declared.items()
            }
            described = _described(facts, paths, product.quality, filled)
        else:
            described = _without_metadata(facts, paths, product.quality)
            if facts.baseline:  # as on Planetary Computer, which leaves the pixels as they came
                described = replace(described, check=None)
        return replace(described, files=product.files)

    def _band_of(self, band: ProductBand) -> str | None:
        """The number of an item's band, from its file's name or else its own."""
        wavelength = identify(band.name, _SENSOR).wavelength_nm
        rows = (row.name for row in SENTINEL_2.bands if row.wavelength_nm == wavelength)
        layer = _LAYER.fullmatch(name_of(band.path))
        return self.band_in(layer.string) if layer else next(rows, None)


def _described(
    facts: _Facts,
    paths: Mapping[str, str],
    quality: QualityLayer | None,
    storage: BandStorage | Mapping[str, BandStorage],
    check: Callable[[Product, Probe | None], Product] | None = None,
) -> Product:
    units = {"1C": TOP_OF_ATMOSPHERE, "2A": SURFACE}.get(facts.level, "reflectance")
    each = storage if isinstance(storage, Mapping) else dict.fromkeys(paths, storage)
    bands = [sensor_band(_SENSOR, name, path, each[name], units) for name, path in paths.items()]
    return Product(
        facts.id,
        _SENSOR,
        datetime.date.fromisoformat(facts.day) if facts.day else None,
        in_sensor_order(_SENSOR, bands),
        quality,
        scene=facts.tile.zfill(5),
        version=(facts.level, facts.baseline),
        processed=facts.processed,
        check=check,
    )


def _without_metadata(
    facts: _Facts, paths: Mapping[str, str], quality: QualityLayer | None
) -> Product:
    """The product with the offset that its names tell, or with a check of its pixels."""
    is_original = all(suffix_of(path) == ".jp2" for path in paths.values())
    has_offset = None
    if _has_offset_removed(facts.id) and not is_original:
        has_offset = False
    elif facts.baseline not in ("", _NO_BASELINE):
        has_offset = facts.baseline >= _FIRST_WITH_OFFSET
    elif (is_original and facts.day >= _OFFSET_SINCE) or _is_collection_1(facts.id):
        has_offset = True
    storage = offsets.storage_with(offsets.OFFSET if has_offset else 0)
    check = offsets.from_values if has_offset is None else None
    return _checked(_described(facts, paths, quality, storage, check))


def _checked(product: Product) -> Product:
    """Have an offset checked unless the files are ESA's own, since converters may subtract it."""
    is_converted = any(suffix_of(band.path) != ".jp2" for band in product.bands)
    has_offset = any(band.storage and band.storage.offset for band in product.bands)
    return (
        replace(product, check=offsets.unless_removed) if is_converted and has_offset else product
    )


def _has_offset_removed(product_id: str) -> bool:
    """Whether this is an id of Earth Search's sentinel-2-l2a."""
    named = _SEARCH_ID.fullmatch(product_id)
    return bool(named and not named["c1"] and named["level"] == "2A")


def _is_collection_1(product_id: str) -> bool:
    """Whether this is an id of Earth Search's sentinel-2-c1-l2a."""
    named = _SEARCH_ID.fullmatch(product_id)
    return bool(named and named["c1"])


def _read_metadata(file: Path, named: _Facts) -> tuple[_Facts, dict[str, BandStorage]] | None:
    """What a product's metadata says, or None if it is that of another product in the folder."""
    elements = list(read_xml(file).iter())
    texts = {element.tag: (element.text or "").strip() for element in elements}
    uris = " ".join(text for tag, text in texts.items() if tag.startswith("PRODUCT_URI"))
    facts = _id_facts(uris)
    if facts.tile and named.tile and (facts.tile, facts.day) != (named.tile, named.day):
        return None
    try:
        # Early Level 2A files put "L2A_" before the name.
        counts = [text for tag, text in texts.items() if tag.endswith("BOA_QUANTIFICATION_VALUE")]
        count = float(counts[0] if counts else texts["QUANTIFICATION_VALUE"])
        added = {
            _BANDS[int(element.attrib["band_id"])]: float(element.text or "")
            for element in elements
            if element.tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET")
        }
        day = datetime.date.fromisoformat(texts["PRODUCT_START_TIME"][:10])
        storage = {
            name: offsets.storage_with(added[name] if added else 0, count) for name in _BANDS
        }
    except (LookupError, ValueError, ZeroDivisionError) as error:
        raise damaged(file, error) from None
    facts = facts._replace(
        id=facts.id or named.id,
        tile=facts.tile or named.tile,
        day=f"{day:%Y%m%d}",
        level="2A" if "L2A" in file.name.upper() else "1C",
        baseline=texts.get("PROCESSING_BASELINE", "").replace(".", ""),
    )
    return facts, storage


def _id_facts(text: str) -> _Facts:
    """What the first product id in a text says."""
    found = _ESA_ID.search(text) or _SEARCH_ID.search(text)
    told = found.groupdict("") if found else {}
    return _Facts(found[0] if found else "", *(told.get(name, "") for name in _Facts._fields[1:]))


def _named_facts(band_file: Path, home: Path, files: Sequence[Path]) -> _Facts:
    """What the names of a band's file and of its folders say."""
    named = _LAYER.fullmatch(band_file.name)
    assert named
    tile, day = (named["tile"] or named["granule"] or "").upper(), named["day"] or ""
    folder = home.absolute()
    facts = _id_facts(folder.name if not tile else " ".join(reversed(folder.parts[-4:])))
    if facts.id and (not tile or (facts.tile.zfill(5), facts.day) == (tile, day)):
        return facts
    is_2a = named["metres"] or any("SCL" in file.name.upper() for file in files)
    prefix = band_file.name[: named.start("layer")].rstrip("_")
    level = "2A" if is_2a else "1C" if tile else ""
    return _Facts(prefix if tile else folder.name, tile, day, level)


def _quality(files: Sequence[Path], band_file: Path) -> QualityLayer | None:
    """The finest SCL, or else the cloud mask of Level 1C."""
    layers = [file for file in files if _LAYER.fullmatch(file.name) and "SCL" in file.name.upper()]
    if layers:
        return QualityLayer(gdal_path(_coarsest_first(layers)[-1]), SCL)
    for file in files_in(band_file.parent.parent / "QI_DATA") + files_in(band_file.parent):
        for kind, suffixes in ((MSK_CLASSI, (".jp2", ".tif")), (MSK_CLOUDS, (".gml",))):
            if kind.name in file.name and file.suffix.lower() in suffixes:
                return QualityLayer(gdal_path(file), kind)
    return None


def _coarsest_first(files: Sequence[Path]) -> list[Path]:
    return sorted(files, key=lambda file: -_metres(f"{file.parent.name}_{file.name}"))


def _metres(name: str) -> int:
    """The pixel size that a name tells, or 0."""
    return int(min(re.findall(r"[R_]([126]0)m", name), default=0))


def _safe_around(file: Path) -> Path | None:
    """The SAFE folder that a file is a part of, whatever that folder is called."""
    if _METADATA.fullmatch(file.name) or file.name == "manifest.safe":
        folders = [file.parent]
    else:
        folders = [folder.parent for folder in file.parents if folder.name in _SAFE_FOLDERS]
    for folder in folders:
        has_metadata = any(_METADATA.fullmatch(other.name) for other in files_in(folder))
        if has_metadata or _ESA_ID.match(folder.absolute().name):
            return folder
    return None


def _home(file: Path) -> Path:
    """The folder that holds a product's bands, at all their pixel sizes."""
    folder = file.parent
    while folder.name in _SIZE_FOLDERS:
        folder = folder.parent
    return folder


def _shows_a_product(folder: Path) -> bool:
    """Whether a folder of files such as B02.tif is known to hold Sentinel-2."""
    names = [file.name for each in (folder, folder / "R20m") for file in files_in(each)]
    return bool(
        _id_facts(folder.absolute().name).id
        or any(_METADATA.fullmatch(name) or name.upper().startswith("SCL") for name in names)
        or _items_in(folder)
    )


def _items_in(folder: Path) -> list[tuple[Path, Item]]:
    """The STAC items of Sentinel-2 in a folder."""
    files = {file: read_items(file) for file in files_in(folder) if file.suffix == ".json"}
    alone = [(file, items[0]) for file, items in files.items() if len(items) == 1]
    return [(file, item) for file, item in alone if _id_facts(str(item.get("id"))).id]
