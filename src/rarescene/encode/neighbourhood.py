"""Settings of the neighbourhood encoder, and the choice of its ramps and codes, without labels."""

from statistics import NormalDist

import numpy as np
from pydantic import Field, NonNegativeInt

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.codebook import fit_codebook
from rarescene.encode.spectral_channels import choose_channels
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery
from rarescene.linalg import whitening
from rarescene.method import Context
from rarescene.model.neighbourhood import Neighbourhood
from rarescene.model.spectral import BandGroups, Channels, RatioGroups
from rarescene.samples import Samples

_RAMPS_PER_CHANNEL, _FEWEST_RAMPS, _MOST_RAMPS = 2, 16, 128
_MOST_PIXELS = 8192
_SHARPNESS = 20  # see `fit_codebook`
_TAIL = 0.5  # per cent at each end, which would let a few wild pixels set a channel's scale
_RAMP_LENGTH = 1.5  # in deviations, were the pixels normally distributed
_SHORTEST_RAMP = 0.05  # in deviations, where most pixels are alike


class NeighbourhoodMeans(EncodeMethod):
    """Bands, ratios, texture and kinds of spectra, averaged around a pixel. Needs no download."""

    ramps: int | None = Field(default=None, ge=0, le=1024)  # by default two for each channel
    codes: int = Field(default=48, ge=0, le=1024)  # of the codebook of spectra
    reach: NonNegativeInt | None = None  # pixels to each side; by default, the whole chip
    band_groups: BandGroups = 32  # as in the method `spectral`
    ratio_groups: RatioGroups = 8

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        if imagery.unit != "pixel":
            raise RecipeError(
                "encode: neighbourhood is for labels of pixels, and these describe scenes. "
                "Use --set encode=spectral."
            )
        widest = (imagery.chip_size - 1) // 2
        if self.reach is not None and self.reach > widest:
            raise RecipeError(
                f"encode.reach is {self.reach}, but chips reach {widest} pixels to each side. "
                "Raise --chip-size, or lower the reach."
            )
        return (self.model_copy(update={"reach": widest if self.reach is None else self.reach}),)

    def channels(self, imagery: Imagery) -> Channels:
        """What the encoder makes of a pixel's bands."""
        return choose_channels(imagery, [1], self.band_groups, self.ratio_groups)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        imagery, pixels = samples.imagery, raster_pixels(context, "neighbourhood")
        channels, valid = self.channels(imagery), np.ones((1, pixels.shape[1]), bool)
        values = np.concatenate([channel for channel, _ in channels(pixels[None], valid)])
        centre, scale, standard = _standardised(values, len(channels.values) + len(channels.ratios))
        usual_count = min(max(_RAMPS_PER_CHANNEL * len(values), _FEWEST_RAMPS), _MOST_RAMPS)
        count = usual_count if self.ramps is None else self.ramps
        whitener = whitening(standard)
        directions, starts = _ramps(standard, whitener, count, np.random.default_rng(context.seed))
        codebook = None
        if self.codes:
            codebook = fit_codebook(standard, whitener, self.codes, _SHARPNESS, context.seed)
        return Encoding(
            Neighbourhood(
                channels=channels,
                centre=centre,
                scale=scale,
                directions=directions,
                starts=starts,
                codebook=codebook,
                steps=_steps(self.reach or 0),
            )
        )


def raster_pixels(context: Context, method: str) -> np.ndarray:
    """Some (bands, n) pixels from all over the raster, for a method that needs a raster."""
    if (pixels := context.raster_pixels) is None:
        raise RecipeError(
            f"encode: {method} is for labels on a raster of one date, and this data has none. "
            "Use --set encode=spectral."
        )
    return pixels[:, :: pixels.shape[1] // _MOST_PIXELS + 1]


def _standardised(values: np.ndarray, amounts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and scale of (channels, n) values, and the values in those, without their tails.
    Only the first `amounts` channels change, since the others mark categories."""
    usual, centre, scale = values.copy(), np.zeros(len(values)), np.ones(len(values))
    own = usual[:amounts]
    own.clip(*np.percentile(own, [_TAIL, 100 - _TAIL], axis=1, keepdims=True), out=own)
    mean, deviation = own.mean(axis=1), own.std(axis=1)
    centre[:amounts] = mean
    scale[:amounts] = np.where(deviation > 1e-5 * np.abs(mean) + 1e-12, deviation, 1)
    return centre, scale, (usual - centre[:, None]) / scale[:, None]


def _steps(reach: int) -> list[int]:
    """Steps of 1, 2, 4... that add up to `reach`."""
    steps: list[int] = []
    while left := reach - sum(steps):
        steps.append(min(2 ** len(steps), left))
    return steps


def _ramps(
    standard: np.ndarray, whitener: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The directions and starts of ramps for (channels, n) pixels. Directions are random among
    the whitened spectra, and each ramp runs from one quantile of the pixels to another."""
    size = len(standard)
    turns = [np.linalg.qr(rng.normal(size=(size, size)))[0] for _ in range(count // size + 1)]
    directions = np.vstack(turns)[:count] @ whitener
    along, normal = directions @ standard, NormalDist()
    middles = [normal.inv_cdf(level) for level in rng.permutation((np.arange(count) + 0.5) / count)]
    levels = [[normal.cdf(at + side * _RAMP_LENGTH / 2) for side in (-1, 1)] for at in middles]
    ends = [np.quantile(*pair) for pair in zip(along, levels, strict=True)]
    low, high = np.reshape(ends, (count, 2)).T
    lengths = np.maximum(high - low, _SHORTEST_RAMP)
    return directions / lengths[:, None], (low + high) / 2 / lengths - 0.5
