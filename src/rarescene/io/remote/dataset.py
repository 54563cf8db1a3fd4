"""A raster whose pixels come from a server, read as the same file on a disk would be."""

import uuid
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial
from html import escape
from typing import Any, TypeVar

import numpy as np
import rasterio
from rasterio._path import _parse_path
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError
from rasterio.io import DatasetReader, MemoryFile

from rarescene.errors import InputError
from rarescene.io.remote import vsi
from rarescene.io.remote.retries import fetch, is_on_server
from rarescene.io.remote.web_files import WebFile, download, existing_sidecars
from rarescene.urls import without_keys

R = TypeVar("R")

# Without this the lost half of a truncated JPEG is silently grey. And a VRT's own threads keep
# their failures to themselves, so that a damaged source would be silently black.
STRICT_READING = {"GDAL_ERROR_ON_LIBJPEG_WARNING": True, "VRT_NUM_THREADS": 1}

_ONE_FILE_DRIVERS = ("GTiff", "JP2OpenJPEG", "PNG", "JPEG", "GIF", "BMP", "WEBP", "AAIGrid")
_RAW_SUFFIXES = ("", ".img", ".dat", ".bil", ".bip", ".bsq", ".raw", ".bin", ".envi", ".flt")
# Values of GDAL_DISABLE_READDIR_ON_OPEN, by how GDAL then finds sidecars.
_NOT_AT_ALL, _BY_NAME, _BY_LISTING = "EMPTY_DIR", "TRUE", "FALSE"
_failed_vrts: list[DatasetReader] = []


class RemoteDataset(DatasetReader):
    """A rasterio dataset on a server, whose reads have a timeout and retries.

    The dataset's own handle serves the header. Pixels come through a second handle, which is
    replaced after a failure, and is left to its thread on Ctrl-C.
    """

    def __init__(
        self, address: str, path: str, search: str, links: Sequence[MemoryFile] = ()
    ) -> None:
        self._address, self._source, self._links = address, path, links
        self._settings = {"GDAL_DISABLE_READDIR_ON_OPEN": search}
        self._idle_handles: list[DatasetReader] = []
        with rasterio.Env(**self._settings), no_georeferencing_warning():
            super().__init__(_parse_path(path))

    @property
    def name(self) -> str:
        """The address without its access keys, for messages."""
        return without_keys(self._address)

    def use(self, work: Callable[[DatasetReader], R]) -> R:
        """Call `work` on an ordinary dataset of this raster, with a timeout and retries."""
        # When JPEG 2000 tiles are decoded side by side, one that did not arrive can pass for black.
        threads = {"GDAL_NUM_THREADS": 1} if self.driver == "JP2OpenJPEG" else {}
        return fetch(self._address, partial(self._attempt, work), **STRICT_READING, **threads)

    def read(self, *args: Any, **kwargs: Any) -> np.ndarray:
        return self.use(lambda dataset: dataset.read(*args, **kwargs))

    def read_masks(self, *args: Any, **kwargs: Any) -> np.ndarray:
        return self.use(lambda dataset: dataset.read_masks(*args, **kwargs))

    def close(self) -> None:
        super().close()
        for file in [*self._idle_handles, *self._links]:
            file.close()

    def _attempt(self, work: Callable[[DatasetReader], R]) -> R:
        if self._idle_handles:
            dataset = self._idle_handles.pop()
        else:
            with rasterio.Env(**self._settings):
                vsi.load_header(self._source)
                with no_georeferencing_warning():
                    dataset = rasterio.open(self._source)
        try:
            # The sources of a VRT are opened as they are read, and may have masks beside them.
            with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=_BY_NAME), vsi.failing_on_short_reads():
                result = work(dataset)
        except Exception:
            discard_handle(dataset)
            raise
        self._idle_handles.append(dataset)
        return result


def discard_handle(dataset: DatasetReader) -> None:
    """Discard a dataset on which a read has failed.

    A VRT is never closed. GDAL remembers a source that did not open by the VRT's address in memory,
    so the next VRT at that address would read the source as zeros, with no error.
    """
    if dataset.driver == "VRT":
        _failed_vrts.append(dataset)
    else:
        dataset.close()


def no_georeferencing_warning() -> AbstractContextManager[object]:
    """A context in which rasterio does not warn that a raster is not georeferenced."""
    return warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning)


