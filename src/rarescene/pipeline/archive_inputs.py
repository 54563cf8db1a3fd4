"""Letting a command take an archive wherever it takes a folder, and deciding which to unpack."""

import logging
import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from rarescene.datasets.input_kinds import lone_table_in
from rarescene.datasets.packed_labels import label_file_in
from rarescene.errors import InputError
from rarescene.io.archives.paths import has_archive_ending, on_disk, user_text
from rarescene.io.gdal import is_remote, open_dataset
from rarescene.io.images.listing import is_image
from rarescene.io.products.finding import stands_for_product
from rarescene.pipeline.memory_inputs import takes_objects
from rarescene.progress import log

P = ParamSpec("P")
R = TypeVar("R")

_IMAGERY_KEYWORDS = {"unlabelled", "mask"}
_VECTOR_KEYWORDS = {"labels", "test", "aoi", "zones", "points", "at"}  # which may be vectors
_READ_FROM_A_ZIP = (".shp", ".gdbtable")  # whatever the encoding of their names
_OTHER_ARCHIVES = (".7z", ".rar", ".tar.zst", ".zipx")


def takes_archives(command: Callable[P, R]) -> Callable[P, R]:
    """A decorator that hands a function of `api` the unpacked copies of its `*data` and other input
    files, and removes them afterwards. Its errors, logs and notices name the archives.

    It includes `takes_objects`.
    """
    kinds = [parameter.kind for parameter in signature(command).parameters.values()]
    first = kinds.index(Parameter.VAR_POSITIONAL)

    @wraps(command)
    def with_archives(*arguments: Any, **keywords: Any) -> R:
        data = [_to_read(path, False) for path in arguments[first:]]
        for key in sorted(keywords.keys() & (_IMAGERY_KEYWORDS | _VECTOR_KEYWORDS)):
            keywords[key] = _to_read(keywords[key], key in _VECTOR_KEYWORDS)
        call: Callable[..., R] = command
        return call(*arguments[:first], *data, **keywords)

    return takes_objects(with_archives)


def _is_read_in_place(archive: Path, may_be_vectors: bool) -> bool:
    """Whether a reader takes this archive as it is. Every other one is unpacked."""
    if may_be_vectors and zipfile.is_zipfile(archive):
        with suppress(zipfile.BadZipFile), zipfile.ZipFile(archive) as opened:
            files = [Path(name) for name in opened.namelist() if not name.endswith("/")]
            # Photos may come with the track of their flight, and a shapefile with a preview.
            vectors = sum(file.suffix.lower() in _READ_FROM_A_ZIP for file in files)
            if vectors and sum(map(is_image, files)) <= vectors:
                return True
    if not may_be_vectors and stands_for_product(archive):
        return True
    with suppress(InputError), open_dataset(str(archive)):  # such as SRTM's .hgt.zip
        return True
    return False


def _to_read(value: Any, may_be_vectors: bool) -> Any:
    """An argument, with each path that leads into an archive replaced by its unpacked copy."""
    if isinstance(value, list | tuple):
        replaced = [_to_read(each, may_be_vectors) for each in value]
        return tuple(replaced) if isinstance(value, tuple) else replaced
    if not isinstance(value, str | os.PathLike) or is_remote(str(value)):
        return value
    path = Path(value)
    if path.name.lower().endswith(_OTHER_ARCHIVES) and path.is_file():
        raise InputError(
            f"{path} is a kind of archive that is not read. Unpack it and name the folder, or pack "
            "it as a .zip or .tar.gz."
        )
    if has_archive_ending(path) and path.is_file() and _is_read_in_place(path, may_be_vectors):
        return value
    copy = on_disk(path)
    if has_archive_ending(path) and path.is_file():
        return label_file_in(copy) if may_be_vectors else lone_table_in(copy) or copy
    return value if copy == path else copy


def _name_archives(record: logging.LogRecord) -> bool:
    record.msg, record.args = user_text(record.getMessage()), None
    return True


log.addFilter(_name_archives)
