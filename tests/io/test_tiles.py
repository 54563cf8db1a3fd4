import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform as reproject_points

from rarescene.errors import InputError
from rarescene.io.rasters import mosaic
from tests.pixel_files import (
    NORTH,
    UTM,
    WEST,
    noise,
    north_up,
    trained_on,
    whole,
    with_holes,
    write,
)


def test_band_files_are_stacked_on_the_finest_grid(tmp_path):
    ramp = np.tile(np.arange(25, dtype="uint16") * 40 + 10, (1, 20, 1))
    coarse = write(tmp_path / "swir.tif", ramp, transform=north_up(20))
    fine = write(tmp_path / "red.tif", noise(1))
    pixels, raster = whole([coarse, fine])
    assert (raster.transform, raster.dtype) == (north_up(10), "uint16")
    assert_allclose(pixels[0, 7, 1:-1], np.arange(1, 49) * 20, rtol=1e-5)
    assert_array_equal(pixels[1], noise(1)[0])


def test_a_gap_in_one_file_of_a_stack_is_missing_in_all(tmp_path):
    second = noise(seed=1)
    second[:, :5] = 0
    pixels, _ = whole(
        [write(tmp_path / "may.tif", noise()), write(tmp_path / "june.tif", second, nodata=0)]
    )
    assert np.isnan(pixels[:, :5]).all() and not np.isnan(pixels[:, 5:]).any()


def test_tiles_of_band_files_in_any_order_make_the_scene(tmp_path):
    scene, paths = noise(3, 40, 60, "uint16"), []
    for row, column in [(0, 0), (0, 30), (20, 30)]:
        place = north_up(west=WEST + 10 * column, north=NORTH - 10 * row)
        for band, name in enumerate(["B02", "B03", "B04"]):
            part = scene[band : band + 1, row : row + 20, column : column + 30]
            paths.append(write(tmp_path / f"r{row}c{column}_{name}.tif", part, transform=place))
    missing = np.zeros((40, 60), bool)
    missing[20:, :30] = True
    like = trained_on(paths)

    pixels, raster = whole([paths[at] for at in np.random.default_rng(0).permutation(9)], like)

    assert_array_equal(pixels, with_holes(scene, missing))
    assert raster.transform == north_up() and set(raster.files) == set(paths)
    with pytest.raises(InputError, match=r"need the same bands.*has 3.*r20c30.*has 2"):
        whole(paths[:-1])


def test_where_tiles_overlap_the_first_valid_pixel_wins(tmp_path):
    first = np.full((1, 4, 10), 1, "uint8")
    first[:, :, 9] = 0
    west = write(tmp_path / "w.tif", first, nodata=0)
    east = write(tmp_path / "e.tif", first * 0 + 2, transform=north_up(west=WEST + 70))
    assert_array_equal(whole([west, east])[0][0, 0], [1] * 9 + [2] * 8)


def test_band_files_clipped_differently_are_still_bands(tmp_path):
    scene = noise(2)
    paths = [write(tmp_path / "b3.tif", scene[:1]), write(tmp_path / "b4.tif", scene[1:, :30])]
    pixels, _ = whole(paths)
    assert_array_equal(pixels, scene[:, :30])


def test_a_tile_in_another_crs_lands_on_its_ground(tmp_path):
    (x,), (y,) = reproject_points(UTM, "EPSG:32634", [WEST + 1000], [NORTH - 200])
    own = write(tmp_path / "a.tif", np.full((1, 40, 50), 1, "uint8"))
    place = north_up(west=x - 105, north=y + 105)
    other = write(
        tmp_path / "b.tif", np.full((1, 21, 21), 2, "uint8"), crs="EPSG:32634", transform=place
    )
    pixels, raster = whole([own, other])
    assert raster.crs == UTM
    assert_allclose(np.argwhere(pixels[0] > 1.5).mean(axis=0) + 0.5, [20, 100], atol=0.2)


def test_more_tiles_than_may_be_open(tmp_path, monkeypatch):
    monkeypatch.setattr(mosaic, "_OPEN_FILES", 1)
    scene = noise(1, 140, 60)
    paths = [
        write(
            tmp_path / f"{at}.tif",
            scene[:, :, at : at + 10],
            transform=north_up(west=WEST + 10 * at),
        )
        for at in range(0, 60, 10)
    ]
    assert_array_equal(whole(paths)[0], scene)


def test_small_tiles_far_apart_are_found_for_the_scaling(tmp_path):
    far = north_up(west=WEST + 300_000, north=NORTH - 300_000)
    paths = [
        write(tmp_path / "a.tif", np.full((1, 20, 20), 100, "uint16")),
        write(tmp_path / "b.tif", np.full((1, 20, 20), 900, "uint16"), transform=far),
    ]
    scaling = trained_on(paths).scaling
    assert (scaling.low, scaling.high) == ((100,), (900,))


def test_files_that_cannot_be_laid_together(tmp_path):
    plain = {"crs": None, "transform": None}
    small = write(tmp_path / "small.tif", noise(1, 9, 9), **plain)
    with pytest.raises(InputError, match=r"small\.tif has no CRS"):
        whole([write(tmp_path / "a.tif", noise(1)), small])
    with pytest.raises(InputError, match="neither tiles nor bands"):
        whole([write(tmp_path / "b.tif", noise(1), **plain), small])
