"""Dated files in many forms give the same series, and other files give none."""

import base64
import json
import pickle
import shutil
import struct
from datetime import date, timedelta

import numpy as np
import pytest
import rasterio.shutil
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import netcdf_file

from rarescene.errors import InputError
from rarescene.io.archives.paths import on_disk, removing_copies
from rarescene.io.series import series_reader
from rarescene.io.series.source import SeriesSource
from rarescene.io.source import open_source
from tests import product_files
from tests.io.test_variables import netcdf
from tests.pixel_files import NORTH, UTM, WEST, noise, north_up, said, trained_on, whole, write

DATES = [date(2020, 11, 20) + timedelta(16 * step) for step in range(6)]
BANDS = ("red", "nir")
CUBE = noise(12, dtype="float32").reshape(6, 2, 40, 50)
STACK = CUBE.reshape(12, 40, 50)
CLOUD = np.zeros((1, 40, 50), "uint8")
CLOUD[:, :10] = 1
FILLED = CUBE.copy()  # with that cloud on the third date
FILLED[2, :, :10] = (CUBE[1, :, :10] + CUBE[3, :, :10]) / 2
FILLED = FILLED.reshape(STACK.shape)


def by_date(folder, cube=CUBE, dates=DATES, form="s2_%Y-%m-%d.tif", names=BANDS, **profile):
    folder.mkdir(exist_ok=True)
    pairs = zip(dates, cube, strict=False)
    return [write(folder / day.strftime(form), own, names=names, **profile) for day, own in pairs]


def by_band(folder, cube=CUBE, form="{}_%Y%m%d.tif", bands=BANDS):
    return [
        path
        for at, band in enumerate(bands)
        for path in by_date(folder, cube[:, at : at + 1], form=form.format(band), names=None)
    ]


def masks(folder, form="clouds_%Y%j.tif", clear=0, cloud=1):
    flags = [np.where(CLOUD * (day == DATES[2]), cloud, clear).astype("uint16") for day in DATES]
    return by_date(folder, flags, form=form.replace("%Y%j", "A%Y%j"), names=None)


def in_folders(folder):
    for day, values in zip(DATES, CUBE, strict=True):
        (folder / str(day)).mkdir()
        for band, own in zip(BANDS, values, strict=True):
            yield write(folder / str(day) / f"{band}.tif", own[None])


def in_tiles(folder):
    east = north_up(west=WEST + 300)
    later = [day + timedelta(at % 2) for at, day in enumerate(DATES[:-1])] + DATES[-1:]
    return by_date(folder, CUBE[..., :30], form="west_%Y%m%d.tif") + by_date(
        folder, CUBE[..., 30:], later, "east_%Y%m%d.tif", transform=east
    )


def in_one_file(folder, form):
    names = [day.strftime(form).format(band, at) for at, day in enumerate(DATES) for band in BANDS]
    return [write(folder / "export.tif", STACK, names=names)]


def in_netcdf(folder, **others):
    layers = dict(zip(BANDS, CUBE.swapaxes(0, 1), strict=True)) | others
    return [netcdf(folder / "a.nc", layers, [(day - date(2020, 1, 1)).days for day in DATES])]


def in_netcdfs(folder):
    with rasterio.Env():
        for band in BANDS:
            variable = f'NETCDF:"{in_netcdf(folder)[0]}":{band}'
            rasterio.shutil.copy(variable, folder / f"{band}.nc", driver="netCDF")
    return [folder / f"{band}.nc" for band in BANDS]


FORMS = {
    "by date": by_date,
    "by band": by_band,
    "in any order": lambda folder: by_date(folder)[::-1],
    "bands swapped on a date": lambda folder: [
        *by_date(folder)[1:],
        *by_date(folder, CUBE[:1, ::-1], names=BANDS[::-1]),
    ],
    "folders": lambda folder: list(in_folders(folder)),
    "tiles with their own dates": in_tiles,
    "described bands": lambda folder: in_one_file(folder, "{}_%Y_%m_%d"),
    "toBands": lambda folder: in_one_file(folder, "%Y%m%dT101031_%Y%m%dT10{1}000_T33TVM_{0}"),
    "netCDF": in_netcdf,
    "a netCDF for each band": in_netcdfs,
}


