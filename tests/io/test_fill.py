import pickle

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal
from rasterio.windows import Window
from scipy import ndimage

from rarescene.io.rasters import raster_file
from rarescene.io.rasters.block_mask import connected_area
from rarescene.io.source import open_source
from rarescene.notices import is_warning
from tests.io.ground import BANDS, ground, in_8_bits
from tests.pixel_files import WEST, north_up, said, trained_on, whole, with_holes, write

_, COUNTS = ground()
COLOURS = in_8_bits(COUNTS)
ROWS, COLUMNS = np.indices(COUNTS.shape[1:])
FRAME = (ROWS < 7) | (ROWS >= 90) | (COLUMNS < 11) | (COLUMNS >= 115)
ROTATED = (abs(ROWS - 48 + (COLUMNS - 60) / 5) > 36) | (abs(COLUMNS - 60 - (ROWS - 48) / 5) > 50)
ANGLES, RADII = np.arctan2(ROWS - 48, COLUMNS - 60), np.hypot(ROWS - 48, COLUMNS - 60)
INLET = (ROWS == COLUMNS) & (ROWS < 60)  # one pixel wide
CLIP = np.greater(RADII, 38 + 9 * np.sin(7 * ANGLES)) | INLET
SEA = np.less(COLUMNS, 35 + 8 * np.sin(ROWS / 6))
SHAPES = {
    "frame": FRAME,
    "rotated": ROTATED,
    "side": COLUMNS >= 117,
    "row": ROWS == 0,
    "corner": ROWS + COLUMNS < 25,
    "clip": CLIP,
}


def filled(pixels, area, value=0):
    return np.where(area, value, pixels).astype(pixels.dtype)


def missing(paths, **options):
    return np.isnan(whole(paths, **options)[0]).any(axis=0)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("pixels", "value"),
    [
        (COUNTS, 0),
        (COUNTS, 65535),
        (COUNTS.astype("int16"), -32768),
        (COUNTS.astype("float32") / 10_000, -0.2),
        (COLOURS, 255),
        (COLOURS, 0),
    ],
    ids=["zero", "largest", "sentinel", "offset", "white", "black"],
)
def test_fill_is_nodata(tmp_path, shape, pixels, value):
    read, raster = whole(write(tmp_path / "a.tif", filled(pixels, SHAPES[shape], value)))
    assert_array_equal(read, with_holes(pixels, SHAPES[shape]))
    assert said(raster, f"{value} ")
    assert str(value) in raster.nodata


def test_every_way_of_reading_finds_the_same_fill(tmp_path):
    area = CLIP.repeat(7, 0).repeat(7, 1)  # several blocks each way
    pixels = ground(*area.shape)[1][:3]
    path = write(tmp_path / "a.tif", filled(pixels, area))
    with open_source([path], {}) as raster:
        for source in (raster, pickle.loads(pickle.dumps(raster))):
            expected = with_holes(pixels, area)
            assert_array_equal(source.read_once(500, 490, 40, 70), expected[:, 500:540, 490:560])
            assert_array_equal(source.read(0, 0, *area.shape), expected)
            assert_array_equal(source.overview(120).valid, ~CLIP)
            assert source.read_once(0, 800, 30, 30) is None
            source.close()


def test_connected_areas_cross_blocks_in_every_direction():
    allowed = np.random.default_rng(0).random((600, 1100)) < 0.43  # winding, with many holes
    labels, _ = ndimage.label(allowed, np.ones((3, 3)))
    seeds = np.array([(599, column) for column in range(1100)])
    area = connected_area(600, 1100, seeds, lambda window: allowed[window.toslices()])
    assert_array_equal(area.read(Window(0, 0, 1100, 600)), np.isin(labels, labels[-1]) & allowed)


