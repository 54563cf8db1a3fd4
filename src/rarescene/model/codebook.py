"""A codebook of the kinds of ground in a raster. A pixel or a cell belongs in part to each.

From these memberships, a linear head can tell apart what differs only in a combination of values.
"""

from typing import Self

import numpy as np
from pydantic import model_validator

from rarescene.model.part import Floats, Part
from rarescene.model.planes import matmul, sum_of_planes

_LEAST_LOGIT = -40  # the square of its exponential is still a normal float32


class Codebook(Part):
    """Memberships are the square root of a softmax over the nearness to each code."""

    weights: Floats  # (codes, channels)
    biases: Floats  # (codes,) with the weights, they give half the softmax's logits

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.weights.ndim != 2 or self.biases.shape != self.weights.shape[:1]:
            raise ValueError("the codebook's arrays do not fit together")
        return self

    def __len__(self) -> int:
        return len(self.biases)

    def __call__(self, planes: np.ndarray, out: np.ndarray) -> None:
        """Write the planes of memberships to `out`."""
        logits = matmul(self.weights, planes)
        logits += self.biases.reshape(-1, *[1] * (planes.ndim - 1))
        logits -= logits.max(axis=0)
        roots = np.exp(np.maximum(logits, _LEAST_LOGIT, out=logits), out=logits)
        np.multiply(roots, 1 / np.sqrt(sum_of_planes(np.square(roots, out=out))), out=out)
