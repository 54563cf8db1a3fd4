"""A whole raster at reduced size, and random pixels drawn from it."""

from dataclasses import dataclass

import numpy as np

from rarescene.imagery import valid_pixels

_GROUND_POINTS = 5000


@dataclass(frozen=True, eq=False)
class Overview:
    """A whole raster at reduced resolution, as the background on which labels are drawn."""

    pixels: np.ndarray  # (bands, height, width), as `Imagery` describes
    step: float  # raster pixels per overview pixel

    @property
    def valid(self) -> np.ndarray:
        """Mask (height, width) of the valid pixels."""
        return valid_pixels(self.pixels)


def ground_points(overview: Overview) -> np.ndarray:
    """Rows and columns, (n, 2), of random valid pixels of the full raster, always the same."""
    return random_pixels(overview.valid, overview.step)


def random_pixels(
    valid: np.ndarray,
    step: float,
    count: int = _GROUND_POINTS,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """Rows and columns, (n, 2), of random pixels in the true cells of the mask `valid`.

    A cell of the mask is `step` pixels a side. Without `rng`, the draw is always the same.
    """
    rng, cells = rng or np.random.default_rng(0), np.argwhere(valid)
    if not len(cells):
        return cells
    cells = cells[rng.integers(len(cells), size=count)]
    return np.floor((cells + rng.random(cells.shape)) * step)