@pytest.mark.parametrize("pixels", [COLOURS, COUNTS], ids=["8-bit", "16-bit"])
@pytest.mark.parametrize("is_white", [True, False])
@pytest.mark.parametrize("area", [np.zeros_like(FRAME), COLUMNS >= 110], ids=["alone", "with fill"])
def test_roofs_and_shadows_stay(tmp_path, pixels, is_white, area):
    roofs = np.zeros_like(area)
    roofs[40:60, 40:70] = roofs[:12, 50:75] = roofs[-14:, :14] = True
    stored = filled(pixels, roofs | area, is_white * np.iinfo(pixels.dtype).max)
    assert_array_equal(missing(write(tmp_path / "a.tif", stored)), area)


def seas():
    rng = np.random.default_rng(0)
    inland = ndimage.distance_transform_edt(~SEA)
    island = (40 - RADII + 4 * np.sin(5 * ANGLES)).clip(0)
    ndvi = rng.uniform(0.3, 0.8, SEA.shape).astype("float32")
    dark = rng.normal(-1.2, 1, COLOURS.shape).round().clip(0)
    return {
        "dark": filled(COLOURS, SEA, dark),
        "dark all round": filled(COLOURS, island == 0, dark),
        "flat and dark": filled(COUNTS, SEA, 3),
        "black in one band": np.concatenate([COUNTS[:5], filled(COUNTS[5:], SEA)]),
        "heights": (inland * 3).astype("int16")[None],
        "island": (island * 20).astype("float32")[None],
        "terrain": np.stack([island * 20, island**0.5, island]).astype("float32"),
        "index": filled(ndvi, SEA)[None],
        "index, straight coast": filled(ndvi, COLUMNS < 40)[None],
        "index of an island": filled(ndvi, island == 0)[None],
        "codes": filled(ground()[0] * 10 + 10, FRAME).astype("uint8")[None],
        "snow": (255 - inland * [[[2]], [[2]], [[1]]]).astype("uint8"),
        "all": np.zeros_like(COUNTS),
    }


@pytest.mark.parametrize(("kind", "stored"), seas().items(), ids=seas())
def test_real_ground_that_reaches_the_edge_stays(tmp_path, kind, stored):
    read, raster = whole(write(tmp_path / "a.tif", stored))
    assert_array_equal(read, stored)
    assert said(raster, "If it is fill, give --nodata 0") == (kind == "index of an island")


@pytest.mark.parametrize(
    ("name", "area"), [("a.tif", FRAME), ("a.tif", ROTATED), ("B4.tif", ROWS > 70 + COLUMNS / 5)]
)
def test_one_band_has_fill_where_its_rim_is_straight(tmp_path, name, area):
    assert_array_equal(missing(write(tmp_path / name, filled(COUNTS[2:3] + 5000, area))), area)


