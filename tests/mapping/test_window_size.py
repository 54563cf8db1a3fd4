"""Bounded memory, and no block decoded twice."""

import tracemalloc
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import rasterio

from rarescene.io.cell_grid import CellGrid
from rarescene.io.rasters import mosaic
from rarescene.io.source import open_source
from rarescene.mapping import rasters, window_size
from tests.mapping.planted import (
    NORTH_UP,
    count_cells,
    make_model,
    paint,
    random_labels,
    write_raster,
)


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


@pytest.mark.parametrize(
    ("bands", "chip", "stride", "features"),
    [(3, 256, 256, 1500), (3, 64, 1, 1500), (60, 15, 1, 400), (4, 15, 1000, 70)],
)
def test_windows_of_a_huge_raster_are_small(bands, chip, stride, features):
    model = SimpleNamespace(
        width=features,
        classes=range(10),
        encoders=(),
        reach=None,
        imagery=SimpleNamespace(tabular=False),
    )
    raster = SimpleNamespace(
        band_names=[None] * bands, dtype="uint16", width=56_064, height=10**6, block_height=1
    )
    grid = CellGrid(None, NORTH_UP, stride, chip, raster.height // stride, raster.width // stride)
    with rasterio.Env(GDAL_CACHEMAX=2**28):
        rows, columns = window_size.window_shape(model, raster, grid)
    assert grid.span(rows) * grid.span(columns) * bands * 4 < 40e6
    assert rows * columns * features * 4 < 40e6
    assert grid.span(rows) * raster.width * bands * 2 < 2**28


def test_memory_does_not_grow_with_the_raster(tmp_path, monkeypatch):
    monkeypatch.setattr(window_size, "_BLOCK_VALUES", 3 * 128**2)
    monkeypatch.setattr(mosaic, "_CACHE_BYTES", 2**20)
    peaks = []
    for side in (48, 144):
        path = write_raster(tmp_path / f"{side}.tif", paint(random_labels(side, side), 8, noise=0))
        with open_source([path], {}) as raster:
            model = make_model()
            tracemalloc.start()
            assert count_cells(model, raster, 8) == side**2
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]  # for nine times the area


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's count of reads")
@pytest.mark.parametrize(
    "layout",
    [
        {"compress": "deflate", "blockysize": 1},
        {"compress": "deflate", "blockysize": 256},
        {"compress": "jpeg", "blockysize": 16},
        {"compress": "deflate", "tiled": True, "blockxsize": 128, "blockysize": 128},
    ],
    ids=["strips", "one block", "jpeg", "tiles"],
)
def test_the_source_is_read_once(tmp_path, monkeypatch, layout):
    monkeypatch.setattr(window_size, "_BLOCK_VALUES", 3 * 64**2)
    monkeypatch.setattr(
        rasters, "threadpool_limits", lambda *_: nullcontext()
    )  # it reads files too
    pixels = np.random.default_rng(0).integers(256, size=(3, 256, 1024), dtype=np.uint8)
    path = write_raster(tmp_path / "in.tif", pixels, **layout)
    before = bytes_read()
    with open_source([path], {}) as raster:
        count_cells(make_model(chip=16), raster, 8)
    assert bytes_read() - before < 1.5 * path.stat().st_size


@pytest.mark.parametrize(("chip", "tile"), [(64, 256), (256, 512), (32, 128)])
def test_windows_end_where_the_tiles_of_the_source_do(chip, tile):
    model = SimpleNamespace(
        width=1000,
        classes=range(10),
        encoders=(),
        reach=None,
        imagery=SimpleNamespace(tabular=False),
    )
    raster = SimpleNamespace(band_names=[None] * 3, dtype="uint8", width=10**6, block_height=tile)
    rows, columns = window_size.window_shape(
        model, raster, CellGrid(None, NORTH_UP, chip, chip, 999, 999)
    )
    assert rows * chip % tile == 0 == columns * chip % tile
