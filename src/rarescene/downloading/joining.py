"""Joining the scenes of one date into one raster of physical values, with none under clouds.

The quality layers are read first. They decide which scene gives each pixel, and so which windows of
the bands are needed. Bands are then fetched one after another, so that GDAL's cache can hold the
blocks that neighbouring windows share.
"""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rarescene.downloading.assets import Asset, BadAssetError
from rarescene.downloading.bands import band_of
from rarescene.downloading.catalogs import Catalog
from rarescene.downloading.date_file import Block, write_date
from rarescene.downloading.layout import Layout
from rarescene.downloading.scenes import Scene
from rarescene.io.grid import Grid
from rarescene.io.products.product import Product, ProductBand
from rarescene.io.rasters.band_storage import to_values

Windows = Mapping[Window, Sequence[Scene]]
# The pixels of each window that each scene gives. The masks are compressed, to bound memory.
_Masks = dict[Window, dict[Scene, bytes]]


@dataclass(frozen=True)
class DateFetcher:
    """Fetches the dates of one download."""

    catalog: Catalog
    layout: Layout
    bands: Sequence[str]
    has_quality: bool  # whether the collection marks clouds
    advance: Callable[[int], None]  # is told of each window of each band, and of the quality layer

    def fetch(self, windows: Windows, path: Path) -> list[Product]:
        """Write a date's file, and return the products in it. There are none, and no band is
        fetched, if no pixel of the area is clear. The first scene that is clear gives a pixel."""
        masks = self._masks(windows)
        self.advance((len(windows) - len(masks)) * len(self.bands))
        first_windows = {scene: window for window in reversed(masks) for scene in masks[window]}
        products = {scene: self._settled(scene, window) for scene, window in first_windows.items()}
        if products:
            scene, product = next(iter(products.items()))
            bands = {name: band_of(product, name) for name in self.bands}
            tags = {"date": str(scene.day), "stac_items": " ".join(each.id for each in products)}
            tags |= {"sensor": product.sensor} if product.sensor else {}
            write_date(path, self.layout.grid, bands, tags, self._blocks(products, masks))
        return list(products.values())

    def _masks(self, windows: Windows) -> _Masks:
        masks: _Masks = {}
        is_any_clear = False
        with ExitStack() as stack:
            scenes = {scene for each in windows.values() for scene in each}
            layers = {each: stack.enter_context(self._quality_layer(each)) for each in scenes}
            for window, candidates in windows.items():
                lacking = np.ones((window.height, window.width), bool)
                # Where the newer of two products of one tile has data, its clouds count.
                covered: dict[object, np.ndarray] = {}
                for scene in candidates:
                    tile = scene.product.sensor, scene.product.scene
                    wanted = lacking & ~covered.setdefault(tile, np.zeros_like(lacking))
                    if not wanted.any():
                        continue
                    has_data, is_clear = self._flags(scene, layers[scene], self.layout.part(window))
                    covered[tile] |= has_data
                    if (given := wanted & is_clear).any():
                        masks.setdefault(window, {})[scene] = zlib.compress(given.tobytes(), 1)
                        lacking &= ~given
                is_any_clear = is_any_clear or bool((self.layout.inside(window) & ~lacking).any())
                self.advance(1)
        return masks if is_any_clear else {}

    def _quality_layer(self, scene: Scene) -> closing[Asset]:
        """The file that marks a scene's clouds or, in a collection without any, its first band."""
        if quality := scene.product.quality:
            return closing(Asset(self.catalog, scene.id, quality.path))
        if self.has_quality:
            raise BadAssetError(f"{scene.id} has no quality layer that marks its clouds.")
        return self._band_file(scene, band_of(scene.product, self.bands[0]))

    def _flags(self, scene: Scene, layer: Asset, part: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Where a scene has data, and where it shows the ground."""
        if quality := scene.product.quality:
            flags = layer.read(part)
            return ~quality.kind.hidden(flags, keep_clouds=True), ~quality.kind.hidden(flags)
        has_data = np.isfinite(_values(layer, band_of(scene.product, self.bands[0]), part))
        return has_data, has_data

    def _settled(self, scene: Scene, window: Window) -> Product:
        """The scene's product, with an offset that its item leaves open told from its pixels."""

        def sample(band: ProductBand) -> np.ndarray:
            with self._band_file(scene, band) as file:
                return file.read(self.layout.part(window))

        return scene.product.settled(sample)

    def _blocks(self, products: Mapping[Scene, Product], masks: _Masks) -> Iterator[Block]:
        for number, name in enumerate(self.bands, 1):
            bands = {scene: band_of(product, name) for scene, product in products.items()}
            with ExitStack() as stack:
                files = {s: stack.enter_context(self._band_file(s, b)) for s, b in bands.items()}
                for window, given in masks.items():
                    joined = np.full((window.height, window.width), np.nan, np.float32)
                    for scene, packed in given.items():
                        mask = np.frombuffer(zlib.decompress(packed), bool).reshape(joined.shape)
                        values = _values(files[scene], bands[scene], self.layout.part(window))
                        np.copyto(joined, values, where=mask)
                    yield number, window, joined
                    self.advance(1)

    def _band_file(self, scene: Scene, band: ProductBand) -> closing[Asset]:
        return closing(Asset(self.catalog, scene.id, band.path, band.number))


def _values(file: Asset, band: ProductBand, part: Grid) -> np.ndarray:
    """A band's physical values on part of the grid, with NaN where it has none."""
    stored, declared = file.read(part), file.storage()
    storage = band.storage or declared
    for nodata in {storage.nodata, declared.nodata} - {None}:
        stored[stored == nodata] = np.nan
    return to_values(stored[None], [storage])[0]
