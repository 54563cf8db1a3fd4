"""From a model and some inputs to the kind of file that the output's ending names."""

from collections.abc import Sequence
from pathlib import Path

from rarescene.data.raster import open_raster
from rarescene.data.sources import are_photos, find_rasters, name_inputs
from rarescene.errors import InputError, OutputError
from rarescene.mapping.cells import Mapper
from rarescene.mapping.drafts import drafts_of
from rarescene.mapping.options import PredictOptions
from rarescene.mapping.photos import Labeller
from rarescene.mapping.summary import PredictionSummary
from rarescene.mapping.tables import write_table
from rarescene.model.model import Model
from rarescene.outputs import PathLike, protect_inputs

__all__ = ["PredictionSummary", "predict_to"]


def predict_to(
    model: Model,
    inputs: Sequence[PathLike],
    output: PathLike,
    options: PredictOptions,
    overwrite: bool,
    protected: Sequence[PathLike],
) -> PredictionSummary:
    """Label images into a .csv, map rasters into a .tif, or put either into a .gpkg.

    No output replaces an input, a file named in `options`, or one of `protected`.
    """
    output = Path(output)
    ending = output.suffix.lower()
    if ending not in (".csv", ".tif", ".tiff", ".gpkg"):
        raise OutputError(
            f"Cannot tell what to write to {output}. End its name in .csv for a label per image, "
            ".tif for a map, or .gpkg for cells or points."
        )
    if not inputs:
        raise InputError("There is nothing to predict. Name images, a folder, a table or a raster.")
    named = [path for path in (options.get("aoi"), options.get("mask")) if path is not None]
    protected = [*protected, *inputs, *named]
    protect_inputs(output, protected)
    if ending == ".csv" or (ending == ".gpkg" and are_photos(inputs)):
        return _label_images(Labeller(model, inputs, options), output, overwrite, protected)

    if (stride := options.get("stride")) is not None and stride < 1:
        raise InputError(f"--stride is {stride}. Give a cell's side in pixels: 1 or more.")
    advice = "Write a .csv for a label per image, or a .gpkg for geotagged photos as points."
    rasters, notices = find_rasters(inputs, [options.get("mask")], advice)
    with open_raster(rasters, options, like=model.imagery) as raster:
        mapper = Mapper(model, raster, options)
        protected += [*rasters, *raster.files]
        with mapper.resumable(output):
            summary = _map_raster(mapper, name_inputs(inputs), output, overwrite, protected)
    summary.notices += notices
    return summary


# Writers are imported when they are used: Matplotlib and pyogrio each take longer to import than
# one image takes to label.


def _label_images(
    labeller: Labeller, output: Path, overwrite: bool, protected: Sequence[PathLike]
) -> PredictionSummary:
    protect_inputs(output, labeller.paths())
    with drafts_of([output], overwrite, protected) as (draft,):
        if output.suffix.lower() == ".csv":
            tally = write_table(labeller, draft, output)
        else:
            from rarescene.mapping.geopackage import write_points

            tally = write_points(labeller, draft, output)
    return tally.summary([output])


def _map_raster(
    mapper: Mapper, name: str, output: Path, overwrite: bool, protected: Sequence[PathLike]
) -> PredictionSummary:
    if output.suffix.lower() == ".gpkg":
        from rarescene.mapping.geopackage import write_cells

        with drafts_of([output], overwrite, protected) as (draft,):
            return write_cells(mapper, draft, name).summary([output])

    from rarescene.mapping.maps import map_files, write_map

    files = map_files(output)
    with drafts_of(files, overwrite, protected) as drafts:
        return write_map(mapper, drafts, name).summary(files)
