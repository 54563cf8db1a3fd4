"""The checksum inside each file of a map, which tells a later run that rarescene wrote the file and
nobody has changed it. Files from 0.2.0 have none, and are recognised by their form and date."""

import hashlib
import math
import re
import warnings
from enum import Enum
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from rarescene.errors import InputError
from rarescene.io.gdal import open_dataset
from rarescene.outputs import is_later

KEY = "checksum"
_PREFIX = "rarescene-sha256:"
BLANK = _PREFIX + "0" * 64  # what a writer stores under KEY, for `fill_in` to complete
_STORED = re.compile(f"{_PREFIX}([0-9a-f]{{64}})".encode())
_HEAD = 2**24  # bytes; the tags of a Cloud Optimized GeoTIFF come first

_STYLE_STARTS = (
    b'<qgis version="3.22.0" styleCategories="Symbology"> <pipe> <rasterrenderer type="paletted"',
    b"<qlr> <layer-tree-group> <layer-tree-group name=",
)
_PICTURE_MARGIN = 32
_FIRST_PIXELS = slice(37, 43)  # in a PNG with nothing between its header and its pixels


class Provenance(Enum):
    """Who wrote a file or layer. The values complete sentences in error messages."""

    UNCHANGED = "rarescene wrote it, and it is as it was"
    CHANGED = "was changed after rarescene wrote it"
    FOREIGN = "was not written by rarescene, or was changed since"


def fill_in(path: Path) -> None:
    """Replace the BLANK in a finished GeoTIFF or XML file with the file's checksum."""
    found = _stored_and_actual(path)
    assert found
    match, digest = found
    with path.open("rb+") as file:
        file.seek(match.start(1))
        file.write(digest)


def picture_info(image: Image.Image) -> PngInfo:
    """Return the metadata, with the checksum of the pixels, to save in a PNG."""
    info = PngInfo()
    info.add_text(KEY, _picture_digest(image))
    return info


def provenance_of(path: Path, map_path: Path) -> Provenance:
    """Tell who wrote a .tif, .png, .qml or .qlr that is named as one of a map's files."""
    if path.suffix.lower() == ".png":
        return _provenance_of_picture(path)
    if found := _stored_and_actual(path):
        return Provenance.UNCHANGED if found[0][1] == found[1] else Provenance.CHANGED
    is_recognised = (
        _is_style_from_0_2(path) if path.suffix in (".qml", ".qlr") else _is_raster_from_0_2(path)
    )
    if not is_recognised:
        return Provenance.FOREIGN
    picture = map_path.with_suffix(".png")  # written last
    return (
        Provenance.CHANGED
        if picture.is_file() and is_later(path, picture)
        else Provenance.UNCHANGED
    )


def _stored_and_actual(path: Path) -> tuple[re.Match[bytes], bytes] | None:
    """Return the checksum stored in a file and that of its other bytes, or None if it has none."""
    with path.open("rb") as file:
        head = file.read(_HEAD)
        if not (match := _STORED.search(head)):
            return None
        digest = hashlib.sha256(head[: match.start()])
        digest.update(memoryview(head)[match.end() :])
        return match, hashlib.file_digest(file, lambda: digest).hexdigest().encode()


def _picture_digest(image: Image.Image) -> str:
    return _PREFIX + hashlib.sha256(image.tobytes()).hexdigest()


def _provenance_of_picture(path: Path) -> Provenance:
    try:
        with warnings.catch_warnings(action="error"), Image.open(path, formats=["PNG"]) as image:
            if str(stored := image.info.get(KEY)).startswith(_PREFIX):
                return (
                    Provenance.UNCHANGED if stored == _picture_digest(image) else Provenance.CHANGED
                )
            return Provenance.UNCHANGED if _is_picture_from_0_2(path, image) else Provenance.FOREIGN
    except (OSError, SyntaxError, ValueError, Warning, Image.DecompressionBombError):
        return Provenance.FOREIGN


def _is_picture_from_0_2(path: Path, image: Image.Image) -> bool:
    """Recognise a PNG from 0.2.0: no metadata, a rare compression level and an empty margin."""
    with path.open("rb") as file:
        if file.read(_FIRST_PIXELS.stop)[_FIRST_PIXELS] != b"IDAT\x78\x5e" or image.mode != "RGB":
            return False
    drawn = np.asarray(image.convert("L")) < 255
    inside = drawn[_PICTURE_MARGIN // 2 : -_PICTURE_MARGIN // 2, _PICTURE_MARGIN:-_PICTURE_MARGIN]
    return 0 < inside.sum() == drawn.sum()


def _is_style_from_0_2(path: Path) -> bool:
    """Recognise a style from 0.2.0. QGIS would add a document type and many more settings."""
    with path.open("rb") as file:
        declaration, start = file.readline(100), b" ".join(file.read(200).split())
    return declaration.startswith(b"<?xml") and start.startswith(_STYLE_STARTS)


def _is_raster_from_0_2(path: Path) -> bool:
    """Recognise a raster from 0.2.0: a COG with the bands and tags of an output."""
    try:
        with open_dataset(str(path)) as file:
            if file.tags(ns="IMAGE_STRUCTURE").get("LAYOUT") != "COG" or None in file.descriptions:
                return False
            if file.dtypes[0] != "float32":
                return "labels" in file.tags() or (
                    "classes" in file.tags() and file.descriptions == ("class",)
                )
            single = file.descriptions in [("confidence",), ("novelty",)]
            named = single or path.name.endswith(".probabilities.tif")
            return named and file.nodata is not None and math.isnan(file.nodata)
    except InputError:
        return False
