"""What a model is asked about: a chip or, for a dense encoder, the raster far around a pixel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from rasterio.windows import Window

from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.mapping.rasters import cell_grid
from rarescene.mapping.windows import WindowPredictor, WindowTask
from rarescene.model.dense_network import DenseNetwork, Place
from rarescene.model.model import Model
from rarescene.model.planes import trimmed
from rarescene.samples import ChipSource, Predictions
from rarescene.threads import ahead, thread_count

# Most of a dense encoder's weight lies within this square, which has 11 × 11 cells of 7 pixels.
# Both numbers are odd, so that the middle cell is centred on the pixel.
DENSE_SIDE, DENSE_CELLS = 77, 11
_BATCH_VALUES = 2**23  # 32 MB


def looks_beyond_chip(model: Model) -> bool:
    """Whether the model reads the raster around a chip."""
    return model.input_size > model.imagery.chip_size


def shown_side(model: Model) -> int:
    """The side in pixels of the square that a heat map covers, in the middle of a model's input."""
    return DENSE_SIDE if looks_beyond_chip(model) else model.imagery.chip_size


def shown_span(model: Model) -> slice:
    """The rows, and the columns, of a model's input that a heat map covers."""
    start = (model.input_size - shown_side(model)) // 2
    return slice(start, start + shown_side(model))


@dataclass(frozen=True, eq=False)
class ModelInput:
    """The pixels that one prediction depends on."""

    pixels: np.ndarray  # (bands, size, size), of the model's `input_size`
    place: Place | None = None  # of the centre on the ground, which fixes a dense encoder's cells
    mapped: Predictions | None = None  # what a map has there, if it is not made of chips

    @classmethod
    def read(cls, model: Model, source: ChipSource, index: int) -> Self:
        """Read a chip of a source, with as much of the raster around it as the model sees."""
        if model.reach is None or not isinstance(source, RasterChips):
            return cls(source.read([index])[0])
        raster, size, (row, column) = source.raster, model.input_size, source.pixels[index].tolist()
        task = WindowTask(Window(column, row, 1, 1), np.ones((1, 1), bool))
        found = WindowPredictor(model, raster, cell_grid(model, raster)).predict(task).predicted
        assert found, "a place without data has been refused"
        return cls(
            raster.read(row - (size - 1) // 2, column - (size - 1) // 2, size, size),
            (row + source.offset[0], column + source.offset[1]),
            found.predictions,
        )

    def batch_size(self, model: Model) -> int:
        """How many altered copies of the pixels to hold at once."""
        return min(model.imagery.batch_size, max(1, _BATCH_VALUES // self.pixels.size))

    def predict(self, model: Model) -> Predictions:
        """The prediction for the pixels as they are."""
        return self.classify(model, self.pixels[None]) if self.mapped is None else self.mapped

    def classify(self, model: Model, copies: np.ndarray) -> Predictions:
        """The predictions for some altered copies of the pixels."""
        return model.judge(self.encode(model, copies)) if self.place else model.classify(copies)

    def encode(self, model: Model, copies: np.ndarray | None = None) -> list[np.ndarray]:
        """Each encoder's features of the pixels, or else of some altered copies of them."""
        chips = self.pixels[None] if copies is None else copies
        return [
            _dense_features(encoder, chips, self.place)
            if self.place and isinstance(encoder, DenseNetwork)
            else model.encode(encoder, chips)
            for encoder in model.encoders
        ]


def _dense_features(encoder: DenseNetwork, chips: np.ndarray, place: Place) -> np.ndarray:
    def encode(chip: np.ndarray) -> np.ndarray:
        block = trimmed(chip, chip.shape[-1] // 2 - encoder.reach)
        return encoder.encode_pixels(block, place, np.zeros((1, 2), int))

    with ahead(encode, chips, thread_count()) as encoded:
        return np.vstack(list(encoded))
