"""What GDAL leaves open about shapefiles: where they are in a zip, and what their text is."""

import codecs
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.encoding import is_utf8, stated_encoding

BYTES = "ISO-8859-1"  # text that is read in this encoding can be turned back into its bytes


def within_zip(path: str) -> str:
    """GDAL's name for the folder of shapefiles or the geodatabase in a zip, where it does not look
    itself. Any other path is returned as it is."""
    members = _members(path)
    folders = {member.parent for member in members if member.suffix.lower() == ".shp"}
    folders |= {member.parent for member in members if member.parent.suffix.lower() == ".gdb"}
    if len(folders) > 1:
        raise InputError(
            f"{path} holds layers in several folders: {listing(sorted(map(str, folders)))}. "
            "Unpack it, and name the files to read."
        )
    if not folders or not (folder := folders.pop()).name:
        return path
    return f"/vsizip/{{{Path(path).absolute()}}}/{folder}"


def shapefile_encoding(path: str, layer: str, texts: Iterable[str]) -> str | None:
    """The encoding of a shapefile whose `texts` were read as `BYTES`, or None if it is not known.

    A .cpg file comes first. One that says UTF-8 is checked, since programs write that by default.
    """
    declared = _declared(path, layer)
    if declared not in (None, "utf-8"):
        return declared
    return "utf-8" if all(is_utf8(text.encode(BYTES)) for text in texts) else stated_encoding()


def _declared(path: str, layer: str) -> str | None:
    """The encoding that a layer's .cpg file names, if Python knows it."""
    name = re.sub(r"^(ANSI|OEM) *", "", _cpg_file(path, layer).decode("ascii", "ignore").strip())
    try:
        return codecs.lookup(re.sub(r"^8859-?", "iso8859-", name)).name
    except (LookupError, ValueError):
        return None


def _cpg_file(path: str, layer: str) -> bytes:
    names = (f"{layer}.cpg", f"{layer}.CPG")
    if found := [member for member in _members(path) if member.name in names]:
        with zipfile.ZipFile(path) as archive:
            return archive.read(str(found[0]))
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    return next((file.read_bytes() for name in names if (file := folder / name).is_file()), b"")


def _members(path: str) -> list[PurePosixPath]:
    """The files in a local zip, without the hidden ones that macOS adds."""
    if not path.lower().endswith((".zip", ".shz")) or not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        members = map(PurePosixPath, archive.namelist())
        return [m for m in members if not m.name.startswith(".") and "__MACOSX" not in m.parts]
