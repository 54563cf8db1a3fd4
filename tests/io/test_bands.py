import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from tests.pixel_files import noise, said, trained_on, whole, write

FOUR = noise(4, dtype="uint16")
COLOURS = ["blue", "green", "red", "nir"]


def band_files(folder, pattern, names, pixels=FOUR):
    return [
        write(folder / pattern.format(name), band[None])
        for name, band in zip(names, pixels, strict=True)
    ]


def test_bands_in_another_order_are_matched_by_name(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", FOUR, names=COLOURS))
    other = write(tmp_path / "b.tif", FOUR[::-1], names=["Near Infrared", "RED", "Green", "Blue"])
    pixels, raster = whole(other, like)
    assert_array_equal(pixels, FOUR)
    assert like.rgb == (2, 1, 0) and said(raster, "matched by name")


def test_colour_tags_match_and_extra_bands_are_left_out(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise()))
    stored = np.concatenate([noise()[::-1], noise(1, seed=1)])
    tags = ["blue", "green", "red", "undefined"]
    pixels, _ = whole(write(tmp_path / "b.tif", stored, tags=tags, photometric="minisblack"), like)
    assert_array_equal(pixels, noise())


def test_described_colours_overrule_default_tags(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise()))
    other = write(tmp_path / "b.tif", noise()[::-1], names=["blue", "green", "red"])
    assert_array_equal(whole(other, like)[0], noise())


def test_another_count_is_refused_with_both_counts(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", FOUR))
    other = write(tmp_path / "b.tif", noise(6, dtype="uint16"))
    with pytest.raises(InputError, match=r"b\.tif has 6 bands, but the model has 4 bands.*--bands"):
        whole(other, like)
    assert_array_equal(whole(other, like, bands=[1, 2, 3, 4])[0], FOUR)
    with pytest.raises(InputError, match=r"chooses 2 .* has 4 bands"):
        whole(other, like, bands=[1, 2])


def test_a_true_alpha_band_never_stands_in_for_infrared(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise(4)))
    rgba = np.concatenate([noise(), np.full((1, 40, 50), 255, "uint8")])
    with pytest.raises(InputError, match=r"has 3 bands.*has 4 bands"):
        whole(write(tmp_path / "b.tif", rgba), like)


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (["B2", "B3"], ["B3", "B4"]),
        (["B2", "B3"], ["B11", "B12"]),
        (["may", "june"], ["june", "july"]),
    ],
)
def test_other_bands_of_the_same_count_are_refused(tmp_path, trained, given):
    like = trained_on(write(tmp_path / "a.tif", FOUR[:2], names=trained))
    with pytest.raises(InputError, match=f"{trained[0]}.* missing"):
        whole(write(tmp_path / "b.tif", FOUR[:2], names=given), like)


@pytest.mark.parametrize("names", [None, ["b1", "b2", "b3", "b4"], ["w", "x", "y", "z"]])
def test_bands_that_cannot_be_matched_go_by_order_with_a_warning(tmp_path, names):
    like = trained_on(write(tmp_path / "a.tif", FOUR, names=COLOURS))
    pixels, raster = whole(write(tmp_path / "b.tif", FOUR, names=names), like)
    assert_array_equal(pixels, FOUR)
    assert said(raster, "Warning: The bands could not be matched by name")


def test_the_users_order_overrules_wrong_tags(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise()))
    pixels, raster = whole(write(tmp_path / "b.tif", noise()[::-1]), like, bands=[3, 2, 1])
    assert_array_equal(pixels, noise())
    assert said(raster, "As --bands says")


@pytest.mark.parametrize("names", [None, COLOURS, ["x", "x", "y", "y"]])
@pytest.mark.parametrize("bands", [[4, 2], ["4", "3", "2", "1"], [2, 2, 1]])
def test_chosen_bands_are_found_again_without_the_option(tmp_path, names, bands):
    path = write(tmp_path / "a.tif", FOUR, names=names)
    like = trained_on(path, bands=bands)
    expected = FOUR[[int(band) - 1 for band in bands]]
    assert_array_equal(whole(path, like)[0], expected)
    assert_array_equal(whole(path, like, bands=bands)[0], expected)


def test_band_numbers_are_not_carried_to_another_sensor(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", FOUR), bands=[4, 2])
    with pytest.raises(InputError, match="has 6 bands"):
        whole(write(tmp_path / "b.tif", noise(6, dtype="uint16")), like)


@pytest.mark.parametrize(
    ("bands", "message"),
    [([0], "no band 0.*1-4"), ([5], "no band 5"), (["gren"], "Did you mean 'green'")],
)
def test_an_unknown_band(tmp_path, bands, message):
    with pytest.raises(InputError, match=message):
        whole(write(tmp_path / "a.tif", FOUR, names=COLOURS), bands=bands)


def test_band_files_of_another_scene_in_another_order(tmp_path):
    like = trained_on(band_files(tmp_path, "landsat_b{}.tif", [2, 3, 4, 5]))
    others = band_files(tmp_path, "T33_2024_B0{}_10m.tif", [2, 3, 4, 5])
    assert like.band_names == ("B2", "B3", "B4", "B5") and like.rgb == (2, 1, 0)
    assert_array_equal(whole([others[at] for at in (2, 0, 3, 1)], like)[0], FOUR)


def test_files_named_by_any_words_are_matched(tmp_path):
    words = ["ndvi", "slope", "height", "rain"]
    like = trained_on(band_files(tmp_path, "north_{}.tif", words))
    assert_array_equal(whole(sorted(band_files(tmp_path, "south_{}.tif", words)), like)[0], FOUR)


def test_a_shells_order_becomes_the_sensors_but_a_typed_one_stays(tmp_path):
    files = band_files(tmp_path, "B{}.tif", ["2", "8", "8A", "11"])
    assert_array_equal(whole(sorted(files))[0], FOUR)
    assert_array_equal(whole(files[::-1])[0], FOUR[::-1])


def test_dates_given_in_another_order(tmp_path):
    may, june = write(tmp_path / "may.tif", noise()), write(tmp_path / "june.tif", noise(seed=1))
    like = trained_on([may, june])
    assert like.rgb == (0, 1, 2)
    assert_array_equal(whole([june, may], like)[0], np.concatenate([noise(), noise(seed=1)]))


def test_rgb_is_chosen_or_else_guessed_with_a_notice(tmp_path):
    path = write(tmp_path / "a.tif", noise(5, dtype="uint16"))
    assert trained_on(path, rgb=[4, 3, 2]).rgb == (3, 2, 1)
    assert trained_on(path, rgb=[5, 4, 2], bands=[2, 4, 5]).rgb == (2, 1, 0)
    _, raster = whole(path)
    assert raster.describe(15).rgb == (2, 1, 0)
    assert said(raster, "band 3, band 2, band 1 are taken")
    with pytest.raises(InputError, match="Name three"):
        trained_on(path, rgb=[1, 2])