@pytest.fixture(scope="module")
def like(tmp_path_factory):
    return trained_on(by_date(tmp_path_factory.mktemp("series")), chip_size=3)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_series(form, like, tmp_path):
    paths = FORMS[form](tmp_path)
    assert_array_equal(whole(paths, like)[0], STACK)
    imagery = trained_on(paths, bands=BANDS)
    assert [band.common_name for band in imagery.dated_bands] == list(BANDS)
    assert imagery.season.start == DATES[0]
    assert form == "tiles with their own dates" or imagery.season == like.season


def test_one_notice_says_dates_bands_and_season(tmp_path):
    notice = whole(by_date(tmp_path))[1].notices[0]
    assert "red, nir on 6 dates from 2020-11-20 to 2021-02-08" in notice
    assert "6 steps of 16 days from 20 November 2020" in notice


def test_other_files_are_no_series(like, tmp_path):
    pixels, three = whole(by_date(tmp_path / "change", CUBE[:3]))
    assert not isinstance(three, SeriesSource)
    assert_array_equal(pixels, STACK[:6])
    flights = [
        write(tmp_path / f"flight_{day}.tif", own, transform=north_up(west=WEST + 400 * at))
        for at, (day, own) in enumerate(zip(DATES, CUBE, strict=True))
    ]
    assert whole(flights)[0].shape == (2, 40, 250)
    with pytest.raises(InputError, match="model is of a time series"):
        whole(write(tmp_path / "stack.tif", STACK), like)


def test_a_model_without_a_season_reads_dates_as_a_stack(tmp_path):
    like = trained_on(write(tmp_path / "stack.tif", STACK))
    cube = CUBE.copy()
    cube[2, :, :10] = np.nan
    pixels, _ = whole(by_date(tmp_path, cube, names=None), like)
    assert np.isnan(pixels[:, :10]).all()
    assert_array_equal(pixels[:, 10:], STACK[:, 10:])


def test_unclear_dates_are_refused_only_in_a_series(tmp_path):
    firsts = [date(2020, month, 1) for month in range(3, 9)]
    paths = by_date(tmp_path, dates=firsts, form="ndvi_%d-%m-%Y.tif")
    with pytest.raises(InputError, match="day or the month first"):
        whole(paths)
    assert len(whole(paths[:2])[0]) == 4
    typo = write(tmp_path / "s2_2021-02-30.tif", CUBE[0])
    with pytest.raises(InputError, match="no valid date"):
        whole([*by_date(tmp_path), typo])


def test_a_model_takes_its_season_from_the_last_year_that_covers_it(like, tmp_path):
    later = [day.replace(year=day.year + 1) for day in DATES]
    paths = by_date(tmp_path, CUBE[::-1]) + by_date(tmp_path, dates=later)
    pixels, raster = whole(paths, like)
    assert_array_equal(pixels, STACK)
    assert said(raster, "from 20 November 2021") and said(raster, "6 dates outside")
    with raster.in_season(like.season, DATES[0]) as earlier:
        assert_array_equal(earlier.read(0, 0, 40, 50), CUBE[::-1].reshape(STACK.shape))
    assert said(whole(paths)[1], "one series of several years")
    with pytest.raises(InputError, match="of the model's season"):
        whole(paths[:2], like)


