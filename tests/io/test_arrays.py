"""xarray objects are read as their files are."""

import gc
import pickle

import cloudpickle
import dask.array
import numpy as np
import pandas as pd
import pytest
import rasterio
import rioxarray
import xarray as xr
from affine import Affine

from rarescene.errors import InputError
from rarescene.io.memory import chunks
from rarescene.io.memory.stand_ins import stand_in_at
from rarescene.io.source import open_source
from rarescene.pipeline.memory_inputs import takes_objects
from tests.pixel_files import NORTH, UTM, WEST, noise, north_up, write

NAMES = ["blue", "green", "red", "nir"]
DATES = pd.date_range("2021-03-01", periods=5, freq="20D")


@takes_objects
def opened(*data, like=None, **options):
    with open_source(data, options, like) as source:
        source.pixels = source.read(0, 0, source.height, source.width)
        source.imagery = like or source.describe(3, options.get("rgb"))
        return source


def assert_alike(memory, file):
    assert memory.grid == file.grid
    assert memory.imagery == file.imagery
    np.testing.assert_array_equal(memory.pixels, file.pixels)


def array_of(pixels, names=None, size=10, **attrs):
    """As `write` would store the pixels."""
    *_, height, width = pixels.shape
    coords = {
        "y": NORTH - size * (np.arange(height) + 0.5),
        "x": WEST + size * (np.arange(width) + 0.5),
    }
    dims = ("time", "band", "y", "x")[-pixels.ndim :]
    coords |= {"band": names} if names else {}
    coords |= {"time": DATES[: len(pixels)]} if pixels.ndim == 4 else {}
    return xr.DataArray(pixels, coords, dims, attrs=attrs).rio.write_crs(UTM)


@pytest.fixture
def scene(tmp_path):
    pixels = noise(4, dtype="uint16", high=3000)
    pixels[:, 5:9, 7:20] = 0
    write(tmp_path / "scene.tif", pixels, names=NAMES, nodata=0)
    with rasterio.open(tmp_path / "scene.tif", "r+") as file:
        file.scales, file.offsets = [0.0001] * 4, [-0.1] * 4
    return tmp_path / "scene.tif"


@pytest.mark.parametrize("chunked", [None, {"band": 3, "y": 16, "x": 13}])
@pytest.mark.parametrize("decoding", [{}, {"masked": True}, {"mask_and_scale": True}])
def test_an_array_from_rioxarray_is_read_as_its_file(scene, decoding, chunked):
    array = rioxarray.open_rasterio(scene, chunks=chunked, **decoding)
    assert_alike(opened(array), opened(scene))


def test_dimensions_may_come_in_any_order_and_either_direction(scene):
    array = rioxarray.open_rasterio(scene).load().drop_encoding()
    backwards = array.sortby("y").isel(x=slice(None, None, -1)).transpose("x", "band", "y")
    for each in (backwards, backwards.chunk(7), backwards.rename(x="lon", y="lat")):
        assert_alike(opened(each), opened(scene))


@pytest.mark.parametrize("knows_its_file", [True, False])
def test_a_subset_has_its_own_place_and_names(scene, knows_its_file):
    array = (
        rioxarray.open_rasterio(scene).sel(band=[4, 1, 3]).isel(y=slice(3, 30), x=slice(10, 40, 2))
    )
    part = opened(array if knows_its_file else array.drop_encoding())
    assert part.band_names == ("nir", "blue", "red")
    assert part.transform == Affine(20, 0, WEST + 95, 0, -10, NORTH - 30)
    np.testing.assert_array_equal(part.pixels, opened(scene).pixels[[3, 0, 2], 3:30, 10:40:2])


def test_a_scale_that_the_user_has_applied_is_not_applied_again(scene):
    array = rioxarray.open_rasterio(scene, masked=True)
    with xr.set_options(keep_attrs=True):
        reflectance = array * 0.0001 - 0.1
    np.testing.assert_allclose(opened(reflectance).pixels, opened(scene).pixels, atol=1e-6)


def test_values_that_no_longer_fit_the_encoding_are_kept(tmp_path):
    path = write(tmp_path / "a.tif", noise(2, dtype="int16"), nodata=-1)
    array = rioxarray.open_rasterio(path, masked=True).load()
    array.values[0, 0, 0] = 0.25
    assert opened(array).pixels[0, 0, 0] == 0.25
    with pytest.raises(InputError, match=r"^The DataArray given as data .* drop_encoding"):
        opened(array.chunk(10))


