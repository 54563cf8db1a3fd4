"""The quick way to read a window gives the pixels of the general one."""

import pickle

import numpy as np
import pytest
from affine import Affine

from rarescene.errors import InputError
from rarescene.io.source import open_source
from tests.mapping.planted import NORTH_UP, write_raster


def values(bands, height, width, dtype, seed=0):
    """From 0, which some files call nodata, to 5."""
    return np.random.default_rng(seed).integers(6, size=(bands, height, width)).astype(dtype)


def at(row, column, scale=1):
    return NORTH_UP @ Affine.translation(column, row) @ Affine.scale(scale)


def photo(folder):
    return [write_raster(folder / "a.tif", values(3, 40, 50, "uint8"), nodata=0)], {"bands": [3, 1]}


def overlapping_tiles(folder):
    first = write_raster(folder / "a.tif", values(2, 30, 30, "int16"), nodata=0)
    return [first, write_raster(folder / "b.tif", values(2, 30, 30, "int16", 1), at(20, 25))], {}


def stack_of_two_types(folder):
    first = write_raster(folder / "x_B1.tif", values(1, 40, 50, "uint16"), nodata=0)
    return [first, write_raster(folder / "x_B2.tif", values(1, 40, 50, "float32", 1) / 4)], {}


def partly_masked(folder):
    mask = write_raster(folder / "mask.tif", values(1, 37, 70, "uint8") // 5, at(2, -4))
    return [write_raster(folder / "a.tif", values(2, 40, 50, "uint8"))], {"mask": mask}


def coarse_mask(folder):
    mask = write_raster(folder / "mask.tif", values(1, 20, 25, "uint8") // 5, at(0, 0, scale=2))
    return [write_raster(folder / "a.tif", values(2, 40, 50, "uint8"))], {"mask": mask}


@pytest.mark.parametrize(
    "files", [photo, overlapping_tiles, stack_of_two_types, partly_masked, coarse_mask]
)
def test_any_window_has_the_same_pixels(tmp_path, files):
    rng = np.random.default_rng(0)
    with open_source(*files(tmp_path)) as raster:
        for _ in range(60):
            box = (*rng.integers(-10, 55, 2), *rng.integers(1, 40, 2))
            expected, found = raster.read(*box), raster.read_once(*box)
            if np.isnan(expected).all():
                assert found is None
            else:
                np.testing.assert_array_equal(found, expected)


def test_a_window_keeps_its_type_unless_a_pixel_is_missing(tmp_path):
    pixels = np.ones((3, 20, 20), np.uint8)
    pixels[:, 10:] = 0
    with open_source([write_raster(tmp_path / "a.tif", pixels, nodata=0)], {}) as raster:
        assert raster.read_once(0, 0, 10, 20).dtype == np.uint8
        assert raster.read_once(0, 0, 11, 20).dtype == np.float32
        assert raster.read_once(10, 0, 10, 20) is None


def test_a_damaged_source_of_a_vrt_is_an_error_in_a_large_window(tmp_path):
    sources = ""
    for place in range(2):
        path = write_raster(tmp_path / f"{place}.tif", values(1, 800, 800, "uint8"), compress="lzw")
        sources += (
            f"<SimpleSource><SourceFilename>{path}</SourceFilename><SourceBand>1</SourceBand>"
            '<SrcRect xOff="0" yOff="0" xSize="800" ySize="800"/>'
            f'<DstRect xOff="{800 * place}" yOff="0" xSize="800" ySize="800"/></SimpleSource>'
        )
    path.write_bytes(path.read_bytes()[:-9000])
    (tmp_path / "both.vrt").write_text(
        '<VRTDataset rasterXSize="1600" rasterYSize="800">'
        f'<VRTRasterBand dataType="Byte" band="1">{sources}</VRTRasterBand></VRTDataset>'
    )
    options = {"nodata": np.nan}  # or the search for fill would meet the damage first
    with open_source([tmp_path / "both.vrt"], options) as raster, pytest.raises(InputError):
        raster.read_once(0, 0, 800, 1600)


def test_a_raster_can_be_sent_to_a_process_with_another_folder(tmp_path, monkeypatch):
    pixels = values(2, 9, 9, "uint8")
    write_raster(tmp_path / "a.tif", pixels)
    monkeypatch.chdir(tmp_path)
    with open_source(["a.tif"], {}) as raster:
        raster.read(0, 0, 9, 9)
        sent = pickle.dumps(raster)
    monkeypatch.chdir(tmp_path.parent)
    with pickle.loads(sent) as raster:
        np.testing.assert_array_equal(raster.read(0, 0, 9, 9), pixels)
