"""The network of `lstm-gru`: patches, LSTM, GRU, convolution and generalised-mean pooling.

Equation numbers are those of "HFRAS: design of a high-density feature representation model for
effective augmentation of satellite images".
"""

from copy import deepcopy
from typing import Self

import numpy as np
import torch
from torch import nn
from torch.func import functional_call

from rarescene.imagery import Imagery

_DEVIATIONS_IN_SPREAD = 4  # of a normal distribution, from its 2nd percentile to its 98th
_FIRST_EXPONENT, _LEAST_EXPONENT, _GREATEST_EXPONENT = 3.0, 1.0, 6.0
_FADE = 0.1  # the share of the threshold, below it, over which an activation fades out
_TINY = 1e-5
_WHITENING_FLOOR = 0.01  # of the mean variance. Axes far below it hold noise, and are raised less


class PatchWhitening(nn.Module):
    """Gives the colours and the textures of patches like variances, once it is fitted.

    Nearly all of a patch's variance is its brightness, so gradient descent would otherwise fit the
    training chips before it found their textures. Bands and pixels have separate principal axes,
    which keeps the matrices small for any number of bands.
    """

    mean: torch.Tensor
    band_axes: torch.Tensor
    pixel_axes: torch.Tensor
    factors: torch.Tensor

    def __init__(self, bands: int, pixels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(bands, pixels))
        self.register_buffer("band_axes", torch.eye(bands))
        self.register_buffer("pixel_axes", torch.eye(pixels))
        self.register_buffer("factors", torch.ones(bands, pixels))

    def fit(self, patches: torch.Tensor) -> None:
        """Fit to (..., bands, pixels) patches. Their mean variance becomes 1."""
        patches = patches.flatten(0, -3)
        self.mean = patches.mean(dim=0)
        centred = (patches - self.mean).double()
        band_axes = torch.linalg.eigh(torch.einsum("nap,nbp->ab", centred, centred)).eigenvectors
        pixel_axes = torch.linalg.eigh(torch.einsum("nbp,nbq->pq", centred, centred)).eigenvectors
        variances = (band_axes.T @ centred @ pixel_axes).square().mean(dim=0) + _TINY**2
        squares = 1 / (variances + _WHITENING_FLOOR * variances.mean())
        self.factors = (squares / (variances * squares).mean()).sqrt().float()
        self.band_axes, self.pixel_axes = band_axes.T.float(), pixel_axes.float()

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        """(..., bands, pixels) to the same shape."""
        return self.band_axes @ ((patches - self.mean) @ self.pixel_axes) * self.factors


class Gained(nn.Module):
    """An LSTM or GRU whose input weights count U times, and whose recurrent weights W times."""

    def __init__(self, layer: nn.RNNBase, input_gain: float, recurrent_gain: float) -> None:
        super().__init__()
        self.layer = layer
        self.gains = {"weight_ih_l0": input_gain, "weight_hh_l0": recurrent_gain}

    def extra_repr(self) -> str:
        return f"gains={self.gains}"  # which tells checkpoints apart

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        """(n, steps, inputs) to (n, steps, hidden)."""
        if not self.gains:
            return self.layer(steps)[0]
        weights = {name: getattr(self.layer, name) * gain for name, gain in self.gains.items()}
        return functional_call(self.layer, weights, (steps,))[0]

    @torch.no_grad()
    def absorb_gains(self) -> None:
        """Multiply the gains into the weights, which leaves the output as it is."""
        for name, gain in self.gains.items():
            getattr(self.layer, name).mul_(gain)
        self.gains = {}


class ThresholdPool(nn.Module):
    """Each channel's mean over the activations that reach its generalised mean (equation 16)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.exponent = nn.Parameter(torch.full((channels, 1), _FIRST_EXPONENT))

    def forward(self, maps: torch.Tensor) -> torch.Tensor:
        """(n, channels, height, width), none negative, to (n, channels)."""
        values = maps.flatten(2).float().clamp(min=_TINY)
        exponent = self.exponent.clamp(_LEAST_EXPONENT, _GREATEST_EXPONENT)
        powers = (values.log() * exponent).exp()
        threshold = (powers.mean(dim=2, keepdim=True).log() / exponent).exp()
        # A sharp cut would give the exponent no gradient, and let rounding decide a flat map.
        kept = (1 + (values / threshold - 1) / _FADE).clamp(0, 1)
        return (kept * values).sum(dim=2) / kept.sum(dim=2)


class RecurrentNetwork(nn.Module):
    """The encoder of `lstm-gru`. It takes prepared chips, and gives (n, channels) features."""

    centre: torch.Tensor
    deviation: torch.Tensor

    def __init__(
        self,
        imagery: Imagery,
        layout: tuple[int, int],
        hidden: int,
        channels: int,
        gains: tuple[float, float],
        whiten: bool,
    ) -> None:
        """`layout` is patches a side and pixels a side of each. `gains` are U and W."""
        super().__init__()
        self.grid, self.patch = layout
        self.band_count, self.size = len(imagery.bands), self.grid * self.patch
        for name, values in zip(("centre", "deviation"), _band_statistics(imagery), strict=True):
            self.register_buffer(name, torch.from_numpy(values))

        self.whitening = PatchWhitening(self.band_count, self.patch**2) if whiten else None
        inputs = self.band_count * self.patch**2
        self.lstm = Gained(nn.LSTM(inputs, hidden, batch_first=True), *gains)
        self.gru = Gained(nn.GRU(hidden, hidden, batch_first=True), *gains)
        self.convolution = nn.Conv2d(hidden, channels, 3, padding=1)
        self.pool = ThresholdPool(channels)

    def forward(self, chips: torch.Tensor) -> torch.Tensor:
        patches = self.standard_patches(chips)
        if self.whitening:
            patches = self.whitening(patches)
        states = self.gru(self.lstm(patches.flatten(2)))
        maps = states.transpose(1, 2).reshape(-1, self.convolution.in_channels, *[self.grid] * 2)
        return self.pool(self.convolution(maps).relu())

    def standard_patches(self, chips: torch.Tensor) -> torch.Tensor:
        """The patches of the chips, with each band standardised."""
        return self.patches((chips - self.centre) / self.deviation)

    def patches(self, chips: torch.Tensor) -> torch.Tensor:
        """(n, grid², bands, patch²): the chips as sequences, row by row."""
        grid, patch, bands = self.grid, self.patch, self.band_count
        cut = chips.reshape(-1, bands, grid, patch, grid, patch).permute(0, 2, 4, 1, 3, 5)
        return cut.reshape(-1, grid**2, bands, patch**2)

    def exportable(self) -> Self:
        """The same function from plain layers: the exporter cannot follow `functional_call`."""
        for gained in (self.lstm, self.gru):
            # This makes the layer let go of the last step's gained weights, which resist copying.
            gained.layer.cpu()
        plain = deepcopy(self)
        plain.lstm.absorb_gains()
        plain.gru.absorb_gains()
        return plain


def _band_statistics(imagery: Imagery) -> tuple[np.ndarray, np.ndarray]:
    """(bands, 1, 1) each: the centre and deviation of scaled values. They need no labels."""
    scaling = imagery.scaling
    median, spread = np.array([scaling.median, scaling.spread], np.float32)[..., None, None]
    centre = scaling.to_unit(median)
    unit_spread = scaling.to_unit(median + spread) - centre
    return centre, np.where(unit_spread > 0, unit_spread / _DEVIATIONS_IN_SPREAD, np.float32(1))
