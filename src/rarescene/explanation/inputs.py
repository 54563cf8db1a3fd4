"""The chips to explain: image files, or places on a raster. All are checked before any work."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from rarescene.datasets.images.folders import files_passed_over, list_images, no_images_error
from rarescene.datasets.input_kinds import find_rasters, name_inputs
from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.errors import InputError
from rarescene.explanation.places import Place, locate
from rarescene.imagery import Imagery
from rarescene.io.gdal import is_remote
from rarescene.io.images.reader import survey_images
from rarescene.io.options import DataOptions, PixelOptions
from rarescene.io.source import open_source
from rarescene.limits import MAX_EXPLAINED
from rarescene.mapping.images import raster_span
from rarescene.outputs import PathLike
from rarescene.samples import ChipSource


@dataclass(frozen=True, eq=False)
class InputChips:
    """The chips to explain. Chip i of `source` has the name `names[i]`."""

    names: Sequence[str]
    source: ChipSource
    files: Sequence[PathLike]
    notices: list[str]


@contextmanager
def open_input_chips(
    inputs: Sequence[PathLike], places: Sequence[Place], imagery: Imagery, options: PixelOptions
) -> Iterator[InputChips]:
    """Open the chips to explain. With `places`, the inputs are the files of one raster. Otherwise
    each image is a chip."""
    if not inputs:
        raise InputError("There is nothing to explain. Name images, or a raster with --at.")
    if not places:
        yield _images(inputs, imagery, options)
        return
    advice = "Leave out --at to explain each image."
    paths, notices = find_rasters(inputs, [options.get("mask")], advice)
    with open_source(paths, options, like=imagery) as raster:
        names, pixels = locate(places, raster, imagery, notices)
        source = RasterChips(raster, imagery, pixels)
        for name, key in zip(names, source.keys(), strict=True):
            if key is None:
                raise InputError(
                    f"{raster.name} has no data at {name}. Choose another place, or check "
                    "--nodata and --mask."
                )
        yield InputChips(names, source, raster.files, notices + raster.notices)


def _images(inputs: Sequence[PathLike], imagery: Imagery, options: PixelOptions) -> InputChips:
    if remote := [source for source in inputs if is_remote(str(source))]:
        raise InputError(f"{remote[0]} is not a local image. Name places on it with --at X,Y.")
    paths = list(islice(list_images(inputs), MAX_EXPLAINED + 1))
    if not paths:
        raise no_images_error(inputs)
    if len(paths) > MAX_EXPLAINED:
        raise InputError(
            f"There are more than {MAX_EXPLAINED} images in {name_inputs(inputs)}, and each takes "
            f"seconds to explain. Name at most {MAX_EXPLAINED}."
        )
    for path in paths:
        _refuse_raster(path, imagery)
    survey = survey_images(paths, DataOptions(**options), like=imagery)
    if errors := [facts.error for facts in survey.facts if facts.error]:
        preface = f"{len(errors)} of the images cannot be explained. " if errors[1:] else ""
        raise InputError(f"{preface}{errors[0]}")
    notices = files_passed_over(inputs) + survey.notices
    return InputChips(list(map(str, paths)), survey.source, paths, notices)


def _refuse_raster(path: Path, imagery: Imagery) -> None:
    """Refuse a large raster given as an image. Shrunk to one chip, a whole landscape would get one
    meaningless explanation."""
    if across := raster_span(path, imagery):
        raise InputError(
            f"{path} is a raster about {across:,.0f} of the model's chips across. Name the places "
            "to explain with --at X,Y or --at POINTS.gpkg."
        )
