"""The names of bands, and which spellings mean the same band."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Self

from rarescene.formatting import listing
from rarescene.imagery import Band

RGB = ("red", "green", "blue")
_COLOURS = frozenset({*RGB, "nir", "rededge", "coastal", "swir", "swir1", "swir2", "pan", "yellow"})
_SPELLINGS = {"r": "red", "g": "green", "b": "blue", "nearinfrared": "nir", "nearir": "nir"}
_SENSOR_BAND = re.compile(r"(?:sr|st)?(?:b|band)0*(\d+a?)")
_MOST_LISTED = 16

Names = Sequence[str | None]


@dataclass(frozen=True)
class FileBand:
    """A band as files store it, with the number and names by which a user can choose it."""

    number: int  # counted from 1, with alpha bands, and continuing through stacked files
    name: str | None = None
    aliases: tuple[str, ...] = ()  # other names that find it: its colour tag, its file's name
    categories: tuple[tuple[int, str | None], ...] | None = None  # as in `Band`
    common_name: str | None = None
    sensor: str | None = None
    wavelength_nm: float | None = None
    units: str | None = None
    scale: float = 1.0
    offset: float = 0.0
    variable: str | None = None  # of a netCDF, HDF or Zarr file
    time_step: str | None = None  # along the variable's time dimension, such as "time=31"
    date: datetime.date | None = None  # of that step, if the dimension has units of time
    layer: str | None = None  # the band's place along the variable's other dimension, such as "red"
    code_names: tuple[tuple[int, str], ...] = ()  # all that the header lists, held or not

    def record(self) -> Band:
        """What a model stores of this band."""
        return Band(
            name=self.name,
            common_name=self.common_name,
            sensor=self.sensor,
            wavelength_nm=self.wavelength_nm,
            units=self.units,
            scale=self.scale,
            offset=self.offset,
            categories=self.categories,
        )

    @classmethod
    def from_record(cls, number: int, band: Band) -> Self:
        """The inverse of `record`."""
        stored = band.model_dump(include={field.name for field in fields(cls)})
        return cls(number, **stored)

    def has_name(self, name: str) -> bool:
        """Whether `name` is this band's name or an alias, in any spelling."""
        return any(canonical(own) == canonical(name) for own in (self.name, *self.aliases) if own)


def name_band(number: int, description: str | None, colour_tag: str) -> FileBand:
    """Name a band by its description in GDAL, or else by its colour interpretation."""
    description = (description or "").strip()
    if re.fullmatch(rf"(band|layer)[ _]?0*{number}", description, re.IGNORECASE):
        description = ""  # a default such as "Band 3" says nothing about the sensor
    colour = colour_tag if colour_tag in _COLOURS else None
    if not description:
        return FileBand(number, colour)
    # GDAL tags any three 8-bit bands red, green and blue, so a described colour overrules the tag.
    tag_holds = colour is not None and naming_scheme(description) != "colour"
    return FileBand(number, description, (colour_tag,) if tag_holds else ())


def naming_scheme(name: str | None) -> str | None:
    """The kind of a name: "colour" for one like "nir", "sensor" for one like "B8", or else None.

    Two different names of one scheme are different bands.
    """
    key = canonical(name or "")
    if key in _COLOURS:
        return "colour"
    return "sensor" if _SENSOR_BAND.fullmatch(key) else None


@lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """One form for all spellings of a band's name: "B02", "band 2" and "SR_B2" give "b2"."""
    plain = re.sub(r"[\W_]", "", name.casefold())
    numbered = _SENSOR_BAND.fullmatch(plain)
    return f"b{numbered[1]}" if numbered else _SPELLINGS.get(plain, plain)


def list_bands(names: Names) -> str:
    """Join band names for a message."""
    return listing([name or "unnamed" for name in names], _MOST_LISTED)