@pytest.mark.parametrize("masked", [False, True])
def test_alpha_is_a_mask(tmp_path, masked):
    pixels = np.concatenate([noise(), np.full((1, 40, 50), 255, "uint8")])
    pixels[3, 10:20, 10:20] = 0
    path = write(tmp_path / "a.tif", pixels, tags=["red", "green", "blue", "alpha"])
    assert_alike(opened(rioxarray.open_rasterio(path, masked=masked)), opened(path))
    assert_alike(opened(array_of(pixels)), opened(path))


@pytest.mark.parametrize(
    "transform", [north_up() @ Affine.rotation(20), Affine(10, 0, 5, 0, 10, 7)]
)
def test_a_rotated_or_south_up_grid_stays(tmp_path, transform):
    path = write(tmp_path / "a.tif", noise(), transform=transform)
    array = rioxarray.open_rasterio(path)
    assert_alike(opened(array), opened(path))
    part = opened(array.isel(x=slice(5, None), y=slice(2, None)))
    assert part.transform == transform @ Affine.translation(5, 2)


def test_fill_masks_and_choices_of_bands_act(tmp_path):
    pixels, clouds = noise(4, dtype="uint16", high=3000) + 1000, noise(1, 20, 25, high=9) == 1
    pixels[:, :, :12] = 0
    path = write(tmp_path / "a.tif", pixels, names=NAMES)
    mask = write(tmp_path / "m.tif", clouds.astype("uint8"), transform=north_up(20))
    options = {"bands": ["nir", "red", 2], "rgb": ["nir", "red", "green"]}
    memory = opened(array_of(pixels, NAMES), mask=array_of(clouds[0], size=20), **options)
    assert_alike(memory, opened(path, mask=mask, **options))
    assert np.isnan(memory.pixels[:, :, :12]).all()


def test_an_array_gets_a_models_bands_and_pixel_size(tmp_path, scene):
    pixels = noise(4, 80, 100, "float32") / 1000
    path = write(tmp_path / "fine.tif", pixels, names=NAMES[::-1], transform=north_up(5))
    like = opened(scene).imagery
    memory = opened(array_of(pixels, NAMES[::-1], size=5), like=like)
    assert memory.pixels.shape == (4, 40, 50)
    assert_alike(memory, opened(path, like=like))


def test_arrays_on_other_grids_are_layers_and_flags_are_categories(tmp_path):
    height, rock = noise(1, dtype="float32"), noise(1, 10, 13, high=4)
    paths = [
        write(tmp_path / "height.tif", height),
        write(tmp_path / "rock.tif", rock, transform=north_up(40)),
    ]
    arrays = [array_of(height[0]).rename("height"), array_of(rock[0], size=40).rename("rock")]
    assert_alike(opened(arrays, categorical=["rock"]), opened(*paths, categorical=["rock"]))
    flags = {"flag_values": np.array([1, 2, 3]), "flag_meanings": "sand clay loam"}
    mixed = opened(paths[0], arrays[1].assign_attrs(flags))
    assert mixed.bands[1].categories == ((1, "sand"), (2, "clay"), (3, "loam"))


def test_a_part_of_joined_arrays_is_not_named_after_the_first_file(tmp_path):
    paths = [write(tmp_path / f"B{n}.tif", noise(1, seed=n)) for n in (2, 3)]
    joined = xr.concat([rioxarray.open_rasterio(path) for path in paths], "band")
    assert opened(joined.isel(band=0)).bands[0].common_name == opened(paths[0]).bands[0].common_name
    assert "B2" in opened(joined.isel(band=0)).file_bands[0].aliases
    assert "B2" not in opened(joined.isel(band=1)).file_bands[0].aliases


def test_a_dataset_is_read_as_its_store(tmp_path):
    dataset = array_of(noise(4, dtype="float32") / 1000, NAMES).to_dataset("band").sortby("y")
    dataset["qa"] = dataset["red"] * 0
    packing = {"dtype": "int16", "scale_factor": 0.001, "_FillValue": -1}
    store = tmp_path / "cube.zarr"
    dataset.to_zarr(
        store, encoding=dict.fromkeys(NAMES, packing), consolidated=False, zarr_format=2
    )
    memory = opened(xr.open_zarr(store, consolidated=False), bands=NAMES)
    assert_alike(memory, opened(store, bands=NAMES))
    assert any(text.startswith("Left out of the Dataset given as data") for text in memory.notices)


