import struct
import subprocess
import sys
import tempfile
import zlib

import numpy as np
import pytest
import rasterio.shutil
from numpy.testing import assert_array_equal
from PIL import Image

from rarescene.errors import InputError
from rarescene.io import gdal
from rarescene.io.images.reader import survey_images
from rarescene.io.source import open_source
from tests.pixel_files import noise, photo, whole, write


def test_jpeg_2000(tmp_path):
    stored = noise(1, dtype="uint16", high=10_000)
    path = write(tmp_path / "a.jp2", stored, driver="JP2OpenJPEG", reversible=True, quality=100)
    pixels, raster = whole(path)
    assert_array_equal(pixels, stored)
    assert raster.pixel_size == 10


def vrt(path, sources):
    bands = "".join(
        f'<VRTRasterBand dataType="{kind}" band="{number}"><SimpleSource><SourceFilename '
        f'relativeToVRT="1">{source.name}</SourceFilename></SimpleSource></VRTRasterBand>'
        for number, (source, kind) in enumerate(sources, 1)
    )
    path.write_text(f'<VRTDataset rasterXSize="50" rasterYSize="40">{bands}</VRTDataset>')
    return path


def test_a_nested_vrt_of_mixed_types_lists_every_source(tmp_path):
    whole_numbers = write(tmp_path / "a.tif", noise(1))
    fractions = write(tmp_path / "b.tif", noise(1, dtype="float32") / 8)
    inner = vrt(tmp_path / "inner.vrt", [(whole_numbers, "Byte")])
    outer = vrt(tmp_path / "outer.vrt", [(inner, "Byte"), (fractions, "Float32")])
    pixels, raster = whole(outer)
    assert_array_equal(pixels, np.concatenate([noise(1), noise(1) / 8]))
    assert set(raster.files) == {outer, inner, whole_numbers, fractions}
    fractions.unlink()
    with pytest.raises(InputError, match=r"outer\.vrt cannot be read.*b\.tif"):
        whole(outer)


def test_a_vrt_s_missing_source_is_an_error_every_time(tmp_path):
    sound = vrt(tmp_path / "sound.vrt", [(write(tmp_path / "a.tif", noise(1)), "Byte")])
    broken = vrt(tmp_path / "broken.vrt", [(tmp_path / "b.tif", "Byte")])
    with open_source([sound], {}) as other:
        other.read(0, 0, 1, 1)  # while any source is open, GDAL remembers those that failed
        for _ in range(20):
            with pytest.raises(InputError, match=r"b\.tif"):
                whole(broken)


def test_a_colour_table_is_expanded(tmp_path):
    path = write(tmp_path / "a.tif", np.array([[[0, 1, 2]]], "uint8"), nodata=2)
    with rasterio.open(path, "r+") as dataset:
        dataset.write_colormap(1, {0: (10, 20, 30), 1: (40, 50, 60)})
    assert_array_equal(whole(path)[0][:, 0].T, [[10, 20, 30], [40, 50, 60], [np.nan] * 3])


@pytest.mark.parametrize(
    ("name", "profile", "copies"),
    [
        ("striped.tif", {"compress": "deflate"}, 1),
        ("one-block.tif", {"compress": "deflate", "blockysize": 300}, 1),
        ("masked.tif", {"compress": "jpeg", "valid": noise(1, 300, 400)[0] > 20}, 1),
        ("photo.jpg", {"driver": "JPEG"}, 1),
        ("tiled.tif", {"compress": "deflate", "tiled": True}, 0),
    ],
)
def test_large_files_in_rows_are_decoded_once(tmp_path, monkeypatch, name, profile, copies):
    path = write(tmp_path / name, noise(3, 300, 400), **profile)
    with rasterio.open(path) as dataset:
        expected = dataset.read(masked=True).astype("float32").filled(np.nan)
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    monkeypatch.setattr(gdal, "_KEPT_WHOLE_BYTES", 1000)
    copy, copied = rasterio.shutil.copy, []
    monkeypatch.setattr(rasterio.shutil, "copy", lambda *a, **k: copied.append(k) or copy(*a, **k))

    with open_source([path], {}) as raster:
        bottom, top = raster.read(150, 0, 150, 400), raster.read(0, 0, 150, 400)

    assert_array_equal(np.concatenate([top, bottom], axis=1), expected)
    assert [options["driver"] for options in copied].count("GTiff") == copies
    assert sys.platform == "win32" or not list(scratch.iterdir())


@pytest.mark.parametrize(
    ("name", "driver"), [("a.tif", "GTiff"), ("a.jpg", "JPEG"), ("a.png", "PNG")]
)
@pytest.mark.parametrize(("kept", "message"), [(0.5, "cut short"), (0, "is empty")])
def test_a_truncated_raster_is_an_error(tmp_path, name, driver, kept, message):
    path = write(tmp_path / name, noise(3, 200, 200), driver=driver)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        whole(path)


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"absent\.tif does not exist"):
        whole(tmp_path / "absent.tif")


@pytest.mark.parametrize("side", [11_000, 100_000])
def test_a_small_png_that_claims_too_many_pixels_is_refused_undecoded(tmp_path, side):
    path = tmp_path / "vast.png"
    Image.new("RGB", (8, 8)).save(path)
    stored = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + stored[24:29]
    path.write_bytes(stored[:12] + header + struct.pack(">I", zlib.crc32(header)) + stored[33:])
    with pytest.raises(InputError, match=r"vast\.png.*120,000,000"):
        whole(path)
    survey = survey_images([path, photo(tmp_path / "fine.png", noise())], {})
    assert "120,000,000" in survey.facts[0].error and survey.facts[1].error is None


def test_too_many_bands_and_complex_numbers_are_refused(tmp_path):
    with pytest.raises(InputError, match="1,025 bands, and the limit is 1,024"):
        whole(write(tmp_path / "a.tif", noise(1025, 1, 1)))
    with pytest.raises(InputError, match="complex"):
        whole(write(tmp_path / "b.tif", noise(1, dtype="complex64")))


def test_reading_pixels_needs_no_heavy_library():
    code = "import sys, rarescene.io.source, rarescene.io.images.reader; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"pandas", "geopandas", "sklearn", "torch", "scipy"} & set(loaded.stdout.split())
