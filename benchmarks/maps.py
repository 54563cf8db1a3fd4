"""What the benchmarks of per-pixel maps share: larger rasters, timing in turn, and scoring."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from measuring import Usage
from rasterio.vrt import WarpedVRT

_SMALL_CACHE = 2**25  # a child process's peak memory starts from this one's


def repeat_raster(source: Path, target: Path, times: float = 1, pixels: float = 0) -> int:
    """Write a tiled, deflated GeoTIFF in which the source repeats, with `times` its area or else
    with about that many `pixels`. Returns the number of pixels."""
    with rasterio.open(source) as file:
        values, profile, colours = file.read(), file.meta, file.colorinterp
    times = pixels / values[0].size if pixels else times
    height, width = (round(side * times**0.5) for side in values.shape[1:])
    profile |= {"height": height, "width": width, "tiled": True, "compress": "deflate"}
    with (
        rasterio.Env(GDAL_CACHEMAX=_SMALL_CACHE),
        rasterio.open(target, "w", bigtiff="if_safer", num_threads="all_cpus", **profile) as file,
    ):
        file.colorinterp = colours
        for _, window in file.block_windows():
            rows, columns = (np.arange(*ends) for ends in window.toranges())
            block = values.take(rows, axis=1, mode="wrap").take(columns, axis=2, mode="wrap")
            file.write(block, window=window)
    return height * width


def quickest(runs: int, *processes: Callable[[], Usage]) -> list[Usage]:
    """The quickest run of each process. They take turns, so that a busy spell slows them alike."""
    rounds = [[process() for process in processes] for _ in range(runs)]
    return [min(own, key=lambda usage: usage.seconds) for own in zip(*rounds, strict=True)]


def confusion_matrix(mapped: Path, truth: Path, codes: dict[str, int]) -> np.ndarray:
    """Counts of pixels, with the truth in the rows, and a last column for those left unmapped.

    `codes` has each class's value in `truth`, and gives the order. The map names its own values in
    its tag `classes`, and its cells may be larger than the truth's, in the same coordinates.
    """
    with rasterio.open(truth) as reference, rasterio.open(mapped) as file:
        own = {name: int(code) for code, name in json.loads(file.tags()["classes"]).items()}
        grid = {"transform": reference.transform, "width": reference.width}
        with WarpedVRT(file, height=reference.height, **grid) as aligned:
            found, expected = aligned.read(1), reference.read(1)
    counts = np.zeros((len(codes), len(codes) + 1), int)
    for row, code in enumerate(codes.values()):
        values = found[expected == code]
        for name, value in own.items():
            counts[row, list(codes).index(name)] = np.count_nonzero(values == value)
        counts[row, -1] = len(values) - counts[row].sum()
    return counts
