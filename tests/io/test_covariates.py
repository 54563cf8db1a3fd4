"""Opening rasters for a model that was trained on a table."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.datasets.feature_tables.rows import describe_rows
from rarescene.errors import InputError
from rarescene.io.bands.identity import identify_names
from rarescene.io.source import open_source
from rarescene.io.sources.covariates import keep_cell_values
from rarescene.io.value_checks import rows_in_units_of
from rarescene.notices import is_warning
from tests.io.test_variables import netcdf
from tests.pixel_files import NORTH, WEST, north_up, said, trained_on, whole, write
from tests.product_files import counts, landsat, landsat_numbers, safe

RANDOM = np.random.default_rng(0)
LAYERS = {
    "elevation": RANDOM.uniform(150, 400, (1, 40, 48)).astype("float32"),
    "slope": RANDOM.uniform(0, 30, (1, 40, 48)).astype("float32"),
    "rain": RANDOM.uniform(600, 900, (1, 40, 48)).astype("float32"),
}
STACK = np.concatenate(list(LAYERS.values()))
CODES = RANDOM.choice(np.array([2, 6, 12], "int16"), (1, 10, 12))


def table_of(columns, **categories):
    bands = [
        band.model_copy(update={"categories": categories.get(band.name)})
        for band in identify_names(list(columns))
    ]
    values = np.column_stack([np.ravel(each) for each in columns.values()]).astype("float32")
    return describe_rows(tuple(bands), values)


LIKE = table_of(LAYERS)


def files(folder, pattern="{}.tif", layers=LAYERS, **profile):
    paths = [folder / pattern.format(name) for name in layers]
    for path in paths:
        path.parent.mkdir(exist_ok=True)
    return [write(*pair, **profile) for pair in zip(paths, layers.values(), strict=True)]


def coarse(values):
    return values.repeat(4, axis=1).repeat(4, axis=2)


def warnings_of(source):
    return [notice for notice in source.notices if is_warning(notice)]


@pytest.mark.parametrize("pattern", ["{}.tif", "Harz_{}_10m.tif", "{}_2020.tif", "{}/tile_1.tif"])
def test_layers_are_found_by_their_files_in_any_order(tmp_path, pattern):
    pixels, source = whole(files(tmp_path, pattern)[::-1], LIKE)
    assert_array_equal(pixels, STACK)
    assert not warnings_of(source)


def test_other_layers_bear_on_nothing(tmp_path):
    others = [
        write(tmp_path / "roads.tif", CODES, transform=north_up(1)),
        write(tmp_path / "elevation_srtm.tif", CODES, transform=north_up(40), crs=None),
        write(tmp_path / "shade.tif", LAYERS["slope"], names=["elevation"]),
    ]
    pixels, source = whole([*others, *files(tmp_path)], LIKE)
    assert_array_equal(pixels, STACK)
    assert said(source, "no variable of the model: roads.tif, elevation_srtm.tif, shade.tif")


def test_a_layer_that_kept_the_description_of_another_goes_by_its_file(tmp_path):
    assert_array_equal(whole(files(tmp_path, names=["elevation"]), LIKE)[0], STACK)


def test_bands_are_found_by_description_in_any_case(tmp_path):
    stack = np.concatenate([STACK[::-1], STACK[:1] + 1])
    path = write(tmp_path / "all.tif", stack, names=["RAIN", "Slope", "Elevation ", "other"])
    assert_array_equal(whole(path, LIKE)[0], STACK)


def test_the_variables_of_a_netcdf_file_are_found_by_name(tmp_path):
    wide = np.pad(STACK, [(0, 0), (0, 0), (0, 2)], "edge")
    path = netcdf(
        tmp_path / "a.nc",
        dict(zip(["RAIN", "x1", "slope", "elevation"], wide[[2, 0, 1, 0]], strict=True)),
    )
    assert_array_equal(whole(path, LIKE)[0], wide)


def test_names_that_differ_only_in_their_marks_stay_apart(tmp_path):
    layers = {"ph_0_5": LAYERS["rain"], "ph_05": LAYERS["slope"], "clay.mean": LAYERS["elevation"]}
    paths = files(tmp_path, layers=layers)
    paths[2] = paths[2].rename(tmp_path / "clay-mean.tif")
    assert_array_equal(whole(paths[::-1], table_of(layers))[0], STACK[::-1])


@pytest.mark.parametrize("other", ["elevation_error", "elevation_north", "height"])
def test_a_missing_layer_is_named_and_never_replaced(tmp_path, other):
    paths = files(tmp_path)
    paths[0] = paths[0].rename(tmp_path / f"{other}.tif")
    with pytest.raises(InputError, match="no layer called elevation, which the model needs"):
        whole(paths, LIKE)
    assert_array_equal(whole(paths, LIKE, bands=[1, 2, 3])[0], STACK)


def test_two_layers_of_one_name_are_refused(tmp_path):
    paths = files(tmp_path)
    with pytest.raises(InputError, match="several"):
        whole([*paths, write(tmp_path / "rain.tiff", LAYERS["slope"])], LIKE)
    path = write(tmp_path / "all.tif", STACK[[0, 1, 2, 0]], names=[*LAYERS, "rain"])
    with pytest.raises(InputError, match="several layers called 'rain'"):
        whole(path, LIKE)


def test_bands_without_names_are_taken_only_for_columns_that_count_them(tmp_path):
    path = write(tmp_path / "stack.tif", STACK)
    with pytest.raises(InputError, match="3 bands without a name"):
        whole(path, LIKE)
    for pattern in ("b{}", "SAMPLE_{}", "stack_{}"):
        like = table_of({pattern.format(number): STACK[number - 1] for number in (3, 1, 2)})
        assert_array_equal(whole(path, like)[0], STACK[[2, 0, 1]])
    with pytest.raises(InputError, match="no layer called B2, B3"):
        whole(path, table_of({"B2": STACK[0], "B3": STACK[1]}))


def test_tiles_of_some_layers_are_joined_by_name(tmp_path):
    west = files(tmp_path, "{}_west.tif", {"slope": LAYERS["slope"][..., :24]})
    east = {"slope": LAYERS["slope"][..., 24:]}
    east = files(tmp_path, "{}_east.tif", east, transform=north_up(west=WEST + 240))
    rest = files(tmp_path, layers={name: LAYERS[name] for name in ("rain", "elevation")})
    assert_array_equal(whole([*east, *rest, *west], LIKE)[0], STACK)


def test_a_coarser_layer_keeps_the_values_of_its_cells_as_in_training(tmp_path):
    paths = files(tmp_path)
    write(paths[0], LAYERS["elevation"][:, :10, :12], transform=north_up(40))
    pixels, _ = whole(paths, LIKE)
    assert_array_equal(pixels[:1], coarse(LAYERS["elevation"][:, :10, :12]))
    with open_source(paths, {}) as source:
        interpolated = source.read(0, 0, 40, 48)
        keep_cell_values(source)
        assert_array_equal(source.read(0, 0, 40, 48), pixels)
    assert (interpolated != pixels).any()


@pytest.mark.parametrize(
    "transform",
    [
        north_up(15),  # some centres lie on the edges between its cells
        north_up(33, WEST - 47, NORTH + 12),
        north_up(25, WEST + 40, NORTH - 30),
        Affine(30, 0, WEST - 3, 0, 30, NORTH - 404),
    ],
)
def test_a_pixel_has_the_value_under_its_centre_in_any_window(tmp_path, transform):
    paths = files(tmp_path)
    write(paths[2], LAYERS["rain"][:, :30, :30], transform=transform)
    with open_source(paths, {}, LIKE) as source, rasterio.open(paths[2]) as layer:
        rows, columns = np.mgrid[: source.height, : source.width] + 0.501
        places = np.column_stack(source.transform @ (columns.ravel(), rows.ravel()))
        expected = np.reshape([*layer.sample(places)], rows.shape)
        assert_array_equal(source.read(0, 0, *rows.shape)[2], expected)
        assert_array_equal(source.read_once(7, 5, 20, 21)[2], expected[7:27, 5:26])


def geology_model(*names):
    categories = tuple(enumerate(names, 1))
    return table_of({"geology": np.resize([1, 2], 1920), **LAYERS}, geology=categories)


def geology(folder, names=None, codes=CODES):
    path = write(folder / "geology.tif", codes, transform=north_up(40))
    if names:
        with rasterio.open(path, "r+") as dataset:
            dataset.update_tags(classes=json.dumps(names))
    return [path, *files(folder)]


@pytest.mark.parametrize(
    ("categories", "names", "notice"),
    [
        (("G12", "G6"), None, "G12 is 12"),
        (("12", "6"), {2: "basalt", 6: "sand", 12: "chalk"}, "1 code that training did not"),
        (("chalk", "sand"), {2: "basalt", 6: "Sand", 12: "CHALK"}, "1 code that training did not"),
        (("chalk", "sand"), {6: "sand", 12: "chalk"}, "1 code that training did not"),
    ],
)
def test_a_layers_codes_become_the_models(tmp_path, categories, names, notice):
    pixels, source = whole(geology(tmp_path, names), geology_model(*categories))
    codes = coarse(CODES)[0]
    assert (pixels[0][codes == 12] == 1).all() and (pixels[0][codes == 6] == 2).all()
    assert (pixels[0][codes == 2] < 1).all() and said(source, notice)


def test_a_layer_whose_codes_cannot_be_told_is_refused(tmp_path):
    with pytest.raises(InputError, match="Name the layer's codes"):
        whole(geology(tmp_path), geology_model("chalk", "sand"))
    with pytest.raises(InputError, match="none of the 3 codes of geology"):
        whole(geology(tmp_path), geology_model("G101", "G102"))
    _, source = whole(geology(tmp_path, codes=CODES * 0 + 7), geology_model("G1", "G2"))
    assert "100" in warnings_of(source)[0]


def test_a_model_of_named_layers_takes_their_codes_without_the_names(tmp_path):
    paths = geology(tmp_path, {2: "basalt", 6: "sand", 12: "chalk"})
    like = trained_on(paths, 1).model_copy(update={"tabular": True})
    assert_array_equal(whole(geology(tmp_path), like)[0][:1], coarse(CODES))


@pytest.mark.parametrize(
    ("trained", "mapped", "words"),
    [
        (1, 1 / 0.3048, "feet where the model has metres"),
        (1, 5.5, "check the units"),
        (1 / 200, 20, "check the units"),
    ],
)
def test_another_range_is_warned_of_and_never_converted(tmp_path, trained, mapped, words):
    like = table_of(LAYERS | {"elevation": LAYERS["elevation"] * trained})
    layers = LAYERS | {"elevation": LAYERS["elevation"] * mapped}
    pixels, source = whole(files(tmp_path, layers=layers), like)
    assert_array_equal(pixels[:1], layers["elevation"])
    assert words in warnings_of(source)[0]


def test_a_variable_that_fits_only_in_another_unit_is_refused(tmp_path):
    layers = LAYERS | {"elevation": LAYERS["elevation"] * 100}
    with pytest.raises(InputError, match=r"elevation runs from .* times 100\."):
        whole(files(tmp_path, layers=layers), LIKE)


def test_a_table_of_stored_numbers_maps_a_layer_that_declares_their_scale(tmp_path):
    paths = files(tmp_path)
    with rasterio.open(paths[2], "r+") as dataset:
        dataset.scales = [0.1]
    assert_allclose(whole(paths, LIKE)[0], STACK, rtol=1e-6)


def test_a_layer_gets_the_offset_that_brought_its_column_near_zero(tmp_path):
    bands = (*LIKE.bands[:2], LIKE.bands[2].model_copy(update={"offset": -(2.0**20)}))
    paths = files(tmp_path, layers=LAYERS | {"rain": LAYERS["rain"] + 2**20})
    pixels, source = whole(paths, LIKE.model_copy(update={"bands": bands}))
    assert_allclose(pixels, STACK, atol=0.1)
    assert not warnings_of(source)


def test_a_sensors_bands_are_found_by_what_they_measure_and_converted(tmp_path):
    reflectance = RANDOM.uniform(0.02, 0.4, (4, 40, 48)).astype("float32")
    counts = dict(zip(["B2", "B3", "B4", "B8"], reflectance * 10_000, strict=True))
    like = table_of(counts | {"elevation": LAYERS["elevation"]})
    path = write(tmp_path / "scene.tif", reflectance[::-1], names=["nir", "red", "green", "blue"])
    pixels, source = whole([*files(tmp_path), path], like)
    assert_allclose(pixels, [*counts.values(), STACK[0]], rtol=1e-5)
    assert said(source, "stored times 10,000") and not warnings_of(source)

    rows = np.column_stack([each.ravel() for each in (*reflectance, STACK[0])])
    converted, notices = rows_in_units_of(like, rows, "rows.csv")
    assert_allclose(converted, pixels.reshape(5, -1).T, rtol=1e-5)
    assert len(notices) == 1


def product_model(**columns):
    return table_of({name: np.resize(values, 999) for name, values in columns.items()})


@pytest.mark.parametrize("brighter", [0, 700])
def test_harmonised_counts_get_no_offset_although_the_samples_are_brighter(tmp_path, brighter):
    product, names = safe(tmp_path, suffix=".tif"), {"B2": "B02", "B4": "B04", "B8": "B08"}
    like = product_model(
        **{name: [counts(b), counts(b) + 2 * brighter] for name, b in names.items()}
    )
    pixels, _ = whole(product, like)
    assert_allclose(pixels[:, 4:], [counts(band)[4:] for band in names.values()], rtol=1e-5)


def test_a_landsats_columns_map_its_product_and_other_columns_do_not(tmp_path):
    numbers = {f"SR_B{number}": landsat_numbers(number) for number in (2, 3, 4, 5)}
    product = landsat(tmp_path / "scene")
    pixels, _ = whole(list(product.iterdir()), product_model(**numbers))
    assert_allclose(pixels[:, 3:, :-1], np.stack([*numbers.values()])[:, 3:, :-1], rtol=1e-5)
    with pytest.raises(InputError, match="no layer called a, c, d"):
        whole(list(product.iterdir()), product_model(**dict.fromkeys("acdefhi", STACK)))


def test_the_grid_is_that_of_training_on_the_folder(tmp_path):
    paths = files(tmp_path)[::-1]
    write(paths[0], LAYERS["rain"], transform=north_up(west=WEST + 3))
    assert whole(paths, LIKE)[1].grid == whole(paths)[1].grid


def test_a_few_rows_may_hold_any_values():
    rows = np.array([[40_000, 0, np.nan]], "float32")
    converted, notices = rows_in_units_of(LIKE, rows, "rows.csv")
    assert_array_equal(converted, rows)
    assert not notices


def test_stored_temperatures_are_converted_although_some_samples_are_of_cloud(tmp_path):
    stored = RANDOM.uniform(44_000, 47_000, (1, 40, 48)).round().astype("float32")
    sampled = np.where(
        RANDOM.random(stored.shape) < 0.7, stored * RANDOM.random(stored.shape), stored
    )
    sampled[0, :8] = 47_500
    with rasterio.open(path := write(tmp_path / "thermal.tif", stored), "r+") as dataset:
        dataset.scales, dataset.offsets = [0.00341802], [149.0]
    assert_allclose(whole([path], table_of({"thermal": sampled}))[0], stored, rtol=1e-4)
