"""What each variable of a table, or of a stack of covariates, holds: in all, and class by class."""

from functools import partial
from typing import Literal

import numpy as np
from pydantic import BaseModel

from rarescene.evaluation.correlations import MOST_ROWS, CorrelatedSets, correlations
from rarescene.evaluation.variables import (
    Value,
    names_by_code,
    user_value,
    value_text,
    variable_names,
)
from rarescene.formatting import count, listing, percent
from rarescene.imagery import Band
from rarescene.samples import Samples

_PERCENTILES = (10, 25, 50, 75, 90)
_UNUSUAL_SHARE = 0.1
_MOST_LINES, _MOST_SETS = 60, 12


class Distribution(BaseModel):
    """The values of one variable in some samples. Figures are None where all are missing."""

    missing_share: float
    minimum: float | None = None  # of an amount
    maximum: float | None = None
    percentiles: dict[int, float] | None = None  # the 10th, 25th, 50th, 75th and 90th
    categories: dict[str, int] | None = None  # samples of each, the commonest first

    def describe(self) -> str:
        """The range of an amount, or the commonest categories."""
        if self.categories:
            return listing(self.categories, 6)
        if self.percentiles is None:
            return "no values"
        low, high, median = map(value_text, (self.minimum, self.maximum, self.percentiles[50]))
        is_constant = self.minimum == self.maximum
        return f"always {low}" if is_constant else f"{low} to {high}, median {median}"

    def describe_usual(self) -> str:
        """The values that most of the samples have."""
        if self.percentiles:
            return f"{value_text(self.percentiles[10])} to {value_text(self.percentiles[90])}"
        usual = [name for name in self.categories or () if not self.is_unusual(name)]
        return listing(usual, 5) or "no value is usual"

    def is_unusual(self, value: Value) -> bool:
        """Whether a value lies outside the middle 80%, or is a category of under a tenth."""
        if isinstance(value, str) and self.categories:
            return self.categories.get(value, 0) < _UNUSUAL_SHARE * sum(self.categories.values())
        if isinstance(value, float) and self.percentiles:
            return not self.percentiles[10] <= value <= self.percentiles[90]
        return False


class VariableSummary(Distribution):
    """One variable, in all the samples that are trained on."""

    kind: Literal["amount", "categories"]
    class_association: float | None  # 0 to 1, as in `correlations`; None with several labels
    classes: dict[str, Distribution]


class CorrelatedVariables(BaseModel):
    """Variables that can stand in for each other."""

    variables: list[str]
    least_correlation: float  # between any two of them

    def describe(self) -> str:
        least = "" if len(self.variables) == 2 else "at least "
        return f"{listing(self.variables, 12)} ({least}{self.least_correlation:.2f})"


def summarise_variables(samples: Samples) -> dict[str, VariableSummary]:
    """Read the samples' values, and summarise each variable."""
    values, imagery = samples.values(), samples.imagery
    rows_of = {
        samples.classes.names[index]: np.flatnonzero(samples.targets[:, index])
        for index in np.flatnonzero(samples.counts)
    }
    associations = _class_associations(samples, values)
    summaries = {}
    for at, (name, band) in enumerate(zip(variable_names(imagery), imagery.bands, strict=True)):
        column = np.ascontiguousarray(values[:, at])
        distribution = partial(_distribution, band, names_by_code(band))
        summaries[name] = VariableSummary(
            **dict(distribution(column)),
            kind="amount" if band.categories is None else "categories",
            class_association=associations[at],
            classes={label: distribution(column[rows]) for label, rows in rows_of.items()},
        )
    return summaries


def correlated_variables(samples: Samples) -> list[CorrelatedVariables]:
    """The sets of two or more variables that importance shuffles together."""
    found, names = CorrelatedSets.of_samples(samples), variable_names(samples.imagery)
    return [
        CorrelatedVariables(
            variables=[names[at] for at in some], least_correlation=round(found.weakest_in(some), 3)
        )
        for some in found.sets
        if len(some) > 1
    ]


def variable_lines(
    variables: dict[str, VariableSummary], correlated: list[CorrelatedVariables]
) -> list[str]:
    """A table of the variables for the terminal, and the sets of correlated ones."""
    shown = list(variables.items())[:_MOST_LINES]
    width = max(len("variable"), *(len(name) for name, _ in shown))
    lines = [f"{'variable':{width}}  {'kind':10}  missing  values"]
    lines += [
        f"{name:{width}}  {one.kind:10}  {percent(one.missing_share):>7}  {one.describe()}"
        for name, one in shown
    ]
    if rest := len(variables) - len(shown):
        lines.append(f"--json and the report have {count(rest, 'more variable')}.")
    lines += [f"Correlated: {each.describe()}." for each in correlated[:_MOST_SETS]]
    if correlated[_MOST_SETS:]:
        lines.append(f"Correlated: {count(len(correlated) - _MOST_SETS, 'more set')}.")
    return lines


def _distribution(band: Band, categories: dict[int, str], column: np.ndarray) -> Distribution:
    known = column[np.isfinite(column)]
    missing_share = 1 - len(known) / len(column)
    if band.categories is not None:
        codes, sizes = np.unique(known.astype(int), return_counts=True)
        counts: dict[str, int] = {}
        for at in np.argsort(-sizes, kind="stable"):
            name = categories.get(codes[at], str(codes[at]))
            counts[name] = counts.get(name, 0) + int(sizes[at])
        return Distribution(missing_share=missing_share, categories=counts)
    if not len(known):
        return Distribution(missing_share=missing_share)
    found = np.percentile(known.astype(float), (0, *_PERCENTILES, 100))
    minimum, *percentiles, maximum = (user_value(band, each) for each in found)
    return Distribution.model_validate(
        {
            "missing_share": missing_share,
            "minimum": minimum,
            "maximum": maximum,
            "percentiles": dict(zip(_PERCENTILES, percentiles, strict=True)),
        }
    )


def _class_associations(samples: Samples, values: np.ndarray) -> list[float | None]:
    """How closely each variable, taken alone, follows the class. In a large table, the rows are
    drawn from all classes in turn."""
    if samples.classes.several:
        return [None] * values.shape[1]
    rows = samples.in_turns(0)[:MOST_ROWS]
    categorical = np.array([band.categories is not None for band in samples.imagery.bands] + [True])
    found = correlations(np.column_stack([values[rows], samples.labels[rows]]), categorical)
    return list(found[-1, :-1].round(3).tolist())
