"""Common names of bands, as in STAC, with their other spellings and their wavelengths."""

import re

# The shortest, usual and longest centre wavelength in nanometres, for the names that one can tell.
WAVELENGTHS = {
    "coastal": (400, 443, 449),
    "blue": (449, 480, 515),
    "green": (535, 560, 580),
    "red": (630, 665, 690),
    "rededge071": (695, 705, 725),
    "rededge075": (725, 740, 760),
    "rededge078": (765, 783, 790),
    "nir": (790, 842, 900),
    "swir16": (1550, 1610, 1750),
    "swir22": (2080, 2200, 2300),
}
_SPECTRAL = {
    *WAVELENGTHS,
    *("green05", "yellow", "pan", "rededge", "nir08", "nir09", "cirrus"),
    *("lwir", "lwir11", "lwir12"),
}
POLARISATIONS = {"vv", "vh", "hh", "hv"}
_INDICES = {
    *("ndvi", "evi", "evi2", "savi", "msavi", "gndvi", "ndre"),
    *("ndwi", "mndwi", "ndmi", "ndbi", "ndsi", "nbr", "nbr2"),
}
_SPELLINGS = {
    "coastal": "coastalblue coastalaerosol ultrablue",
    "green05": "greeni",
    "green": "greenii",
    "pan": "panchro panchromatic",
    "rededge071": "rededge1 re1",
    "rededge075": "rededge2 re2",
    "rededge078": "rededge3 re3",
    "nir": "nearinfrared nearir nirbroad broadnir",
    "nir08": "nirnarrow narrownir rededge4",
    "swir16": "swir1 shortwaveinfrared1",
    "swir22": "swir2 shortwaveinfrared2 mir",  # MODIS's vegetation products call band 7 MIR
    "lwir": "thermal tir",
    "lwir11": "tirs1",
    "lwir12": "tirs2",
}
_COMMON_NAMES = {name: name for name in _SPECTRAL | POLARISATIONS | _INDICES} | {
    spelling: name for name, spellings in _SPELLINGS.items() for spelling in spellings.split()
}
# A wide band, and a narrow one within it.
_NESTED = {
    ("nir", "nir08"),
    ("lwir", "lwir11"),
    ("rededge", "rededge071"),
    ("rededge", "rededge075"),
    ("rededge", "rededge078"),
}


def common_name(spelling: str) -> str | None:
    """The common name that this is a spelling of: "swir16" for "SWIR 1"."""
    return _COMMON_NAMES.get(re.sub(r"[\W_]", "", spelling.casefold()))


def serves_for(first: str | None, second: str | None) -> bool:
    """Whether bands of different sensors that have these common names can replace each other."""
    if first is None or second is None:
        return False
    return first == second or (first, second) in _NESTED or (second, first) in _NESTED
