"""A codebook of the kinds of ground in a raster, as a dense encoder's first two stages see them.

Each cell belongs in part to every code. These memberships join the second stage's channels, and let
a linear head tell apart what differs only in a combination of colour, texture and shape.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from rarescene.model.part import Floats, Part
from rarescene.model.planes import Tile, local_means, mixed, sum_of_planes, tiles_of, trimmed
from rarescene.model.stage_maps import POOLED_CELLS, means_and_deviations
from rarescene.threads import parallel_map

_TILE = 48, 128  # cells
_LEAST_LOGIT = -40  # the square of its exponential is still a normal float32


def descriptors(fine: np.ndarray, coarse: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """What is matched against the codes: the values, means and deviations of two stages, and the
    colours of `guide`. `coarse` has a margin of POOLED_CELLS around the guide's cells, and `fine`
    has the same margin in its own cells, which are half as wide."""
    smooth = local_means(trimmed(fine, POOLED_CELLS - 1), 1)
    halved = [each[:, ::2, ::2] for each in (smooth, *means_and_deviations(fine))]
    own = trimmed(coarse, POOLED_CELLS), *means_and_deviations(coarse)
    return np.concatenate([guide, *halved, *own])


class Codebook(Part):
    """A cell's memberships are the square root of a softmax over its nearness to the codes."""

    weights: Floats  # (codes, descriptors)
    biases: Floats  # (codes,) with the weights, they give half the softmax's logits

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.weights.ndim != 2 or self.biases.shape != self.weights.shape[:1]:
            raise ValueError("the codebook's arrays do not fit together")
        return self

    def __call__(self, fine: np.ndarray, coarse: np.ndarray, guide: np.ndarray) -> np.ndarray:
        """The planes of memberships, for arguments as `descriptors` takes them."""
        memberships = np.empty((len(self.biases), *guide.shape[1:]), np.float32)

        def match(tile: Tile) -> None:
            halves = [slice(2 * part.start, 2 * (part.stop + POOLED_CELLS) - 1) for part in tile]
            wider = [slice(part.start, part.stop + 2 * POOLED_CELLS) for part in tile]
            found = descriptors(fine[:, *halves], coarse[:, *wider], guide[:, *tile])
            logits = mixed(self.weights, found)
            logits += self.biases[:, None, None]
            logits -= logits.max(axis=0)
            roots = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
            np.divide(roots, np.sqrt(sum_of_planes(roots * roots)), out=memberships[:, *tile])

        parallel_map(match, tiles_of(guide.shape[1], guide.shape[2], *_TILE))
        return memberships
