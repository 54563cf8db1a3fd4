"""Refusing images that a model cannot label as a whole."""

from collections.abc import Iterable
from pathlib import Path

from rarescene.datasets.input_kinds import georeferenced_shape
from rarescene.errors import InputError
from rarescene.io.archives.paths import on_disk
from rarescene.io.images.decoding import PHOTO_SUFFIXES, image_size
from rarescene.io.source import open_source
from rarescene.model.model import Model
from rarescene.samples import RasterPixels, Samples

_CHIPS_IN_A_RASTER = 2  # along a side; a file of this many is no single chip


def check_takes_images(model: Model, advice: str) -> None:
    """Refuse a model that needs the raster around a chip. `advice` says what to do instead."""
    if model.input_size > model.imagery.chip_size:
        raise InputError(
            "The model gives a class to each pixel of a raster, from the ground around it, and "
            f"none to a whole image. {advice} For a label per image, train on images or with "
            "--unit scene."
        )


def check_is_one_chip(path: Path, model: Model, advice: str) -> None:
    """Refuse a large raster: shrunk to one chip, it would get one meaningless label. To a model of
    a raster's pixels, a large photo is a raster too."""
    if (across := _chips_across(path, model)) >= _CHIPS_IN_A_RASTER:
        raise InputError(
            f"{path} is a raster about {across:,.0f} of the model's chips across, so one label "
            f"cannot describe it. {advice}"
        )


def check_labelled_images(models: Iterable[Model], samples: Samples) -> None:
    """Refuse labelled images on which a model of a raster's pixels cannot be measured."""
    if isinstance(samples.chips[0].source, RasterPixels):
        return
    advice = "Give a raster, with points, polygons or a label raster as --labels."
    for model in models:
        check_takes_images(model, advice)
        for chip in samples.chips if model.reach is not None else ():
            check_is_one_chip(on_disk(Path(chip.name)), model, advice)


def _chips_across(path: Path, model: Model) -> float:
    imagery = model.imagery
    large = _CHIPS_IN_A_RASTER * imagery.chip_size
    if path.suffix.lower() in PHOTO_SUFFIXES and max(image_size(path)) < large:
        return 1  # asking GDAL would take longer than decoding it
    if (shape := georeferenced_shape(path)) is None:
        return 1 if model.reach is None else max(image_size(path)) / imagery.chip_size
    across = max(shape) / imagery.chip_size
    if across >= _CHIPS_IN_A_RASTER and imagery.pixel_size:
        with open_source([path], {}) as source:  # it may show one chip's ground in finer pixels
            across *= (source.pixel_size or imagery.pixel_size) / imagery.pixel_size
    return across
