"""The conversions that bring values into a model's units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rarescene.io.rasters.band_storage import BandStorage, to_values

_DARKEST_DECIBELS, _BRIGHTEST_DECIBELS = -50, 200

Step = Callable[[np.ndarray], np.ndarray]  # from values (bands, ...) to values; NaN stays NaN


@dataclass(frozen=True)
class Linear:
    """Value × scale + offset, perhaps rounded to the whole numbers that a model was trained on."""

    scale: float = 1.0
    offset: float = 0.0
    whole: bool = False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        converted = to_values(values, [BandStorage(self.scale, self.offset)] * len(values))
        return np.rint(converted) if self.whole else converted

    def __str__(self) -> str:
        return BandStorage(self.scale, self.offset).describe()

    def inverse(self) -> "Linear":
        """The conversion that undoes this one."""
        return Linear(1 / self.scale, -self.offset / self.scale)

    def times(self, factor: float) -> "Linear":
        """This conversion, and then a multiplication."""
        return Linear(self.scale * factor, self.offset * factor)


@dataclass(frozen=True)
class Backscatter:
    """Converts radar backscatter between "decibels", "linear power" and "amplitude"."""

    source: str
    target: str

    def __call__(self, values: np.ndarray) -> np.ndarray:
        per_decade = {"linear power": 10, "amplitude": 20}
        decibels = values.astype(np.float64)
        if factor := per_decade.get(self.source):
            # Noise removal leaves power at or below 0, which has no logarithm.
            decibels = factor * np.log10(np.maximum(decibels, 10 ** (_DARKEST_DECIBELS / factor)))
        if factor := per_decade.get(self.target):
            return 10 ** (np.minimum(decibels, _BRIGHTEST_DECIBELS) / factor)
        return decibels


@dataclass(frozen=True)
class Renumbering:
    """Replaces the codes `old`, which are in rising order, with `new`. Others stay."""

    old: tuple[int, ...]
    new: tuple[int, ...]

    def __call__(self, values: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.old, values).clip(0, len(self.old) - 1)
        return np.where(np.take(self.old, places) == values, np.take(self.new, places), values)


@dataclass(frozen=True)
class Recoding(Renumbering):
    """As `Renumbering`, but other codes become distinct ones below `lowest`, which mean nothing."""

    lowest: int

    def __call__(self, values: np.ndarray) -> np.ndarray:
        others = self.lowest - 1 - np.abs(values)
        return np.where(np.isin(values, self.old), super().__call__(values), others)


@dataclass(frozen=True)
class Conversion:
    """Steps, each for some bands, and the notices that tell of them. It may have no step."""

    steps: tuple[tuple[tuple[int, ...], Step], ...] = ()
    notices: tuple[str, ...] = ()

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Convert (bands, ...) values into a new float32 array, if there is any step."""
        if self.steps:
            values = values.astype(np.float32)
        for bands, step in self.steps:
            values[list(bands)] = step(values[list(bands)])
        return values

    def in_place(self, values: np.ndarray) -> np.ndarray:
        """Convert float32 values that are not needed again. Plain factors then take one pass."""
        divisors = np.ones(len(values))
        for bands, step in self.steps:
            if not isinstance(step, Linear) or step.offset or step.whole:
                return self(values)
            divisors[list(bands)] /= step.scale
        if self.steps:
            np.divide(values.T, divisors.astype(np.float32), out=values.T)
        return values

    def __add__(self, later: "Conversion") -> "Conversion":
        return Conversion(self.steps + later.steps, self.notices + later.notices)
