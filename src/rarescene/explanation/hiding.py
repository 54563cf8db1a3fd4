"""Hiding a part of a model's input, without putting something in its place that is evidence itself.

A flat or blurred fill would look like water or a roof. So a part is marked as missing, and each
encoder does what it does under a cloud: a network mirrors the surroundings in, and spectral
statistics leave the part out.

The encoders of a raster's pixels have no such answer for the centre, since a missing pixel is never
mapped. For them, the part is filled with ground from around it.
"""

import numpy as np

from rarescene.explanation.model_input import looks_beyond_chip
from rarescene.imagery import valid_pixels
from rarescene.model.model import Model
from rarescene.model.preparation import fill_holes
from rarescene.model.spectral import Spectral


def with_part_hidden(model: Model, chip: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    """A copy of a (bands, size, size) input in which the model cannot see a part."""
    hidden = chip.copy()
    hidden[:, rows, columns] = np.nan
    seen = hidden[:, *_ground_seen(model, rows, columns)]
    valid = valid_pixels(seen)
    if not valid.any():  # an encoder that is left no pixel at all would see black
        hidden[:, rows, columns] = np.array(model.imagery.scaling.median)[:, None, None]
    elif looks_beyond_chip(model):
        seen[:] = fill_holes(seen)
    elif model.reach is not None:  # mirrored, a single pixel would only become the next one
        hidden[:, rows, columns] = _most_typical(seen[:, valid])[:, None, None]
    if model.reach is not None:
        hidden[np.isnan(chip)] = np.nan
    return hidden


def _ground_seen(model: Model, rows: slice, columns: slice) -> tuple[slice, slice]:
    """The pixels that stand in for a hidden part: those around it for a dense encoder, the chip
    for a neighbourhood, or else those that every encoder sees."""
    if looks_beyond_chip(model):
        rows, columns = (
            slice(2 * at.start - at.stop, 2 * at.stop - at.start) for at in (rows, columns)
        )
        return rows, columns
    size = model.imagery.chip_size
    widest = [max(encoder.windows) for encoder in model.encoders if isinstance(encoder, Spectral)]
    side = min([size, *widest]) if model.reach is None else size
    centre = slice((size - side) // 2, (size - side) // 2 + side)
    return centre, centre


def _most_typical(pixels: np.ndarray) -> np.ndarray:
    """The one of (bands, n) pixels that is nearest to their median. Unlike the median itself, it is
    real ground, with real codes in bands of categories."""
    distances = np.abs(pixels - np.median(pixels, axis=1, keepdims=True))
    scale = np.maximum(distances.mean(axis=1, keepdims=True), np.finfo(np.float32).tiny)
    return pixels[:, (distances / scale).sum(axis=0).argmin()]
