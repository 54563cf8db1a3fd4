"""Adapting a series of another year to a model, over the ground that its training year shares."""

import math
from collections.abc import Sequence

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from rarescene.errors import InputError
from rarescene.formatting import percent
from rarescene.imagery import Imagery
from rarescene.io.grid import Grid
from rarescene.io.series.source import SeriesSource
from rarescene.io.values.conversion import Conversion
from rarescene.mapping.normalisation import Normalisation
from rarescene.mapping.unchanged_pixels import FEWEST_IN_CLASS, FEWEST_PIXELS, find_unchanged
from rarescene.model.model import Model
from rarescene.model.reference_year import ReferenceYear, lattice

_MOST_ACROSS = 64  # points of the lattice
_MOST_STORED, _MOST_READ = 2**19, 2**23  # values
# On a large raster the lattice lies in a few of the files' blocks, since each is costly to read.
_BLOCK, _BLOCKS_ACROSS = 256, 3
_LEVELS = 64  # to a deviation, in the stored series
_LEAST_GAIN = 0.02  # in agreement with the training year's classes


def with_reference_year(model: Model, sources: Sequence[SeriesSource]) -> Model:
    """The model with a lattice of pixels from the first of the series that it was trained on."""
    source, imagery = sources[0], model.imagery
    most = min(_MOST_STORED, _MOST_READ // imagery.chip_size**2) // len(imagery.bands)
    across = min(_MOST_ACROSS, math.isqrt(most))
    rows, columns = _lines(source.height, across), _lines(source.width, across)
    valid, chips = _chips_at(source, lattice(rows, columns), imagery)
    if len(valid) < FEWEST_PIXELS:
        return model
    series = _centre_series(chips, imagery)
    centre, scale = series.mean(axis=(0, 2)), np.sqrt(series.var(axis=0).mean(axis=1))
    # On even ground the season varies far more than the pixels do.
    scale = np.maximum(scale, series.std(axis=(0, 2)) / 4).clip(1e-12)
    reference = ReferenceYear(
        years=[each.start.year for each in sources],
        crs=source.crs.to_wkt() if source.crs else None,
        transform=source.transform[:6],
        size=(source.width, source.height),
        rows=rows,
        columns=columns,
        valid=valid,
        centre=centre,
        scale=scale,
        series=np.rint((series - centre[:, None]) / scale[:, None] * _LEVELS) / _LEVELS,
        labels=model.classify(chips).labels,
    )
    return model.model_copy(update={"reference_year": reference})


def check_adapts(model: Model, no_adapt: bool) -> None:
    """Refuse --no-adapt for a model that never adapts."""
    if no_adapt and not model.imagery.season:
        raise InputError("--no-adapt is for a model of a time series. Leave it out.")


def adapt(source: SeriesSource, model: Model) -> list[str]:
    """Normalise a series of another year from now on, if its unchanged ground is then classified
    more as in the training year. Returns a notice of what was done."""
    reference, imagery, year = model.reference_year, model.imagery, source.start.year
    if not reference or year in reference.years:
        return []
    trained = reference.years[0]
    as_it_is = f"The model is of {trained}. The series of {year} is not adapted to it, since"
    shared, chips = _chips_at(source, _pixels_in(source.grid, reference), imagery)
    if len(shared) < FEWEST_PIXELS:
        return [f"{as_it_is} they share too little ground. Check the result with labels of {year}."]
    now = (_centre_series(chips, imagery) - reference.centre[:, None]) / reference.scale[:, None]
    unchanged = find_unchanged(
        reference.series[shared], now, reference.labels[shared], reference.series
    )
    if unchanged is None:
        return [f"{as_it_is} too much of the ground has changed. Check the result with new labels."]
    shared, chips, now = shared[unchanged], chips[unchanged], now[unchanged]
    labels, units = reference.labels[shared], (reference.centre, reference.scale)
    normalisation = Normalisation.of(reference.series[shared], now, labels, reference.series, units)
    adapted = normalisation(chips.swapaxes(0, 1)).swapaxes(0, 1)
    before, after = (model.classify(each).labels == labels for each in (chips, adapted))
    if _agreement(after, labels) < _agreement(before, labels) + _LEAST_GAIN or (
        after.mean() < before.mean()
    ):
        return [f"{as_it_is} that would not help on the ground that they share."]
    step = tuple(range(len(imagery.bands))), normalisation
    source.convert(source.conversion + Conversion((step,)), imagery.bands)
    return [
        f"The series of {year} is adapted to the model's year, {trained}, by {len(labels):,} "
        f"unchanged pixels of the ground that they share. {percent(after.mean())} of those then "
        f"have their class of {trained}, and {percent(before.mean())} with --no-adapt."
    ]


def _lines(length: int, count: int) -> np.ndarray:
    """About `count` of a raster's rows, or of its columns."""
    if length <= _BLOCK * _BLOCKS_ACROSS:
        return np.unique(np.linspace(0, length - 1, count).round().astype(int))
    blocks = (np.arange(_BLOCKS_ACROSS) + 0.5) * (length // _BLOCK) // _BLOCKS_ACROSS
    within = np.linspace(1, _BLOCK - 2, count // _BLOCKS_ACROSS)
    return np.asarray(_BLOCK * blocks[:, None] + within).astype(int).ravel()


def _pixels_in(grid: Grid, reference: ReferenceYear) -> np.ndarray:
    """The (n, 2) rows and columns of the reference pixels, or -1 for those that have none."""
    crs = CRS.from_wkt(reference.crs) if reference.crs else None
    own, pixels = Grid(crs, Affine(*reference.transform), *reference.size), reference.pixels
    if not (crs and grid.crs):
        return pixels if own == grid else np.full_like(pixels, -1)
    rows, columns = (pixels + 0.5).T
    columns, rows = grid.pixels_at(*own.coordinates(columns, rows, grid.crs))
    found = np.nan_to_num(np.floor([rows, columns]).T, nan=-1)
    return np.asarray(found.clip(-1, (grid.height, grid.width)), int)


def _chips_at(
    source: SeriesSource, pixels: np.ndarray, imagery: Imagery
) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the (n, 2) pixels that have a series, and the chips around those."""
    size, margin = imagery.chip_size, (imagery.chip_size - 1) // 2
    inside = np.flatnonzero(((pixels >= 0) & (pixels < (source.height, source.width))).all(axis=1))
    chips = np.empty((len(inside), len(imagery.bands), size, size), np.float32)
    for index, chip in source.read_chips(pixels[inside] - margin, size):
        chips[index] = chip
    valid = np.isfinite(chips[:, :, margin, margin]).all(axis=1)
    return inside[valid], chips[valid]


def _centre_series(chips: np.ndarray, imagery: Imagery) -> np.ndarray:
    """The dated values of the chips' centres, as (n, bands, steps)."""
    bands, margin = len(imagery.dated_bands), (imagery.chip_size - 1) // 2
    dated = chips[:, : len(imagery.bands) - len(imagery.undated_bands), margin, margin]
    return dated.reshape(len(chips), -1, bands).swapaxes(1, 2)


def _agreement(agrees: np.ndarray, labels: np.ndarray) -> float:
    """The mean of the share that agrees and of that share's mean over the classes."""
    classes, counts = np.unique(labels, return_counts=True)
    shares = [agrees[labels == each].mean() for each in classes[counts >= FEWEST_IN_CLASS]]
    return float(agrees.mean() + np.mean(shares or agrees)) / 2
