"""The table of sensors: their bands, and how their files are named.

Common names are those of STAC's electro-optical extension. A wavelength is the centre of the band
as its provider publishes it, in nanometres. To add a sensor, add a row to `SENSORS`.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple


class SensorBand(NamedTuple):
    """One band of a sensor, under its provider's name."""

    name: str
    common_name: str | None
    wavelength_nm: float | None


@dataclass(frozen=True)
class Sensor:
    """An instrument, or several that have the same bands."""

    name: str  # as shown, and as stored in a model
    bands: tuple[SensorBand, ...]
    product: str = ""  # a pattern for its products' ids, which also counts in a folder's name
    words: str = ""  # a pattern for what people and tags call it
    short: str = ""  # a pattern that could mean anything, and counts only beside names such as B4
    in_order: bool = False  # its products are one file with all the bands, in this order


def _bands(*rows: tuple[str, str | None, float | None]) -> tuple[SensorBand, ...]:
    return tuple(SensorBand(*row) for row in rows)


def _colours(**wavelengths: float | None) -> tuple[SensorBand, ...]:
    return tuple(SensorBand(name, name, centre) for name, centre in wavelengths.items())


_TM = _bands(
    ("B1", "blue", 485),
    ("B2", "green", 560),
    ("B3", "red", 660),
    ("B4", "nir", 830),
    ("B5", "swir16", 1650),
    ("B6", "lwir", 11450),
    ("B7", "swir22", 2215),
)
_ETM = (*_TM, SensorBand("B8", "pan", 710))
_OLI = _bands(
    ("B1", "coastal", 443),
    ("B2", "blue", 482),
    ("B3", "green", 561),
    ("B4", "red", 655),
    ("B5", "nir08", 865),
    ("B6", "swir16", 1609),
    ("B7", "swir22", 2201),
    ("B8", "pan", 590),
    ("B9", "cirrus", 1373),
    ("B10", "lwir11", 10895),
    ("B11", "lwir12", 12005),
)
_MSI = _bands(
    ("B1", "coastal", 443),
    ("B2", "blue", 493),
    ("B3", "green", 560),
    ("B4", "red", 665),
    ("B5", "rededge071", 704),
    ("B6", "rededge075", 740),
    ("B7", "rededge078", 783),
    ("B8", "nir", 833),
    ("B8A", "nir08", 865),
    ("B9", "nir09", 945),
    ("B10", "cirrus", 1374),
    ("B11", "swir16", 1614),
    ("B12", "swir22", 2202),
)
_MODIS = _bands(
    ("B1", "red", 645),
    ("B2", "nir", 858),
    ("B3", "blue", 469),
    ("B4", "green", 555),
    ("B5", None, 1240),
    ("B6", "swir16", 1640),
    ("B7", "swir22", 2130),
)
_SUPERDOVE = _bands(
    ("B1", "coastal", 442),
    ("B2", "blue", 490),
    ("B3", "green05", 531),
    ("B4", "green", 565),
    ("B5", "yellow", 610),
    ("B6", "red", 665),
    ("B7", "rededge071", 705),
    ("B8", "nir", 865),
)
# The filters of the four bands changed between generations of the satellites.
_DOVE = _bands(
    ("B1", "blue", None), ("B2", "green", None), ("B3", "red", None), ("B4", "nir", None)
)
_REDEDGE = _colours(blue=475, green=560, red=668, rededge=717, nir=842)
_SECOND_CAMERA = _bands(
    ("Blue-444", "coastal", 444),
    ("Green-531", "green05", 531),
    ("Red-650", "red", 650),
    ("Red edge-705", "rededge071", 705),
    ("Red edge-740", "rededge075", 740),
)