@pytest.mark.parametrize("name", ["elevation.tif", "dem_2011-02-03.tif"])
def test_undated_layers_follow_the_last_step(name, like, tmp_path):
    heights = noise(1, dtype="float32", seed=1)
    heights[0, 0, 0] = np.nan
    paths = [write(tmp_path / name, heights), *by_date(tmp_path)]
    pixels, raster = whole(paths, trained_on(paths))
    assert np.isnan(pixels[:, 0, 0]).all() and raster.bands[-1].date is None
    assert_array_equal(pixels[:, 1:], np.vstack([STACK, heights])[:, 1:])
    assert_array_equal(whole(paths, like)[0], STACK)
    with pytest.raises(InputError, match="missing"):
        whole(paths[1:], trained_on(paths))


def test_an_undated_layer_may_be_categorical_and_a_dated_one_not(tmp_path):
    paths = [*by_date(tmp_path), write(tmp_path / "soil.tif", CLOUD + 3)]
    assert trained_on(paths, categorical=["soil"]).bands[-1].categories == ((3, None), (4, None))
    with pytest.raises(InputError, match="no undated layer"):
        trained_on(paths, categorical=["red"])


def test_a_lost_file_is_filled_in_with_a_warning(tmp_path):
    paths = by_band(tmp_path)
    pixels, raster = whole(paths[:2] + paths[3:], bands=BANDS)
    assert_allclose(pixels[4], (CUBE[1, 0] + CUBE[3, 0]) / 2)
    assert_array_equal(pixels[5], CUBE[2, 1])
    assert said(raster, "red is missing on 2020-12-22")


def test_layers_on_other_dates_are_other_bands(tmp_path):
    paths = by_date(tmp_path, CUBE[:, :1], form="era_rain_%Y%m%d.tif", names=None)
    dates = [day + timedelta(1) for day in DATES]
    paths += by_date(tmp_path, CUBE[:, 1:], dates, "era_heat_%Y%m%d.tif", names=None)
    assert [band.name for band in trained_on(paths).dated_bands] == ["rain", "heat"]


@pytest.mark.parametrize(("mark", "nodata"), [(0, None), (65535, None), (999, 999), (0, 0)])
def test_what_marks_a_cloud_is_filled_in(mark, nodata, tmp_path):
    cube = CUBE.astype("uint16")
    cube[2, :, :10] = mark
    assert_allclose(whole(by_date(tmp_path, cube, nodata=nodata))[0], FILLED)
    names = [f"{band}_{day}" for day in DATES for band in BANDS]
    one = write(tmp_path / "one.tif", cube.reshape(STACK.shape), names=names, nodata=nodata)
    assert_allclose(whole(one)[0], FILLED)


def test_a_date_on_another_scale_is_refused(tmp_path):
    paths = by_date(tmp_path, (CUBE * 20).astype("int16"))
    by_date(tmp_path, CUBE[:1] / 500)
    with pytest.raises(InputError, match="different scales"):
        whole(paths)


def test_values_times_ten_thousand_are_converted(tmp_path):
    like = trained_on(by_date(tmp_path / "a", CUBE / 500))
    pixels, raster = whole(by_date(tmp_path / "b", (CUBE * 20).astype("int16")), like)
    assert_allclose(pixels, STACK / 500, rtol=1e-6)
    assert said(raster, "times 10,000") and not said(raster, "shifted")


def test_masks_are_paired_by_date_and_none_may_lack(tmp_path):
    paths, flags = by_date(tmp_path / "s2"), masks(tmp_path / "masks")
    assert_allclose(whole(paths, mask=tmp_path / "masks")[0], FILLED)
    masks(tmp_path / "scl", "SCL_%Y%m%d.tif", clear=4, cloud=9)
    assert_allclose(whole(paths, mask=tmp_path / "scl")[0], FILLED)
    flags[4].unlink()
    with pytest.raises(InputError, match=r"is of 2021-01-23, but .* has no mask"):
        whole(paths, mask=tmp_path / "masks")


