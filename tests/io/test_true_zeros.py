import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.io.images.reader import survey_images
from rarescene.io.source import open_source
from tests.io.ground import BANDS, WATER, ground
from tests.pixel_files import WEST, north_up, trained_on, whole, with_holes, write

CLASSES, COUNTS = ground()
IS_WATER = CLASSES == WATER
ROWS, COLUMNS = np.indices(CLASSES.shape)


def clipped(counts=COUNTS, water=IS_WATER, bands=(5,), by=200):
    """The ground with its water darkened until half of it, or all, is 0 in these bands."""
    stored = counts.astype(int)
    stored[list(bands)] -= by * water
    return stored.clip(0).astype("uint16")


def in_files(folder, stored, layout):
    if layout == "bands":
        pairs = zip(BANDS, stored, strict=False)
        return [write(folder / f"{name}.tif", band[None], nodata=0) for name, band in pairs]
    names = BANDS[: len(stored)] if layout == "named" else None
    return [write(folder / "a.tif", stored, names=names, nodata=0)]


@pytest.mark.parametrize("layout", ["named", "unnamed", "bands"])
@pytest.mark.parametrize(
    "stored",
    [clipped(), clipped(by=999), clipped(bands=(3, 4, 5)), clipped(COUNTS[:4], bands=[3], by=999)],
    ids=["half", "all", "three bands", "of four bands"],
)
def test_dark_water_is_valid_unless_every_band_is_0(tmp_path, layout, stored):
    border = COLUMNS < 12
    paths = in_files(tmp_path, stored * ~border, layout)
    with open_source(paths, {}) as raster:
        expected = with_holes(stored, border)
        assert_array_equal(raster.read(0, 0, 96, 120), expected)
        assert_array_equal(raster.read_once(5, 7, 30, 40), expected[:, 5:35, 7:47])
        assert raster.overview(60).valid[:, 6:].mean() > 0.98


@pytest.mark.parametrize("layout", ["named", "bands"])
@pytest.mark.parametrize("bands", [[0], [3], [5], [3, 4, 5]])
@pytest.mark.parametrize(
    "gap",
    [COLUMNS < 5, (ROWS + COLUMNS // 8) % 16 < 4, ROWS < 40],
    ids=["ragged edge", "stripes", "part"],
)
def test_a_gap_in_some_bands_is_nodata_over_land_and_water(tmp_path, layout, bands, gap):
    stored = COUNTS.copy()
    stored[bands] *= ~gap
    assert_array_equal(whole(in_files(tmp_path, stored, layout))[0], with_holes(stored, gap))


def test_a_ragged_edge_and_true_zeros_in_one_band(tmp_path):
    stored = clipped(water=IS_WATER & (COLUMNS >= 24))
    stored[:, :, :6] = stored[5, :, :10] = 0
    read, _ = whole(in_files(tmp_path, stored, "named"))
    assert_array_equal(read, with_holes(stored, COLUMNS < 10))


def test_a_ragged_edge_over_open_sea(tmp_path):
    stored = COUNTS.copy()
    stored[:, :, :60] = np.resize(COUNTS[:, IS_WATER].T, (96, 60, 6)).transpose(2, 0, 1)
    stored[:, :, :6] = stored[1, :, :14] = 0
    read, _ = whole(in_files(tmp_path, stored, "named"))
    assert_array_equal(read, with_holes(stored, COLUMNS < 14))


def test_a_tile_of_only_water_is_judged_by_the_other_tiles(tmp_path):
    lake = np.resize(clipped(by=999)[:, IS_WATER].T, (96, 30, 6)).transpose(2, 0, 1)
    land = write(tmp_path / "w.tif", COUNTS, nodata=0)
    east = write(tmp_path / "e.tif", lake, nodata=0, transform=north_up(west=WEST + 1200))
    assert_array_equal(whole([land, east])[0], np.concatenate([COUNTS, lake], axis=2))


def test_one_band_in_use_is_judged_by_the_others_of_its_file(tmp_path):
    read, _ = whole(in_files(tmp_path, clipped(), "named"), bands=["swir2"])
    assert_array_equal(read, clipped()[5:])


def test_a_coarser_band_file_has_true_zeros_too(tmp_path):
    paths = in_files(tmp_path, COUNTS[:4], "bands")
    coarse = clipped()[5:, ::2, ::2]
    paths.append(write(tmp_path / "swir2.tif", coarse, nodata=0, transform=north_up(20)))
    assert not np.isnan(whole(paths)[0]).any()


def test_layers_that_are_not_bands_of_light_have_only_gaps(tmp_path):
    names = [f"ndvi_{month}" for month in range(1, 7)]
    read, _ = whole(write(tmp_path / "a.tif", clipped(), names=names, nodata=0))
    assert_array_equal(read, with_holes(clipped(), clipped()[5] == 0))


def test_a_chip_has_true_zeros(tmp_path):
    chip = clipped()[:, :, :96]
    survey = survey_images(in_files(tmp_path, chip, "named"), {})
    assert_array_equal(survey.source.read([0])[0], chip)


def test_a_model_of_stored_numbers_keeps_its_rule(tmp_path):
    paths = in_files(tmp_path, clipped(), "named")
    like = trained_on(paths).model_copy(update={"as_stored": True})
    assert_array_equal(whole(paths, like)[0], with_holes(clipped(), clipped()[5] == 0))


def test_a_gap_in_one_date_is_nodata_even_over_a_lake(tmp_path):
    paths = []
    for month in (5, 6, 7):
        for name, band in zip(BANDS[2:], clipped()[2:], strict=True):
            stored = band * ~(IS_WATER & (ROWS < 48) & (month == 6))
            paths.append(write(tmp_path / f"{name}_2023-0{month}-01.tif", stored[None], nodata=0))
    assert_array_equal(np.isnan(whole(paths)[0][0]), IS_WATER & (ROWS < 48))


@pytest.mark.parametrize(
    ("shore", "bands"), [(50, [2, 3]), (112, [3])], ids=["red too", "open sea"]
)
def test_deep_water_is_valid(tmp_path, shore, bands):
    is_sea = np.less(COLUMNS + 2 * np.sin(ROWS / 6), shore)
    sea = np.random.default_rng(0).normal([130, 80, 30, 9], 6, (96, 120, 4)).transpose(2, 0, 1)
    sea[bands] = 0
    stored = np.where(is_sea, sea, COUNTS[:4]).astype("uint16")
    assert_array_equal(whole(in_files(tmp_path, stored, "named"))[0], stored)
