"""One piece of ground gives one map, however its files store it."""

from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import pytest
import rasterio
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.windows import from_bounds

import rarescene
from tests.io.ground import BANDS, WATER, ground
from tests.pixel_files import NORTH, WEST, north_up, write

HEIGHT, WIDTH = 48, 60
CLASSES, COUNTS = ground(HEIGHT, WIDTH, field=6)
COUNTS[5] = (COUNTS[5].astype(int) - 200 * (CLASSES == WATER)).clip(0)  # true zeros in dark water
BOUNDS = WEST, NORTH - 10 * HEIGHT, WEST + 10 * WIDTH, NORTH
# Type, scale, offset and fill value. All hold the reflectance exactly.
ENCODINGS = [
    ("uint16", 1e-4, 0, 0),
    ("uint16", 1e-4, -0.1, 0),
    ("uint16", 2.5e-5, -0.2, 65535),
    ("int16", 1e-4, 0, -9999),
    ("int16", 1e-4, 0.3, -32768),
    ("int32", 1e-6, 0, 0),
    ("float32", 1, 0, 0),
    ("float32", 1, 0, np.nan),
    ("float64", 1, 0, -9999),
]


@dataclass(frozen=True)
class Storage:
    encodings: tuple = (ENCODINGS[0],)  # of each tile in turn
    order: tuple = tuple(range(len(BANDS)))
    border: tuple = (0, 0, 0, 0)  # pixels of fill above, below, left and right
    declares_nodata: bool = False
    cuts: tuple = ((), ())  # the rows and columns of the ground at which tiles start
    file_per_band: bool = False


def cuts(length):
    return st.sampled_from([(), (length // 2,), (13,), (17, length - 15)])


storages = st.builds(
    Storage,
    encodings=st.lists(st.sampled_from(ENCODINGS), min_size=1, max_size=2),
    order=st.permutations(range(len(BANDS))),
    border=st.tuples(*[st.sampled_from([0, 1, 4, 9])] * 4),
    declares_nodata=st.booleans(),
    cuts=st.tuples(cuts(HEIGHT), cuts(WIDTH)),
    file_per_band=st.booleans(),
)


def store(folder, storage):
    above, below, left, right = storage.border
    margins = (0, 0), (above, below), (left, right)
    reflectance = np.pad(COUNTS / 10_000, margins, constant_values=np.nan)
    rows = [0, *(above + cut for cut in storage.cuts[0]), reflectance.shape[1]]
    columns = [0, *(left + cut for cut in storage.cuts[1]), reflectance.shape[2]]
    paths = []
    for tile, (down, across) in enumerate(product(pairwise(rows), pairwise(columns))):
        dtype, scale, offset, fill = storage.encodings[tile % len(storage.encodings)]
        stored = (reflectance[:, slice(*down), slice(*across)] - offset) / scale
        stored = np.nan_to_num(stored if scale == 1 else stored.round(), nan=fill).astype(dtype)
        profile = {
            "transform": north_up(
                10, WEST + 10 * (across[0] - left), NORTH - 10 * (down[0] - above)
            ),
            "nodata": fill if storage.declares_nodata else None,
        }
        for bands in [[n] for n in storage.order] if storage.file_per_band else [storage.order]:
            names = [BANDS[n] for n in bands]
            path = folder / f"tile{tile}_{names[0] if storage.file_per_band else 'all'}.tif"
            paths.append(write(path, stored[list(bands)], names=names, **profile))
            with rasterio.open(path, "r+") as dataset:
                dataset.scales, dataset.offsets = [scale] * len(bands), [offset] * len(bands)
    return paths


def mapped(model, paths):
    """The classes and confidence on the ground. Every other cell must be nodata."""
    output = paths[0].with_name("map.tif")
    rarescene.predict(model, *paths, output=output)
    layers = []
    for path in (output, output.with_suffix(".confidence.tif")):
        with rasterio.open(path) as dataset:
            assert dataset.read(1, masked=True).count() == HEIGHT * WIDTH
            layers.append(dataset.read(1, window=from_bounds(*BOUNDS, dataset.transform)))
    return layers


def trained(folder, paths):
    labelled = np.random.default_rng(0).random(CLASSES.shape) < 0.04
    codes = np.where(labelled, CLASSES + 1, 0).astype("uint8")
    return rarescene.train(*paths, labels=write(folder / "labels.tif", codes[None], nodata=0))


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    paths = store(folder, Storage())
    model = trained(folder, paths)
    classes, confidence = mapped(model, paths)
    assert np.mean(classes == CLASSES + 1) > 0.95
    return model, classes, confidence


AWKWARD = Storage(ENCODINGS[1:4], border=(9, 0, 1, 4), cuts=((24,), (13,)), file_per_band=True)


@settings(max_examples=15)
@given(storages)
@example(AWKWARD)
def test_a_model_maps_the_ground_alike_in_any_storage(plain, tmp_path_factory, storage):
    model, classes, confidence = plain
    found = mapped(model, store(tmp_path_factory.mktemp("stored"), storage))
    assert_array_equal(found[0], classes)
    assert_allclose(found[1], confidence, atol=1e-4)


def test_training_on_another_storage_gives_the_same_map(plain, tmp_path):
    # A border would move the blocks of the folds, which start at the raster's corner.
    paths = store(tmp_path, replace(AWKWARD, border=(0, 0, 0, 0), order=(5, 4, 3, 2, 1, 0)))
    assert_array_equal(mapped(trained(tmp_path, paths), paths)[0], plain[1])


def test_a_model_remembers_that_there_is_no_fill(tmp_path):
    paths = store(tmp_path, Storage(border=(9, 0, 0, 0)))
    codes = (CLASSES + 1) * (np.random.default_rng(0).random(CLASSES.shape) < 0.02)
    labels = write(tmp_path / "labels.tif", codes.astype("uint8")[None], nodata=0)
    rarescene.train(*paths, labels=labels, nodata=np.nan, output=tmp_path / "model")
    rarescene.predict(tmp_path / "model", *paths, output=tmp_path / "map.tif")
    with rasterio.open(tmp_path / "map.tif") as dataset:
        assert dataset.read_masks(1).all()