def test_a_mask_must_cover_its_date(tmp_path):
    paths, flags = by_date(tmp_path / "s2"), masks(tmp_path / "masks")
    write(flags[2], CLOUD[:, ::2, ::2], transform=north_up(20))
    assert_allclose(whole(paths, mask=tmp_path / "masks")[0], FILLED)
    write(flags[2], CLOUD[:, :20])
    with pytest.raises(InputError, match="covers only 50%"):
        whole(paths, mask=tmp_path / "masks")


def test_one_mask_serves_all_dates(tmp_path):
    pixels, _ = whole(by_date(tmp_path), mask=write(tmp_path / "water_2020-01-01.tif", CLOUD))
    assert np.isnan(pixels[:, :10]).all()
    assert_array_equal(pixels[:, 10:], STACK[:, 10:])


def test_masks_among_the_imagery_are_no_bands(tmp_path):
    paths = by_band(tmp_path / "a")
    scl = masks(tmp_path / "a", "SCL_%Y%m%d.tif", clear=4, cloud=9)
    assert_allclose(whole(paths + scl, bands=BANDS)[0], FILLED)
    assert_allclose(whole(paths + scl, bands=BANDS, mask=tmp_path / "a")[0], FILLED)
    assert_array_equal(whole(paths + scl, bands=BANDS, keep_clouds=True)[0], STACK)
    pixels, raster = whole(paths + masks(tmp_path / "a", "mask_%Y%m%d.tif"))
    assert len(pixels) == 12 and said(raster, "They mask nothing")
    assert len(whole(by_band(tmp_path / "b", form="{}_cloud_free_%Y%m%d.tif"))[0]) == 12


def test_quality_bands_within_files_mask_their_date(tmp_path):
    scl = np.stack([4 + 5 * CLOUD * (day == DATES[2]) for day in DATES]).astype("float32")
    paths = by_date(tmp_path, np.hstack([CUBE, scl]), names=(*BANDS, "SCL"))
    assert_allclose(whole(paths)[0], FILLED)
    assert_allclose(whole(in_netcdf(tmp_path, SCL=scl[:, 0]), bands=BANDS)[0], FILLED)


def test_chips_windows_and_copies_agree_with_few_files_open(tmp_path, monkeypatch):
    monkeypatch.setattr(series_reader, "_OPEN_FILES", 4)
    masks(tmp_path / "masks")
    with open_source(by_band(tmp_path), {"mask": tmp_path / "masks", "bands": BANDS}) as raster:
        origins = np.array([[-1, -1], [8, 20], [38, 48], [8, 20]])
        for _ in range(2):
            for at, chip in raster.read_chips(origins, 3):
                assert_array_equal(chip, raster.read(*origins[at], 3, 3))
        files = [file for reader in raster._reader.all for file in reader.files]
        assert sum(file._dataset is not None for file in files) == 3
        dates, clear = raster.clear_on_dates(np.array([[0, 0], [20, 0]]))
        assert dates == DATES and np.argwhere(~clear).tolist() == [[2, 0]]
        with pickle.loads(pickle.dumps(raster)) as copy:
            assert_allclose(copy.overview().pixels, FILLED)


def landsat(folder, count, west=lambda at: 500_000):
    for at in range(count):
        name = product_files.LANDSAT.replace("20230715", f"2023{at + 3:02}15")
        yield product_files.landsat(folder / name, name, added=100 * at, west=west(at))


def test_products_are_a_series_a_stack_or_a_mosaic(tmp_path):
    products, options = list(landsat(tmp_path / "a", 4)), {"bands": ["red", "nir"]}
    one = whole(products[0], **options)[0]
    pixels, series = whole(products, trained_on(products, **options))
    assert isinstance(series, SeriesSource) and said(series, "QA_PIXEL masks")
    assert_allclose(pixels[[0, 1, 6, 7]], np.vstack([one, one + 300 * 2.75e-5]), atol=1e-6)

    like = trained_on(products[:2], **options)
    assert like.season is None
    assert_allclose(whole(products[2:], like)[0][2:], one + 300 * 2.75e-5, atol=1e-6)
    with pytest.raises(InputError, match="trained on 2 dates"):
        whole(products[:3], like)

    apart = list(landsat(tmp_path / "b", 4, lambda at: 500_000 + 1080 * at))
    assert whole(apart, **options)[0].shape == (2, 36, 144)