def open_remote(address: str) -> DatasetReader:
    """Open a raster on a server, or a local one whose sources are on one."""
    if (file := WebFile.at(address)) is None:
        search = _BY_LISTING if is_on_server(address) else _BY_NAME
        return fetch(address, partial(_open, address, _parse_path(address).as_vsi(), search))
    if dataset := fetch(address, partial(_open_web_file, address, file)):
        return dataset
    # GDAL reads a gap in a raw file as zeros, so such a file is only safe once it is all here.
    if file.suffix.lower() in _RAW_SUFFIXES:
        header = [*file.with_suffix(".hdr"), file.with_appended(".hdr")]
        wanted = [
            header,
            file.with_suffix(".prj"),
            [file.with_appended(".aux.xml")],
            [file.with_appended(".msk")],
        ]
        if sidecars := fetch(address, partial(existing_sidecars, wanted)):
            copy = download(address, file, *sidecars)
            with suppress(RasterioIOError), no_georeferencing_warning():
                return rasterio.open(copy)
    raise InputError(
        f"{address} is not a raster in a format that GDAL reads. Check that the address leads to "
        "the file itself, and not to a page about it."
    )


def _open_web_file(address: str, file: WebFile) -> RemoteDataset | None:
    if not vsi.load_header(file.path):
        file.head()  # fails if it is the transfer that is at fault
        return None
    bare = RemoteDataset(address, file.path, _NOT_AT_ALL)
    if not (sidecars := existing_sidecars(_wanted_sidecars(file, bare))):
        return bare
    with bare:
        is_one_file = bare.driver in _ONE_FILE_DRIVERS
    if not is_one_file:  # its other parts are found from its own address
        return _open(address, file.path, _BY_NAME)
    if {file.with_appended(".msk"), file.with_appended(".ovr")} <= {*sidecars}:
        sidecars += existing_sidecars([[file.with_appended(".msk.ovr")]])
    links = _links([file, *sidecars])
    return _open(address, f"/vsisparse/{links[0].name}", _BY_NAME, links)


def _open(address: str, path: str, search: str, links: Sequence[MemoryFile] = ()) -> RemoteDataset:
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=search):
        vsi.load_header(path)
    return RemoteDataset(address, path, search, links)


def _wanted_sidecars(file: WebFile, bare: DatasetReader) -> list[list[WebFile]]:
    """The sidecars that could add to the file opened without any, each with its spellings."""
    wanted = [[file.with_appended(".aux.xml")]]
    if not bare.count:
        return wanted
    if set(bare.mask_flag_enums[0]) != {MaskFlags.per_dataset}:
        wanted.append([file.with_appended(".msk")])
    if bare.driver == "VRT" or not bare.overviews(1):  # a VRT would open its sources to tell
        wanted.append([file.with_appended(".ovr")])
    if bare.transform.is_identity and not bare.gcps[0]:
        ending = file.suffix.lower()
        world_files = [f"{ending[:2]}{ending[-1:]}w", f"{ending}w", ".wld", ".tab"]
        wanted.append([each for suffix in world_files for each in file.with_suffix(suffix)])
    if bare.driver == "AAIGrid":  # the one of these formats for which GDAL reads it
        wanted.append(file.with_suffix(".prj"))
    return wanted


def _links(files: Sequence[WebFile]) -> list[MemoryFile]:
    """Make a folder in memory in which GDAL finds these files and no others.

    Each is a `/vsisparse/` file that stands for the whole of the real one.
    """
    folder, links = str(uuid.uuid4()), []

    def keep(content: bytes, name: str) -> MemoryFile:
        links.append(MemoryFile(content, dirname=folder, filename=name))
        return links[-1]

    for file in files:
        path, size = file.path, vsi.size_of(file.path)
        if file.name.endswith(".aux.xml"):  # GDAL ignores one that arrives in part
            path = keep(vsi.read_bytes(path, 0, size), str(uuid.uuid4())).name
        region = (
            f"<Filename>{escape(path, quote=False)}</Filename><RegionLength>{size}</RegionLength>"
        )
        link = f"<VSISparseFile><SubfileRegion>{region}</SubfileRegion></VSISparseFile>"
        keep(link.encode(), file.name)
    return links
