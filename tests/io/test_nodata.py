import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from rarescene.io.images.reader import survey_images
from tests.pixel_files import WEST, noise, north_up, said, trained_on, whole, with_holes, write

HOLE = np.zeros((40, 50), bool)
HOLE[:10, :20] = True


@pytest.mark.parametrize("position", [0, 1, 3])
@pytest.mark.parametrize(("dtype", "opaque"), [("uint8", 255), ("uint16", 255), ("uint16", 65535)])
def test_an_alpha_band_anywhere_is_a_mask(tmp_path, position, dtype, opaque):
    colours, tags = noise(dtype=dtype), ["red", "green", "blue"]
    tags.insert(position, "alpha")
    stored = np.insert(colours, position, np.where(HOLE, 0, opaque), axis=0)
    pixels, raster = whole(write(tmp_path / "a.tif", stored, tags=tags, photometric="minisblack"))
    assert_array_equal(pixels, with_holes(colours, HOLE))
    assert raster.band_names == ("red", "green", "blue")
    assert said(raster, f"Band {position + 1} is an alpha band")


def test_a_band_of_data_tagged_alpha_is_a_feature_even_where_it_is_zero(tmp_path):
    stored = noise(4)
    stored[3, :30] = 0
    pixels, raster = whole(
        write(tmp_path / "a.tif", stored, tags=["red", "green", "blue", "alpha"])
    )
    assert_array_equal(pixels, stored)
    assert said(raster, "tagged alpha but holds data")


def test_a_blank_tile_follows_the_others_on_its_fourth_band(tmp_path):
    west = write(tmp_path / "w.tif", np.zeros((4, 40, 50), "uint8"), nodata=0)
    east = write(tmp_path / "e.tif", noise(4), transform=north_up(west=WEST + 500))
    pixels, _ = whole([west, east])
    assert_array_equal(pixels[:, :, 50:], noise(4))
    assert np.isnan(pixels[:, :, :50]).all()


def test_alpha_and_nodata_both_count(tmp_path):
    stored = np.concatenate([noise(), np.where(HOLE, 0, 255)[None].astype("uint8")])
    stored[:3, -1] = 0
    missing = HOLE.copy()
    missing[-1] = True
    pixels, _ = whole(write(tmp_path / "a.tif", stored, nodata=0))
    assert_array_equal(pixels, with_holes(noise(), missing))


def test_a_mask_band(tmp_path):
    pixels, raster = whole(write(tmp_path / "a.tif", noise(), valid=~HOLE))
    assert_array_equal(pixels, with_holes(noise(), HOLE))
    assert raster.nodata == "mask band"


@pytest.mark.parametrize(
    ("mark", "declared"),
    [
        (-9999.9, -9999.9),
        (np.nan, np.nan),
        (np.nan, None),
        (np.nan, 0),
        (np.inf, None),
        (-3.4028235e38, None),
    ],
)
def test_a_gap_in_one_float_band_is_missing_in_all(tmp_path, mark, declared):
    stored = noise(dtype="float32")
    stored[1, HOLE] = mark
    pixels, _ = whole(write(tmp_path / "a.tif", stored, nodata=declared))
    assert_array_equal(pixels, with_holes(stored, HOLE))


def test_dark_pixels_of_a_photo_are_not_missing(tmp_path):
    stored = noise()
    stored[:, HOLE] = 0
    stored[:2, -1] = 0
    path = write(tmp_path / "a.tif", stored, nodata=0)
    assert_array_equal(whole(path)[0], with_holes(stored, HOLE))
    assert_array_equal(whole(path, bands=[1])[0], with_holes(stored[:1], HOLE))


def test_a_gap_in_one_date_is_missing_unless_that_date_is_left_out(tmp_path):
    stored = noise()
    stored[1, HOLE] = 0
    path = write(tmp_path / "a.tif", stored, nodata=0, names=["may", "june", "july"])
    assert_array_equal(whole(path)[0], with_holes(stored, HOLE))
    assert_array_equal(whole(path, bands=["may", "july"])[0], stored[[0, 2]])


def test_the_nodata_option_names_an_undeclared_border(tmp_path):
    stored = np.where(HOLE, 0, noise(5, dtype="uint16"))
    pixels, raster = whole(write(tmp_path / "a.tif", stored), nodata=0)
    assert_array_equal(pixels, with_holes(stored, HOLE))
    assert raster.nodata == "value 0"


@pytest.mark.parametrize(
    ("flags", "profile"),
    [
        (HOLE, {}),
        (HOLE, {"nodata": 0}),
        (HOLE, {"crs": None, "transform": None}),
        (HOLE[::2, ::2], {"transform": north_up(20)}),
        (HOLE.repeat(2, 0).repeat(2, 1), {"transform": north_up(5)}),
        (HOLE[:-2, :-2], {}),
    ],
    ids=["same", "nodata", "plain", "coarser", "finer", "rim"],
)
def test_a_cloud_mask_on_any_grid(tmp_path, flags, profile):
    mask = write(tmp_path / "clouds.tif", flags[None].astype("uint8") * 8, **profile)
    pixels, raster = whole(write(tmp_path / "a.tif", noise()), mask=mask)
    assert_array_equal(pixels, with_holes(noise(), HOLE))
    assert mask in raster.files


def test_a_mask_of_another_place_is_refused(tmp_path):
    mask = write(tmp_path / "clouds.tif", noise(1), transform=north_up(west=0))
    with pytest.raises(InputError, match=r"clouds\.tif does not overlap"):
        whole(write(tmp_path / "a.tif", noise()), mask=mask)


def test_a_raster_without_valid_pixels_cannot_be_trained_on(tmp_path):
    with pytest.raises(InputError, match=r"a\.tif has no pixel that is valid"):
        trained_on(write(tmp_path / "a.tif", np.zeros((2, 500, 9), "uint8"), nodata=0))


def test_a_band_that_is_empty_in_every_chip_is_left_out(tmp_path):
    chip = noise(5, 32, 32, "float32")
    chip[1] = np.nan
    survey = survey_images([write(tmp_path / f"{n}.tif", chip + n) for n in range(2)], {})
    assert_array_equal(survey.source.read([1])[0], chip[[0, 2, 3, 4]] + 1)
    assert said(survey, "empty in every image: band 2")
