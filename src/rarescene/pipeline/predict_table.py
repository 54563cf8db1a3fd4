"""Predicting for a table of features: batches of its rows flow from the model into a writer."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

import numpy as np

from rarescene.datasets.feature_tables.columns import find_heading
from rarescene.datasets.feature_tables.reading import read_feature_rows
from rarescene.datasets.notice_paths import shorten_paths
from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions, refuse_for_table
from rarescene.io.output_files.drafts import Destination
from rarescene.io.parquet import is_parquet
from rarescene.io.tables import is_text_table
from rarescene.mapping.feature_rows import PredictedRows, classify_rows
from rarescene.mapping.predict_options import RASTER_OPTIONS, PredictOptions
from rarescene.mapping.summary import ClassCounts, PredictionSummary
from rarescene.notices import warning
from rarescene.outputs import PathLike
from rarescene.writers.base import PredictionMetadata
from rarescene.writers.feature_rows import TableMetadata
from rarescene.writers.formats import check_holds_rows, writer_class

_NOT_FOR_TABLES = (*RASTER_OPTIONS, "bands", "mask", "keep_clouds", "scheduler", "id_field")


def predict_table(
    inputs: Sequence[PathLike],
    options: PredictOptions,
    metadata: PredictionMetadata,
    destination: Destination,
) -> PredictionSummary:
    """Write the table again, with each row's prediction after its own cells."""
    check_holds_rows(destination.path, metadata.input_name)
    findings = Findings()
    read = _read(inputs, options, metadata, findings)
    with ExitStack() as stack:
        writer = writer_class(destination.path, "rows")(destination, read, stack)
        counts = _classify(read, writer.write, findings)
        findings.notices += writer.finish(counts)
    shorten_paths(findings, inputs)
    return counts.summary(writer.files, findings.notices, len(read.rows) - counts.total)


def _read(
    inputs: Sequence[PathLike],
    options: PredictOptions,
    metadata: PredictionMetadata,
    findings: Findings,
) -> TableMetadata:
    source, model = metadata.input_name, metadata.model
    if len(inputs) > 1:
        raise InputError(
            f"{source} are several tables, and an output keeps the columns of one. Give them one "
            "at a time."
        )
    refuse_for_table(options, _NOT_FOR_TABLES, source, "features")
    if options.get("layer") and (is_text_table(inputs[0]) or is_parquet(inputs[0])):
        raise InputError(
            f"--layer chooses among layers or sheets, and there are none in {source}. Leave it out."
        )
    reading: DataOptions = {"layer": options.get("layer"), "nodata": options.get("nodata")}
    rows, table = read_feature_rows(inputs[0], reading, model.imagery, findings)
    names = (band.name for band in rows.bands if band.name and band.categories is None)
    amounts = {heading for name in names if (heading := find_heading(name, table.columns))}
    return TableMetadata(model, source, metadata.sets, table, rows, amounts)


def _classify(
    read: TableMetadata, take: Callable[[PredictedRows], None], findings: Findings
) -> ClassCounts:
    counts, table = ClassCounts(read.model.classes), read.table
    empty = np.flatnonzero(~np.isfinite(read.rows.values).any(axis=1))
    if len(empty) == len(table):
        raise InputError(
            f"No row of {table.source} has a value for any of the model's variables, so there is "
            "nothing to predict. Check that it was saved with its values."
        )
    with closing(classify_rows(read.model, read.rows.values)) as batches:
        for batch in batches:
            take(batch)
            counts.add(batch.predictions)
    if len(empty):
        findings.notices.append(
            warning(
                f"{len(empty):,} of {len(table):,} rows have no value for any of the model's "
                f"variables, and got no label. The first is {table.row_name(int(empty[0]))}."
            )
        )
    return counts
