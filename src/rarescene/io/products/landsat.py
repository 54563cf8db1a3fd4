"""Landsat 4 to 9, Collection 2, at Level 1 and Level 2.

Level 2 has one scale and offset for all scenes. Level 1 has its own in the MTL file, and the result
is divided by the sine of the sun's elevation.
"""

import datetime
import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rarescene.io.products.listing import (
    damaged,
    files_in,
    gdal_path,
    read_metadata,
    read_xml,
    stored_file,
)
from rarescene.io.products.product import (
    SURFACE,
    TOP_OF_ATMOSPHERE,
    Item,
    Product,
    ProductBand,
    ProductReader,
    QualityLayer,
    in_sensor_order,
    sensor_band,
)
from rarescene.io.quality_layers import QA_PIXEL
from rarescene.io.rasters.band_storage import BandStorage
from rarescene.notices import warning
from rarescene.urls import name_of

_ID = (
    r"(?P<id>(?:L[COT]0[89]|LE07|LT0[45])_L(?P<level>[12])[A-Z]{2}_(?P<scene>\d{6})"
    r"_(?P<date>\d{4}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01]))_(?P<processed>\d{8})_02_(?:T1|T2|RT))"
)
_BAND = r"(?:S[RT]_)?(?P<band>B(?:[1-9]|1[01]))(?:_VCID_1)?\.TIFF?"
_OTHER = (
    r"(?:QA_PIXEL|QA_RADSAT|SR_(?:QA_AEROSOL|ATMOS_OPACITY|CLOUD_QA)|[SV][AZ]A|B6_VCID_2"
    r"|ST_(?:QA|[TUD]RAD|ATRAN|EMIS|EMSD|CDIST)|GM_B\d(?:_VCID_\d)?)\.TIFF?(?:\.GZ)?"
    r"|(?:MTL|ANG|GCP|VER|MD5|(?:S[RT]_)?STAC|THUMB_(?:SMALL|LARGE))\.(?:TXT|XML|JSON|JPE?G)"
)
_FILE = re.compile(rf"{_ID}_(?:{_BAND}|{_OTHER})", re.IGNORECASE)
_REFLECTANCE = BandStorage(2.75e-05, -0.2, 0)
_KELVIN = BandStorage(0.00341802, 149.0, 0)

Groups = Mapping[str, Mapping[str, str]]  # an MTL file's values, by group and name


class Landsat(ProductReader):
    """A product is the files in one folder whose names start with its id."""

    def product_of(self, file: Path) -> tuple[Path, str] | None:
        named = _FILE.fullmatch(file.name)
        return (file.parent, named["id"].upper()) if named else None

    def files_of(self, file: Path) -> list[Path]:
        key = self.product_of(file)
        return [other for other in files_in(file.parent) if self.product_of(other) == key]

    def band_in(self, name: str) -> str | None:
        named = _FILE.fullmatch(name)
        return named["band"].upper() if named and named["band"] else None

    def read(self, files: Sequence[Path], band_files: Sequence[Path]) -> Product:
        mtl = next((file for file in files if file.stem.upper().endswith("_MTL")), None)
        flags = next((file for file in files if file.stem.upper().endswith("_QA_PIXEL")), None)
        try:
            product = _described(list(map(gdal_path, band_files)), _groups(mtl) if mtl else None)
        except (KeyError, TypeError, ValueError) as error:
            raise damaged(mtl or band_files[0], error) from None
        return replace(
            product,
            quality=QualityLayer(gdal_path(flags), QA_PIXEL) if flags else None,
            files=(stored_file(mtl or band_files[0]),),
        )

    def from_item(self, item: Item, product: Product) -> Product | None:
        by_path = {band.path: band for band in product.bands if self.band_in(name_of(band.path))}
        if not by_path:
            return None
        described = _described(list(by_path), None)
        if described.notices and all(band.storage for band in by_path.values()):
            # At Level 1 the item's own scales stand in for the MTL file.
            own = [(band, by_path[band.path]) for band in described.bands]
            bands = [replace(band, storage=to.storage, units=to.units) for band, to in own]
            described = replace(described, bands=tuple(bands), notices=())
        return replace(described, quality=product.quality, files=product.files)


