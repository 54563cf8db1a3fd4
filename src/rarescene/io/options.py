"""The options that say how to read a user's data."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, TypedDict

from rarescene.errors import InputError
from rarescene.imagery import Unit
from rarescene.inputs import DataLike, RasterLike
from rarescene.outputs import PathLike


class PixelOptions(TypedDict, total=False):
    """How to read pixels. Bands are named, or numbered from 1 as in GDAL."""

    bands: Sequence[int | str] | None  # the bands to use, in this order
    nodata: float | None  # marks missing pixels, in place of any fill that is found; NaN: none
    mask: RasterLike | None  # a cloud raster, where not 0 is left out, or an SCL or QA_PIXEL
    keep_clouds: bool  # do not apply a product's own cloud mask


class DataOptions(PixelOptions, total=False):
    """How to read labelled data."""

    # One file or several: points, polygons or label rasters for a raster; tables for images.
    labels: DataLike | Sequence[DataLike] | None
    class_field: str | None  # the field or column that holds the class
    layer: str | None  # the layer or sheet that holds the labels
    id_field: str | None  # in a table, the column that says which sample a row is of
    features: Sequence[str] | None  # in a table, the columns to use
    encoding: str | None  # of tables and shapefiles that are not Unicode
    label_separator: str | None  # what stands between several labels in a table's cell
    min_cover: float | None  # a chip gets every class whose polygons cover this share of it
    categorical: Sequence[int | str] | None  # bands whose values are codes, not amounts
    unit: Unit | None  # what a label on a raster describes: a pixel, or the whole chip
    chip_size: int | None  # pixels a side
    rgb: Sequence[int | str] | None  # the bands to treat as red, green and blue
    skip_bad: bool  # go on without images that cannot be read


def flags_in_use(options: Mapping[str, object], keys: Iterable[str]) -> list[str]:
    """Return the command-line flag of each of these options that has a value."""
    values = {key: options.get(key) for key in keys}
    used = (key for key, value in values.items() if value is not None and value is not False)
    return [f"--{key.replace('_', '-')}" for key in used]


def refuse_for_table(
    options: Mapping[str, object],
    keys: Iterable[str],
    source: str,
    kind: Literal["features", "series"],
) -> None:
    """Refuse any of these options, which have nothing to act on in a table of this kind."""
    if flags := flags_in_use(options, keys):
        raise InputError(
            f"{flags[0]} does not apply to {source}, which is a table of {kind}. Leave it out."
        )


def unused_by_tables(options: DataOptions, *others: str) -> str | None:
    """The flag of the first option given that has no use where a table holds the values, or that is
    one of `others`."""
    keys = ("labels", "mask", "unit", "min_cover", "label_separator", "skip_bad", "keep_clouds")
    return next(iter(flags_in_use(options, (*keys, *others))), None)


def label_files(options: DataOptions) -> list[PathLike]:
    """The files given as `labels`: none, one or several."""
    labels = options.get("labels")
    if labels is None:
        return []
    return [labels] if isinstance(labels, str | os.PathLike) else list(labels)


def distinct_label_files(options: DataOptions) -> list[str]:
    """The label files, each once, in an order that does not depend on how they were given."""
    files = {Path(path).resolve(): os.fspath(path) for path in label_files(options)}
    return [files[path] for path in sorted(files)]
