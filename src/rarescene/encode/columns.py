"""Fitting the encoder of variables to the training rows."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from rarescene.encode import EncodeMethod, Encoding
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery, by_name
from rarescene.method import Context
from rarescene.model.columns import Columns, Levels
from rarescene.samples import Samples

_MOST_ROWS = 20_000  # from which medians and scales are taken
_MOST_LEVEL_VALUES = 2**24  # rows × categories, which bounds memory where both are many
_FEWEST_LEVELS = 8
_NEARLY_ALL = 0.99
_QUARTILES_PER_DEVIATION = 1.349  # in a normal distribution


class ColumnValues(EncodeMethod):
    """The values of a table's columns or of covariates, with categories and missing values."""

    learns: ClassVar[bool] = True
    several_labels: ClassVar[bool] = True

    most_categories: int = Field(default=200, ge=1, le=1000)  # of a variable, the commonest first

    def reads_rows(self) -> bool:
        return True

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        if not imagery.tabular:
            raise RecipeError(
                "encode: columns is for a table of features or a stack of covariates. For the "
                "bands of single pixels, use the recipe pixel-forest."
            )
        return (self,)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        values, bands = samples.values(), samples.imagery.bands
        ordered = by_name(bands)
        amounts = [at for at in ordered if bands[at].categories is None]
        coded = [at for at in ordered if bands[at].categories is not None]
        affordable = max(_MOST_LEVEL_VALUES // (len(values) * max(len(coded), 1)), _FEWEST_LEVELS)
        most = min(self.most_categories, affordable)
        categories = [_levels(at, values[:, at], most) for at in coded]
        fitted = [_centre_and_scale(values[:, at]) for at in amounts]
        centre, scale = np.reshape(fitted, (-1, 2)).T
        has_gaps = ~np.isfinite(values).all(axis=0)
        encoder = Columns(
            amounts=amounts,
            centre=centre,
            scale=scale,
            flagged=[at for at in amounts if has_gaps[at]],
            categories=[levels for levels in categories if levels.codes],
        )
        return Encoding(encoder)


def with_seen_categories(samples: Samples) -> Imagery:
    """The samples' imagery. A variable keeps only the categories that some sample has, so that
    prediction can tell where it meets others."""
    imagery = samples.imagery
    if not imagery.tabular or not any(band.categories for band in imagery.bands):
        return imagery
    bands = list(imagery.bands)
    for at, column in enumerate(samples.values().T):
        if categories := bands[at].categories:
            seen = set(np.unique(column).tolist())
            kept = tuple(each for each in categories if each[0] in seen)
            bands[at] = bands[at].model_copy(update={"categories": kept or categories})
    return imagery.model_copy(update={"bands": tuple(bands)})


def _centre_and_scale(column: np.ndarray) -> tuple[float, float]:
    """The median, and a deviation that outliers do not widen. For a variable that is mostly one
    value, such as rain or a 0/1 flag, the scale is the typical distance of the other values."""
    known = column[np.isfinite(column)]
    known = known[:: len(known) // _MOST_ROWS + 1].astype(np.float64)
    if not len(known):
        return 0, 1
    low, centre, high = np.quantile(known, [0.25, 0.5, 0.75])
    others = np.abs(known[known != centre] - centre)
    scale = max((high - low) / _QUARTILES_PER_DEVIATION, np.median(others) if len(others) else 1)
    return centre, float(np.clip(scale, 1e-30, 1e38))


def _levels(band: int, column: np.ndarray, most: int) -> Levels:
    """The commonest codes, and of equally common ones the first to occur. So the features do not
    depend on how categories are named or numbered."""
    known = column[np.isfinite(column)]
    codes, firsts, counts = np.unique(known, return_index=True, return_counts=True)
    kept = np.lexsort((firsts, -counts))[:most]
    # The share of rows whose category occurs once estimates that of new rows with a new one.
    complete = counts[kept][counts[kept] > 1].sum() >= _NEARLY_ALL * len(column)
    return Levels(band=band, codes=codes[kept].astype(int).tolist(), complete=bool(complete))
