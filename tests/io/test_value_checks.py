import pickle

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.errors import InputError
from rarescene.imagery import Band, Imagery
from rarescene.io.images.reader import ImageReader, survey_images
from rarescene.io.scaling import fit_scaling
from rarescene.io.source import open_source
from rarescene.io.value_checks import choose_conversion, shift_notice, unseen_categories
from rarescene.notices import is_warning
from tests.pixel_files import WEST, north_up, said, trained_on, whole, write

COLOURS = ("blue", "green", "red", "nir")
SPECTRA = np.array([[0.05, 0.08, 0.06, 0.38], [0.12, 0.14, 0.16, 0.22], [0.05, 0.05, 0.03, 0.02]])
BACKSCATTER = np.array([[-11, -17], [-4, -11], [-20, -26]])
WATER = (0, 0, 1)


def ground(means=SPECTRA, noise=0.008, mix=(0.5, 0.3, 0.2), seed=0):
    """(bands, 2000) values of vegetation, town and water."""
    random = np.random.default_rng(seed)
    return random.normal(means[random.choice(3, 2000, p=mix)].T, noise).astype("float32")


def other_ground(means=SPECTRA, noise=0.008):
    return ground(means, noise, mix=(0.6, 0.1, 0.3), seed=1)


def named(*names, **fields):
    return [Band(name=name, common_name=name, **fields) for name in names]


def model_of(values, bands, **fields):
    dtype = values.dtype.name
    scaling = fit_scaling(values, dtype)
    return Imagery(
        bands=bands,
        unit="pixel",
        dtype=dtype,
        rgb=(0, 0, 0),
        scaling=scaling,
        chip_size=1,
        **fields,
    )


def converted(values, like, bands=None, **options):
    bands = bands or [band.model_copy(update={"scale": 1, "offset": 0}) for band in like.bands]
    conversion = choose_conversion(values, bands, values.dtype.name, like, "new.tif", **options)
    assert conversion is None or conversion.notices
    return conversion(values) if conversion else values


def counts(reflectance, scale=1e-4, offset=0.0):
    return np.rint((reflectance.clip(0) - offset) / scale).astype("uint16")


FORMS = {
    "dB": lambda db: db,
    "power": lambda db: 10 ** (db / 10),
    "amp": lambda db: 10 ** (db / 20),
}


@pytest.mark.parametrize("trained", FORMS)
@pytest.mark.parametrize("given", FORMS)
def test_radar_is_converted_between_its_forms(trained, given):
    like = model_of(FORMS[trained](ground(BACKSCATTER, 1.5)), named("vv", "vh"))
    new = other_ground(BACKSCATTER, 1.5)
    assert_allclose(converted(FORMS[given](new), like), FORMS[trained](new), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("trained", ["dB", "power"])
@pytest.mark.parametrize("given", ["dB", "power"])
@pytest.mark.parametrize("single_image", [False, True])
def test_open_sea_is_not_taken_for_amplitude(trained, given, single_image):
    like = model_of(FORMS[trained](ground(BACKSCATTER, 1.5)), named("vv", "vh"))
    sea = ground(BACKSCATTER, 1.5, WATER)
    found = converted(FORMS[given](sea), like, single_image=single_image)
    assert_allclose(found, FORMS[trained](sea), rtol=1e-4)


def test_power_of_0_stays_a_valid_pixel_and_missing_ones_stay_missing():
    like = model_of(ground(BACKSCATTER, 1.5), named("vv", "vh"))
    power = FORMS["power"](other_ground(BACKSCATTER, 1.5))
    power[0, :3] = 0, -0.001, np.nan
    assert_array_equal(converted(power, like)[0, :3], [-50, -50, np.nan])


def test_radar_is_refused_where_its_form_is_in_doubt():
    decibels = ground(BACKSCATTER, 1.5)
    with pytest.raises(InputError, match="uncalibrated counts"):
        converted(counts(FORMS["amp"](decibels), 0.002), model_of(decibels, named("vv", "vh")))
    with pytest.raises(InputError, match="look like radar in decibels"):
        converted(FORMS["power"](decibels - 9), model_of(decibels, [Band()] * 2))


@pytest.mark.parametrize("mix", [(0.6, 0.1, 0.3), WATER])
@pytest.mark.parametrize("single_image", [False, True])
def test_reflectance_times_10_000_is_converted_both_ways(mix, single_image):
    new, bands = ground(mix=mix, seed=1).clip(0), named(*COLOURS)
    found = converted(counts(new), model_of(ground(), bands), single_image=single_image)
    assert_allclose(found, new, atol=1e-4)
    found = converted(new, model_of(counts(ground()), bands), single_image=single_image)
    assert_allclose(found, counts(new), atol=1)


def test_indices_with_gaps_are_converted_for_a_model_from_a_table():
    means = np.array([[0.8, 0.6], [0.3, 0.2], [-0.2, -0.05]])
    new = other_ground(means, 0.05)
    new[:, ::3] = np.nan
    like = model_of(ground(means, 0.05), named("ndvi", "evi"))
    assert_allclose(converted(np.rint(new * 10_000), like), new, atol=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, -0.1), (2.75e-5, -0.2), (0.004, 0)])