TM_OR_ETM = Sensor("Landsat 4 to 7", _ETM)
OLI = Sensor("Landsat 8 or 9", _OLI, product=r"hls[._]l30")
# Some Landsat. Its band numbers mean one thing up to Landsat 7, and another from Landsat 8.
LANDSAT = Sensor("Landsat", (), words="landsat")
SENTINEL_2 = Sensor(
    "Sentinel-2",
    _MSI,
    product=r"s2[a-d]_(msil\w\w|t?\d\d?[a-z]{3})|t\d\d[a-z]{3}_\d{8}t\d{6}|hls[._]s30",
    words=r"sentinel[ _-]?2[a-d]?",
    short=r"s2[a-d]?",
)
MODIS = Sensor("MODIS", _MODIS, product=r"m[oyc]d(09|13|43)\w\w", words="modis|sur_refl")


def _landsat(number: int, instruments: str, bands: tuple[SensorBand, ...]) -> Sensor:
    product = rf"l[{instruments}](0{number}|{number}\d{{13}}\w*)"
    return Sensor(f"Landsat {number}", bands, product, rf"landsat[ _-]?0?{number}", rf"ls?{number}")


# Where a name fits several sensors, the first that has the file's bands is meant.
SENSORS = (
    _landsat(4, "t", _TM),
    _landsat(5, "t", _TM),
    _landsat(7, "e", _ETM),
    _landsat(8, "cot", _OLI),
    _landsat(9, "cot", _OLI),
    TM_OR_ETM,
    OLI,
    SENTINEL_2,
    Sensor(
        "Sentinel-1",
        _colours(vv=None, vh=None, hh=None, hv=None),
        product=r"s1[a-d][_-](iw|ew|s\d)",
        words=r"sentinel[ _-]?1[a-d]?|s1(?=[_-](sigma|gamma))",
    ),
    MODIS,
    Sensor(
        "NAIP",
        _colours(red=None, green=None, blue=None, nir=None),
        product=r"m_\d{7}_[ns][ew]_\d\d",
        words="naip",
        in_order=True,
    ),
    Sensor("PlanetScope 4-band", _DOVE, words="planetscope|[13]b_analyticms", in_order=True),
    Sensor(
        "PlanetScope 8-band",
        _SUPERDOVE,
        words="planetscope|superdove|[13]b_analyticms",
        in_order=True,
    ),
    Sensor("MicaSense Altum", (*_REDEDGE, *_colours(lwir=11000, pan=634)), words="altum"),
    Sensor(
        "MicaSense RedEdge", (*_REDEDGE, *_colours(pan=634)), words="micasense|rededge-(m|mx|p)"
    ),
    Sensor(
        "MicaSense dual camera",
        (*_REDEDGE, *_SECOND_CAMERA, *_colours(pan=634)),
        words="micasense|rededge-(mx|p)|blue-444",
    ),
    Sensor(
        "DJI P4 Multispectral",
        _colours(blue=450, green=560, red=650, rededge=730, nir=840),
        words="p4m|p4[ _-]multispectral|fc6360",
    ),
    Sensor(
        "DJI Mavic 3M",
        _colours(green=560, red=650, rededge=730, nir=860),
        product=r"dji_\d{14}_\d{4}_ms",
        words="m3m|mavic[ _-]?3[ _-]?m(ultispectral)?",
    ),
    LANDSAT,
)
BY_NAME = {sensor.name: sensor for sensor in SENSORS}


def mentions(text: str, *patterns: str) -> bool:
    """Whether one of a sensor's patterns is in the text, as whole words and in any case."""
    either = "|".join(filter(None, patterns))
    return bool(either and re.search(rf"(?<![a-z0-9])({either})(?![a-z0-9])", text.lower()))


def possible_sensors(name: str | None) -> tuple[Sensor, ...]:
    """The sensors that may have numbered a band, given the name of its sensor or None."""
    if name == LANDSAT.name:
        return TM_OR_ETM, OLI
    return (BY_NAME[name],) if name in BY_NAME else (TM_OR_ETM, OLI, SENTINEL_2)
