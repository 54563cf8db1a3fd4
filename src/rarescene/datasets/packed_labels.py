"""Finding the file of labels, of an area or of zones in an archive that was given in its place."""

from pathlib import Path

from rarescene.datasets.input_kinds import VECTOR_SUFFIXES
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.images.listing import is_image, walk
from rarescene.io.tables import is_table

_OTHER_SUFFIXES = (".json", ".geojsonl", ".gml", ".sqlite", ".mif", ".dxf")


def label_file_in(folder: Path) -> Path:
    """The one vector file in an unpacked archive, or else its one table. The folder itself if it
    holds neither, or mostly images."""
    files = list(walk(folder))
    vectors = {
        file.parent if file.suffix.lower() == ".gdbtable" else file
        for file in files
        if file.suffix.lower() in VECTOR_SUFFIXES
    }
    if sum(map(is_image, files)) > len(vectors):
        return folder
    rasters = [file for file in files if file.suffix.lower() in (".tif", ".tiff")]
    others = [file for file in files if is_table(file) or file.suffix.lower() in _OTHER_SUFFIXES]
    # A TIFF beside a vector file may be the labels as well as that.
    found = sorted([*vectors, *rasters]) or [f for f in others if f.stem.lower() != "readme"]
    if len(found) > 1:
        raise InputError(
            f"{folder} holds several files that could be meant. Name one of them: "
            f"{listing(found, 3)}."
        )
    return found[0] if found else folder
