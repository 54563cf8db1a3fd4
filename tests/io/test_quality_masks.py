import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from tests.pixel_files import noise, north_up, said, whole, write
from tests.product_files import CLEAR, CLOUD, SHADOW


def masked_rows(folder, name, values, dtype="uint16", **profile):
    """Which of a mask's values hide the ground. Each lies in rows of its own."""
    rows = np.resize(np.array(values, dtype), 20)[None, :, None].repeat(25, axis=2)
    mask = write(folder / name, rows, transform=north_up(20), **profile)
    pixels, source = whole(write(folder / "scene.tif", noise()), mask=mask)
    return np.isnan(pixels[0, : 2 * len(values) : 2, 0]).tolist(), source


@pytest.mark.parametrize(
    ("name", "clear", "hidden"),
    [
        ("T32UNU_20230715_SCL_20m.tif", [2, 4, 5, 6, 7, 11], [0, 1, 3, 8, 9, 10]),
        (
            "LC08_L2SP_195026_QA_PIXEL.TIF",
            [CLEAR, 21952, 30048],
            [0, 1, 21762, 54596, CLOUD, SHADOW],
        ),
        ("HLS.S30.T32UNU.2023196T101031.v2.0.Fmask.tif", [0, 64, 96, 16], [66, 68, 72, 255]),
        ("qa_pixel_flags_only.tif", [64, 192], [1, 8, 80]),
        ("qa60.tif", [0], [1024, 2048]),
        ("clouds_from_SCL.tif", [0], [1]),
        ("clouds_from_SCL.tif", [0], [3, 8, 9]),
        ("clouds_from_qa_pixel.tif", [0], [255]),
        ("muscle.tif", [0], [4, 5, 9]),
    ],
)
def test_a_quality_layer_is_told_by_its_name_and_checked_by_its_values(
    tmp_path, name, clear, hidden
):
    rows, _ = masked_rows(tmp_path, name, clear + hidden)
    assert rows == [False] * len(clear) + [True] * len(hidden)


def test_a_band_s_name_tells_a_quality_layer_too(tmp_path):
    rows, source = masked_rows(
        tmp_path, "export.tif", [4, 9, -99], "float32", names=["SCL"], nodata=-99
    )
    assert rows == [False, True, True]
    assert said(source, "read as SCL")


def test_the_cloud_bands_of_msk_classi_mask_and_its_snow_does_not(tmp_path):
    flags = np.zeros((3, 40, 50), "uint8")
    flags[0, 0] = flags[1, 1] = flags[2, 2] = 1
    mask = write(tmp_path / "MSK_CLASSI_B00.tif", flags)
    pixels, _ = whole(write(tmp_path / "scene.tif", noise()), mask=mask)
    assert_array_equal(np.isnan(pixels[0]), flags[:2].any(axis=0))


@pytest.mark.parametrize(
    ("name", "values", "cause"),
    [
        ("mask.tif", [4, 5, 9], "put SCL in its name"),
        ("mask.tif", [1, CLEAR, CLOUD], "put QA_PIXEL in its name"),
        ("mask.tif", [255], "invert it"),
        ("mask.tif", [3, 40, 97], "set clear ground to 0"),
        ("SCL.tif", [8, 9], "a clearer date"),
        ("SCL.tif", [4, 6.5, 9], "nearest neighbour"),
    ],
)
def test_a_mask_that_leaves_nothing_is_refused_with_the_likely_cause(tmp_path, name, values, cause):
    with pytest.raises(InputError, match=cause):
        masked_rows(tmp_path, name, values, "float32")
