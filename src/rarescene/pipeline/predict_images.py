"""Predicting for image files: batches flow from the model into a writer."""

from collections.abc import Sequence
from contextlib import ExitStack, closing

from rarescene.errors import InputError
from rarescene.io.output_files.drafts import Destination
from rarescene.mapping.images import ImagePredictor
from rarescene.mapping.predict_options import PredictOptions
from rarescene.mapping.summary import ClassCounts, PredictionSummary
from rarescene.notices import warning
from rarescene.outputs import PathLike, protect_inputs
from rarescene.writers.base import PredictionMetadata
from rarescene.writers.formats import writer_class


def predict_images(
    inputs: Sequence[PathLike],
    options: PredictOptions,
    metadata: PredictionMetadata,
    destination: Destination,
) -> PredictionSummary:
    """Classify each image as a whole. One that cannot be read gets a row with its error."""
    predictor = ImagePredictor(metadata.model, inputs, options)
    protect_inputs(destination.path, predictor.paths())
    counts, failed, first_error = ClassCounts(metadata.model.classes), 0, None
    with ExitStack() as stack:
        writer = writer_class(destination.path, "images")(destination, metadata, stack)
        for batch in stack.enter_context(closing(predictor.batches())):
            writer.write(batch)
            counts.add(batch.predictions)
            errors = [image.error for image in batch.images if image.error is not None]
            failed += len(errors)
            first_error = first_error or next(iter(errors), None)
        if not counts.total:
            preface = f"None of the {failed:,} images can be labelled. " if failed > 1 else ""
            raise InputError(f"{preface}{first_error}")
        notices = [*predictor.notices, *writer.finish(counts)]
    if failed:
        notices.insert(
            0,
            warning(
                f"{failed:,} of {counts.total + failed:,} images got no label; the column 'error' "
                f"says why. The first: {first_error}"
            ),
        )
    return counts.summary(writer.files, notices, failed)
