"""The names that a raster's header gives to the codes in a band."""

import json
import re
from contextlib import suppress
from xml.etree import ElementTree

import rasterio.shutil
from rasterio.io import DatasetReader, MemoryFile

from rarescene.errors import InputError, suggest
from rarescene.io import headings

# These formats keep category names and attribute tables in a sidecar, if they have any.
_SIDECAR_DRIVERS = ("GTiff", "JP2OpenJPEG", "PNG", "JPEG")


def category_names(
    dataset: DatasetReader, name_field: str | None = None, number: int = 1
) -> dict[int, str]:
    """Names by code: from an attribute table, GDAL's category names, netCDF's flags, or the
    `classes` tag of a rarescene map."""
    return all_category_names(dataset, name_field)[number - 1]


def all_category_names(
    dataset: DatasetReader, name_field: str | None = None
) -> list[dict[int, str]]:
    """The `category_names` of every band."""
    names: list[dict[int, str]] = [{} for _ in dataset.indexes]
    if dataset.driver not in _SIDECAR_DRIVERS or len(dataset.files) != 1:
        names = [
            _attribute_table(dataset.name, band, name_field) or _listed_categories(band)
            for band in ElementTree.fromstring(as_vrt(dataset)).findall("VRTRasterBand")
        ]
    return [own or _tagged(dataset, number) for number, own in enumerate(names, 1)]


def as_vrt(dataset: DatasetReader) -> str:
    """The header as XML. Only there does rasterio show category names and attribute tables."""
    if dataset.driver == "VRT":  # copying it would hide from later reads that a source is missing
        return dataset.tags(ns="xml:VRT")["xml:VRT"]
    with MemoryFile(ext="vrt") as memory:
        rasterio.shutil.copy(dataset, memory.name, driver="VRT")
        return memory.read().decode(errors="replace")


def _listed_categories(band: ElementTree.Element) -> dict[int, str]:
    categories = band.findall("CategoryNames/Category")
    return {code: category.text or "" for code, category in enumerate(categories)}


def _tagged(dataset: DatasetReader, number: int) -> dict[int, str]:
    tags = dataset.tags(number)
    with suppress(ValueError, AttributeError):
        if "flag_values" in tags:
            codes = map(int, re.findall(r"-?\d+", tags["flag_values"]))
            return dict(zip(codes, tags.get("flag_meanings", "").split(), strict=True))
        tagged = json.loads(dataset.tags().get("classes", "{}")) if number == 1 else {}
        return {int(code): str(name) for code, name in tagged.items()}
    return {}


def _attribute_table(source: str, band: ElementTree.Element, field: str | None) -> dict[int, str]:
    fields = band.findall("GDALRasterAttributeTable/FieldDefn")
    titles = [each.findtext("Name", "") for each in fields]
    texts = [
        title for title, each in zip(titles, fields, strict=True) if each.findtext("Type") == "2"
    ]
    if not texts:
        return {}
    if field is not None and field not in titles:
        raise InputError(f"{source} has no field '{field}'. {suggest(field, texts)}")
    name = field or headings.find(texts, (*headings.CLASS, "name")) or texts[0]
    value = headings.find(titles, ("value", "min"))
    names = {}
    for index, row in enumerate(band.findall("GDALRasterAttributeTable/Row")):
        cells = dict(zip(titles, (cell.text or "" for cell in row), strict=False))
        names[int(float(cells[value])) if value else index] = cells[name]
    return names
