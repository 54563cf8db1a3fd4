"""Refusing the reading options that have nothing to act on in some data."""

from collections.abc import Sequence
from pathlib import Path

from rarescene.datasets.feature_tables.kinds import are_feature_tables
from rarescene.datasets.input_kinds import are_images, are_photos
from rarescene.datasets.rasters.ground_labels import has_attribute_table, is_label_raster
from rarescene.datasets.series.columns import are_series_tables
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.options import DataOptions, distinct_label_files
from rarescene.io.parquet import is_parquet
from rarescene.io.tables import is_table, is_text_table
from rarescene.outputs import PathLike


def refuse_unused(
    data: Sequence[PathLike], options: DataOptions, unlabelled: Sequence[PathLike]
) -> None:
    """Refuse an option such as --layer or --skip-bad where no input has a use for it.

    Loading does not check this, since a test set is read with the options of the training data, and
    need not use them all.
    """
    files = distinct_label_files(options) or [
        str(path) for path in data if is_table(path) or is_parquet(path)
    ]
    if options.get("layer") is not None and files and not any(map(_may_have_layers, files)):
        raise InputError(
            f"--layer chooses among layers or sheets, and there are none in {listing(files, 3)}. "
            "Leave it out."
        )
    if options.get("class_field") is not None and files and not any(map(_may_have_fields, files)):
        raise InputError(
            "--class-field chooses among the fields of a label raster's attribute table, and "
            f"there is none in {listing(files, 3)}. Leave it out."
        )
    if are_feature_tables(data, options) or are_series_tables(data, options.get("layer")):
        return  # their reader refuses what it cannot use
    if options.get("features") is not None:
        raise InputError("--features names columns of a table. Use --bands for imagery.")
    if options.get("id_field") is not None and not are_series_tables(unlabelled):
        raise InputError(
            "--id-field is for a table of features or series, and this data is none. Leave it out."
        )
    if options.get("categorical") and are_images(data, options):
        raise InputError(
            "--categorical names layers of a raster, and this data is separate images. "
            "Leave it out."
        )
    if options.get("unit") and are_images(data, options):
        raise InputError(
            "--unit is for a raster with --labels. The label of a separate image describes that "
            "image. Leave it out."
        )
    if options.get("skip_bad") and not are_images(data, options) and not _has_images(unlabelled):
        raise InputError(
            "--skip-bad is for separate images, and this data is one raster, which needs all its "
            "files. Leave it out, and name only files that can be read."
        )


def _may_have_layers(source: str) -> bool:
    return not (is_text_table(source) or is_parquet(source) or is_label_raster(source))


def _may_have_fields(source: str) -> bool:
    return is_parquet(source) or not is_label_raster(source) or has_attribute_table(source)


def _has_images(sources: Sequence[PathLike]) -> bool:
    return any(Path(path).is_dir() or is_table(path) for path in sources) or are_photos(sources)