def zarr_store(path, times, units, dimensions=("time", "y", "x"), link="grid_mapping"):
    """A store as xarray writes it in version 2, with a single number that holds the CRS."""

    def array(name, values, dimensions, **attributes):
        (path / name).mkdir(parents=True)
        shape = {"shape": values.shape, "chunks": values.shape, "dtype": values.dtype.str}
        plain = dict.fromkeys(["compressor", "fill_value", "filters"])
        header = {"zarr_format": 2, "order": "C", **shape, **plain}
        (path / name / ".zarray").write_text(json.dumps(header))
        attributes["_ARRAY_DIMENSIONS"] = dimensions
        (path / name / ".zattrs").write_text(json.dumps(attributes))
        (path / name / (".".join("0" * values.ndim) or "0")).write_bytes(values.tobytes())

    array("time", np.array(times), ["time"], units=units)
    array("y", NORTH - 10 * np.arange(0.5, 40), ["y"])
    array("x", WEST + 10 * np.arange(0.5, 50), ["x"])
    array("spatial_ref", np.array(0), [], crs_wkt=rasterio.CRS.from_string(UTM).to_wkt())
    for band, values in zip(BANDS, CUBE.swapaxes(0, 1), strict=True):
        order = [("time", "y", "x").index(name) for name in dimensions]
        array(band, values.transpose(order), dimensions, **{link: "spatial_ref"})
    (path / ".zgroup").write_text('{"zarr_format": 2}')
    return path


@pytest.mark.parametrize(
    ("units", "first", "step"),
    [
        ("days since 2020-11-20 00:00:00", 0, 16),
        ("hours since 2020-11-19T18:00:00Z", 12.5, 16 * 24),
        ("seconds since 1970-1-1", 1_605_866_400, 16 * 86_400),
        ("nanoseconds since 2020-11-20 10:10:31.024", 0, 16 * 86_400 * 10**9),
    ],
)
def test_a_zarr_cube_has_its_dates_in_any_time_unit(units, first, step, like, tmp_path):
    store = zarr_store(tmp_path / "a.zarr", [first + step * at for at in range(6)], units)
    pixels, raster = whole(store, like)
    assert raster.dates == DATES
    assert_array_equal(pixels, STACK)


def test_band_files_keep_the_zeros_of_dark_water_and_lose_those_of_clouds(tmp_path):
    cube = np.hstack([CUBE, CUBE]).astype("uint16") + 2000
    cube[:, :, 25:35, 20:40] = np.array([300, 200, 100, 0])[:, None, None]
    cube[2, :, :10] = 0
    bands = ("blue", "green", "red", "nir")
    paths = [
        path
        for at, band in enumerate(bands)
        for path in by_date(
            tmp_path, cube[:, [at]], form=f"%Y%m%d_{band}.tif", names=None, nodata=0
        )
    ]
    pixels = whole(paths, bands=bands)[0].reshape(cube.shape)
    assert_array_equal(pixels[:, :, 10:], cube[:, :, 10:])
    assert_allclose(pixels[2, :, :10], (cube[1, :, :10] + cube[3, :, :10]) / 2)


@pytest.mark.parametrize("dimensions", [("time", "x", "y"), ("y", "x", "time")])
def test_a_cube_in_another_order_is_refused(dimensions, tmp_path):
    store = zarr_store(tmp_path / "a.zarr", range(6), "days since 2020-01-01", dimensions)
    with pytest.raises(InputError, match="do not end in y and x"):
        whole(store)


