"""Reading windows of one file of a scene, through failures and expired signatures."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np
import rasterio
import requests
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rarescene.downloading import retries
from rarescene.downloading.catalogs import Catalog, is_web_address
from rarescene.errors import InputError, ServerError, reason_of
from rarescene.io.gdal import limit_cache
from rarescene.io.grid import Grid
from rarescene.io.rasters.band_storage import BandStorage, declared_storage
from rarescene.io.rasters.georeferencing import Georeferencing
from rarescene.io.rasters.warping import warp
from rarescene.io.remote.dataset import RemoteDataset
from rarescene.io.remote.retries import fetch
from rarescene.io.remote.web_files import WebFile

R = TypeVar("R")

# Other formats, such as VRT, can refer to files on this machine. So can sidecars and overviews.
_DRIVERS = ("GTiff", "JP2OpenJPEG")
_FIRST_BYTES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP  ")
_REFUSED = (401, 403)
_MOST_RENEWALS = 2


class BadAssetError(InputError):
    """A file of a scene is missing or unusable, though its server works."""


class Asset:
    """A raster on a web server. It is opened at the first read, without sidecars."""

    def __init__(self, catalog: Catalog, item_id: str, href: str, number: int = 1) -> None:
        self._catalog, self._item_id, self._href, self._number = catalog, item_id, href, number
        self._dataset: RemoteDataset | None = None

    def grid(self) -> Grid:
        """Where the file's pixels lie."""
        return self._use(_grid_of)

    def storage(self) -> BandStorage:
        """The scale, offset and nodata value that the file declares."""
        return self._use(declared_storage)[self._number - 1]

    def read(self, target: Grid) -> np.ndarray:
        """The stored values nearest to the target's pixels, as floats. NaN outside the file."""

        def read_window(window: Window, _: tuple[int, int]) -> np.ndarray:
            return self._use(
                lambda file: file.read([self._number], window=window).astype(np.float32)
            )

        grid = self.grid()
        pixels = np.full((1, target.height, target.width), np.nan, np.float32)
        warp(read_window, Georeferencing(grid, (grid.height, grid.width)), target, pixels, "codes")
        return pixels[0]

    def close(self) -> None:
        """Close the file, and so free what GDAL keeps of it."""
        if self._dataset is not None:
            self._dataset.close()
            self._dataset = None

    def _use(self, work: Callable[[DatasetReader], R]) -> R:
        """GDAL tells neither the status of every failed request nor its Retry-After. So it does not
        retry, and after a failure the server is asked for one byte to learn the cause."""
        waits, renewals = iter(retries.WAITS), 0
        while True:
            address = self._catalog.signed(self._href)
            try:
                with rasterio.Env(GDAL_HTTP_MAX_RETRY=0):
                    self._dataset = self._dataset or _open(address, self._number)
                    return self._dataset.use(work)
            except ServerError as error:
                failure = str(error).partition(" cannot be read (")[2].rpartition("). ")[0]
            self.close()
            if (wait := next(waits, None)) is None:
                raise BadAssetError(f"{self._href} is damaged, or keeps breaking off ({failure}).")
            retries.pause(wait)
            status = _status_of(address)
            if status in _REFUSED and renewals < _MOST_RENEWALS:
                self._catalog.renew(self._item_id, self._href, address)
                renewals += 1
            elif status >= 400:
                raise BadAssetError(f"{self._href} is refused with HTTP {status}.")


def _open(address: str, number: int) -> RemoteDataset:
    file = WebFile.at(requests.utils.requote_uri(address)) if is_web_address(address) else None
    if file is None:
        raise BadAssetError(f"{address} is not on a web server.")
    limit_cache()
    return fetch(address, partial(_open_raster, address, file, number))


def _open_raster(address: str, file: WebFile, number: int) -> RemoteDataset:
    if file.head().startswith(_FIRST_BYTES):
        dataset = RemoteDataset(address, file.path, "EMPTY_DIR")
        if dataset.driver in _DRIVERS and dataset.crs and dataset.count >= number:
            return dataset
        dataset.close()
    raise BadAssetError(f"{address} is not a georeferenced GeoTIFF or JPEG 2000 with the band.")


def _grid_of(file: DatasetReader) -> Grid:
    return Grid(file.crs, file.transform, file.width, file.height)


def _status_of(address: str) -> int:
    """The status of a request for a file's first byte, once the server is no longer busy."""
    try:
        with retries.PatientSession(has_answered=True) as session:
            reply = session.get(address, headers={"Range": "bytes=0-0"}, stream=True)
            reply.close()
    except requests.RequestException as error:
        raise BadAssetError(f"{address} cannot be read ({reason_of(error)}).") from None
    return reply.status_code
