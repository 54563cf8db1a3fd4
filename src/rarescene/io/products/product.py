"""The plain description of a satellite product, and the interface of a sensor's reader."""

import datetime
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from rarescene.io.bands.names import FileBand
from rarescene.io.bands.sensors import BY_NAME
from rarescene.io.quality_layers import QualityKind
from rarescene.io.rasters.band_storage import BandStorage

SURFACE, TOP_OF_ATMOSPHERE = "surface reflectance", "top-of-atmosphere reflectance"

Item = Mapping[str, Any]  # a STAC item, as parsed from its JSON


@dataclass(frozen=True)
class ProductBand:
    """One band of a product: what it measures, and where and how it is stored."""

    name: str  # the provider's, in one spelling: "B4" for B04 and SR_B4
    path: str  # as GDAL opens it: a file, a member of an archive, or a URL
    storage: BandStorage | None  # None: as the file declares
    common_name: str | None = None
    wavelength_nm: float | None = None
    units: str | None = None
    number: int = 1  # in its file
    by_default: bool = True  # thermal and panchromatic bands are read only when asked for


Probe = Callable[[ProductBand], np.ndarray]


@dataclass(frozen=True)
class QualityLayer:
    """The file that marks a product's clouds."""

    path: str
    kind: QualityKind


@dataclass(frozen=True)
class Product:
    """One scene or tile of one day. Describing it opens none of its rasters."""

    id: str
    sensor: str | None  # a name in `io.bands.sensors`, if it is there
    date: datetime.date | None  # in UTC; None for band files that nothing dates
    bands: tuple[ProductBand, ...]
    quality: QualityLayer | None
    scene: str  # its tile, or path and row: with the sensor and date, it is shared by twins
    version: tuple[str, ...] = ()  # of twins, only those with the greatest are read
    processed: str = ""  # where products overlap, the greatest comes first
    files: tuple[Path, ...] = ()  # the local metadata files or archive that it depends on
    notices: tuple[str, ...] = ()
    # Looks at the pixels to settle an offset that the metadata leaves open. See `settled`.
    check: "Callable[[Product, Probe | None], Product] | None" = None

    def settled(self, probe: Probe | None = None) -> "Product":
        """The product with its final scales and offsets. This may read a few overviews, or else
        ask `probe` for a sample of a band's stored numbers."""
        return replace(self.check(self, probe), check=None) if self.check else self

    def file_bands(self) -> list[FileBand]:
        """The bands as `--bands` and a model find them, numbered from 1 in this order."""
        return [
            FileBand(
                number,
                band.name,
                common_name=band.common_name,
                sensor=self.sensor,
                wavelength_nm=band.wavelength_nm,
                units=band.units,
            )
            for number, band in enumerate(self.bands, 1)
        ]


class ProductReader(ABC):
    """Knows how one family of sensors names its files, and what their numbers mean."""

    @abstractmethod
    def product_of(self, file: Path) -> Hashable | None:
        """A key that all files of one product share, told from names. None for any other file."""

    @abstractmethod
    def files_of(self, file: Path) -> list[Path]:
        """All files of the product that this one belongs to."""

    @abstractmethod
    def band_in(self, name: str) -> str | None:
        """The band that a product's file of this name holds, such as "B4", if it holds one."""

    @abstractmethod
    def read(self, files: Sequence[Path], band_files: Sequence[Path]) -> Product:
        """Describe the product that has these `files`, with the bands among `band_files`."""

    @abstractmethod
    def from_item(self, item: Item, product: Product) -> Product | None:
        """Correct what a STAC item says of itself, or return None if it is of another sensor."""


def sensor_band(
    sensor: str, name: str, path: str, storage: BandStorage | None, units: str | None
) -> ProductBand:
    """A band with the common name and wavelength that it has in the table of sensors."""
    row = next(row for row in BY_NAME[sensor].bands if row.name == name)
    by_default = row.common_name not in ("pan", "lwir", "lwir11", "lwir12")
    return ProductBand(
        name, path, storage, row.common_name, row.wavelength_nm, units, by_default=by_default
    )


def in_sensor_order(sensor: str, bands: Sequence[ProductBand]) -> tuple[ProductBand, ...]:
    """The bands in the order in which their provider lists them."""
    names = [row.name for row in BY_NAME[sensor].bands]
    return tuple(sorted(bands, key=lambda band: names.index(band.name)))


def without_twins(products: Sequence[Product]) -> tuple[list[Product], list[Product]]:
    """The products to read, in order of date and scene, and those that a reprocessed twin replaces.

    Products of one scene and version all stay: Sentinel-2 splits a tile where a downlink ends.
    So do copies of one product, which may be clipped to different ground, unless one lacks bands.
    """
    scenes: dict[object, list[Product]] = {}
    for product in products:
        key = (product.date, product.sensor, product.scene) if product.date else product.bands
        scenes.setdefault(key, []).append(product)
    kept: list[Product] = []
    replaced: list[Product] = []
    for twins in scenes.values():
        newest = max(twin.version for twin in twins)
        distinct = {twin.bands: twin for twin in twins}.values()
        for twin in sorted(distinct, key=lambda twin: twin.processed, reverse=True):
            copies = [copy for copy in distinct if copy.id == twin.id]
            if len(twin.bands) == max(len(copy.bands) for copy in copies):
                (kept if twin.version == newest else replaced).append(twin)
    kept.sort(key=lambda product: (product.date or datetime.date.min, product.scene))
    return kept, replaced
