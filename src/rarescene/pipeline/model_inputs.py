"""Telling whether `predict` has a table of features, and whether the model suits its input."""

from collections.abc import Sequence
from pathlib import Path

from rarescene.datasets.input_kinds import are_photos, name_inputs
from rarescene.datasets.series.columns import are_series_tables
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.images.listing import is_image
from rarescene.mapping.predict_options import PredictOptions
from rarescene.outputs import PathLike


def is_feature_table(inputs: Sequence[PathLike], options: PredictOptions, like: Imagery) -> bool:
    """Whether the inputs are rows for a model of variables. Any other model refuses such rows."""
    if not like.tabular and all(path.is_dir() or is_image(path) for path in map(Path, inputs)):
        return False
    from rarescene.datasets.feature_tables.kinds import are_feature_tables  # slow to import

    if like.tabular:
        return are_feature_tables(inputs, {"layer": options.get("layer")}, like)
    if not are_series_tables(inputs) and are_feature_tables(inputs, {}):
        takes = "a series of rasters, or a table with the columns id and date"
        raise InputError(
            f"{name_inputs(inputs)} is a table of features, with no column of paths or of dates, "
            f"but the model was trained on {'time series' if like.season else 'imagery'}. Give it "
            f"{takes if like.season else 'rasters, images, or a table of their paths'}. Or train "
            "on a table with these columns."
        )
    return False


def check_takes_imagery(inputs: Sequence[PathLike], like: Imagery, one_label_each: bool) -> None:
    """Refuse to have a model of variables label whole images. It maps the pixels of rasters."""
    if not like.tabular:
        return
    variables = listing(name or f"band {n}" for n, name in enumerate(like.band_names, 1))
    if are_photos(inputs):
        raise InputError(
            f"The model takes variables ({variables}), and {name_inputs(inputs)} holds photos. "
            "Give it a table with those columns or rasters with those layers, or train on photos."
        )
    if one_label_each:
        raise InputError(
            f"The model classifies each pixel of {name_inputs(inputs)}, which a .csv cannot hold. "
            "End the output's name in .tif or .gpkg, or add --zones for a row for each polygon."
        )
