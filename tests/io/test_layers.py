import numpy as np
import pytest
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform as reproject_points

from rarescene.errors import InputError
from tests.pixel_files import NORTH, UTM, WEST, north_up, said, trained_on, whole, write

RANDOM = np.random.default_rng(0)
GROUND = {
    "greenness": RANDOM.uniform(0, 1, (80, 80)).astype("float32"),
    "wetness": RANDOM.uniform(0, 1, (80, 80)).astype("float32"),
    "height": RANDOM.uniform(200, 400, (80, 80)).astype("float32"),
}
INNER, ALL = np.s_[10:70, 10:70], np.s_[0:80, 0:80]


def clip(path, layer, window):
    rows, columns = window
    path.parent.mkdir(exist_ok=True)
    place = north_up(west=WEST + 10 * columns.start, north=NORTH - 10 * rows.start)
    return write(path, GROUND[layer][None, rows, columns], transform=place)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("other", ["height", "wetness"])
def test_a_layer_with_a_margin_is_stacked_where_both_exist(tmp_path, other, step):
    paths = [clip(tmp_path / "greenness.tif", "greenness", INNER)]
    paths += [clip(tmp_path / f"{other}.tif", other, ALL)]
    pixels, raster = whole(paths[::step])
    assert_array_equal(pixels[::step], [GROUND["greenness"][INNER], GROUND[other][INNER]])
    assert raster.transform == north_up(west=WEST + 100, north=NORTH - 100)
    assert said(raster, "2 layers with different extents") and not said(raster, "mosaic")
    assert_array_equal(whole(paths[::-step], trained_on(paths[::step]))[0], pixels)


def test_a_margin_of_one_pixel_is_left_out_too(tmp_path):
    paths = [clip(tmp_path / "height.tif", "height", ALL)]
    paths += [clip(tmp_path / "greenness.tif", "greenness", np.s_[1:80, 0:80])]
    assert_array_equal(whole(paths)[0][0], GROUND["height"][1:])


def test_layers_that_barely_meet_are_not_taken_for_tiles(tmp_path):
    paths = [clip(tmp_path / "height.tif", "height", np.s_[0:80, 0:41])]
    with pytest.raises(InputError, match="layers or two tiles"):
        whole([*paths, clip(tmp_path / "greenness.tif", "greenness", np.s_[0:80, 39:80])])


def test_global_layers_that_start_at_other_longitudes_are_stacked_once(tmp_path):
    def longitudes(name, west):
        values = np.tile(np.arange(west, west + 360, 10, dtype="float32") % 360 + 5, (1, 18, 1))
        return write(tmp_path / name, values, crs="EPSG:4326", transform=north_up(10, west, 90))

    pixels, _ = whole([longitudes("a.tif", -180), longitudes("b.tif", 0)])
    assert pixels.shape == (2, 18, 36)
    assert_allclose(pixels[0], pixels[1])


def test_layers_that_share_a_corner_are_stacked_there(tmp_path):
    first = clip(tmp_path / "greenness.tif", "greenness", np.s_[0:50, 0:50])
    pixels, _ = whole([first, clip(tmp_path / "height.tif", "height", np.s_[25:80, 25:80])])
    assert_array_equal(pixels[1], GROUND["height"][25:50, 25:50])


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("west", [-180, 0])
def test_a_global_layer_in_degrees_is_read_on_the_small_layers_grid(tmp_path, step, west):
    latitudes = np.tile(89.5 - np.arange(180, dtype="float32")[:, None], (1, 1, 360))
    place = {"crs": "EPSG:4326", "transform": Affine(1, 0, west, 0, -1, 90)}
    paths = [clip(tmp_path / "greenness.tif", "greenness", ALL)]
    paths += [write(tmp_path / "climate.tif", latitudes, **place)]
    pixels, raster = whole(paths[::step])
    _, (latitude,) = reproject_points(UTM, "EPSG:4326", [WEST + 5], [NORTH - 5])
    assert (raster.crs, raster.transform) == (UTM, north_up())
    assert_array_equal(pixels[::step][0], GROUND["greenness"])
    assert_allclose(pixels[::step][1, 0, 0], latitude, atol=0.01)


