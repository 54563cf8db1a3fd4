"""The temporal encoder: random convolution kernels along a pixel's season.

It follows ROCKET (Dempster, Petitjean and Webb), but pools each kernel's response over parts of the
season too, since crops differ in when something happens.
"""

import hashlib
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from rarescene.imagery import Imagery, valid_pixels
from rarescene.limits import MAX_BANDS
from rarescene.model.part import Floats, Part
from rarescene.model.spectral import window_sums

_MOST_DEVIATIONS = 5  # from a band's usual value, so that one wild date cannot swamp the season
_PIXELS_AT_ONCE = 128  # few enough to stay in the processor's cache
# Inputs and weights are rounded to multiples of 1 / this. Their products then add up exactly in
# float32, in any order, so a pixel's features do not depend on its place in a matrix product.
_LEVELS = 256
_POOLING_LEVELS = 128


class Temporal(Part):
    """Encodes the series of a chip's centre pixel, and of the chip's mean if it is wider.

    Each kernel gives its highest and lowest response, and the mean of its response, limited to the
    range 0 to 1, around each of `periods` evenly spaced times.
    """

    form: Literal["temporal"] = "temporal"
    centre: Floats = Field(repr=False)  # (bands,) subtracted from each of the imagery's bands
    scale: Floats = Field(repr=False)  # (bands,) which it is then divided by
    # (kernels, steps, channels). Channels are a step's bands, and again for the mean of the chip.
    weights: Floats = Field(repr=False)
    biases: Floats = Field(repr=False)  # (kernels,)
    # The undated bands, each with the category that it must equal, or None for an amount.
    undated: tuple[tuple[NonNegativeInt, int | None], ...] = ()
    undated_weights: Floats = Field(repr=False)  # (kernels, undated)
    stride: PositiveInt  # steps between the places of a kernel
    periods: int = Field(ge=1, le=MAX_BANDS)

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        kernels = len(self.weights)
        shapes = self.weights.ndim, self.biases.shape, self.undated_weights.shape
        if shapes != (3, (kernels,), (kernels, len(self.undated))) or (self.scale <= 0).any():
            raise ValueError("the temporal encoder's arrays do not fit together")
        return self

    @cached_property
    def digest(self) -> str:
        """Equal for encoders that give the same features."""
        arrays = self.centre, self.scale, self.weights, self.biases, self.undated_weights
        return hashlib.sha256(
            b"".join([repr(self).encode(), *map(np.ndarray.tobytes, arrays)])
        ).hexdigest()

    def encode(self, chips: np.ndarray, imagery: Imagery) -> np.ndarray:
        """Map chips (n, bands, size, size) to features (n, width)."""
        return self._features(self._series(chips.swapaxes(0, 1), imagery, 1), imagery)

    def encode_grid(
        self, block: np.ndarray, imagery: Imagery, stride: int, wanted: np.ndarray
    ) -> np.ndarray:
        """Encode the `wanted` chips of a block, taken every `stride` pixels. The features equal
        those of `encode` bit for bit."""
        series = self._series(block[:, None], imagery, stride)
        if not wanted.all():
            series = [each.compress(wanted.ravel(), axis=1) for each in series]
        return self._features(series, imagery)

    def _series(self, blocks: np.ndarray, imagery: Imagery, stride: int) -> list[np.ndarray]:
        """The (bands, cells) values of the centre of each chip in (bands, n, height, width), and
        of its mean if it is wider than a pixel. A missing centre takes the mean."""
        size = imagery.chip_size

        def total(values: np.ndarray, window: int) -> np.ndarray:
            return window_sums(values, window, size, stride).reshape(len(values), -1)

        centres = total(blocks, 1)
        if size == 1:
            return [centres]
        valid = valid_pixels(blocks.swapaxes(0, 1))
        if valid.all():
            return [centres, total(blocks, size) / np.float32(size**2)]
        counts = total(valid[None].astype(np.float32), size)
        means = total(np.where(valid, blocks, np.float32(0)), size) / np.maximum(counts, 1)
        return [np.where(np.isfinite(centres), centres, means), means]

    def _features(self, series: list[np.ndarray], imagery: Imagery) -> np.ndarray:
        assert imagery.season
        steps, count = imagery.season.steps, series[0].shape[1]
        kernels, width, channels = self.weights.shape
        bands, reach = channels // len(series), width // 2

        # The first and last step are repeated beyond the season. A channel of ones adds the biases.
        padded = np.ones((steps + 2 * reach, channels + 1, _PIXELS_AT_ONCE), np.float32)
        inputs = padded[reach : reach + steps]
        rows = sliding_window_view(padded.reshape(-1, _PIXELS_AT_ONCE), width * (channels + 1), 0)
        first = (steps - 1) % self.stride // 2
        spans = rows[:: channels + 1][first :: self.stride].swapaxes(1, 2)
        pooling = _pooling(len(spans), self.periods)
        responses = np.empty((len(spans), kernels, _PIXELS_AT_ONCE), np.float32)
        pooled = np.empty((len(pooling) + 2, kernels, _PIXELS_AT_ONCE), np.float32)
        dated = [self._standard(each[: steps * bands]).reshape(steps, bands, -1) for each in series]
        undated = self._undated(series[0])

        features = np.empty((count, pooled.size // _PIXELS_AT_ONCE), np.float32, order="F")
        for start in range(0, count, _PIXELS_AT_ONCE):
            some, used = slice(start, start + _PIXELS_AT_ONCE), min(_PIXELS_AT_ONCE, count - start)
            for place, values in enumerate(dated):
                inputs[:, place * bands : (place + 1) * bands, :used] = values[..., some]
            padded[:reach], padded[reach + steps :] = inputs[0], inputs[-1]
            np.matmul(self._matrix, spans, out=responses)
            if self.undated:
                responses[..., :used] += _rounded(self.undated_weights) @ undated[:, some]
            responses.max(axis=0, out=pooled[-2])
            responses.min(axis=0, out=pooled[-1])
            responses.clip(0, 1, out=responses)
            means = pooled[:-2].reshape(len(pooling), -1)
            np.matmul(pooling, responses.reshape(len(spans), -1), out=means)
            features.T[:, some] = pooled.reshape(-1, _PIXELS_AT_ONCE)[:, :used]
        return features

    def _standard(self, values: np.ndarray, bands: slice | None = None) -> np.ndarray:
        """The first bands, or those of a slice, in deviations from their usual values."""
        bands = bands or slice(len(values))
        standard = np.subtract(values, self.centre[bands, None], dtype=np.float32)
        standard /= self.scale[bands, None]
        # Unlike `clip`, these also leave no NaN in a chip without a valid pixel.
        np.fmin(standard, _MOST_DEVIATIONS, out=standard)
        return _rounded(np.fmax(standard, -_MOST_DEVIATIONS, out=standard))

    def _undated(self, centres: np.ndarray) -> np.ndarray:
        """The (undated, cells) channels of the (bands, cells) values."""
        channels = np.empty((len(self.undated), centres.shape[1]), np.float32)
        for channel, (band, code) in zip(channels, self.undated, strict=True):
            own = slice(band, band + 1)
            channel[:] = self._standard(centres[own], own) if code is None else centres[own] == code
        return channels

    @cached_property
    def _matrix(self) -> np.ndarray:
        """The weights as (kernels, steps × (channels + 1)), with the biases among them."""
        weights = np.pad(self.weights, ((0, 0), (0, 0), (0, 1)))
        weights[:, 0, -1] = self.biases
        return _rounded(weights.reshape(len(weights), -1))


def _pooling(places: int, periods: int) -> np.ndarray:
    """(periods, places) weights of overlapping means. Each falls to 0 at the next one's middle, so
    that a season which comes a little later changes the features only a little."""
    middles = np.linspace(0, places - 1, min(periods, places))
    spacing = middles[1] if len(middles) > 1 else np.inf
    weights = np.maximum(1 - np.abs(np.arange(places) - middles[:, None]) / spacing, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return _rounded(weights, _POOLING_LEVELS).astype(np.float32)


def _rounded(values: np.ndarray, levels: int = _LEVELS) -> np.ndarray:
    """The nearest multiples of 1 / `levels`."""
    scaled = values * np.float32(levels)
    np.rint(scaled, out=scaled)
    return np.multiply(scaled, np.float32(1 / levels), out=scaled)