def test_lost_tags_are_those_of_training_and_gained_tags_are_undone(scale, offset):
    tagged, new = named(*COLOURS, scale=scale, offset=offset), other_ground().clip(0)
    stored = counts(new, scale, offset)
    assert_allclose(converted(stored, model_of(ground(), tagged)), new, atol=scale)
    assert_allclose(converted(counts(new), model_of(ground(), tagged)), new, atol=1e-4)
    like = model_of(counts(ground(), scale, offset), named(*COLOURS))
    assert_allclose(converted(new, like, tagged), stored, atol=1)


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, -0.1), (2.75e-5, -0.2)])
def test_a_model_of_stored_numbers_takes_files_with_any_tags(scale, offset):
    tagged, new = named(*COLOURS, scale=scale, offset=offset), other_ground().clip(0)
    stored, old_bands = counts(new, scale, offset), [Band(name=name) for name in COLOURS]
    for encode, within in [
        (counts, 1),
        (np.asarray, 1e-4),
        (lambda v: counts(v, scale, offset), 0),
    ]:
        like = model_of(encode(ground()), old_bands, as_stored=True)
        assert_allclose(converted(stored, like, tagged), encode(new), atol=within)
    like = model_of(counts(ground(), scale, offset), old_bands, as_stored=True)
    assert_allclose(converted(counts(new), like, named(*COLOURS, scale=1e-4)), stored, atol=3)


@pytest.mark.parametrize(
    ("trained", "given", "value", "expected"),
    [("m", "feet", 1000, 304.8), ("Celsius", "K", 300, 26.85), ("kelvin", "°F", 32, 273.15)],
)
def test_declared_units_are_converted(trained, given, value, expected):
    like = model_of(np.float32([[expected - 9, expected + 9]]), [Band(name="a", units=trained)])
    found = converted(np.float32([[value]]), like, [Band(units=given)])
    assert found == pytest.approx(expected, abs=1e-3)


def test_another_spelling_of_a_unit_passes_and_another_quantity_does_not():
    heights = np.float32([[100, 200, 300]])
    like = model_of(heights, [Band(name="height", units="m")])
    assert converted(heights, like, [Band(units="Metres")]) is heights
    with pytest.raises(InputError, match="height is in K, which is no length"):
        converted(heights, like, [Band(units="K")])


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (counts(other_ground(), 2.75e-5, -0.2), "Landsat Collection 2 counts"),
        (counts(other_ground(), 1e-5), "times 10\\."),
        (counts(other_ground(), 1e-2), "divided by 100"),
        (counts(other_ground()) * np.float32([[1], [100], [1], [1]]), "in green.*times 100"),
    ],
)
def test_other_scales_are_refused_with_their_cause_even_in_one_type(given, cause):
    with pytest.raises(InputError, match=cause):
        converted(given, model_of(counts(ground()), named(*COLOURS)))


