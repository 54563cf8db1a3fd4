"""The description of the validation protocol that reports give."""

from rarescene.model_selection.folds import Folds
from rarescene.recipe.schema import Validation
from rarescene.samples import Samples


def describe_protocol(
    validation: Validation, samples: Samples, folds: Folds, test: Samples | None
) -> str:
    """A few sentences on how the test samples were kept apart from the training samples."""
    if test:
        return (
            f"Measured on your test set of {len(test):,} samples, which played no part in training "
            "or tuning."
        )
    rounds = min(validation.rounds or folds.count, folds.count)
    extent = "each" if rounds == folds.count else str(rounds)
    apart = "Groups and copies of an image stay within one fold."
    if samples.imagery.tabular and not samples.in_blocks:
        apart = "Groups, copies of a row and clusters of near places stay within one fold."
    elif samples.imagery.tabular and samples.clearance == 1:
        apart = "Folds are blocks of ground, and a polygon stays within one fold."
    elif samples.origins is not None and samples.clearance == samples.imagery.chip_size:
        apart = "Folds are blocks of ground, and no training chip overlaps a test chip."
    elif samples.origins is not None:
        apart = (
            f"Test samples lay {samples.clearance:,} pixels or more from training samples: a "
            "buffer chosen by how far this raster's own pixels lie from the labels."
        )
    return (
        f"The labels were split into {folds.count} folds, and {extent} of them was predicted by a "
        f"model trained and tuned on the others only. {apart}"
    )