def _described(paths: Sequence[str], mtl: Groups | None) -> Product:
    """The product that has these band files, without its quality layer."""
    names = [named for path in paths if (named := _FILE.fullmatch(name_of(path)))]
    first = names[0]
    sensor, product_id = f"Landsat {first['id'][3]}", first["id"].upper()
    bands = [
        _calibrated(sensor_band(sensor, named["band"].upper(), path, None, None), named, mtl)
        for path, named in zip(paths, names, strict=True)
    ]
    notices = []
    if first["level"] == "1" and mtl is None:
        notices.append(
            warning(
                f"{product_id} comes without its MTL file, so its values are digital numbers and "
                f"not reflectance. Put {product_id}_MTL.txt beside the bands, and name the folder."
            )
        )
    return Product(
        product_id,
        sensor,
        datetime.date.fromisoformat(first["date"]),
        in_sensor_order(sensor, list({band.name: band for band in bands}.values())),
        None,
        scene=first["scene"],
        version=(first["level"], first["processed"]),
        notices=tuple(notices),
    )


def _calibrated(band: ProductBand, named: re.Match[str], mtl: Groups | None) -> ProductBand:
    """The band with its scale, offset and units."""
    is_thermal = (band.common_name or "").startswith("lwir")
    number = band.name[1:] + "_VCID_1" * ("VCID" in named.string.upper())
    if named["level"] == "2":
        if is_thermal:
            return replace(band, storage=_KELVIN, units="K")
        # A Level 2 file has keys of these names for Level 1 too, in another group.
        group = mtl["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] if mtl else None
        storage = _rescaling(group, "REFLECTANCE", number) if group else _REFLECTANCE
        return replace(band, storage=storage, units=SURFACE)
    if mtl is None:
        return replace(band, storage=BandStorage(nodata=0))
    group = mtl["LEVEL1_RADIOMETRIC_RESCALING"]
    if is_thermal:
        return replace(band, storage=_rescaling(group, "RADIANCE", number), units="W/(m² sr µm)")
    sine = math.sin(math.radians(float(mtl["IMAGE_ATTRIBUTES"]["SUN_ELEVATION"])))
    if sine <= 0:  # by night nothing is reflected, and only the thermal bands are of use
        return replace(band, storage=BandStorage(nodata=0), by_default=False)
    flat = _rescaling(group, "REFLECTANCE", number)
    storage = BandStorage(flat.scale / sine, flat.offset / sine, 0)
    return replace(band, storage=storage, units=TOP_OF_ATMOSPHERE)


def _rescaling(group: Mapping[str, str], quantity: str, band: str) -> BandStorage:
    scale, offset = (float(group[f"{quantity}_{part}_BAND_{band}"]) for part in ("MULT", "ADD"))
    if not (storage := BandStorage(scale, offset, 0)).gives_values:
        raise ValueError(f"band {band} has a scale of {scale:g} and an offset of {offset:g}")
    return storage


def _groups(mtl: Path) -> Groups:
    """Read an MTL file in any of its three forms."""
    if mtl.suffix.lower() == ".xml":
        return {group.tag: {key.tag: key.text or "" for key in group} for group in read_xml(mtl)}
    if mtl.suffix.lower() == ".json":
        return dict(json.loads(read_metadata(mtl))["LANDSAT_METADATA_FILE"])
    groups: dict[str, dict[str, str]] = {}
    group: dict[str, str] = {}
    for key, value in re.findall(r"(\w+) *= *(\S+)", read_metadata(mtl).decode()):
        if key == "GROUP":
            group = groups.setdefault(value, {})
        else:
            group[key] = value.strip('"')
    if not groups:
        raise KeyError("GROUP")
    return groups
