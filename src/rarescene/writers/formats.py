"""The table of output formats: which writer serves which file ending.

A new format is a module with a subclass of `writers.base.Writer`, and a row in `FORMATS`.
"""

from itertools import groupby
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

from rarescene.errors import InputError, OutputError
from rarescene.writers.base import Writer


class OutputFormat(NamedTuple):
    """The writers of one format, by what they write. Each is given as `module:Class`, and imported
    only when it is used: pyogrio takes longer to import than one image takes to classify."""

    endings: tuple[str, ...]
    purpose: str  # for the message that lists the formats
    images: str | None = None  # a prediction for each image file
    series: str | None = None  # a prediction for each sample of a table of series
    rows: str | None = None  # a table of features, with a prediction for each row
    cells: str | None = None  # a prediction for each cell of a raster
    patches: str | None = None  # with --dissolve
    zones: str | None = None  # with --zones


FORMATS = (
    OutputFormat(
        (".csv",),
        "a label per image or row",
        images="tables:ImageTableWriter",
        series="series:SeriesTableWriter",
        rows="feature_sheets:CsvWriter",
        zones="zone_tables:ZoneTableWriter",
    ),
    OutputFormat((".tif", ".tiff"), "a map", cells="maps:MapWriter"),
    OutputFormat(
        (".gpkg",),
        "cells or points",
        images="geopackage:PointWriter",
        series="series:SeriesPointWriter",
        rows="feature_columns:LayerWriter",
        cells="geopackage:CellWriter",
        patches="patches:PatchWriter",
        zones="zone_tables:ZoneLayerWriter",
    ),
    OutputFormat((".xlsx",), "a table of features", rows="feature_sheets:WorkbookWriter"),
    OutputFormat((".parquet",), "a table of features", rows="feature_columns:ParquetWriter"),
)
IN_MEMORY_NAME = "the result in memory"  # in place of an output's name, if `predict` has none
_IN_MEMORY = OutputFormat(
    (),
    "a DataArray or a data frame",
    images="data_frames:ImageFrameWriter",
    series="data_frames:SeriesFrameWriter",
    rows="data_frames:RowFrameWriter",
    cells="data_arrays:DataArrayWriter",
    patches="data_frames:PatchFrameWriter",
    zones="data_frames:ZoneFrameWriter",
)


def format_of(output: Path) -> OutputFormat:
    """Return the format that an output's ending names."""
    if output.name == IN_MEMORY_NAME:
        return _IN_MEMORY
    for each in FORMATS:
        if output.suffix.lower() in each.endings:
            return each
    *others, last = (
        f"{' or '.join(each.endings[0] for each in formats)} for {purpose}"
        for purpose, formats in groupby(FORMATS, lambda each: each.purpose)
    )
    raise OutputError(
        f"Cannot tell what to write to {output}. End its name in {', '.join(others)}, or {last}."
    )


def check_holds_polygons(output: Path, content: str, option: str) -> None:
    """Refuse an output whose format cannot hold the `zones` or `patches` of an option."""
    if getattr(format_of(output), content) is None:
        endings = [each.endings[0] for each in reversed(FORMATS) if getattr(each, content)]
        raise InputError(
            f"{option} writes a row for each polygon, which a {output.suffix.lower()} cannot hold. "
            f"End the output's name in {' or '.join(endings)}."
        )


def check_holds_rows(output: Path, source: str) -> None:
    """Refuse an output whose format cannot hold a table of features."""
    if format_of(output).rows is None:
        *others, last = (each.endings[0] for each in FORMATS if each.rows)
        raise InputError(
            f"{source} is a table, which makes no map. End the output's name in "
            f"{', '.join(others)} or {last}. For a map, give rasters with its columns' names."
        )


def check_is_for_imagery(output: Path, source: str) -> None:
    """Refuse an output whose format holds only a table of features, for other input."""
    if not (format_of(output).images or format_of(output).cells):
        raise InputError(
            f"A {output.suffix.lower()} is written only for a table of features, and {source} is "
            "none. End the output's name in .csv, .tif or .gpkg."
        )


def writer_class(output: Path, content: str) -> type[Writer[Any]]:
    """Import the writer of `images`, `series`, `rows`, `cells`, `patches` or `zones`."""
    return resolve_name(f"rarescene.writers.{getattr(format_of(output), content)}")
