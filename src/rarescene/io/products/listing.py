"""Listing and reading a product's files alike in a folder, a zip and an uncompressed tar.

A member of an archive is written as a path through it, such as `scene.tar/B4.TIF`. GDAL reads the
member in place.
"""

import tarfile
import zipfile
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from rarescene.errors import InputError, reason_of
from rarescene.io.images.listing import walk
from rarescene.io.remote import vsi

_IN_PLACE = (".zip", ".tar")  # a compressed tar can only be read from its start
_MOST_METADATA_BYTES = 2**26


def is_archive(path: Path) -> bool:
    """Whether this is an archive whose members can be read in place."""
    return path.suffix.lower() in _IN_PLACE and path.is_file()


def archive_of(path: Path) -> Path | None:
    """The archive that a path is, or leads into."""
    return next(filter(is_archive, (path, *path.parents)), None)


def files_under(folder: Path) -> list[Path]:
    """The files in and below a folder, an archive or a folder in an archive."""
    if archive := archive_of(folder):
        return [file for file in _members_of(archive) if file.is_relative_to(folder)]
    return list(walk(folder))


def files_in(folder: Path) -> list[Path]:
    """As `files_under`, without the files of subfolders."""
    if archive := archive_of(folder):
        return [file for file in _members_of(archive) if file.parent == folder]
    with suppress(OSError):
        return sorted(file for file in folder.iterdir() if file.is_file())
    return []


def gdal_path(file: Path) -> str:
    """The name by which GDAL opens a file."""
    if archive := archive_of(file.parent):
        kind, member = archive.suffix.lower()[1:], file.relative_to(archive).as_posix()
        return f"/vsi{kind}/{{{archive.absolute().as_posix()}}}/{member}"
    return file.as_posix()


def stored_file(file: Path) -> Path:
    """The file on disk that holds a file's bytes: its archive, or else the file itself."""
    return archive_of(file.parent) or file


def read_metadata(file: Path) -> bytes:
    """The bytes of a metadata file."""
    try:
        size = vsi.size_of(gdal_path(file))
        if size > _MOST_METADATA_BYTES:
            raise damaged(file, f"it has {size / 1e6:,.0f} MB")
        return vsi.read_bytes(gdal_path(file), 0, size)
    except vsi.TransferError as error:
        raise damaged(file, reason_of(error)) from None


def read_xml(file: Path) -> ElementTree.Element:
    """The root of an XML file."""
    try:
        return ElementTree.fromstring(read_metadata(file))
    except ElementTree.ParseError as error:
        raise damaged(file, str(error)) from None


def damaged(file: Path | str, cause: Exception | str) -> InputError:
    """The error for metadata that does not say what it should."""
    if isinstance(cause, KeyError):
        cause = f"it lacks {cause}"
    return InputError(
        f"{file} cannot be read as a product's metadata ({cause}). Download it again."
    )


def _members_of(archive: Path) -> tuple[Path, ...]:
    state = archive.stat()
    return _members(archive, (state.st_ino, state.st_size, state.st_mtime_ns))


@lru_cache(maxsize=16)
def _members(archive: Path, _state: tuple[int, ...]) -> tuple[Path, ...]:
    """An archive that cannot be listed has none. Unpacking it then reports the cause."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zipped:
                names = [info.filename for info in zipped.infolist() if not info.is_dir()]
        else:
            with tarfile.open(archive, "r:") as tar:
                names = [info.name for info in tar if info.isfile()]
    except (OSError, ValueError, zipfile.BadZipFile, tarfile.TarError):
        return ()
    members = (PurePosixPath(name.replace("\\", "/").lstrip("/")) for name in names)
    return tuple(
        archive / member
        for member in sorted(members)
        if not any(part.startswith((".", "__MACOSX")) for part in member.parts)
    )
