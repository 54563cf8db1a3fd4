"""One file of a label raster, read on the imagery's grid by nearest neighbour."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import product

import numpy as np
from affine import Affine
from rasterio.crs import CRS
from rasterio.enums import ColorInterp, Compression, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds
from rasterio.windows import Window

from rarescene.datasets.labels.unlabelled_codes import EXTREMES
from rarescene.datasets.rasters.extents import UNIT_SQUARE, corners_of, no_overlap_error
from rarescene.datasets.rasters.label_colours import pack
from rarescene.errors import InputError
from rarescene.io.gdal import GDAL_ERRORS, open_unchecked, with_retries
from rarescene.io.source import RasterSource
from rarescene.urls import without_keys

Placement = tuple[CRS | None, Affine]

_ANY_CRS = "EPSG:3857"  # GDAL wants one, even to resample within a grid that has none
_LARGEST_CODE = 999_999_999
_STRIP_PIXELS = 2**20
_WIDEST_STRIP = 4096


class LabelTile:
    """A file of class codes or of colours. Reading opens it, and it stays open until `close`."""

    def __init__(
        self,
        path: str,
        labels: DatasetReader,
        placement: Placement,
        names: dict[int, str],
        raster: RasterSource,
    ) -> None:
        """`labels` is the open file at `path`, of which only the header is kept."""
        self.source, self.names = without_keys(path), names
        self.nodata: float | None = labels.nodata
        self.marks_unlabelled = MaskFlags.all_valid not in labels.mask_flag_enums[0]
        self.is_lossy = labels.driver == "JPEG" or labels.compression == Compression.jpeg
        self._bands = _value_bands(self.source, labels)
        self._has_alpha = len(self._bands) < labels.count
        # JPEG blurs codes as it does colours, so they are recovered in the same way.
        self.is_painted = len(self._bands) == 3 or self.is_lossy
        self._path, self._placement, self._raster = path, placement, raster
        self._file: DatasetReader | None = None
        # Warped once for each handle: a read that is tried again gets a new one.
        self._on_grid = lru_cache(1)(self._warp)
        with self._warp(labels) as warped:
            self.rows, self.columns, self.off_imagery = _footprint(warped, raster)

    def read(self, window: Window) -> np.ndarray:
        """A window of the imagery's grid as float64 codes or packed colours, with NaN on unlabelled
        ground."""
        with reading_labels(self.source):
            found = with_retries(self._open(), lambda own: self._on_grid(own).read(window=window))
        if self._has_alpha:
            found = np.where(found[-1] > 0, found[:-1].round(6), np.nan)
        if self.is_painted:
            missing = np.isnan(found).all(axis=0)
            # One band of a colour may equal the nodata value, as in pure red where that is 0.
            found[np.isnan(found)] = np.nan_to_num(self.nodata or 0)
            return np.where(missing, np.nan, pack(found))
        codes = found[0]
        odd = codes[(codes != np.rint(codes)) & ~np.isnan(codes) | (abs(codes) > _LARGEST_CODE)]
        if len(odd := odd[~np.isin(odd, EXTREMES)]):
            raise InputError(
                f"{self.source} holds the value {odd[0]:g}, which is not a class code. Labels must "
                "be whole numbers: declare the file's nodata value, and resample it only by "
                "nearest neighbour."
            )
        return np.asarray(codes)

    def colours(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the file's own pixels, a part at a time: (bands, height, width) values from 0 to
        255, and the mask of the labelled ones."""
        labels = self._open()
        width = min(labels.width, _WIDEST_STRIP)
        height = _STRIP_PIXELS // width
        for top, left in product(range(0, labels.height, height), range(0, labels.width, width)):
            window = Window(left, top, width, height).crop(*labels.shape)
            with reading_labels(self.source):
                values = labels.read(self._bands, window=window)
                labelled = labels.read_masks(self._bands, window=window).any(axis=0)
            values = np.where(labelled, values, 0)
            if (values != np.rint(values.clip(0, 255))).any():
                raise _not_labels(self.source, labels)
            yield values.astype(np.uint8), labelled

    def close(self) -> None:
        """Close the file. A later read opens it again."""
        self._on_grid.cache_clear()
        if self._file is not None:
            self._file.close()
        self._file = None

    def _open(self) -> DatasetReader:
        if self._file is None:
            self._file = open_unchecked(self._path)
        return self._file

    def _warp(self, labels: DatasetReader) -> WarpedVRT:
        (crs, transform), raster = self._placement, self._raster
        systems = (crs, raster.crs) if crs and raster.crs else (_ANY_CRS, _ANY_CRS)
        return WarpedVRT(
            labels,
            src_crs=systems[0],
            src_transform=transform,
            crs=systems[1],
            transform=raster.transform,
            width=raster.width,
            height=raster.height,
            dtype="float64",
            # GDAL would blend a half-transparent colour with NaN.
            nodata=None if self._has_alpha else np.nan,
        )


@contextmanager
def reading_labels(source: str) -> Iterator[None]:
    """Turn GDAL's failures into an error that names the label file."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            yield
    except GDAL_ERRORS as error:
        cause = error.__cause__ or error
        raise InputError(f"{source} cannot be read ({cause}). Export it again.") from error


def _value_bands(source: str, labels: DatasetReader) -> list[int]:
    """The number of the band of codes, or the numbers of red, green and blue."""
    has_alpha = labels.count > 1 and labels.colorinterp[-1] == ColorInterp.alpha
    if labels.count - has_alpha not in (1, 3):
        raise _not_labels(source, labels)
    return list(range(1, labels.count - has_alpha + 1))


def _not_labels(source: str, labels: DatasetReader) -> InputError:
    return InputError(
        f"{source} has {labels.count} bands. Labels must be one band of class codes, or be painted "
        "in 8-bit colours."
    )


def _footprint(warped: WarpedVRT, raster: RasterSource) -> tuple[range, range, InputError | None]:
    """The imagery's rows and columns that the labels' extent reaches and, if there are none, the
    error that shows both extents."""
    labels = warped.src_dataset
    everywhere = range(raster.height), range(raster.width), None
    own = corners_of(warped.src_transform, labels.width, labels.height)
    left, bottom, right, top = transform_bounds(
        warped.src_crs, warped.crs, *own.min(axis=0), *own.max(axis=0)
    )
    if not np.isfinite([left, bottom, right, top]).all() or left > right:
        return everywhere
    moved = (left, bottom) + UNIT_SQUARE * (right - left, top - bottom)
    columns, rows = ~raster.transform @ moved.T
    spans = (
        range(max(0, int(rows.min())), min(raster.height, int(np.ceil(rows.max())))),
        range(max(0, int(columns.min())), min(raster.width, int(np.ceil(columns.max())))),
    )
    if all(spans):
        return *spans, None
    # The outline of a continent's labels may not survive reprojection, so move the imagery's.
    frame = corners_of(raster.transform, raster.width, raster.height)
    back = transform_bounds(warped.crs, warped.src_crs, *frame.min(axis=0), *frame.max(axis=0))
    if (own.min(axis=0) < back[2:]).all() and (own.max(axis=0) > back[:2]).all():
        return everywhere
    return *spans, no_overlap_error(labels.name, moved, raster, own)
