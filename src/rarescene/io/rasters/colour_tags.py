"""What a raster's colour tags stand for: a colour table, or alpha bands."""

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader
from rasterio.windows import Window

from rarescene.io.nodata import alpha_is_mask
from rarescene.io.rasters.band_reading import read_bands

_PROBE_ROWS, _PROBE_COLUMNS = 32, 512


def read_palette(dataset: DatasetReader) -> np.ndarray | None:
    """The colour table as (4, entries) red, green, blue and alpha, or None without one."""
    if dataset.colorinterp != (ColorInterp.palette,):
        return None
    try:
        table = dataset.colormap(1)
    except ValueError:  # tagged, but without a table
        return None
    return np.array([table[entry] for entry in range(len(table))], np.uint8).T


def find_alpha_bands(dataset: DatasetReader) -> dict[int, bool | None]:
    """For each band that is tagged or named alpha: whether it is a mask, or None if in doubt."""
    tags = [colour.name for colour in dataset.colorinterp]
    descriptions = [(text or "").strip().casefold() for text in dataset.descriptions]
    claimed = [n for n in dataset.indexes if "alpha" in (tags[n - 1], descriptions[n - 1])]
    others = [number for number in dataset.indexes if number not in claimed][:3]
    if not claimed or not others:
        return {}
    whole = Window(0, 0, dataset.width, dataset.height)
    shape = min(dataset.height, _PROBE_ROWS), min(dataset.width, _PROBE_COLUMNS)
    probe = read_bands(dataset, others + claimed, whole, shape)
    colours, alphas = probe[: len(others)], probe[len(others) :]
    return {n: alpha_is_mask(alpha, colours) for n, alpha in zip(claimed, alphas, strict=True)}
