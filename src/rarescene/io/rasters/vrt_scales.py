"""Refusing a VRT that has lost the scales and offsets of the tiles that it joins."""

from pathlib import Path
from xml.etree import ElementTree

from rasterio.io import DatasetReader

from rarescene.errors import InputError
from rarescene.io.gdal import is_remote, open_dataset
from rarescene.io.rasters.band_storage import BandStorage, declared_storage

_MOST_SOURCES = 64  # that are opened, evenly spread


def check_vrt_scales(dataset: DatasetReader, path: str) -> None:
    """Refuse a VRT whose first band copies numbers from local files that scale them differently.

    A VRT has one scale and offset for a band, so gdalbuildvrt drops those on which tiles disagree.
    """
    sources = list(dataset.tags(1, "vrt_sources").values()) if dataset.driver == "VRT" else []
    if len(sources) < 2:
        return
    found: dict[str, str] = {}
    for text in sources[:: len(sources) // _MOST_SOURCES + 1]:
        source = ElementTree.fromstring(text)
        name, band = source.find("SourceFilename"), source.findtext("SourceBand", "1")
        converts = any(source.find(tag) is not None for tag in ("ScaleRatio", "LUT"))
        if name is None or not name.text or not band.isdecimal() or converts:
            return
        folder = Path(dataset.name).parent if name.get("relativeToVRT") == "1" else Path()
        if not is_remote(name.text) and (file := folder / name.text).is_file():
            with open_dataset(str(file)) as tile:
                storage = [*declared_storage(tile)[int(band) - 1 :], BandStorage()][0]
            found.setdefault(storage.describe(), file.name)
    if len(found) > 1:
        (first, one), (second, other), *_ = found.items()
        raise InputError(
            f"{path} joins files whose scales and offsets differ, and cannot apply them: {one} has "
            f"{first} and {other} has {second}. Give the files themselves in place of the VRT."
        )