def test_a_frame_round_dark_sea_is_fill(tmp_path):
    assert_array_equal(missing(write(tmp_path / "a.tif", filled(COLOURS // 40 + 1, FRAME))), FRAME)


def test_the_nodata_option_replaces_the_search(tmp_path):
    path = write(tmp_path / "a.tif", filled(COUNTS, FRAME))
    assert not missing(path, nodata=np.nan).any()
    assert not missing(path, nodata=65535).any()


def test_a_model_of_stored_numbers_sees_what_it_was_trained_on(tmp_path):
    stored = filled(COUNTS, FRAME).astype("int16")
    stored[:, 50, 50] = -9999
    path = write(tmp_path / "a.tif", stored)
    like = trained_on(path, nodata=np.nan).model_copy(update={"as_stored": True})
    read, raster = whole(path, like)
    assert_array_equal(read, stored)
    assert any(is_warning(notice) and "--nodata 0" in notice for notice in raster.notices)


@pytest.mark.parametrize("value", [0, 1000])
def test_fill_under_a_scale_and_offset(tmp_path, value):
    path = write(tmp_path / "a.tif", filled(COUNTS + 1000, ROTATED, value))
    with rasterio.open(path, "r+") as dataset:
        dataset.scales, dataset.offsets = [1e-4] * 6, [-0.1] * 6
    assert_array_equal(missing(path), ROTATED)


def test_fill_beside_another_declared_value_or_an_opaque_alpha_band(tmp_path):
    assert_array_equal(missing(write(tmp_path / "a.tif", filled(COUNTS, CLIP), nodata=9)), CLIP)
    stored = np.concatenate([filled(COLOURS, CLIP, 255), np.full_like(COLOURS[:1], 255)])
    assert_array_equal(missing(write(tmp_path / "b.tif", stored)), CLIP)


def test_band_files_share_their_fill_at_any_pixel_size(tmp_path):
    stored = filled(COUNTS, CLIP[::2, ::2].repeat(2, 0).repeat(2, 1))
    stored[3, 40:56, 70:] = 0  # water that is black in one band, up to the fill
    paths = [write(tmp_path / f"{BANDS[n]}.tif", stored[n : n + 1]) for n in range(4)]
    paths.append(write(tmp_path / "swir1.tif", stored[4:5, ::2, ::2], transform=north_up(20)))
    paths.append(write(tmp_path / "height.tif", COUNTS[:1]))
    assert_array_equal(missing(paths)[:30], (stored[0] == 0)[:30])


def test_the_ragged_edge_of_undeclared_fill_is_nodata(tmp_path):
    stored = filled(COUNTS, COLUMNS < 10)
    stored[4:, :, :14] = 0
    assert_array_equal(missing(write(tmp_path / "a.tif", stored)), COLUMNS < 14)


def test_a_neighbour_fills_a_tiles_collar_and_a_blank_tile_is_fill(tmp_path):
    west, east = COLOURS[..., :70].copy(), COLOURS[..., 50:].copy()
    west[..., -8:] = east[..., :8] = 255
    tiles = [(west, 0), (east, 50), (np.full_like(west, 255), 120)]
    paths = [
        write(tmp_path / f"{left}.tif", pixels, transform=north_up(west=WEST + 10 * left))
        for pixels, left in tiles
    ]
    for order in (paths, paths[::-1]):
        read, _ = whole(order)
        assert_array_equal(read[..., :120], COLOURS)
        assert np.isnan(read[..., 120:]).all()


@pytest.mark.parametrize("quality", [50, 70, 90])
@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize("shape", ["frame", "rotated"])
def test_the_noisy_rim_of_a_jpeg_border_is_fill(tmp_path, quality, value, shape):
    area = SHAPES[shape].repeat(3, 0).repeat(3, 1)
    stored = filled(in_8_bits(ground(*area.shape)[1]), area, value)
    jpeg = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": quality}
    found = missing(write(tmp_path / "a.tif", stored, **jpeg))
    assert found[area].mean() > 0.99
    assert found[~area].mean() < 0.002


def test_a_large_clean_raster_is_only_probed(tmp_path, monkeypatch):
    path = write(tmp_path / "a.tif", np.tile(COUNTS[:3], (1, 14, 11)), tiled=True)
    windows, read_bands = [], raster_file.read_bands

    def counted(dataset, numbers, window, shape):
        windows.append(window)
        return read_bands(dataset, numbers, window, shape)

    monkeypatch.setattr(raster_file, "read_bands", counted)
    open_source([path], {}).close()
    assert 0 < sum(window.width * window.height for window in windows) < 2000


@pytest.mark.parametrize(("dtype", "value"), [("float32", -9999), ("int16", -32768)])
def test_a_lone_sentinel_is_missing(tmp_path, dtype, value):
    stored = COUNTS.astype(dtype)
    stored[2, 30, 40] = value
    path = write(tmp_path / "a.tif", stored)
    assert_array_equal(np.argwhere(missing(path)), [[30, 40]])
    assert said(whole(path)[1], f"The value {value} is far from all others")
    assert not missing(path, nodata=np.nan).any()


def test_a_depth_is_no_sentinel(tmp_path):
    depths = -(ROWS * 120 + COLUMNS).astype("int16")[None]
    assert not missing(write(tmp_path / "a.tif", depths)).any()


LARGE = in_8_bits(ground(300, 300)[1])
DOWN, ACROSS = np.indices((300, 300))


@pytest.mark.parametrize("value", [0, 255])
@pytest.mark.parametrize(
    "area",
    [
        (DOWN < 70) & (ACROSS < 70),
        (DOWN < 60) & (abs(ACROSS - 150) < 70),
        np.hypot(DOWN - 150, ACROSS - 150) > 200,
    ],
    ids=["missing tile", "notch", "wide circle"],
)
def test_short_stretches_of_the_edge_are_fill_where_values_jump(tmp_path, value, area):
    assert_array_equal(missing(write(tmp_path / "a.tif", filled(LARGE, area, value))), area)


def test_a_large_roof_that_fades_into_white_stays(tmp_path):
    stored = filled(LARGE, (DOWN < 73) & (ACROSS < 73), 253)
    stored[:, :70, :70] = 255
    assert not missing(write(tmp_path / "a.tif", stored)).any()


@pytest.mark.parametrize(("ground_value", "value"), [(7, 0), (249, 255)], ids=["sea", "sand"])
def test_ground_that_is_nearly_the_fills_colour_is_kept_beside_it(tmp_path, ground_value, value):
    stored = filled(filled(COLOURS, ROWS < 40, ground_value), CLIP, value)
    assert_array_equal(missing(write(tmp_path / "a.tif", stored)), CLIP)


def test_a_black_clip_through_dark_sea_is_fill(tmp_path):
    stored = filled(filled(COLOURS, COLUMNS < 60, 12), SEA)
    assert_array_equal(missing(write(tmp_path / "a.tif", stored)), SEA)


def test_black_and_white_fill_in_one_raster(tmp_path):
    stored = filled(filled(COLOURS, ROWS < 9), ROWS > 90, 255)
    assert_array_equal(missing(write(tmp_path / "a.tif", stored)), (ROWS < 9) | (ROWS > 90))


@pytest.mark.parametrize(("dtype", "value"), [("int16", 9999), ("uint32", 2**32 - 1)])
def test_other_large_fill_values(tmp_path, dtype, value):
    read, raster = whole(write(tmp_path / "a.tif", filled(COUNTS.astype(dtype), CLIP, value)))
    assert_array_equal(read, with_holes(COUNTS, CLIP))
    assert said(raster, f"{value} ")


@pytest.mark.parametrize("names", [["VV", "VH"], ["VV"]])
@pytest.mark.parametrize("area", [SEA, SHAPES["side"], SHAPES["corner"]])
def test_the_zero_border_of_radar_is_fill(tmp_path, names, area):
    power = (COUNTS[: len(names)] / 10_000).astype("float32")
    assert_array_equal(missing(write(tmp_path / "a.tif", filled(power, area), names=names)), area)


def test_a_panchromatic_image_has_fill_on_one_side_and_a_warning_for_a_clip(tmp_path):
    grey = COUNTS[:1] + 5000
    assert_array_equal(missing(write(tmp_path / "a.tif", filled(grey, ROWS < 9))), ROWS < 9)
    assert said(whole(write(tmp_path / "b.tif", filled(grey, SEA)))[1], "give --nodata 0")


def test_sea_that_a_stretch_clipped_to_black_is_kept_with_a_warning(tmp_path):
    shore = ndimage.binary_dilation(SEA) & (ROWS % 4 == 0)  # mixed pixels, on part of the coast
    stored = filled(filled(COLOURS, shore, 3), SEA)
    read, raster = whole(write(tmp_path / "a.tif", stored))
    assert_array_equal(read, stored)
    assert said(raster, "If it is fill, give --nodata 0")