def test_one_band_times_10_000_is_converted_alone():
    new = other_ground().clip(0)
    mixed = np.vstack([new[:3], counts(new[3:])])
    assert_allclose(converted(mixed, model_of(ground(), named(*COLOURS))), new, atol=1e-4)


def test_a_layer_in_undeclared_feet_is_refused():
    heights = np.random.default_rng(0).normal(400, 60, (1, 2000)).astype("float32")
    like = model_of(np.vstack([ground(), heights]), [*named(*COLOURS), Band(name="height")])
    with pytest.raises(InputError, match=r"in height.*feet where the model has metres"):
        converted(np.vstack([other_ground(), heights / 0.3048]), like)


@pytest.mark.parametrize("encode", [counts, np.asarray])
@pytest.mark.parametrize("bands", [named(*COLOURS), [Band()] * 4])
@pytest.mark.parametrize("scene", ["water", "town", "cloud", "part cloud", "black infrared"])
def test_other_ground_is_never_converted_or_refused(encode, bands, scene):
    new = ground(mix=(0, 1, 0) if scene == "town" else WATER, seed=2)
    new[:, : {"cloud": 2000, "part cloud": 500}.get(scene, 0)] += 0.7
    new[3] *= 0.005 if scene == "black infrared" else 1
    values = encode(new)
    assert converted(values, model_of(encode(ground()), bands)) is values


def test_the_advice_on_a_shift_follows_from_the_data():
    like, new = model_of(counts(ground()), named(*COLOURS)), counts(ground(seed=1))
    assert shift_notice(new, like) is None
    offset = shift_notice(new + 1000, like)
    assert is_warning(offset) and "Sentinel-2" in offset
    assert "higher" in shift_notice(new + 3000, like)
    assert "Only red moved" in shift_notice(new + np.array([[0], [0], [1500], [0]]), like)
    for values in (new + 3000, counts(ground(mix=(0, 1, 0)))):
        assert "Sentinel" not in shift_notice(values, like)


def test_categories_are_matched_by_name_and_unseen_ones_are_counted():
    def rocks(*categories):
        return [Band(name="rock", categories=categories)]

    like = model_of(np.float32([[1, 2]]), rocks((1, "chalk"), (2, "clay")))
    own = rocks((1, "granite"), (2, "Chalk"), (900, "clay"))
    found = converted(np.float32([[2, 900, 900, 1]]), like, own)
    assert found[0, :3].tolist() == [1, 2, 2] and found[0, 3] not in (1, 2)
    assert "1 code that training did not, on about 25.0%" in unseen_categories(found, like)[0]
    assert shift_notice(found * 100, like) is None
    with pytest.raises(InputError, match="none of the model's"):
        converted(np.float32([[1]]), like, rocks((1, "forest")))


def raster(path, values, column=0, scale=None, names=COLOURS):
    pixels = values.reshape(len(values), 40, 50)
    write(path, pixels, names=names, transform=north_up(west=WEST + 10 * column))
    if scale:
        with rasterio.open(path, "r+") as file:
            file.scales = [scale] * file.count
    return path


def test_a_source_is_converted_however_it_is_read(tmp_path):
    stored = counts(ground())
    tagged = raster(tmp_path / "tagged.tif", stored, scale=1e-4)
    like, (expected, _) = trained_on(tagged), whole(tagged)
    with (
        open_source([raster(tmp_path / "stripped.tif", stored)], {}, like) as source,
        open_source([tmp_path / "stripped.tif"], {}) as plain,
    ):
        assert said(source, "lack its scale and offset") and not said(source, "Warning")
        assert source.key and source.key != plain.key and source.files == plain.files
        assert_array_equal(source.read_once(0, 0, 40, 50), expected)
        assert_array_equal(source.read_reduced(1), expected)
        assert_array_equal(pickle.loads(pickle.dumps(source)).read(0, 0, 40, 50), expected)
        assert np.isnan(source.read(-1, -1, 1, 1)).all()


