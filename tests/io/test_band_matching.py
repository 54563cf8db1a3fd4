import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from rarescene.imagery import Band
from rarescene.io.bands.choosing import find_bands
from rarescene.io.bands.identity import identify_names
from rarescene.io.bands.matching import match_bands
from rarescene.io.bands.names import FileBand
from rarescene.notices import is_warning
from tests.pixel_files import noise, said, trained_on, whole, write

SEVEN = noise(7, dtype="uint16")


def records(text):
    """Bands from "Landsat 7: B1 B2", or from names alone."""
    sensor, _, names = text.rpartition(":")
    return identify_names(names.split(), sensor)


def in_file(text):
    return [FileBand.from_record(n, band) for n, band in enumerate(records(text), 1)]


def matched(model, given):
    bands = in_file(given)
    positions, notice = match_bands(bands, records(model) if isinstance(model, str) else model, "x")
    return " ".join(bands[at].name for at in positions), is_warning(notice or "")


def scene(folder, product, numbers, pixels):
    files = zip(numbers, pixels, strict=True)
    return [write(folder / f"{product}_SR_B{n}.TIF", band[None]) for n, band in files]


@pytest.mark.parametrize(
    ("model", "given", "used"),
    [
        ("blue red nir swir2", "B12 B8A B8 B4 B2", "B2 B4 B8 B12"),
        ("Landsat 7: B3 B4", "Landsat 8: B3 B4 B5", "B4 B5"),
        ("Sentinel-2: B4 B8", "Landsat 8: B8 B5 B4", "B4 B5"),
        ("Sentinel-2: B4 B8A", "Landsat 9: B5 B4", "B4 B5"),
        ("Landsat 8: B4 B5", "B8 B8A B5 B4", "B4 B8A"),
        ("Sentinel-2: B5 B8A B11", "swir16 nir08 nir rededge1", "rededge1 nir08 swir16"),
        (
            "RED NIR MIR",
            "sur_refl_b07 sur_refl_b02 sur_refl_b01",
            "sur_refl_b01 sur_refl_b02 sur_refl_b07",
        ),
        ("VV VH", "Sigma0_VH Sigma0_VV", "Sigma0_VV Sigma0_VH"),
        ("500nm 510nm 520nm", "521nm 511nm 501nm 491nm", "501nm 511nm 521nm"),
        ("Altum: red rededge", "Sentinel-2: B4 B5 B6", "B4 B5"),
        ("Landsat 8: B3 B4", "B4 B3", "B3 B4"),
    ],
)
def test_bands_are_matched_by_what_they_measure(model, given, used):
    assert matched(model, given) == (used, False)


@pytest.mark.parametrize(
    ("model", "given"),
    [
        ("Landsat 7: B2 B3 B4", "Landsat 8: B2 B3 B4"),
        ("Sentinel-2: B4 B8", "Sentinel-2: B4 B8A"),
        ("Sentinel-2: B4 B5", "Sentinel-2: B4 B6"),
        ("Landsat: B4 B5", "Sentinel-2: B5 B6"),
        ("ndvi", "evi"),
        ("red nir", "VV VH"),
        ("500nm 510nm", "1200nm 1210nm"),
        ("red nir", "B6 B7"),
        ("Landsat 7: B3 B4", "B2 B3 B4 B5"),  # of Landsat 7, or of Landsat 8?
        ("red rededge", "Sentinel-2: B4 B5 B6"),
        ("red", "red_2020 red_2021"),
        ("ndvi_2019 ndvi_2020", "ndvi_2020 ndvi_2021"),
    ],
)
def test_bands_that_differ_or_are_ambiguous_are_refused(model, given):
    with pytest.raises(InputError, match="--bands"):
        matched(model, given)


