"""What a raster file's header and name say of its bands."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from rasterio.io import DatasetReader

from rarescene.io.bands.code_names import all_category_names
from rarescene.io.bands.file_names import identified_by_file_name
from rarescene.io.bands.identity import are_positions, as_band_of, find_sensor, identified
from rarescene.io.bands.names import FileBand, name_band
from rarescene.io.bands.sensors import SENSORS, mentions
from rarescene.io.bands.variables import named_by_variable
from rarescene.io.gdal import GDAL_ERRORS

_SENSOR_TAG = re.compile(
    r"(.*_)?(spacecraft(_id|_name)?|satellite(id)?|platform|mission|sensor(_type)?|model|shortname)"
)
_WAVELENGTH_TAGS = (
    "wavelength",
    "central_wavelength",
    "centralwavelength",
    "netcdf_dim_wavelength",
)
_NANOMETRES = 300, 15_000  # from the ultraviolet to the thermal infrared
_FEWEST_IN_PRODUCT = 7  # no satellite's own numbering ends before B7


def header_bands(dataset: DatasetReader, path: str) -> list[FileBand]:
    """Every band of the file at `path`, alpha bands too."""
    described = zip(
        dataset.indexes,
        dataset.descriptions,
        dataset.colorinterp,
        dataset.units,
        all_category_names(dataset),
        strict=True,
    )
    bands = [
        replace(
            name_band(number, text, colour.name),
            wavelength_nm=_wavelength(dataset, number),
            units=units or None,
            code_names=tuple((code, name.strip()) for code, name in codes.items() if name.strip()),
        )
        for number, text, colour, units, codes in described
    ]
    bands = named_by_variable(bands, dataset, path)
    file = PurePosixPath(path.replace("\\", "/"))
    text = " ".join([file.name, *_sensor_tags(dataset)])
    if len(bands) == 1 and not bands[0].variable:
        bands = [identified_by_file_name(bands[0], path)]
    elif are_positions(bands) and not bands[0].variable and len(bands) < _FEWEST_IN_PRODUCT:
        # In "LC08_stack.tif", b1 to b6 may be any six bands. SR_B1 is still the sensor's own name.
        text = text if len(bands[0].name or "") > len("band 1") else ""
    sensor = find_sensor(bands, text, str(file.parent) if text else "")
    return _in_product_order(identified(bands, sensor), text)


def _in_product_order(bands: list[FileBand], text: str) -> list[FileBand]:
    """Identify the bands of a product whose order is fixed, unless their names say otherwise."""
    for sensor in SENSORS:
        fits = sensor.in_order and len(sensor.bands) == len(bands)
        if fits and mentions(text, sensor.product, sensor.words):
            pairs = list(zip(bands, (row.common_name for row in sensor.bands), strict=True))
            if all(band.common_name == common for band, common in pairs if band.name):
                return [as_band_of(replace(b, common_name=common), sensor) for b, common in pairs]
    return bands


def _sensor_tags(dataset: DatasetReader) -> list[str]:
    """The values of the tags in which providers and cameras name the sensor."""
    values = []
    for domain in (None, "IMAGERY", "ENVI", "EXIF"):
        with suppress(*GDAL_ERRORS):  # damaged tags do not spoil the pixels
            for key, value in dataset.tags(ns=domain).items():
                if _SENSOR_TAG.fullmatch(key.casefold().rpartition("#")[2]):
                    values.append(value)
    return values


def _wavelength(dataset: DatasetReader, number: int) -> float | None:
    """A band's centre in nanometres, from ENVI's and others' tags or GDAL's IMAGERY domain."""
    tags = {key.casefold(): value for key, value in dataset.tags(number).items()}
    unit = tags.get("wavelength_units", tags.get("wavelength_unit", "")).casefold()
    text = next((tags[key] for key in _WAVELENGTH_TAGS if key in tags), None)
    if text is None:
        text, unit = dataset.tags(number, "IMAGERY").get("CENTRAL_WAVELENGTH_UM", ""), "um"
    try:
        value = float(text)
    except ValueError:
        return None
    # Without a unit, a small whole number may be the band's index.
    if unit.startswith(("micro", "um", "μm")) or (not unit and value < 15 and value % 1):
        value = round(value * 1000, 3)
    elif unit and not unit.startswith("n"):
        return None
    return value if _NANOMETRES[0] <= value <= _NANOMETRES[1] else None
