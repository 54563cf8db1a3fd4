"""Finding the unlabelled chips that copy or overlap labelled chips, from images or rasters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.datasets.series.table_chips import TableChips
from rarescene.datasets.sites import places_of, places_on
from rarescene.io.archives.paths import on_disk
from rarescene.io.images.reader import ImageFacts, survey_images
from rarescene.io.options import DataOptions
from rarescene.model.record import EARTH
from rarescene.model_selection.copies.near_duplicates import copies_among
from rarescene.model_selection.grouping import earth_centred
from rarescene.model_selection.leaks import leaking
from rarescene.samples import Samples

_PHOTO_RADIUS = 5.0  # metres: photos within 10 m of each other show the same spot


@dataclass(frozen=True, eq=False)
class BoundingCircles:
    """The circle that encloses each chip's footprint. Circles compare across coordinate systems."""

    centres: np.ndarray  # (n, 3) Earth-centred, in metres; not finite for a chip without a place
    radii: np.ndarray  # (n,) metres

    @property
    def placed(self) -> np.ndarray:
        """Mask of the chips that have a place on the Earth."""
        return np.isfinite(self.centres).all(axis=1)

    def may_intersect(self, others: "BoundingCircles") -> np.ndarray:
        """Mask of the circles that would intersect one of the others, were all those as wide as the
        widest."""
        mask, ours, theirs = np.zeros(len(self.radii), bool), self.placed, others.placed
        if ours.any() and theirs.any():
            distances, _ = KDTree(others.centres[theirs]).query(self.centres[ours])
            mask[ours] = distances < self.radii[ours] + others.radii[theirs].max()
        return mask


def image_circles(facts: Sequence[ImageFacts]) -> BoundingCircles:
    """The circles of image files, from their georeferencing or their geotags."""
    positions = np.array([fact.position or (np.nan, np.nan) for fact in facts]).reshape(-1, 2)
    radii = np.full(len(facts), _PHOTO_RADIUS)
    for row, grid in enumerate(fact.grid for fact in facts):
        if grid and (pixel_size := grid.pixel_size()):
            radii[row] = pixel_size * np.hypot(grid.width, grid.height) / 2
    return BoundingCircles(earth_centred(positions), radii)


def raster_circles(source: RasterChips, origins: np.ndarray) -> BoundingCircles:
    """The circles of a raster's chips at these (n, 2) origins."""
    raster, size = source.raster, source.imagery.chip_size
    centres = np.full((len(origins), 3), np.nan)
    if raster.crs and (places := places_on(raster, origins + (size - 1) / 2)).system == EARTH:
        centres = places.points
    radius = (raster.pixel_size or 0) * size / 2**0.5
    return BoundingCircles(centres, np.full(len(origins), radius))


class LeakFilter:
    """Tests unlabelled chips against some labelled samples, which all come from one source."""

    def __init__(self, samples: Samples, options: DataOptions) -> None:
        self._samples, self._options = samples, options
        self._source = samples.chips[0].source
        self._keys = {chip.key for chip in samples.chips}
        self._signatures = [chip.signature for chip in samples.chips]

    def rejects(self, pool: Samples, circles: BoundingCircles) -> np.ndarray:
        """Mask of the pool's chips that copy or overlap a labelled sample. `circles` are the
        pool's."""
        mask = np.array([chip.key in self._keys for chip in pool.chips], bool)
        if isinstance(self._source, RasterChips) and pool.origins is not None:
            return mask | leaking(pool, self._samples)
        mask |= copies_among([chip.signature for chip in pool.chips], self._signatures)
        return mask | circles.may_intersect(self._circles) if circles.placed.any() else mask

    @cached_property
    def _circles(self) -> BoundingCircles:
        samples = self._samples
        if isinstance(self._source, RasterChips) and samples.origins is not None:
            return raster_circles(self._source, samples.origins)
        if isinstance(self._source, TableChips):
            return BoundingCircles(places_of(samples).points, np.full(len(samples), _PHOTO_RADIUS))
        paths = [on_disk(Path(chip.name)) for chip in samples.chips]
        return image_circles(survey_images(paths, self._options, samples.imagery).facts)