@pytest.mark.parametrize(
    ("model", "given", "used"),
    [
        ("blue green red nir", "B5 B4 B3 B2", "B2 B3 B4 B5"),
        ("Landsat: B2 B3 B4 B5", "B2 B3 B4 B5 B8A", "B2 B3 B4 B8A"),
        ("B2 B3 B4", "Landsat 8: B2 B3 B4 B5", "B2 B3 B4"),
        ("ndvi_2019 ndvi_2020", "ndvi_2021 ndvi_2022", "ndvi_2021 ndvi_2022"),
    ],
)
def test_a_guess_is_a_warning(model, given, used):
    assert matched(model, given) == (used, True)


def test_a_model_with_names_alone_keeps_to_them_and_else_uses_what_they_tell():
    model = [Band(name=name) for name in ("B2", "B3", "B4", "B8")]
    assert matched(model, "Landsat 8: B2 B3 B4 B8") == ("B2 B3 B4 B8", False)
    assert matched(model, "nir red green blue") == ("blue green red nir", False)


def test_a_landsat_7_model_reads_landsat_8(tmp_path):
    seventh = scene(tmp_path, "LE07_L2SP_1", (1, 2, 3, 4, 5, 7), SEVEN[1:])
    eighth = scene(tmp_path, "LC08_L2SP_1", range(1, 8), SEVEN)
    like = trained_on(seventh)
    pixels, raster = whole(eighth, like)
    assert_array_equal(pixels, SEVEN[1:])
    assert like.rgb == (2, 1, 0) and trained_on(eighth).rgb == (3, 2, 1)
    assert said(raster, "those of Landsat 8 (B2 blue, B3 green")
    assert_array_equal(whole(eighth, bands=["red", "nir"])[0], SEVEN[[3, 4]])


def test_a_sensors_band_overrules_default_colour_tags(tmp_path):
    like = trained_on(write(tmp_path / "a.tif", noise()))
    other = write(tmp_path / "sentinel2.tif", noise()[::-1], names=["B2", "B3", "B4"])
    assert_array_equal(whole(other, like)[0], noise())
    assert trained_on(other).rgb == (2, 1, 0)


@pytest.mark.parametrize(
    ("wanted", "positions"),
    [
        (["1-3", 5], [0, 1, 2, 4]),
        ("1-2, 4–5", [0, 1, 3, 4]),
        (range(2, 4), [1, 2]),
        (["3-1"], [2, 1, 0]),
        (["red-edge", "2019-2020", "B4"], [0, 1, 2]),
    ],
)
def test_ranges_and_names_with_hyphens(wanted, positions):
    assert find_bands(in_file("red-edge 2019-2020 S2-L2A-B04 x y"), wanted, "x") == positions


def test_a_range_past_the_last_band_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"no band 999999999 .*1-7"):
        whole(write(tmp_path / "a.tif", SEVEN), bands=["1-999999999"])
    assert np.array_equal(trained_on(tmp_path / "a.tif", rgb=["5-3"]).rgb, (4, 3, 2))


@pytest.mark.parametrize("pattern", ["summer_{}", "{}_p50"])
@pytest.mark.parametrize("names", ["nir red green", "B8 B4 B3"])
def test_words_that_all_names_share_do_not_hide_the_order(pattern, names):
    given = [pattern.format(name) for name in names.split()]
    assert matched("Sentinel-2: B3 B4 B8", " ".join(given)) == (" ".join(given[::-1]), True)


@pytest.mark.parametrize("trained", ["LE07", "LC08"])
def test_a_model_without_a_sensor_takes_the_bands_that_fit_its_values(tmp_path, trained):
    oli = (SEVEN + 300 * np.arange(7)[:, None, None]).astype("uint16")
    own = oli[1:] if trained == "LE07" else oli[[0, 1, 2, 3, 4, 6]]
    like = trained_on(scene(tmp_path, f"{trained}_L2SP_195026", (1, 2, 3, 4, 5, 7), own))
    names = tuple(Band(name=name) for name in like.band_names)
    like = like.model_copy(update={"bands": names, "as_stored": True})
    assert_array_equal(whole(scene(tmp_path, "LC08_L2SP_195027", range(1, 8), oli), like)[0], own)
