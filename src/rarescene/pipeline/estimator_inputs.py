"""scikit-learn's `X` as the rows of features that the pipeline reads."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

from rarescene.datasets.feature_tables.columns import ColumnReader
from rarescene.datasets.feature_tables.places import read_places
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.feature_tables.variables import rows_of_table, values_like
from rarescene.errors import InputError, suggest
from rarescene.imagery import Band
from rarescene.io.column_tables import ColumnTable
from rarescene.io.findings import Findings
from rarescene.io.frame_columns import table_of_frame
from rarescene.limits import MAX_COLUMNS

_PLAIN = str, bytes, Real, Decimal, np.bool_, type(None)
_TIMES = date, timedelta, np.datetime64, np.timedelta64
_NESTED = list, tuple, dict, set, np.ndarray


def training_rows(
    estimator: BaseEstimator, X: Any, categorical: Any, findings: Findings
) -> FeatureRows:
    """The rows of `X`, with their places if it has a geometry. The estimator notes the number and
    the names of the columns."""
    table = _table_of(estimator, X)
    names = list(table.columns)
    if len(names) > MAX_COLUMNS:
        raise InputError(
            f"X has {len(names):,} features, and the limit is {MAX_COLUMNS:,}. Put PCA or "
            "SelectKBest before the classifier, in a Pipeline."
        )
    declared = table.categorical | set(_categorical_names(categorical, names))
    for name, column in table.columns.items():
        _check_types(name, column, name in declared)
    rows = rows_of_table(replace(table, categorical=declared), findings)
    places = read_places(ColumnReader(table), others=names, nodata=None)
    return replace(
        rows, coordinates=places.coordinates, crs=places.crs, in_degrees=places.in_degrees
    )


def values_for(
    estimator: BaseEstimator, X: Any, bands: Sequence[Band], findings: Findings
) -> np.ndarray:
    """The (n, bands) values of an `X` with the columns that the estimator was fitted to."""
    table = _table_of(estimator, X, reset=False)
    return values_like(ColumnReader(table), list(table.columns), bands, None, findings)


def _table_of(estimator: BaseEstimator, X: Any, reset: bool = True) -> ColumnTable:
    """The columns of `X`, after scikit-learn's checks. Those without names are x0, x1..."""
    is_frame = hasattr(X, "iloc") and X.ndim == 2 and X.size > 0
    if is_frame:
        features = X.iloc[:, [dtype.name != "geometry" for dtype in X.dtypes]]
        if not features.shape[1]:
            raise InputError("X has only a geometry. Add a column for each feature.")
    else:
        array = check_array(
            nulls_as_nan(X), dtype=None, ensure_all_finite=False, estimator=estimator
        )
        features = X if hasattr(X, "columns") else array
    validate_data(estimator, features, reset=reset, skip_check_array=True)
    if is_frame:
        table = table_of_frame(X, "X")
    else:
        columns = {str(at): column for at, column in enumerate(array.T)}
        table = ColumnTable("X", columns, "row {}".format)
    columns = dict(table.columns)
    unnamed = [f"x{at}" for at in range(len(columns))]
    given = getattr(estimator, "feature_names_in_", unnamed)
    names = dict(zip(columns, map(str.strip, given), strict=True))
    return replace(
        table,
        columns={names[name]: column for name, column in columns.items()},
        categorical=frozenset(names[name] for name in table.categorical),
    )


def _check_types(name: str, column: np.ndarray, is_categorical: bool) -> None:
    """Refuse values that would be read as text, and so become a category each."""
    for kind in set(map(type, column)) if column.dtype == object else [column.dtype.type]:
        if is_categorical and not issubclass(kind, _NESTED):
            continue
        if issubclass(kind, _TIMES):
            raise InputError(
                f"X's column '{name}' holds dates or durations. Turn them into numbers, such as "
                "the day of the year, or name the column in `categorical`."
            )
        if not issubclass(kind, _PLAIN):
            raise TypeError(
                f"X's column '{name}' holds a {kind.__name__}. Each value of the argument must be "
                "a string or a real number."
            )


def nulls_as_nan(given: Any) -> Any:
    """An array with NaN for its masked values, which scikit-learn would read as they are, and for
    pandas' nulls, which cannot be compared. Anything else is returned unchanged."""
    if np.ma.is_masked(given):
        return given.astype(float if given.dtype.kind in "iuf" else object).filled(np.nan)
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(given, np.ndarray) and given.dtype == object:
        return np.where(pandas.isna(given), np.nan, given)
    return given


def _categorical_names(categorical: Any, names: Sequence[str]) -> list[str]:
    """The columns that `categorical` gives by name, by position from 0, or as a mask."""
    if categorical is None:
        return []
    is_several = isinstance(categorical, Iterable) and not isinstance(categorical, str)
    given = list(categorical) if is_several else [categorical]
    if given and all(isinstance(each, bool | np.bool_) for each in given):
        if len(given) != len(names):
            raise InputError(
                f"categorical is a mask of {len(given)} columns, and X has {len(names)}."
            )
        given = np.flatnonzero(given).tolist()
    found = []
    for each in given:
        if isinstance(each, int | np.integer) and -len(names) <= each < len(names):
            found.append(names[int(each)])
        elif isinstance(each, str) and each.strip() in names:
            found.append(each.strip())
        elif isinstance(each, str):
            raise InputError(f"categorical: X has no column '{each}'. {suggest(each, names)}")
        else:
            raise InputError(
                f"categorical: X has no column {each}. Give names, or positions from 0 to "
                f"{len(names) - 1}."
            )
    return found
