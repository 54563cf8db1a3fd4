import numpy as np
import pytest
import rasterio

from rarescene.io.bands.identity import identify, identify_names
from rarescene.io.bands.sensors import SENSORS
from tests.pixel_files import noise, trained_on, write


@pytest.mark.parametrize(
    ("name", "sensor", "common"),
    [
        ("B04", "Sentinel-2", "red"),
        ("SR_B3", "LE07_L2SP_195026", "red"),
        ("B5", "landsat-9", "nir08"),
        ("B5", "LT50440342011261PAC01", "swir16"),
        ("B4", None, None),
        ("SR_B4", None, None),
        ("B4", "landsat7_to_landsat8", None),
        ("B8A", None, "nir08"),
        ("sur_refl_b01", None, "red"),
        ("S2-L2A-B11", None, "swir16"),
        ("MIR", None, "swir22"),
        ("SWIR 1", None, "swir16"),
        ("Red edge", None, "rededge"),
        ("rededge2", None, "rededge075"),
        ("Band 4 - Red", None, "red"),
        ("665 nm", None, "red"),
        ("Sigma0_VV_db", None, "vv"),
        ("250m 16 days NDVI", None, "ndvi"),
        ("N", "NAIP", "nir"),
        ("N", None, None),
        ("VV/VH", None, None),
        ("NDVI_std", None, None),
        ("green_space", None, None),
    ],
)
def test_a_name_tells_the_band(name, sensor, common):
    assert identify(name, sensor).common_name == common


def test_wavelengths_and_units_in_names():
    assert identify("Band 7 (2.2 Micrometers)").wavelength_nm == 2200
    assert identify("620-670 nm").wavelength_nm == 645
    assert identify("Sigma0_VH_db").units == "dB"


@pytest.mark.parametrize(
    ("names", "sensor"),
    [
        ("B2 B3 B4 B8", "Sentinel-2"),
        ("B12 B11 B4", "Sentinel-2"),
        ("B1 B2 B3 B4 B5 B7", "Landsat 4 to 7"),
        ("SR_B4 SR_B5 SR_B6", "Landsat 8 or 9"),
        ("Blue-444 Blue Red-650 Red", "MicaSense dual camera"),
        ("B2 B3 B4 B5", None),
        (" ".join(f"B{n}" for n in range(1, 13)), None),
        ("B4 B12 B40", None),
    ],
)
def test_a_set_of_names_tells_the_sensor_only_if_it_is_typical_of_one(names, sensor):
    assert {band.sensor for band in identify_names(names.split())} == {sensor}


@pytest.mark.parametrize("sensor", SENSORS, ids=lambda sensor: sensor.name)
def test_every_band_of_the_table_is_found_by_its_name(sensor):
    found = identify_names([band.name for band in sensor.bands], sensor.name)
    assert [(b.name, b.common_name, b.wavelength_nm) for b in found] == list(sensor.bands)


@pytest.mark.parametrize(
    ("file", "count", "names", "common"),
    [
        ("m_3807708_ne_18_060_20210904.tif", 4, None, ["red", "green", "blue", "nir"]),
        ("20230207_143613_03_241c_3B_AnalyticMS_SR.tif", 4, None, ["blue", "green", "red", "nir"]),
        (
            "20230207_143613_03_241c_3B_AnalyticMS_SR_8b.tif",
            8,
            None,
            ["coastal", "blue", "green05"],
        ),
        ("naip.tif", 4, ["nir", "red", "green", "blue"], ["nir", "red", "green", "blue"]),
        ("LC08_stack.tif", 3, ["B4", "B3", "B2"], ["red", "green", "blue"]),
        ("LC08_stack.tif", 3, ["b1", "b2", "b3"], [None] * 3),
        ("LC08_stack.tif", 3, None, [None] * 3),
        ("T33UUP_20200101T101421_B05_20m.tif", 1, None, ["rededge071"]),
        ("S2B_33UUP_20200101_0_L2A/B04.tif", 1, None, ["red"]),
        ("s2/B04.tif", 1, None, [None]),
        ("farm_NDVI_2020-05-01.tif", 1, None, ["ndvi"]),
        ("red_river_height.tif", 1, None, [None]),
    ],
)
def test_a_files_name_tells_its_bands(tmp_path, file, count, names, common):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    like = trained_on(write(tmp_path / file, noise(count, dtype="uint16"), names=names))
    assert [band.common_name for band in like.bands][: len(common)] == common


def test_tags_tell_the_sensor_wavelength_and_units(tmp_path):
    path = write(tmp_path / "a.tif", noise(2, dtype="uint16"), names=["B3", None])
    with rasterio.open(path, "r+") as dataset:
        dataset.update_tags(SPACECRAFT_ID="LANDSAT_5")
        dataset.update_tags(2, ns="IMAGERY", CENTRAL_WAVELENGTH_UM="1.61")
        dataset.units = ["W/m2/sr/um", ""]
    first, second = trained_on(path).bands
    assert (first.sensor, first.common_name, first.units) == ("Landsat 5", "red", "W/m2/sr/um")
    assert (second.wavelength_nm, second.common_name) == (1610, "swir16")


def test_an_envi_header_gives_wavelengths(tmp_path):
    centres = np.arange(0.4, 0.9, 0.025).round(3)
    path = write(tmp_path / "a.dat", noise(len(centres), dtype="uint16"), driver="ENVI")
    with (tmp_path / "a.hdr").open("a") as header:
        header.write("wavelength units = Micrometers\n")
        header.write(f"wavelength = {{{', '.join(map(str, centres))}}}\n")
    bands = trained_on(path).bands
    assert [band.wavelength_nm for band in bands] == pytest.approx(centres * 1000)
    assert [band.wavelength_nm for band in bands if band.common_name == "red"] == [675]
