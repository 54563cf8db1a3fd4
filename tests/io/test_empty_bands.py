import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from rarescene.io.rasters.empty_bands import bands_with_values
from tests.pixel_files import WEST, noise, north_up, said, trained_on, whole, write

CUBE = noise(8, dtype="float32")
KEPT = [0, 1, 4, 5, 7]


def cube(path, fill=-9999, empty=(2, 3, 6), **profile):
    pixels = CUBE.copy()
    pixels[list(empty)] = fill
    return write(path, pixels, nodata=None if np.isnan(fill) else fill, **profile)


@pytest.mark.parametrize("names", [None, list("abcdefgh")])
@pytest.mark.parametrize("fill", [-9999, 0, np.nan])
def test_empty_bands_are_dropped_and_either_cube_serves_either_model(tmp_path, fill, names):
    path = cube(tmp_path / "cube.tif", fill, names=names)
    clean = write(tmp_path / "clean.tif", CUBE[KEPT], names=names and [names[at] for at in KEPT])
    assert said(whole(path)[1], "empty throughout: bands 3-4, 7")
    for like in (trained_on(path), trained_on(clean), trained_on(path, bands=["1-8"])):
        for given in (path, clean):
            pixels, raster = whole(given, like)
            assert_array_equal(pixels, CUBE[KEPT])
            assert not said(raster, "Warning")


def test_one_pixel_of_data_keeps_a_band(tmp_path):
    pixels = noise(2, 700, 700, "int16")
    pixels[1], pixels[1, 401, 77] = -1, 5
    assert len(whole(write(tmp_path / "a.tif", pixels, nodata=-1))[0]) == 2


def test_a_band_must_be_empty_in_every_tile(tmp_path):
    east = cube(tmp_path / "east.tif", empty=[6], transform=north_up(west=WEST + 500))
    assert len(whole([cube(tmp_path / "west.tif"), east])[0]) == 7


def test_an_empty_band_that_a_model_needs_is_named(tmp_path):
    like = trained_on(write(tmp_path / "full.tif", CUBE))
    with pytest.raises(InputError, match="no value in bands 3-4, 7, which the model needs"):
        whole(cube(tmp_path / "cube.tif"), like)


def test_a_band_must_be_empty_in_every_chip(tmp_path):
    chips = [cube(tmp_path / "a.tif"), tmp_path / "lost.tif", cube(tmp_path / "b.tif", empty=[2])]
    kept, notice = bands_with_values(chips, None)
    assert kept == [1, 2, 4, 5, 6, 7, 8] and "band 3" in notice
