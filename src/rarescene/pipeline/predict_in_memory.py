"""`predict` without an output: the same pipelines, with writers that keep the predictions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rarescene.io.archives.paths import scratch_folder
from rarescene.io.memory.stand_ins import rasters_of, stand_ins_among
from rarescene.mapping.predict_options import PredictOptions
from rarescene.mapping.summary import PredictionSummary
from rarescene.model.model import Model
from rarescene.outputs import PathLike
from rarescene.pipeline.predict import predict_to
from rarescene.writers.formats import IN_MEMORY_NAME
from rarescene.writers.kept_result import KeptResult


def predict_in_memory(
    model: Model, inputs: Sequence[PathLike], options: PredictOptions
) -> tuple[Any, PredictionSummary]:
    """A DataArray or a data frame, and the summary of as much as has been classified."""
    axes = [raster.axes for raster in rasters_of(stand_ins_among(inputs))]
    kept = KeptResult(scratch_folder(Path("result")) / IN_MEMORY_NAME, False, (), axes)
    summary = predict_to(model, inputs, kept, options)
    return kept.results.pop(), summary