def test_two_images_of_a_day_are_joined_each_with_its_own_mask(like, tmp_path):
    paths = []
    for time, seen in (("101000", CLOUD), ("102000", 1 - CLOUD)):
        form = f"%Y%m%dT{time}_{{}}.tif"
        paths += by_band(tmp_path, np.where(seen, CUBE, 999), form)
        paths += by_date(tmp_path, [9 - 5 * seen] * 6, form=form.format("SCL"), names=None)
    assert_array_equal(whole(paths, like)[0], STACK)


def test_a_cube_keeps_its_crs_after_xarray_drops_the_grid_mapping(tmp_path):
    store = zarr_store(tmp_path / "a.zarr", range(6), "days since 2020-01-01", link="coordinates")
    assert whole(store)[1].grid.crs == UTM


def test_the_axes_of_odc_stac_place_a_netcdf(tmp_path):
    (path,) = in_netcdf(tmp_path)
    with netcdf_file(path, "a", mmap=False) as file:
        for axis in file.variables["x"], file.variables["y"]:
            axis.standard_name, axis.units, axis.crs = "none", "metre", UTM
        for band in BANDS:
            file.variables[band].grid_mapping = "none"
    assert whole(path)[1].grid.transform == north_up()


@pytest.mark.parametrize("added", [0, 1000])
def test_an_undeclared_offset_from_2022_gets_a_warning(added, tmp_path):
    dates = [date(2021, 12, 10) + timedelta(16 * step) for step in range(6)]
    cube = np.random.default_rng(0).integers(300, 900, CUBE.shape).astype("uint16")
    cube[3:] += added
    assert bool(said(whole(by_date(tmp_path, cube, dates))[1], "add 1000")) == bool(added)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_a_zarr_store_of_version_3_gives_the_series_of_version_2(dtype, tmp_path):
    old = zarr.open_group(
        zarr_store(tmp_path / "a.zarr", range(0, 96, 16), "days since 2020-01-01")
    )
    new = zarr.create_group(tmp_path / "b.zarr", zarr_format=3)
    for name, array in old.arrays():
        attributes, values, layout = dict(array.attrs), array[...], {}
        if array.ndim == 3:
            values = values.astype(dtype)
            array[...] = values
            values[2, :10], layout = -5, {"chunks": (2, 10, 25), "shards": (6, 20, 50)}
            as_text = base64.b64encode(struct.pack("<d", -5)).decode()
            attributes["_FillValue"] = as_text if dtype == "float32" else -5
        names = attributes.pop("_ARRAY_DIMENSIONS", None)
        new.create_array(name, data=values, dimension_names=names, attributes=attributes, **layout)

    expected = whole(tmp_path / "a.zarr")[0].reshape(CUBE.shape)
    expected[2, :, :10] = (expected[1, :, :10] + expected[3, :, :10]) / 2
    with removing_copies():
        found = whole(on_disk(tmp_path / "b.zarr"))[0]
    np.testing.assert_allclose(found.reshape(CUBE.shape), expected)

    next((tmp_path / "b.zarr/red/c").rglob("0/0/0")).write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"b\.zarr cannot be read"), removing_copies():
        on_disk(tmp_path / "b.zarr")


def test_a_zarr_dimension_of_unnamed_bands_is_refused(tmp_path):
    store = zarr_store(tmp_path / "a.zarr", range(6), "days since 2020-01-01")
    shutil.rmtree(store / "nir")
    header = json.loads((store / "red/.zarray").read_text())
    shape = {"shape": CUBE.shape, "chunks": CUBE.shape}
    (store / "red/.zarray").write_text(json.dumps(header | shape))
    (store / "red/.zattrs").write_text('{"_ARRAY_DIMENSIONS": ["time", "band", "y", "x"]}')
    (store / "red/0.0.0.0").write_bytes(CUBE.tobytes())
    with pytest.raises(InputError, match=r'to_dataset\("band"\)'):
        whole(store)
