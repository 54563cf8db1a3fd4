"""The text encoding of users' tables and shapefiles.

Nothing is guessed. Unicode shows itself, by a byte order mark or by being valid UTF-8, and any
other text needs the encoding that the user states. That holds for a whole command, so the public
functions set it once with `text_encoding`, and the readers look it up here.
"""

import codecs
import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TextIO

from rarescene.errors import InputError
from rarescene.io.memory.stand_ins import stand_in_at
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of

# Text files that do not state their encoding. A .zip may hold a shapefile.
_SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".geojson", ".shp", ".shz", ".dbf", ".zip")
_MARKS = {  # UTF-32 comes first, since its mark begins with that of UTF-16
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8-sig": (codecs.BOM_UTF8,),
}
_stated: ContextVar[str | None] = ContextVar("encoding", default=None)


@contextmanager
def text_encoding(encoding: str | None, inputs: Iterable[PathLike | None]) -> Iterator[None]:
    """Read text that is not Unicode with this encoding, within the block.

    An unknown encoding is refused, and so is one that applies to none of the command's `inputs`.
    """
    if encoding is not None:
        try:
            io.TextIOWrapper(io.BytesIO(b"\0\0\0\0"), encoding).read()
        except (LookupError, ValueError) as error:
            raise InputError(
                f"--encoding '{encoding}' is not a known text encoding. Give one such as cp1252 "
                "(Windows in Western Europe and the Americas), cp1250, cp1251, gbk or shift_jis."
            ) from error
        if not any(takes_encoding(path) for path in inputs if path is not None):
            raise InputError(
                "--encoding is for CSV tables, JSON and shapefiles, and no input is one. "
                "Leave it out."
            )
    token = _stated.set(encoding)
    try:
        yield
    finally:
        _stated.reset(token)


def takes_encoding(path: PathLike) -> bool:
    """Whether --encoding can apply to a file, or to a table or a shapefile in a folder."""
    if Path(path).is_dir():
        return any(file.suffix.lower() in _SUFFIXES for file in Path(path).rglob("*"))
    return suffix_of(path) in _SUFFIXES and not stand_in_at(path)


def stated_encoding() -> str | None:
    """The encoding that the user gave for this command."""
    return _stated.get()


@contextmanager
def open_text(path: Path, shown: PathLike | None = None) -> Iterator[TextIO]:
    """Open a user's text file, with its line ends unchanged. Messages call it `shown`."""
    encoding = encoding_of(path)
    with decoding(shown or path, encoding), path.open(encoding=encoding, newline="") as file:
        yield file


def encoding_of(path: Path) -> str:
    """The encoding to read a text file with. A Unicode file is read as such whatever was stated,
    since it may be given beside a file that is not."""
    with path.open("rb") as file:
        start = file.read(4)
        if marked := [name for name, marks in _MARKS.items() if start.startswith(marks)]:
            return marked[0]
        file.seek(0)
        stated = stated_encoding()
        if stated is None and b"\0" in start:  # UTF-16 without a mark may pass for UTF-8
            raise undecodable(path)
        return "utf-8" if stated is None or all(map(is_utf8, file)) else stated


def is_utf8(text: bytes) -> bool:
    """Whether bytes are text in UTF-8. Zeros and escapes are valid, but belong to UTF-16 and to
    ISO 2022."""
    return (
        b"\0" not in text and b"\x1b" not in text and text.decode(errors="ignore").encode() == text
    )


@contextmanager
def decoding(path: PathLike, encoding: str) -> Iterator[None]:
    """Turn a failure to decode a file within the block into a message."""
    try:
        yield
    except UnicodeError as error:
        raise undecodable(path, encoding) from error


def undecodable(path: PathLike, encoding: str = "utf-8") -> InputError:
    """The error for a file whose text is not in this encoding."""
    name = "UTF-8" if encoding.startswith("utf-8") else encoding
    return InputError(
        f"{path} is not {name} text. Name its encoding with --encoding, such as cp1252 for a file "
        "from Windows in Western Europe or the Americas, or save it again as UTF-8."
    )