def test_numbered_variables_are_the_bands_of_one_raster(scene):
    assert_alike(opened(rioxarray.open_rasterio(scene, band_as_variable=True)), opened(scene))


@pytest.fixture
def series(tmp_path):
    pixels = noise(15, dtype="uint16", high=3000).reshape(5, 3, 40, 50)
    pixels[:, 2] = 4
    pixels[1, 2, :9], pixels[3, 2, :, :9] = 9, 3  # cloud and shadow
    names = ["red", "nir", "SCL"]
    paths = [
        write(tmp_path / f"{day.date()}.tif", own, names=names)
        for day, own in zip(DATES, pixels, strict=True)
    ]
    return array_of(pixels, names), paths


def test_a_time_dimension_makes_a_series_with_its_own_masks(series):
    cube, paths = series
    file = opened(*paths)
    assert file.imagery.season and len(file.bands) == 10
    as_text = cube.assign_coords(time=DATES.strftime("%Y-%m-%d"))
    dates = [cube.isel(time=at) for at in range(5)]
    for each in (
        cube,
        cube.transpose("band", ...).chunk(2),
        as_text,
        dates,
        cube.to_dataset("band"),
    ):
        assert_alike(opened(each), file)


def test_unsorted_and_repeated_dates_are_one_series(series):
    cube = series[0].isel(band=0, drop=True).isel(time=[4, 0, 0, 1, 2, 3])
    np.testing.assert_array_equal(
        opened(cube).pixels, opened(series[0][:, 0].drop_vars("band")).pixels
    )


def test_one_step_of_time_is_no_series(series):
    cube, paths = series
    assert_alike(opened(cube.isel(time=[0])), opened(paths[0]))


def test_stackstac_gives_corners_and_a_crs_among_the_attributes():
    pixels = noise(2, dtype="float64")
    attrs = {"spec": object(), "crs": UTM, "transform": north_up()}
    centres = array_of(pixels, ["red", "nir"]).drop_vars("spatial_ref").assign_attrs(attrs)
    corners = centres.assign_coords(x=centres.x - 5, y=centres.y + 5)
    for each in (centres, corners):
        part = opened(each.rename("stackstac-" + "0a" * 16).isel(x=slice(3, None)))
        assert (part.crs, part.transform) == (UTM, north_up(west=WEST + 30))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (
            lambda a: a.isel(x=[0, 1, 2, 9]),
            "coordinates x of the DataArray given as data are not even",
        ),
        (lambda a: a.sel(y=slice(0, NORTH)), "dimension y is empty"),
        (lambda a: xr.DataArray(a.values), "^The DataArray given as data has the dimensions dim_0"),
        (lambda a: a.expand_dims(depth=2), "one of bands and one of time"),
        (lambda a: a * 1j, "complex"),
        (lambda a: a.expand_dims(time=["spring", "fall"]), "no dates"),
        (lambda a: a.values, r"numpy.ndarray, .* xarray.DataArray\(values"),
    ],
)
def test_what_is_no_raster_is_refused_with_the_fix(change, words):
    with pytest.raises(InputError, match=words):
        opened(change(array_of(noise())))


def test_the_overview_of_a_large_array_computes_a_lattice_of_chunks(monkeypatch):
    computed = []

    def block(block_id=None):
        computed.append(block_id)
        return np.full((8, 8), block_id[0] + 1, np.float32)

    lazy = dask.array.map_blocks(block, chunks=((8,) * 60,) * 2, meta=np.empty((0, 0), np.float32))

    @takes_objects
    def overview(*data):
        with open_source(data, {"nodata": np.nan}) as source:
            computed.clear()
            return source.overview(120).pixels

    monkeypatch.setattr(chunks, "_LEAST_CACHE", 2**16)
    rows = overview(array_of(lazy))[0, :, 0]
    assert len(computed) <= 144
    assert np.abs(rows - (np.arange(120) // 2 + 1)).max() <= 3


def test_a_pickled_source_brings_its_array(scene):
    source = opened(rioxarray.open_rasterio(scene, chunks=16))
    stored, pixels, path = cloudpickle.dumps(source), source.pixels, source.arrays[0].path
    del source
    gc.collect()
    assert stand_in_at(path) is None
    # On a worker, asking the cluster for chunks would block the threads that have to compute them.
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("the cluster was asked")):
        np.testing.assert_array_equal(pickle.loads(stored).read(0, 0, 40, 50), pixels)