@pytest.mark.parametrize(
    ("west", "east", "names"),
    [
        (ground(), counts(ground()), COLOURS),
        (counts(ground()).astype("float32"), ground(), None),
        (ground(BACKSCATTER, 1), FORMS["power"](ground(BACKSCATTER, 1)), ("VV", "VH")),
    ],
)
def test_a_tile_on_another_scale_is_refused_by_name(tmp_path, west, east, names):
    tiles = [raster(tmp_path / "west.tif", west, names=names)]
    tiles.append(raster(tmp_path / "east.tif", east, 50, names=names))
    with pytest.raises(InputError, match=r"different scales: .*west\.tif .*east\.tif"):
        whole(tiles)


def test_tiles_of_sea_and_of_mountains_are_one_mosaic(tmp_path):
    heights = np.random.default_rng(0).random((1, 2000), "float32")
    pairs = [(counts(ground(mix=WATER)), counts(ground() + 0.7)), (heights, heights * 3000)]
    for west, east in pairs:
        tiles = [raster(tmp_path / "tile_1.tif", west, names=None)]
        tiles.append(raster(tmp_path / "tile_2.tif", east, 50, names=None))
        assert whole(tiles)[0].shape == (len(west), 40, 100)


def test_signed_layers_are_not_taken_for_decibels():
    like = model_of(np.float32([[-6, -3, 1]]), [Band(name="frost")])
    milder = np.float32([[0.2, 0.8, 3]])
    assert converted(milder, like) is milder


def test_separate_chips_are_converted_as_rasters_are(tmp_path):
    stored, decibels = counts(ground()), ground(BACKSCATTER, 1.5)
    tagged = [raster(tmp_path / f"{name}.tif", stored, scale=1e-4) for name in "ab"]
    survey = survey_images([*tagged, raster(tmp_path / "stripped.tif", stored)], {})
    first, _, stripped = survey.source.read(range(3))
    assert_array_equal(stripped, first)
    assert said(survey, "lack its scale and offset")

    trained = raster(tmp_path / "db.tif", decibels, names=("VV", "VH"))
    power = raster(tmp_path / "power.tif", FORMS["power"](decibels), names=("VV", "VH"))
    reader = ImageReader(survey_images([trained], {}).imagery, {})
    assert_allclose(reader.read(power)[0], reader.read(trained)[0], atol=1e-4)
    assert said(reader, "from linear power to decibels")


@pytest.mark.parametrize("order", [1, -1])
def test_a_band_is_known_from_either_tile(tmp_path, order):
    index = np.random.default_rng(0).random((1, 2000), "float32")
    tiles = [raster(tmp_path / "west.tif", index, names=["NDVI"])]
    tiles.append(raster(tmp_path / "east.tif", index * 10_000, 50, names=None))
    with pytest.raises(InputError, match="different scales"):
        whole(tiles[::order])


def test_snow_is_not_refused_as_another_scale():
    soil = np.array([[0.05, 0.06, 0.04, 0.12], [0.07, 0.08, 0.07, 0.2], [0.12, 0.13, 0.15, 0.33]])
    like = model_of(ground(soil), named(*COLOURS))
    snow = ground(np.array([[0.9, 0.88, 0.86, 0.75]] * 3), noise=0.09)
    assert choose_conversion(snow, like.bands, "float32", like, "x") is None
    assert is_warning(shift_notice(snow, like))


@pytest.mark.parametrize("overlap", [0, 10])
@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1, 0.1), (10_000, 1000), (10_000, 300)])
def test_an_undeclared_offset_in_one_tile_is_noticed_at_its_seam(tmp_path, overlap, unit, offset):
    pixels = unit * ground(mix=(1, 0, 0)).reshape(4, 40, 50)
    west = write(tmp_path / "west.tif", pixels[..., : 20 + overlap], names=COLOURS)
    place = north_up(west=WEST + 200)
    east = write(tmp_path / "east.tif", pixels[..., 20:] + offset, names=COLOURS, transform=place)
    assert said(whole([west, east])[1], "east.tif is about") == (offset == unit / 10)
