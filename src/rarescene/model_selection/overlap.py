"""Finding the chips that overlap other chips, or lie within the buffer around them."""

from typing import Protocol, runtime_checkable

import numpy as np

from rarescene.samples import Samples


@runtime_checkable
class Placed(Protocol):
    """A chip source that is georeferenced, so that its chips compare with another source's."""

    def origins_from(self, other: "Placed", origins: np.ndarray) -> np.ndarray:
        """Move (n, 2) chip origins from another source's pixel grid to this source's. They are not
        finite if the two grids cannot be related."""


def overlapping(origins: np.ndarray, others: np.ndarray, chip_size: int) -> np.ndarray:
    """Mask of the chips at `origins` that share a pixel with any chip at `others`."""
    from scipy.spatial import KDTree

    if not len(origins) or not len(others):
        return np.zeros(len(origins), bool)
    # Just short of a chip, so that chips which only abut are apart in spite of rounding.
    reach = chip_size - 0.01
    distances, _ = KDTree(others).query(origins, p=np.inf, distance_upper_bound=reach)
    return np.isfinite(distances)


def within_buffer(samples: Samples, chosen: np.ndarray) -> np.ndarray:
    """Mask of the samples that the mask `chosen` holds, and of those within their buffer."""
    mask = chosen.copy()
    if (origins := samples.origins) is not None and samples.spatial_blocks:
        mask[~chosen] = overlapping(origins[~chosen], origins[chosen], samples.clearance)
    return mask


def keys_at_several_places(samples: Samples) -> set[str]:
    """The chip keys that occur at several places of a raster. Such chips, as of calm water, have
    equal pixels without being copies of each other."""
    if samples.origins is None:
        return set()
    first_seen: dict[str, list[int]] = {}
    return {
        chip.key
        for chip, origin in zip(samples.chips, samples.origins.tolist(), strict=True)
        if first_seen.setdefault(chip.key, origin) != origin
    }
