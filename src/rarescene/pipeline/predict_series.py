"""Predicting for tables of series: batches flow from the model into a writer."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

import numpy as np

from rarescene.datasets.notice_paths import shorten_paths
from rarescene.datasets.series.table_chips import read_series_tables
from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions, refuse_for_table
from rarescene.io.output_files.drafts import Destination
from rarescene.mapping.predict_options import RASTER_OPTIONS, PredictOptions
from rarescene.mapping.series_tables import classify_series
from rarescene.mapping.summary import ClassCounts, PredictionSummary
from rarescene.notices import warning
from rarescene.outputs import PathLike
from rarescene.writers.base import PredictionMetadata
from rarescene.writers.formats import format_of, writer_class

_NOT_FOR_TABLES = (*RASTER_OPTIONS, "mask", "keep_clouds", "scheduler")


def predict_series(
    inputs: Sequence[PathLike],
    options: PredictOptions,
    metadata: PredictionMetadata,
    destination: Destination,
) -> PredictionSummary:
    """Classify each sample. One with too few dates gets a row with that reason."""
    source, model, findings = metadata.input_name, metadata.model, Findings()
    if not format_of(destination.path).series:
        raise InputError(
            f"{source} is a table of series, which makes no map. End the output's name in .csv or "
            ".gpkg."
        )
    refuse_for_table(options, _NOT_FOR_TABLES, source, "series")
    reading: DataOptions = {
        "bands": options.get("bands"),
        "nodata": options.get("nodata"),
        "id_field": options.get("id_field"),
    }
    counts = ClassCounts(model.classes)
    with ExitStack() as stack:
        writer = writer_class(destination.path, "series")(destination, metadata, stack)
        table = read_series_tables(inputs, reading, model.imagery, False, findings).chips
        for batch in stack.enter_context(closing(classify_series(model, table))):
            writer.write(batch)
            counts.add(batch.predictions)
        findings.notices += writer.finish(counts)
    if len(failed := np.flatnonzero(table.faults != "")):
        findings.notices.append(
            warning(
                f"{len(failed):,} of {len(table):,} samples got no label; the column 'error' says "
                f"why. The first: {table.name(failed[0])}: {table.faults[failed[0]]}."
            )
        )
    shorten_paths(findings, inputs)
    return counts.summary(writer.files, findings.notices, len(failed))
