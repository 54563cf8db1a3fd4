"""Unpacking a zip or tar archive, within limits and with nothing written outside its folder."""

import errno
import lzma
import posixpath
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any

from rarescene.errors import InputError, reason_of
from rarescene.limits import MAX_ARCHIVE_BYTES, MAX_ARCHIVE_FILES
from rarescene.progress import track

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError)
_DISK_BLOCK = 4096  # bytes; no file takes less room
_LONGEST_PADDING = 2**24  # bytes after a tar's last member
_UNPACK_IT = "Unpack it with another program, and name the folder."


@dataclass(frozen=True, slots=True)
class _Member:
    name: str
    size: int
    open: Callable[[], Any]
    link: str | None = None  # the name of the member that this one stands for


def unpack(archive: Path, folder: Path) -> None:
    """Write an archive's files into an empty folder. Its list is checked before any is written."""
    with _clear_errors(archive, folder), closing(_open(archive)) as opened:
        is_zip = isinstance(opened, zipfile.ZipFile)
        listed = _zip_members(archive, opened) if is_zip else _tar_members(opened)
        members = _checked(archive, listed, folder)
        files = {name: member for name, member in members.items() if member.link is None}
        for name in track(list(files), f"Unpacking {archive.name}"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with files[name].open() as source, (folder / name).open("xb") as target:
                shutil.copyfileobj(source, target)
        for name in sorted(members.keys() - files.keys()):
            original = posixpath.normpath(members[name].link or "")
            if original not in files:
                raise InputError(
                    f"{archive}/{name} is a link to {original}, which is not a file in the "
                    "archive. Pack the files themselves, as tar -h does."
                )
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).hardlink_to(folder / original)


def _open(archive: Path) -> Any:
    if archive.suffix.lower() == ".zip":
        # macOS writes names in UTF-8 without saying so.
        return zipfile.ZipFile(archive, metadata_encoding="utf-8")
    return tarfile.open(archive)


def _zip_members(archive: Path, opened: zipfile.ZipFile) -> Iterator[_Member]:
    for info in opened.infolist():
        if info.flag_bits & 1:
            raise InputError(f"{archive} is encrypted with a password. {_UNPACK_IT}")
        name = info.filename.replace("\\", "/")  # as some Windows programs write it
        if not name.endswith("/"):
            yield _Member(name, info.file_size, partial(opened.open, info))


def _tar_members(opened: tarfile.TarFile) -> Iterator[_Member]:
    for info in opened:
        link = info.linkname if info.islnk() else None
        if info.issym():
            link = posixpath.join(posixpath.dirname(info.name), info.linkname)
        if info.isfile() or link is not None:
            yield _Member(info.name, info.size, partial(opened.extractfile, info), link)
    # tarfile takes a damaged or missing header for the end, and stops short of gzip's checksum.
    stream: IO[bytes] = opened.fileobj  # type: ignore[assignment]
    stream.seek(opened.offset)
    if not stream.read(_LONGEST_PADDING).startswith(bytes(tarfile.BLOCKSIZE)):
        raise tarfile.ReadError("its end is missing")


def _checked(archive: Path, members: Iterator[_Member], folder: Path) -> dict[str, _Member]:
    """The members by their paths. Listing stops as soon as a limit or the free space is passed."""
    by_name, size, free = {}, 0, shutil.disk_usage(folder).free
    for count, member in enumerate(members, 1):
        name, size = posixpath.normpath(member.name.lstrip("/")), size + member.size
        on_windows = PureWindowsPath(name)  # which has the most ways to leave a folder
        if on_windows.anchor or ".." in on_windows.parts:
            raise InputError(
                f"{archive} holds {member.name!r}, which would land outside its folder. Pack the "
                "folder again."
            )
        if count > MAX_ARCHIVE_FILES or size > MAX_ARCHIVE_BYTES:
            raise InputError(
                f"{archive} is past the limit for an archive: {MAX_ARCHIVE_FILES:,} files, and "
                f"{MAX_ARCHIVE_BYTES / 1e9:,.0f} GB unpacked. {_UNPACK_IT}"
            )
        if size + count * _DISK_BLOCK > free:
            raise _no_room(archive, folder)
        by_name[name] = member
    return by_name


def _no_room(archive: Path, folder: Path) -> InputError:
    return InputError(
        f"{archive} needs more room to unpack than the {shutil.disk_usage(folder).free / 1e9:,.1f} "
        "GB that are free for temporary files. Point TMPDIR to a disk with more room, or unpack "
        "it there and name the folder."
    )


@contextmanager
def _clear_errors(archive: Path, folder: Path) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(
            f"The file names in {archive} are not UTF-8, so their letters are unknown. {_UNPACK_IT}"
        ) from None
    except NotImplementedError as error:
        raise InputError(f"{archive} cannot be read ({reason_of(error)}). {_UNPACK_IT}") from None
    except (OSError, *_DAMAGE) as error:
        number = getattr(error, "errno", None)
        if number in (errno.ENOSPC, errno.EDQUOT):
            raise _no_room(archive, folder) from None
        if isinstance(error, OSError) and error.filename:
            name = str(error.filename).replace(str(folder), str(archive))
            raise InputError(f"Cannot unpack {name}: {error.strerror}. {_UNPACK_IT}") from None
        raise InputError(
            f"{archive} is damaged or cut short ({reason_of(error).rstrip(':')}). Copy or download "
            "it again."
        ) from None
