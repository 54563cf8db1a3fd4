from contextlib import closing

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.windows import Window
from scipy.io import netcdf_file

from rarescene.errors import InputError
from rarescene.io.images.reader import survey_images
from rarescene.io.rasters.band_storage import BandStorage
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.source import open_source
from tests.pixel_files import WEST, noise, north_up, said, trained_on, whole, with_holes, write

COUNTS = noise(4, dtype="uint16", high=6000) - 1
REFLECTANCE = (COUNTS / 10_000).astype("float32")


def scaled(path, stored, scale, offset=0.0, **profile):
    with rasterio.open(write(path, stored, **profile), "r+") as dataset:
        dataset.scales = np.broadcast_to(scale, len(stored)).tolist()
        dataset.offsets = np.broadcast_to(offset, len(stored)).tolist()
    return path


def read_all(file):
    with closing(file):
        numbers = [band.number for band in file.bands]
        return file.read(numbers, Window(0, 0, file.width, file.height), (file.height, file.width))


@pytest.mark.parametrize(
    ("stored", "scale", "offset"),
    [
        (COUNTS, 1e-4, 0),
        (COUNTS + 1000, 1e-4, -0.1),
        (COUNTS.astype("int16") - 3000, 1e-4, 0.3),
        (COUNTS.astype("float32") * 4, 2.5e-5, 0),
        (COUNTS, float(np.float32(1e-4)), 0),
    ],
)
def test_every_storage_gives_the_same_float32(tmp_path, stored, scale, offset):
    path = scaled(tmp_path / "a.tif", stored, scale, offset)
    with open_source([path], {}) as raster:
        assert_array_equal(raster.read(0, 0, 40, 50), REFLECTANCE)
        assert_array_equal(raster.read_once(0, 0, 40, 50), REFLECTANCE)
        assert_array_equal(raster.overview().pixels, REFLECTANCE)
        assert raster.dtype == "float32"
        assert said(raster, "scale and offset were applied")


def test_each_band_and_tile_has_its_own_scale(tmp_path):
    west = scaled(tmp_path / "w.tif", COUNTS[..., :20], 1e-4)
    stored = COUNTS[..., 20:] * np.array([1, 2, 1, 1], "uint16")[:, None, None]
    stored[2] += 1000
    place = north_up(west=WEST + 200)
    scales, offsets = [1e-4, 5e-5, 1e-4, 1e-4], [0, 0, -0.1, 0]
    east = scaled(tmp_path / "e.tif", stored, scales, offsets, transform=place)
    with open_source([west, east], {"bands": [3, 2]}) as raster:
        assert_array_equal(raster.read(0, 0, 40, 50), REFLECTANCE[[2, 1]])
        assert_array_equal(raster.read_once(0, 0, 40, 50), REFLECTANCE[[2, 1]])
    bands = trained_on(east).bands
    assert [(band.scale, band.offset) for band in bands] == list(zip(scales, offsets, strict=True))


def test_nodata_is_a_stored_number(tmp_path):
    stored = COUNTS + 1000
    stored[:, :5], stored[:, 5:9] = 0, 1000  # no data, and a reflectance of 0
    pixels, _ = whole(scaled(tmp_path / "a.tif", stored, 1e-4, -0.1, nodata=0))
    assert np.isnan(pixels[:, :5]).all()
    assert_array_equal(pixels[:, 5:9], 0)


def test_a_vrt_and_a_netcdf_file_declare_scales_too(tmp_path):
    source = scaled(tmp_path / "a.tif", COUNTS + 1000, 1e-4, -0.1)
    rasterio.shutil.copy(source, tmp_path / "a.vrt", driver="VRT")
    assert_array_equal(whole(tmp_path / "a.vrt")[0], REFLECTANCE)
    with netcdf_file(tmp_path / "a.nc", "w") as file:
        file.createDimension("y", 40)
        file.createDimension("x", 50)
        red = file.createVariable("red", "h", ["y", "x"])
        red[:] = COUNTS[0] + 1000
        red.scale_factor, red.add_offset = np.float32(1e-4), np.float32(-0.1)
    assert_array_equal(np.sort(whole(tmp_path / "a.nc")[0], None), np.sort(REFLECTANCE[0], None))


def test_scaled_8_bit_bands_are_amounts_and_not_a_photo(tmp_path):
    imagery = trained_on(scaled(tmp_path / "a.tif", noise(), 0.002))
    assert imagery.dtype == "float32"
    assert_allclose(imagery.scaling.high, 0.49, atol=0.01)


def test_a_model_of_stored_numbers_gets_stored_numbers(tmp_path):
    like = trained_on(write(tmp_path / "plain.tif", COUNTS)).model_copy(update={"as_stored": True})
    file = RasterFile(scaled(tmp_path / "a.tif", COUNTS, 1e-4, -0.1), like=like)
    assert_array_equal(read_all(file), COUNTS)
    assert (file.dtype(1), file.notices) == ("uint16", [])


def test_a_caller_replaces_what_a_band_declares(tmp_path):
    stored = COUNTS[:1] + 1000
    stored[:, :5] = 0
    file = RasterFile(scaled(tmp_path / "a.tif", stored, 0.5, nodata=1500))
    file.set_storage(1, BandStorage(1e-4, -0.1, nodata=0))
    assert_array_equal(read_all(file), with_holes(REFLECTANCE[:1], stored == 0))


def test_a_scale_of_0_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Band 2 of .*a\.tif declares a scale of 0"):
        whole(scaled(tmp_path / "a.tif", COUNTS, [1, 0, 1, 1]))


def test_chips_are_scaled_unless_the_model_has_stored_numbers(tmp_path):
    counts = COUNTS[:, :32, :32]
    chip = scaled(tmp_path / "a.tif", counts + 1000, 1e-4, -0.1)
    survey = survey_images([chip], {})
    assert_array_equal(survey.source.read([0])[0], REFLECTANCE[:, :32, :32])
    assert (survey.imagery.dtype, survey.imagery.bands[0].offset) == ("float32", -0.1)
    old = survey_images([write(tmp_path / "b.tif", counts + 1000)], {}).imagery
    old = old.model_copy(update={"as_stored": True})
    assert_array_equal(survey_images([chip], {}, old).source.read([0])[0], counts + 1000)


@pytest.mark.parametrize("offset", [0, -0.1])
def test_a_vrt_of_tiles_that_differ_in_offset_is_refused(tmp_path, offset):
    sources = ""
    for place, own in enumerate([0, offset]):
        scaled(tmp_path / f"{place}.tif", COUNTS, 1e-4, own)
        sources += (
            f'<SimpleSource><SourceFilename relativeToVRT="1">{place}.tif</SourceFilename>'
            '<SourceBand>1</SourceBand><SrcRect xOff="0" yOff="0" xSize="50" ySize="40"/>'
            f'<DstRect xOff="{50 * place}" yOff="0" xSize="50" ySize="40"/></SimpleSource>'
        )
    (path := tmp_path / "both.vrt").write_text(
        '<VRTDataset rasterXSize="100" rasterYSize="40"><VRTRasterBand dataType="UInt16" band="1">'
        f"<Scale>0.0001</Scale>{sources}</VRTRasterBand></VRTDataset>"
    )
    if offset:
        with pytest.raises(InputError, match=r"both\.vrt joins .* 1\.tif has × 0\.0001 − 0\.1"):
            whole(path)
    else:
        assert_array_equal(whole(path)[0], np.tile(REFLECTANCE[:1], 2))
