"""Occlusion: how much each part of a chip, and each band, adds to a class's odds.

Both measures remove something and classify the chip again, which works for any model. For parts,
that is the occlusion of "Visualizing and Understanding Convolutional Networks". Changes are
measured in log-odds, since a probability near 1 hardly moves.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import TypeVar

import numpy as np

from rarescene.explanation.hiding import with_part_hidden
from rarescene.explanation.model_input import (
    DENSE_CELLS,
    ModelInput,
    looks_beyond_chip,
    shown_side,
    shown_span,
)
from rarescene.imagery import Imagery, is_8_bit_rgb, valid_pixels
from rarescene.model.members import Cascade, SubModel
from rarescene.model.model import Model
from rarescene.model.network import Network

MOST_CELLS = 32  # along a side
DIGITS = 3
_CELLS, _CELLS_IF_SLOW = 8, 7
_SLOW_PIXELS = 128**2  # a model is slow if its networks read more than this per chip
_MOST_BAND_GROUPS = 16
_COLOURS = {"red", "green", "blue", None}
_AnyModel = TypeVar("_AnyModel", Model, SubModel)


def default_cells(model: Model) -> int:
    """The number of cells along a side of a heat map, chosen so that one map takes seconds."""
    if looks_beyond_chip(model):
        return DENSE_CELLS
    size = model.imagery.chip_size
    networks = [encoder for encoder in model.encoders if isinstance(encoder, Network)]
    if not networks and not model.imagery.fits_backbone:
        return size
    pixels = sum(network.size**2 * (1 + len(network.views)) for network in networks)
    return min(size, _CELLS_IF_SLOW if pixels > _SLOW_PIXELS else _CELLS)


def cell_edges(size: int, cells: int) -> np.ndarray:
    """(cells + 1,) the pixels at which a heat map's cells start, and where the last one ends."""
    return np.rint(np.linspace(0, size, cells + 1)).astype(int)


def heat_maps(model: Model, given: ModelInput, classes: Sequence[int], cells: int) -> np.ndarray:
    """(classes, cells, cells): the fall in log-odds when a window around a cell is hidden."""
    size, shown = shown_side(model), shown_span(model)
    bounds = list(pairwise(cell_edges(size, cells).tolist()))
    # Windows are twice as wide as cells, so that a small object lies whole in one of them. They
    # are not averaged: one beside an object mirrors it in, and would cancel the one that hides it.
    per_pixel = cells == size and not model.imagery.fits_backbone
    margin = 0 if per_pixel else math.ceil(size / cells / 2)
    if looks_beyond_chip(model):  # so that only the middle cell's window hides the pixel itself
        margin = size // cells // 2
    first = shown.start
    spans = [slice(max(first + start - margin, 0), first + end + margin) for start, end in bounds]
    valid = valid_pixels(given.pixels[:, shown, shown])
    seen = np.array(
        [[valid[slice(*down), slice(*across)].any() for across in bounds] for down in bounds]
    )
    variants = (
        with_part_hidden(model, given.pixels, spans[row], spans[column])
        for row, column in np.argwhere(seen)
    )
    heat = np.zeros((len(classes), cells, cells))
    heat[:, seen] = _log_odds_drops(model, given, variants, classes).T
    return heat


def band_groups(imagery: Imagery) -> list[np.ndarray]:
    """The groups of bands whose importance is measured: single bands, or neighbours together if
    there are many. Grey and colour photos have none."""
    count = len(imagery.bands)
    is_photo = is_8_bit_rgb(count, imagery.dtype) and set(imagery.band_names) <= _COLOURS
    if count == 1 or is_photo:
        return []
    return neighbour_groups(count)


def neighbour_groups(count: int) -> list[np.ndarray]:
    """The positions of some bands, one by one or, if there are many, in runs."""
    return np.array_split(np.arange(count), min(count, _MOST_BAND_GROUPS))


def group_name(imagery: Imagery, group: np.ndarray) -> str:
    """The name of a band, or of a run of bands."""
    if len(group) > 1:
        return f"bands {group[0] + 1}–{group[-1] + 1}"
    return imagery.bands[group[0]].name or f"band {group[0] + 1}"


def rounded(values: np.ndarray) -> np.ndarray:
    """Evidence as it is reported."""
    return values.round(DIGITS) + 0.0  # without negative zeros


def band_importance(
    model: Model, given: ModelInput, classes: Sequence[int], groups: Sequence[np.ndarray]
) -> np.ndarray:
    """(classes, band groups): the mean drop in log-odds when a group's values are replaced by a
    low, the median and a high value of training. One value alone might be typical of the class."""
    scaling = model.imagery.scaling
    median = np.array(scaling.median)
    levels = [(median + scaling.low) / 2, median, (median + scaling.high) / 2]
    variants = (
        _with_bands_replaced(given.pixels, bands, level) for bands in groups for level in levels
    )
    drops = _log_odds_drops(model, given, variants, classes)
    return drops.reshape(len(groups), len(levels), len(classes)).mean(axis=1).T


def log_odds(probabilities: np.ndarray, classes: Sequence[int], several_labels: bool) -> np.ndarray:
    """(n, classes) log-odds of some classes. The other classes' probabilities are summed, since 1 −
    p rounds to 0 long before that sum does."""
    probabilities = probabilities.astype(np.float64)
    own, limits = probabilities[:, list(classes)], np.finfo(np.float64)
    if several_labels:
        rest = np.maximum(1 - own, limits.epsneg)
    else:
        rest = probabilities @ (np.arange(probabilities.shape[1])[:, None] != classes)
    return np.log(np.maximum(own, limits.tiny)) - np.log(np.maximum(rest, limits.tiny))


def _log_odds_drops(
    model: Model, given: ModelInput, variants: Iterable[np.ndarray], classes: Sequence[int]
) -> np.ndarray:
    """(variants, classes): the chip's log-odds minus those of each altered variant of it."""
    model = _with_fixed_routing(model, given)
    found = [
        log_odds(given.classify(model, batch).probabilities, classes, model.several_labels)
        for batch in _batches(given.pixels, variants, given.batch_size(model))
    ]
    odds = np.concatenate(found)
    return odds[0] - odds[1:]


def _with_fixed_routing(model: Model, given: ModelInput) -> Model:
    """A copy of the model whose cascades send every chip to the stage that decided this chip. A
    variant that changed stages would show the gap between two networks, not evidence."""
    return _fix_routing(model, given.encode(model))


def _fix_routing(model: _AnyModel, encoded: Sequence[np.ndarray]) -> _AnyModel:
    """Fix the cascade of a model, and those of any models that were fused into it."""
    members = tuple(
        _fix_routing(member, [encoded[place] for place in member.encoders])
        if isinstance(member, SubModel)
        else member
        for member in model.members
    )
    combiner = model.combiner
    if isinstance(combiner, Cascade):
        settled = combiner.settles(members[-1].probabilities(encoded))[0]
        bars = np.full_like(combiner.bars, 0 if settled else Cascade.NEVER)
        combiner = combiner.model_copy(update={"bars": bars})
    return model.model_copy(update={"members": members, "combiner": combiner})


def _batches(first: np.ndarray, others: Iterable[np.ndarray], size: int) -> Iterator[np.ndarray]:
    others = iter(others)
    batch = [first, *islice(others, size - 1)]
    while batch:
        yield np.stack(batch)
        batch = list(islice(others, size))


def _with_bands_replaced(chip: np.ndarray, bands: np.ndarray, level: np.ndarray) -> np.ndarray:
    chip = chip.copy()
    chip[bands] = np.where(np.isnan(chip[bands]), np.nan, level[bands, None, None])
    return chip
