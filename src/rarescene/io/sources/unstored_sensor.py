"""Reading another sensor's files for a model of format 1 or 2, which stores band numbers alone."""

from collections.abc import Sequence

from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.bands.identity import identify_names
from rarescene.io.bands.names import list_bands
from rarescene.io.options import PixelOptions
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.sources.files import FileSource, open_files
from rarescene.io.values.ranges import Ranges
from rarescene.notices import warning


def open_by_name_or_sensor(
    files: Sequence[RasterFile], options: PixelOptions, like: Imagery
) -> FileSource:
    """Open the bands of the model's names, or those of the sensor that its names are typical of.

    B1 to B5 and B7 suggest Landsat 7, but could have been chosen from Landsat 8. The reading whose
    values are nearer to those of training is taken, so the training files are read by name.
    """
    by_name, typical = open_files(files, options, like), tuple(identify_names(like.band_names))
    is_other_sensor = any(
        likely.sensor and own.common_name not in (None, likely.common_name)
        for likely, own in zip(typical, by_name.bands, strict=True)
    )
    if not is_other_sensor or options.get("bands"):
        return by_name
    misfit = _misfit(by_name, like)
    try:
        by_sensor = open_files(files, options, like.model_copy(update={"bands": typical}))
    except InputError:  # the files lack some of that sensor's bands
        return by_name
    if misfit <= _misfit(by_sensor, like):
        return by_name
    names = list_bands([band.name or "" for band in by_sensor.bands])
    by_sensor.notices.append(
        warning(
            "This model of an earlier version does not store its sensor. It is taken for "
            f"{typical[0].sensor}, since {names} fit its values better than the bands of its own "
            "names. If that is wrong, choose with --bands."
        )
    )
    return by_sensor


def _misfit(source: FileSource, like: Imagery) -> float:
    """How far the values are from training's. The files are closed until the next read."""
    with source:
        ranges = Ranges.of(source.sample, source.bands, like, source.name)
    return ranges.misfit if len(ranges) else 0
