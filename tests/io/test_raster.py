from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint

from rarescene.io.rasters import warping
from rarescene.io.source import open_source
from tests.pixel_files import NORTH, UTM, WEST, noise, north_up, said, trained_on, whole, write


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    pixels = noise(2, 300, 270, "uint16", high=60_000)
    with open_source([write(tmp_path_factory.mktemp("large") / "a.tif", pixels)], {}) as raster:
        yield (
            raster,
            np.pad(
                pixels.astype("float32"), ((0, 0), (400, 800), (400, 800)), constant_values=np.nan
            ),
        )


@given(st.integers(-400, 400), st.integers(-400, 400), st.integers(1, 300), st.integers(1, 300))
def test_any_window_holds_the_stored_values_and_nan_off_the_raster(
    large, row, column, height, width
):
    raster, padded = large
    window = raster.read(row, column, height, width)
    assert window.dtype == np.float32
    assert_array_equal(window, padded[:, row + 400 :, column + 400 :][:, :height, :width])


def test_threads_read_the_same_pixels(tmp_path):
    pixels = noise(3, 400, 400)
    path = write(tmp_path / "a.tif", pixels, compress="deflate")
    with open_source([path], {}) as raster, ThreadPoolExecutor(4) as pool:
        rows = list(pool.map(lambda row: raster.read(row, 0, 50, 400), range(0, 400, 50)))
    assert_array_equal(np.concatenate(rows, axis=1), pixels)


def test_changing_a_window_does_not_change_the_next(large):
    raster, padded = large
    raster.read(0, 0, 128, 128)[:] = 0
    assert raster.read(0, 0, 1, 1)[0, 0, 0] == padded[0, 400, 400]


@pytest.mark.parametrize(
    "transform",
    [north_up() @ Affine.rotation(30), Affine(10, 0, WEST, 0, 10, NORTH)],
    ids=["rotated", "south-up"],
)
def test_rotated_and_south_up_rasters_keep_their_grid(tmp_path, transform):
    pixels, raster = whole(write(tmp_path / "a.tif", noise(), transform=transform))
    assert raster.transform.almost_equals(transform)
    assert raster.pixel_size == pytest.approx(10)
    assert_array_equal(pixels, noise())


@pytest.mark.parametrize(
    ("crs", "transform", "metres"),
    [
        (UTM, north_up(30), 30),
        # At 60° north a degree is 55,800 m wide and 111,412 m high.
        ("EPSG:4326", north_up(1e-4, 10, 60), (5.58 * 11.1412) ** 0.5),
        ("EPSG:3857", north_up(10, 0, 8_399_738), 5.008),  # stretched twofold at 60°
        ("EPSG:2264", north_up(10, 2_000_000, 700_000), 3.048),  # feet
        ('LOCAL_CS["site",UNIT["metre",1]]', north_up(2, 0, 0), 2),
        (None, north_up(30), None),
        (None, None, None),
    ],
)
def test_pixel_size_is_in_true_metres(tmp_path, crs, transform, metres):
    pixels, raster = whole(write(tmp_path / "a.tif", noise(), crs=crs, transform=transform))
    assert raster.pixel_size == (metres and pytest.approx(metres, rel=1e-3))
    assert_array_equal(pixels, noise())


@pytest.mark.parametrize(
    ("size", "dtype", "scene"),
    [
        (30, "uint8", 32),
        (5, "uint8", 32),
        (3, "uint16", 32),
        (1, "uint8", 64),
        (0.3, "uint8", 224),
        (0.02, "uint8", 256),
        (None, "uint8", 64),
        (None, "uint16", 32),
    ],
)
def test_default_chip_size(tmp_path, size, dtype, scene):
    place = {"transform": north_up(size)} if size else {"crs": None, "transform": None}
    _, raster = whole(write(tmp_path / "a.tif", np.ones((3, 450, 450), dtype), **place))
    assert (raster.default_chip_size(), raster.default_scene_size()) == (15, scene)


