"""Reading the bands of an open raster, and marking their missing pixels with NaN."""

from collections.abc import Sequence

import numpy as np
from rasterio.io import DatasetReader
from rasterio.windows import Window


def with_nan(values: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Convert (bands, height, width) to float32, with NaN where `missing`. May change `values`."""
    with np.errstate(over="ignore"):  # a nodata value past float32
        pixels = values.astype(np.float32, copy=False)
    if missing.any():
        np.copyto(pixels, np.nan, where=missing)
    return pixels


def read_bands(
    dataset: DatasetReader, numbers: Sequence[int], window: Window, shape: tuple[int, int]
) -> np.ndarray:
    """Read bands by number as (bands, *shape), with no masking."""
    if len(set(dataset.dtypes)) == 1:
        return dataset.read(list(numbers), window=window, out_shape=(len(numbers), *shape))
    # rasterio reads bands of different types, which a VRT may have, only one at a time.
    return np.stack([dataset.read(number, window=window, out_shape=shape) for number in numbers])
