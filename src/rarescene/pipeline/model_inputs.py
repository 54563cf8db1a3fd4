"""Telling whether `predict` has a table of features, and whether the model suits its input."""

from collections.abc import Sequence
from pathlib import Path

from rarescene.datasets.input_kinds import VECTOR_SUFFIXES, are_photos, name_inputs
from rarescene.datasets.series.columns import are_series_tables
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.gdal import is_remote
from rarescene.io.images.listing import is_image
from rarescene.io.options import DataOptions
from rarescene.io.tables import is_table
from rarescene.mapping.predict_options import PredictOptions
from rarescene.outputs import PathLike
from rarescene.urls import suffix_of


def is_feature_table(inputs: Sequence[PathLike], options: PredictOptions, like: Imagery) -> bool:
    """Whether the inputs are rows for a model of variables. Any other model refuses such rows."""
    if not like.tabular and all(path.is_dir() or is_image(path) for path in map(Path, inputs)):
        return False
    from rarescene.datasets.feature_tables.kinds import are_feature_tables  # slow to import
    from rarescene.io.parquet import is_parquet

    if like.tabular:
        for path in inputs:
            is_rows = is_table(path) or is_parquet(path) or suffix_of(path) in VECTOR_SUFFIXES
            if is_rows and not is_remote(str(path)) and not Path(path).exists():
                raise InputError(f"{path} does not exist. Check the path.")
        reading: DataOptions = {"layer": options.get("layer")}
        tables = [path for path in inputs if are_feature_tables([path], reading, like)]
        if 0 < len(tables) < len(inputs):
            raise InputError(
                f"{tables[0]} is a table of features, and the other inputs are not. Give the table "
                "for a label for each row, or the rasters for a map."
            )
        return bool(tables)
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
            f"The model takes variables ({variables}), and {name_inputs(inputs)} is neither a "
            "table nor georeferenced. Name a table with those columns, or rasters with those "
            "layers. For photos, train on photos."
        )
    if one_label_each:
        raise InputError(
            f"The model classifies each pixel of {name_inputs(inputs)}, which a .csv cannot hold. "
            "End the output's name in .tif or .gpkg, or add --zones for a row for each polygon."
        )
