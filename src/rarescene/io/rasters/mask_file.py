"""The cloud or quality raster that a user gives as `--mask`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.quality_layers import QA_PIXEL, SCL, QualityKind, kind_named
from rarescene.io.rasters.georeferencing import Georeferencing, laid_over
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.outputs import PathLike
from rarescene.urls import name_of, suffix_of

_PROBE, _PROBED_BANDS = 512, 8  # pixels a side; of a mask that has a band for each date
_LEAST_QA_PIXEL = 2**12  # every pixel but fill has a confidence of snow in bits 12 and 13


class MaskFile(RasterFile):
    """A mask raster, read as 1 wherever it is not 0, whatever nodata value it declares.

    A product's quality layer is decoded instead, if its name says which and its values agree.
    """

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        first = self.all_bands[0]
        names = (first.variable, first.name, name_of(self.path))
        named = next(filter(None, (kind_named(name) for name in names if name)), None)
        self.kind = self._confirmed(named) if named else None

    @property
    def notices(self) -> list[str]:
        """Sentences on how the mask is read."""
        kind, name = self.kind, name_of(self.path)
        decoded = (
            [f"The mask {name} was read as {kind.name}: it masks {kind.hides}."] if kind else []
        )
        return decoded + self.georeferencing.notices

    def read(self, numbers: Sequence[int], window: Window, shape: tuple[int, int]) -> np.ndarray:
        if self.kind is None:
            return (self.read_stored(numbers, window, shape) != 0).astype(np.float32)
        if len(self.kind.bands) > 1:
            numbers = self.kind.bands[: self.count]
        hidden = self.kind.hidden(read_codes(self, numbers, window, shape))
        return np.asarray(hidden.any(axis=0, keepdims=True), np.float32)

    def hides_any(self) -> bool:
        """Whether a sample of the mask has a pixel that it leaves out."""
        values = self._values()
        return bool((self.kind.hidden(values) if self.kind else values != 0).any())

    def why_all_is_hidden(self) -> str:
        """The likely cause of a mask that leaves no valid pixel, and what to do."""
        if self.kind:
            return f"As {self.kind.name}, it marks {self.kind.hides} all over. Use a clearer date."
        values = self._values()
        flags = values[values != 0]
        cause = f"Every value but 0 is masked, and it holds {listing(map('{:g}'.format, values))}."
        if len(flags) and (flags % 1 == 0).all() and flags.max() > 1:
            is_landsat = _LEAST_QA_PIXEL <= flags[flags > 1].min() <= QA_PIXEL.largest
            kind = QA_PIXEL if is_landsat else SCL if flags.max() <= SCL.largest else None
            if kind:
                return f"{cause} If it is a product's {kind.name}, put {kind.name} in its name."
        if len(flags) == 1:
            return f"{cause} If it marks the ground to keep, invert it."
        return f"{cause} If these are classes or probabilities, set clear ground to 0."

    def _confirmed(self, kind: QualityKind) -> QualityKind | None:
        """The kind if the values are its own, or None for a mask that was made from one."""
        values = self._values()
        if kind == QA_PIXEL and values.max(initial=0) >= _LEAST_QA_PIXEL:
            kind = replace(kind, fill_codes=(0,))  # no product has 0, but warping leaves it
        elif self.count < len(kind.bands) or (kind == QA_PIXEL and 0 in values):
            return None
        own = values[~np.isin(values, self.nodata(1))]
        is_odd = (own % 1 != 0) | (own < 0) | (own > kind.largest)
        # Where no value but 0 could be clear ground, 0 is. A real layer has 0 only over fill.
        is_derived = 0 in values and bool(kind.hidden(values).all())
        if is_odd.any() and not (is_derived or (0 in values and len(values) == 2)):
            raise InputError(
                f"The mask {self.path} is named as {kind.name}, but holds {own[is_odd][0]:g}, "
                "which that never does. If it was resampled, do so with the nearest neighbour. If "
                f"it is another mask, take {kind.name} out of its name."
            )
        return None if is_derived or is_odd.any() else kind

    def _values(self) -> np.ndarray:
        """The distinct values of a sample of the pixels."""
        numbers = np.unique(np.linspace(1, self.count, _PROBED_BANDS).round().astype(int)).tolist()
        shape = min(self.height, _PROBE), min(self.width, _PROBE)
        with self.closed_again():
            values = read_codes(self, numbers, Window(0, 0, self.width, self.height), shape)
        return np.unique(values[np.isfinite(values)])


def read_codes(
    file: RasterFile, numbers: Sequence[int], window: Window, shape: tuple[int, int]
) -> np.ndarray:
    """As `file.read_stored`, but never from the overviews of JPEG 2000, which average codes."""
    whole = window.height, window.width
    if shape == whole or suffix_of(file.path) != ".jp2":
        return file.read_stored(numbers, window, shape)
    return every_nth(file.read_stored(numbers, window, whole), shape)


def every_nth(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """The nearest pixels of (bands, height, width) in another shape."""
    rows, columns = (
        ((np.arange(new) + 0.5) * old / new).astype(int)
        for old, new in zip(values.shape[1:], shape, strict=True)
    )
    return values[:, rows][:, :, columns]


def open_mask(path: PathLike, imagery: Sequence[Georeferencing], imagery_name: str) -> MaskFile:
    """Read a mask's header, and lay the mask over imagery that is placed in these ways."""
    if Path(path).is_dir() and not suffix_of(path):
        raise InputError(
            f"A folder of masks such as {path} is for a time series, and the imagery is not one. "
            "That takes four dates or more, with names such as ndvi_2024-02-01.tif. For other "
            "imagery, give one mask."
        )
    mask = MaskFile(path)
    mask.close()
    if mask.count != 1 and not (mask.kind and len(mask.kind.bands) > 1):
        raise InputError(f"The mask {mask.path} has {mask.count} bands. Give a raster with one.")
    placed = laid_over(mask.georeferencing, f"The mask {mask.path}", imagery, imagery_name)
    mask.georeferencing, mask.grid, mask.control_points = placed, placed.grid, placed.control_points
    left, top, right, bottom = mask.grid.overlap_in(imagery[-1].grid)
    if right <= left or bottom <= top:
        raise InputError(
            f"The mask {mask.path} does not overlap the imagery. Give that scene's mask."
        )
    return mask
