"""scikit-learn's `y` and `groups` as the labels and groups that the pipeline reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import column_or_1d

from rarescene.datasets.labels.legend import Legend, check_class_count, make_legend
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.findings import Findings
from rarescene.notices import warning
from rarescene.pipeline.estimator_inputs import nulls_as_nan


@dataclass(frozen=True, eq=False)
class Target:
    """The labels of `y`."""

    classes: np.ndarray  # as in `classes_`
    names: Sequence[str]  # of those classes in the legend
    legend: Legend
    labels: np.ndarray  # (n,) indices into the legend or, with several labels, an (n, classes) mask
    dtype: np.dtype  # of predictions

    @classmethod
    def of(cls, y: Any, findings: Findings) -> Self:
        """Read a label for each row, or an indicator matrix of several labels."""
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        values = y.toarray() if sparse.issparse(y) else _as_array(y)
        if values.ndim == 2 and values.shape[1] > 1:
            return cls._of_matrix(values, getattr(y, "columns", range(values.shape[1])))
        values = column_or_1d(values, warn=True) if values.ndim != 1 else values
        if (missing := _missing(values)).any():
            raise InputError(
                f"y has no label (NaN, None or a blank) in {missing.sum():,} of its rows, first at "
                f"position {missing.argmax()}. Leave those rows out."
            )
        classes, labels = _classes_of(values)
        texts = [label_text(each) for each in classes]
        # The order and codes that a table's classes get, so that the model is the same.
        legend, places = make_legend("y", texts, [""] * len(texts), Findings())
        if len(legend.names) < len(classes):
            alike = [text for text, at in zip(texts, places, strict=True) if sum(places == at) > 1]
            sentence = f"These labels of y look alike, and stay separate classes: {listing(alike)}."
            findings.notices.extend([warning(sentence)] if alike else [])
            legend, places = Legend("y", tuple(texts), None), np.arange(len(texts))
        names = [legend.names[at] for at in places]
        return cls(classes, names, legend, places[labels], classes.dtype)

    @classmethod
    def _of_matrix(cls, values: np.ndarray, columns: Any) -> Self:
        numbers = np.array(values.tolist()) if values.dtype == object else values
        if not np.isin(numbers, (0, 1)).all():
            raise InputError(
                f"y has {values.shape[1]} columns, and values other than 0 and 1. Give one label "
                "for each row, or a column of 0 and 1 for each label."
            )
        names = tuple(map(str, columns))
        check_class_count("y", len(names))
        if len(set(names)) < len(names):
            raise InputError("y has two columns of one name. Rename or remove one.")
        legend = Legend("y", names, None, several=True)
        return cls(np.arange(len(names)), names, legend, numbers.astype(bool), numbers.dtype)


def label_text(label: Any) -> str:
    """A label as the name of a class, in which 7.0 is 7."""
    is_whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if is_whole else label)


def _classes_of(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index among them."""
    try:
        classes, labels = np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError(
            "Unknown label type: the labels of y cannot be sorted. Do not mix text and numbers."
        ) from None
    for each in classes.tolist():
        if isinstance(each, complex) or (isinstance(each, float) and not each.is_integer()):
            raise InputError(
                f"Unknown label type: continuous. y holds {each}, which is a measurement or "
                "infinity, and no class. Give whole numbers or names."
            )
    if len(classes) < 2:
        raise InputError("y has only one class. Give rows of at least two.")
    return classes, labels


def group_names(groups: Any) -> list[str] | None:
    """The name of each row's group, or "" for a row that has none."""
    if groups is None:
        return None
    values = _as_array(groups)
    if values.shape[1:] not in ((), (1,)) or not values.ndim:
        raise InputError(f"groups has the shape {values.shape}. Give one value for each row of X.")
    values = values.ravel()
    return np.where(_missing(values), "", values.astype(str)).tolist()


def _as_array(given: Any) -> np.ndarray:
    return np.asarray(nulls_as_nan(given if np.ma.is_masked(given) else np.asarray(given)))


def _missing(values: np.ndarray) -> np.ndarray:
    """Mask of the values that are None, NaN or blank."""
    if values.dtype.kind not in "OUT":
        return values != values
    return np.array(
        [each is None or each != each or not str(each).strip() for each in values], bool
    )
