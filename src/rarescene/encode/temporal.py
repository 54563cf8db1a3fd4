"""Settings of the temporal encoder, and the drawing of its kernels."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rarescene.encode import EncodeMethod, Encoding
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery
from rarescene.method import Context
from rarescene.model.byte_products import LARGEST, to_bytes
from rarescene.model.temporal import INPUT_LEVELS, WEIGHT_LEVELS, Temporal
from rarescene.samples import Samples

_REACH = 0.13  # of a kernel to each side, as a share of the season
_FEWEST_STEPS = 12  # a season with fewer has kernels as many steps wide as one of this many
# Deviations of the bell curves that taper the kernels, and of the smoothing of their weights. They
# are shares of the season, so that a kernel means the same however many steps there are.
_TAPERS = np.array([0.03, 0.045, 0.065, 0.11])
_SMOOTHING = 0.05
_BAND_CHANCE = 0.6  # that a kernel reads a band
_BIAS = 0.5  # the deviation of the biases
_UNDATED_CHANCE = 0.3
_DEVIATIONS_IN_SPREAD = 4  # from the 2nd to the 98th percentile


class TemporalKernels(EncodeMethod):
    """Random convolution kernels along the season of a time series. Needs no download."""

    for_series: ClassVar[bool] = True

    kernels: int = Field(default=96, ge=1, le=2048)
    periods: int = Field(default=6, ge=2, le=24)  # times in the season at which each one is pooled

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        if not imagery.season:
            raise RecipeError(
                "encode: temporal is for time series, and this data has no dates. "
                "Use --set encode=auto."
            )
        return (self,)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        imagery, rng = samples.imagery, np.random.default_rng(context.seed)
        assert imagery.season
        steps, bands = imagery.season.steps, len(imagery.dated_bands)
        total, wide = len(imagery.bands), imagery.chip_size > 1
        codes = [
            (at, code) for at, band in enumerate(imagery.bands) for code, _ in band.categories or ()
        ]
        # The places of inputs among those of `Temporal`.
        first_step = np.r_[:bands, total : total + bands * wide]
        undated = [at for at in range(steps * bands, total) if not imagery.bands[at].categories]
        marks = total * (1 + wide) + np.arange(len(codes) + 1)  # of categories, and the constant

        reach = round(_REACH * max(steps, _FEWEST_STEPS))
        places = np.rint(np.linspace(0, steps - 1, 2 * min(self.periods, steps) - 1)).astype(int)
        times = (places[:, None] + np.arange(-reach, reach + 1)).clip(0, steps - 1)
        dated_taps = (times[:, :, None] * bands + first_step).reshape(len(places), -1)
        other_taps = np.tile(np.r_[undated, marks], (len(places), 1))

        shapes, mixes = self._shapes(steps, reach, rng), self._mixes(len(first_step), rng)
        dated = (shapes[:, :, None] * mixes[:, None]).reshape(self.kernels, -1)
        biases = rng.normal(0, _BIAS, (self.kernels, 1)) * INPUT_LEVELS / LARGEST
        reads_undated = rng.random((self.kernels, 1)) < _UNDATED_CHANCE
        others = self._mixes(len(undated) + len(codes), rng) * reads_undated
        centre, scale = _usual_values(imagery, steps, bands)
        encoder = Temporal(
            centre=centre,
            scale=scale,
            categories=codes,
            taps=np.hstack([dated_taps, other_taps]),
            weights=to_bytes(np.hstack([dated, others, biases]) * WEIGHT_LEVELS),
        )
        return Encoding(encoder)

    def _shapes(self, steps: int, reach: int, rng: np.random.Generator) -> np.ndarray:
        """Each kernel's smooth weights along time, (kernels, 2 × reach + 1), of length 1."""
        times = np.arange(-reach, reach + 1) / max(steps, _FEWEST_STEPS)
        smoothing = np.exp(-0.5 * ((times[:, None] - times) / _SMOOTHING) ** 2)
        tapers = np.exp(-0.5 * (times / np.resize(_TAPERS, (self.kernels, 1))) ** 2)
        shapes = rng.normal(size=(self.kernels, len(times))) @ smoothing * tapers
        return shapes / np.linalg.norm(shapes, axis=1, keepdims=True)

    def _mixes(self, channels: int, rng: np.random.Generator) -> np.ndarray:
        """Each kernel's weights of some of the channels, (kernels, channels), of length 1."""
        draws = rng.random((self.kernels, channels))
        used = (draws < _BAND_CHANCE) | (draws == draws.min(axis=1, keepdims=True, initial=1))
        mixes = rng.normal(size=used.shape) * used
        return mixes / np.linalg.norm(mixes, axis=1, keepdims=True)


def _usual_values(imagery: Imagery, steps: int, bands: int) -> tuple[np.ndarray, np.ndarray]:
    """Each band's centre and deviation. All steps share them, so that a series keeps its shape."""
    centre = np.array(imagery.scaling.median)
    scale = np.array(imagery.scaling.spread) / _DEVIATIONS_IN_SPREAD
    for values in (centre, scale):
        by_step = values[: steps * bands].reshape(steps, bands)
        by_step[:] = by_step.mean(axis=0)
    return centre, np.where(scale > 0, scale, 1)
