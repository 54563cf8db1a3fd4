import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rarescene.errors import InputError
from rarescene.io.scaling import PixelSample
from tests.pixel_files import noise, said, trained_on, whole, write

REFLECTANCE = noise(4, dtype="uint16", high=3000)


@pytest.mark.parametrize(("bands", "dtype"), [(3, "uint16"), (4, "uint8"), (2, "float32")])
def test_scaling_is_the_percentiles_of_the_valid_pixels(tmp_path, bands, dtype):
    stored = noise(bands, dtype=dtype)
    stored[:, :15] = 0
    imagery = trained_on(write(tmp_path / "a.tif", stored, nodata=0))
    low, median, high = np.percentile(stored[:, 15:], [2, 50, 98], axis=(1, 2))
    scaling = imagery.scaling
    assert_allclose([scaling.low, scaling.median, scaling.high], [low, median, high])
    assert imagery.dtype == dtype


def test_8_bit_rgb_keeps_its_range(tmp_path):
    scaling = trained_on(write(tmp_path / "a.tif", noise(high=60))).scaling
    assert (scaling.low, scaling.high) == ((0, 0, 0), (255, 255, 255))


def test_a_sample_is_bounded_even_and_repeatable():
    def sampled():
        sample = PixelSample(200)
        for value in range(100):
            sample.add(np.full((200, 32, 32), value, np.float32))
        return sample.values

    values = sampled()
    assert values.size <= 2**22
    assert_allclose(np.percentile(values[0], [10, 50, 90]), [10, 50, 90], atol=2)
    assert_array_equal(values, sampled())


@pytest.mark.parametrize(
    ("trained", "given"),
    [
        (noise(), REFLECTANCE[:3]),
        (noise(), noise(dtype="uint16", high=1024)),
        (noise(), noise(dtype="float32") / 255),
        (REFLECTANCE[:3], noise()),
        (REFLECTANCE, REFLECTANCE.astype("float32") / 3000),
        (REFLECTANCE.astype("float32") / 3000, REFLECTANCE.astype("float32")),
        (noise(4, dtype="float32"), REFLECTANCE),
    ],
)
def test_values_on_another_scale_are_refused(tmp_path, trained, given):
    like = trained_on(write(tmp_path / "a.tif", trained))
    with pytest.raises(InputError, match=rf"b\.tif holds {given.dtype} .* holds {trained.dtype}"):
        whole(write(tmp_path / "b.tif", given), like)


@pytest.mark.parametrize("trained", ["uint8", "float32"])
@pytest.mark.parametrize("given", ["uint8", "int16", "float32", "float64"])
def test_the_same_numbers_pass_in_any_type(tmp_path, trained, given):
    like = trained_on(write(tmp_path / "a.tif", noise(5, dtype=trained)))
    pixels, raster = whole(write(tmp_path / "b.tif", noise(5, dtype=given)), like)
    assert_array_equal(pixels, noise(5))
    assert raster.notices == []


@pytest.mark.parametrize("high", [3000, 9000], ids=["farmland", "snow and forest"])
def test_an_offset_is_noticed_and_another_draw_is_not(tmp_path, high):
    like = trained_on(write(tmp_path / "a.tif", noise(4, dtype="uint16", high=high)))
    other = noise(4, dtype="uint16", high=high, seed=1)
    assert whole(write(tmp_path / "b.tif", other), like)[1].notices == []
    assert said(whole(write(tmp_path / "c.tif", other + 1000), like)[1], "values have shifted")


@pytest.mark.parametrize(
    ("bands", "chip_size", "message"),
    [(3, 1025, "1 to 1,024"), (3, 0, "1 to 1,024"), (200, 500, "--chip-size 409 or less")],
)
def test_chips_past_the_limits_are_refused(tmp_path, bands, chip_size, message):
    with pytest.raises(InputError, match=message):
        trained_on(write(tmp_path / "a.tif", noise(bands, 4, 4)), chip_size)
