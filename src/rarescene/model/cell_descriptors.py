"""What a dense encoder's codebook knows a cell by: its colour, and the first two stages around it.

The memberships join the second stage's channels.
"""

import numpy as np

from rarescene.model.codebook import Codebook
from rarescene.model.planes import Tile, local_means, tiles_of, trimmed
from rarescene.model.stage_maps import POOLED_CELLS, means_and_deviations
from rarescene.threads import parallel_map

_TILE = 72, 192  # cells


def descriptors(fine: np.ndarray, coarse: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """What is matched against the codes: the values, means and deviations of two stages, and the
    colours of `guide`. `coarse` has a margin of POOLED_CELLS around the guide's cells, and `fine`
    has the same margin in its own cells, which are half as wide."""
    smooth = local_means(trimmed(fine, POOLED_CELLS - 1), 1)
    thinned = [each[:, ::2, ::2] for each in (smooth, *means_and_deviations(fine))]
    own = trimmed(coarse, POOLED_CELLS), *means_and_deviations(coarse)
    return np.concatenate([guide, *thinned, *own])


def memberships(
    codebook: Codebook, fine: np.ndarray, coarse: np.ndarray, guide: np.ndarray
) -> np.ndarray:
    """The planes of the cells' memberships, for arguments as `descriptors` takes them."""
    found = np.empty((len(codebook), *guide.shape[1:]), np.float32)

    def match(tile: Tile) -> None:
        halves = [slice(2 * part.start, 2 * (part.stop + POOLED_CELLS) - 1) for part in tile]
        wider = [slice(part.start, part.stop + 2 * POOLED_CELLS) for part in tile]
        codebook(descriptors(fine[:, *halves], coarse[:, *wider], guide[:, *tile]), found[:, *tile])

    parallel_map(match, tiles_of(guide.shape[1], guide.shape[2], *_TILE))
    return found