@pytest.mark.parametrize(("side", "chip"), [(40, 5), (145, 5), (300, 11), (420, 15)])
def test_a_small_raster_gets_a_narrower_window(tmp_path, side, chip):
    _, raster = whole(
        write(tmp_path / "a.tif", np.ones((3, side, side), "uint8"), transform=north_up(30))
    )
    assert raster.default_chip_size() == chip


def test_control_points_alone_put_pixels_on_their_ground(tmp_path):
    truth = north_up() @ Affine.rotation(25)
    corners = [(0, 0), (200, 0), (0, 150), (200, 150)]
    points = [GroundControlPoint(row, column, *(truth @ (column, row))) for column, row in corners]
    rows, columns = np.mgrid[:150, :200] + 0.5
    ground = np.array(truth @ (columns, rows)) - np.array([WEST, NORTH])[:, None, None]
    path = write(tmp_path / "a.tif", ground.astype("float32"), gcps=points, transform=None)

    pixels, raster = whole(path)

    rows, columns = np.mgrid[: raster.height, : raster.width] + 0.5
    expected = np.array(raster.transform @ (columns, rows)) - np.array([WEST, NORTH])[:, None, None]
    valid = ~np.isnan(pixels[0])
    assert raster.crs == UTM and said(raster, "control points")
    assert valid.sum() * raster.pixel_size**2 == pytest.approx(2000 * 1500, rel=0.01)
    errors = np.abs(pixels - expected)[:, valid]
    assert np.median(errors) < 0.1 and errors.max() < 10  # a pixel, at the very edge


@pytest.mark.parametrize("most_values", [2**23, 500])
def test_finer_pixels_are_averaged_to_the_models(tmp_path, monkeypatch, most_values):
    monkeypatch.setattr(warping, "_MOST_VALUES", most_values)
    fine = noise(2, 60, 90, "uint16")
    coarse = fine.reshape(2, 20, 3, 30, 3).mean(axis=(2, 4))
    like = trained_on(write(tmp_path / "a.tif", coarse, transform=north_up(30)))
    pixels, raster = whole(write(tmp_path / "b.tif", fine), like)
    assert_allclose(pixels, coarse, rtol=1e-5)
    assert raster.transform == north_up(30) and raster.pixel_size == 30
    assert said(raster, "10 m pixels were resampled to the model's 30 m")


def test_resampling_leaves_out_missing_pixels_and_keeps_a_partial_edge(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise(1), transform=north_up(40)))
    fine = np.full((1, 9, 9), 100, "uint8")
    fine[:, :5, :5] = 0
    pixels, _ = whole(write(tmp_path / "b.tif", fine, nodata=0), like)
    assert_array_equal(pixels[0], [[np.nan, 100, 100], [100, 100, 100], [100, 100, 100]])


def test_coarser_pixels_are_interpolated_without_seams(tmp_path):
    ramp = np.tile(np.arange(100, dtype="float32") * 2 + 1, (1, 80, 1))
    like = trained_on(write(tmp_path / "a.tif", ramp))
    pixels, _ = whole(write(tmp_path / "b.tif", ramp, transform=north_up(20)), like)
    assert pixels.shape == (1, 160, 200) and not np.isnan(pixels).any()
    assert_allclose(pixels[0, :, 1:-1], np.tile(np.arange(1, 199) + 0.5, (160, 1)), atol=1e-3)


def test_a_nearly_equal_pixel_size_is_left_alone(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise()))
    pixels, raster = whole(write(tmp_path / "b.tif", noise(), transform=north_up(10.2)), like)
    assert_array_equal(pixels, noise())
    assert raster.notices == []


def test_overview_shows_the_whole_raster(tmp_path):
    blocks = noise(3, 6, 10)
    path = write(tmp_path / "a.tif", blocks.repeat(20, axis=1).repeat(20, axis=2))
    with open_source([path], {}) as raster:
        small, full = raster.overview(10), raster.overview()
    assert (small.step, full.step) == (20, 1)
    assert_array_equal(small.pixels, blocks)
    assert full.pixels.shape == (3, 120, 200)
