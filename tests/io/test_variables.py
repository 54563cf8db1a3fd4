import pickle

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_array_equal
from scipy.io import netcdf_file

from rarescene.errors import InputError
from rarescene.imagery import Band
from rarescene.io.source import open_source
from tests.pixel_files import NORTH, UTM, WEST, noise, said, trained_on, whole, write

PIXELS = noise(4, dtype="float32")
LAYERS = dict(zip(("red", "nir", "height"), PIXELS, strict=False))


def netcdf(path, layers, days=None):
    with netcdf_file(path, "w") as file:
        if days:
            file.createDimension("time", len(days))
            file.createVariable("time", "i", ["time"])[:] = days
            file.variables["time"].units = "days since 2020-01-01"
        axes = {"y": NORTH - 10 * np.arange(0.5, 40), "x": WEST + 10 * np.arange(0.5, 50)}
        for axis, centres in axes.items():
            file.createDimension(axis, len(centres))
            variable = file.createVariable(axis, "d", [axis])
            variable[:], variable.units = centres, "m"
            variable.standard_name = f"projection_{axis}_coordinate"
        file.createDimension("ends", 2)
        file.createVariable("x_bnds", "d", ["x", "ends"])[:] = 0
        file.createVariable("crs", "i", []).crs_wkt = rasterio.CRS.from_string(UTM).to_wkt()
        for name, values in layers.items():
            variable = file.createVariable(name, "f", ["time", "y", "x"][-values.ndim :])
            variable[:], variable.grid_mapping = values, "crs"
    return path


def parts(path, *names):
    return [f'NETCDF:"{path}":{name}' for name in names]


def test_variables_are_matched_by_name(tmp_path):
    path = netcdf(tmp_path / "a.nc", LAYERS)
    like = trained_on(parts(path, "red", "nir", "height"))
    assert like.band_names == ("red", "nir", "height")
    tiff = write(tmp_path / "b.tif", PIXELS[2::-1], names=["height", "NIR", "Red"])
    for given in (parts(path, "height", "red", "nir"), path, tiff):
        assert_array_equal(whole(given, like)[0], PIXELS[:3])
    other = netcdf(tmp_path / "c.nc", dict(zip("abc", PIXELS, strict=False)))
    with pytest.raises(InputError, match="red, nir, height are missing"):
        whole(other, like)


def test_bounds_and_quality_are_left_out_unless_asked_for(tmp_path):
    path = netcdf(tmp_path / "a.nc", {"pixel_qa": PIXELS[3], **LAYERS})
    pixels, raster = whole(path)
    assert_array_equal(pixels, np.stack([LAYERS[name] for name in raster.band_names]))
    assert len(pixels) == 3 and said(raster, "variables: pixel_qa") and said(raster, "grid: x_bnds")
    like = trained_on(path, bands=["pixel_qa", "red"])
    assert_array_equal(whole(path, like)[0], PIXELS[[3, 0]])


def test_the_same_variables_in_two_files_stay_apart(tmp_path):
    may = netcdf(tmp_path / "may.nc", {"red": PIXELS[0], "nir": PIXELS[1]})
    june = netcdf(tmp_path / "june.nc", {"nir": PIXELS[3], "red": PIXELS[2]})
    like = trained_on([*parts(may, "red", "nir"), *parts(june, "red", "nir")])
    assert_array_equal(whole([june, may], like)[0], PIXELS)


def test_a_time_step_matches_only_itself(tmp_path):
    series = {"red": PIXELS[:2], "nir": PIXELS[2:]}
    path = netcdf(tmp_path / "a.nc", series, days=[0, 31])
    like = trained_on(parts(path, "red", "nir"))
    assert like.band_names == ("red time=0", "red time=31", "nir time=0", "nir time=31")
    pixels, raster = whole(path, like)
    assert_array_equal(pixels, PIXELS)
    assert said(raster, "time dimension")
    with pytest.raises(InputError, match="missing"):
        whole(netcdf(tmp_path / "b.nc", series, days=[180, 210]), like)


@pytest.mark.parametrize(("days", "names"), [(None, [""] * 2), ([0, 31], [" 1", " 2"] * 2)])
def test_a_model_that_named_variables_after_their_file_reads_them_in_order(tmp_path, days, names):
    series = {"red": PIXELS[:2], "nir": PIXELS[2:]} if days else LAYERS
    given = parts(netcdf(tmp_path / "a.nc", series, days), "red", "nir")
    bands = tuple(Band(name=f"{tmp_path.name} a{name}") for name in names)
    like = trained_on(given).model_copy(update={"bands": bands, "as_stored": True})
    pixels, raster = whole(given, like)
    assert_array_equal(pixels, PIXELS[: len(names)])
    assert said(raster, "Give them in the order of training")


def test_a_zarr_store_of_arrays(tmp_path):
    for name, values in LAYERS.items():
        options = {"array_name": name} | ({"append_subdataset": True} if name != "red" else {})
        tiff = write(tmp_path / "band.tif", values[None])
        rasterio.shutil.copy(tiff, tmp_path / "a.zarr", driver="Zarr", **options)
    pixels, _ = whole(tmp_path / "a.zarr", bands=list(LAYERS))
    assert_array_equal(pixels, PIXELS[:3])


@pytest.mark.parametrize("path", ["a.nc", "NETCDF:a.nc:red"])
def test_a_worker_in_another_folder_finds_a_relative_path(tmp_path, monkeypatch, path):
    netcdf(tmp_path / "a.nc", LAYERS)
    monkeypatch.chdir(tmp_path)
    with open_source([path], {}) as raster:
        sent = pickle.dumps(raster)
    monkeypatch.chdir(tmp_path.parent)
    with pickle.loads(sent) as raster:
        assert_array_equal(raster.read(0, 0, 40, 50)[0], LAYERS["red"])
