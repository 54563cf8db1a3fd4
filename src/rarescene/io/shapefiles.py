"""What GDAL leaves open about shapefiles: where they are in a zip, and what their text is."""

import codecs
import re
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath

from rarescene.errors import InputError, reason_of
from rarescene.formatting import listing
from rarescene.io.encoding import is_utf8, stated_encoding

BYTES = "ISO-8859-1"  # text that is read in this encoding can be turned back into its bytes
_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_LARGEST_PART = 2**32  # bytes; the format cannot address more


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
    if all(is_utf8(text.encode(BYTES)) for text in texts):
        return "utf-8"
    return stated_encoding() or declared


def _declared(path: str, layer: str) -> str | None:
    """The encoding that a layer's .cpg file names, if Python knows it."""
    name = re.sub(r"^(ANSI|OEM) *", "", _cpg_file(path, layer).decode("ascii", "ignore").strip())
    try:
        encoding = codecs.lookup(re.sub(r"^8859-?", "iso8859-", name)).name
        "".encode(encoding)  # some codecs are not for text
    except (LookupError, ValueError):
        return None
    return encoding


def _cpg_file(path: str, layer: str) -> bytes:
    names = (f"{layer}.cpg", f"{layer}.CPG")
    if found := [info for member, info in _members(path).items() if member.name in names]:
        with zipfile.ZipFile(path) as archive, archive.open(found[0]) as packed:
            return packed.read(100)
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    return next((file.read_bytes() for name in names if (file := folder / name).is_file()), b"")


def _members(path: str) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """The files in a local zip, without the hidden ones that macOS adds."""
    if not path.lower().endswith((".zip", ".shz")) or not zipfile.is_zipfile(path):
        return {}
    return _checked_members(path, Path(path).resolve(), Path(path).stat().st_mtime_ns)


@lru_cache(8)
def _checked_members(shown: str, path: Path, _changed: int) -> dict[PurePosixPath, zipfile.ZipInfo]:
    """List a zip and test its shapefiles, since GDAL reads damaged ones without a word."""
    try:
        with zipfile.ZipFile(path) as archive:
            listed = {PurePosixPath(i.filename.replace("\\", "/")): i for i in archive.infolist()}
            members = {
                member: info
                for member, info in listed.items()
                if not member.name.startswith(".") and "__MACOSX" not in member.parts
            }
            for member, info in members.items():
                if member.suffix.lower() in _PARTS:
                    _test(archive, info)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{shown} is damaged or encrypted ({reason_of(error)}). Copy it again, or unpack it "
            "and name the .shp file."
        ) from error
    return members


def _test(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
    if info.file_size > _LARGEST_PART:
        raise ValueError(f"{info.filename} is larger than a shapefile can be")
    # Only GDAL reads Deflate64, which Windows uses for large files.
    with suppress(NotImplementedError), archive.open(info) as file:
        while file.read(2**20):
            pass