@pytest.mark.parametrize("pattern", ["{layer}_{tile}.tif", "{layer}/{tile}.tif"])
def test_layers_in_tiles_of_their_own_match_a_model_of_whole_layers(tmp_path, pattern):
    windows = {
        "greenness": [np.s_[10:70, 10:45], np.s_[10:70, 35:70]],
        "height": [np.s_[0:30, 0:80], np.s_[30:75, 0:80], np.s_[75:80, 0:80]],
    }
    paths = [
        clip(tmp_path / pattern.format(layer=layer, tile=f"r{at}"), layer, window)
        for layer, own in windows.items()
        for at, window in enumerate(own)
    ]
    paths += [clip(tmp_path / "wide" / "wetness.tif", "wetness", np.s_[5:75, 5:75])]
    like = trained_on([clip(tmp_path / f"{layer}.tif", layer, INNER) for layer in GROUND])
    pixels, raster = whole(paths[::-1], like)
    assert_array_equal(pixels, [GROUND[layer][INNER] for layer in GROUND])
    assert said(raster, "5 tiles were joined")


@pytest.mark.parametrize("names", [("west", "east"), ("berlin", "potsdam")])
@pytest.mark.parametrize("start", [10, 30, 55])
def test_tiles_stay_a_mosaic_however_far_they_overlap(tmp_path, names, start):
    first = clip(tmp_path / f"{names[0]}.tif", "height", np.s_[0:80, 0:60])
    second = clip(tmp_path / f"{names[1]}.tif", "height", np.s_[0:80, start:80])
    assert_array_equal(whole([first, second])[0], [GROUND["height"]])


def test_a_border_of_fill_does_not_make_a_tile_another_layer(tmp_path):
    first = clip(tmp_path / "berlin.tif", "height", np.s_[0:80, 0:60])
    bordered = GROUND["height"][None, :, 20:] * (np.arange(60) >= 30)
    second = write(tmp_path / "gatow.tif", bordered, transform=north_up(west=WEST + 200))
    assert_array_equal(whole([first, second])[0], [GROUND["height"]])


def test_two_years_of_two_layers_are_four_bands_and_of_two_tiles_two(tmp_path):
    def years(name, layer, window):
        return [clip(tmp_path / f"{name}_{year}.tif", layer, window) for year in (2020, 2021)]

    layers = years("greenness", "greenness", INNER) + years("height", "height", ALL)
    assert whole(layers)[0].shape == (4, 60, 60)
    tiles = years("berlin", "height", np.s_[0:80, 0:60]) + years(
        "gatow", "height", np.s_[0:80, 20:80]
    )
    assert_array_equal(whole(tiles)[0], [GROUND["height"]] * 2)


def test_files_that_may_be_either_are_refused_unless_a_model_tells(tmp_path):
    paths = [clip(tmp_path / "index_1.tif", "greenness", INNER)]
    paths += [clip(tmp_path / "index_2.tif", "wetness", ALL)]
    with pytest.raises(InputError, match=r"index_1\.tif and .*index_2\.tif .* layers or two tiles"):
        whole(paths)
    assert whole(paths, trained_on(paths[0]))[0].shape == (1, 80, 80)
    alike = [paths[0], clip(tmp_path / "small" / "index_2.tif", "wetness", INNER)]
    assert whole(paths, trained_on(alike))[0].shape == (2, 60, 60)


@pytest.mark.parametrize("size", [40, 2.5])
def test_codes_are_never_interpolated_or_averaged(tmp_path, size):
    side = int(800 / size)
    codes = np.random.default_rng(0).choice(np.array([1, 5, 20], "uint8"), (1, side, side))
    height = clip(tmp_path / "height.tif", "height", ALL)
    same = write(tmp_path / "rock.tif", np.resize(codes, (1, 80, 80)))
    like = trained_on([height, same], categorical=["rock"])
    pixels, raster = whole([height, write(same, codes, transform=north_up(size))], like)
    assert set(np.unique(pixels[1])) == set(np.unique(raster.read_reduced(3)[1])) == {1, 5, 20}
