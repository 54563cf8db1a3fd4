"""Classifying image files, a batch at a time."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from rarescene.cluster import connect, connected
from rarescene.datasets.images.folders import files_passed_over, list_images, no_images_error
from rarescene.errors import InputError
from rarescene.io.archives.paths import user_path, user_text
from rarescene.io.gdal import is_remote
from rarescene.io.images.reader import ImageReader
from rarescene.io.options import flags_in_use
from rarescene.mapping.predict_options import RASTER_OPTIONS, PredictOptions
from rarescene.mapping.whole_images import check_is_one_chip, check_takes_images
from rarescene.model.model import Model
from rarescene.outputs import PathLike
from rarescene.progress import progress
from rarescene.samples import Predictions
from rarescene.threads import ahead

_TASKS_IN_A_BATCH = 8  # on a cluster, where several tasks wait in memory for each thread


@dataclass(frozen=True)
class ImageRecord:
    """An image file, with its position or the reason why it could not be read."""

    path: Path
    position: tuple[float, float] | None = None  # longitude and latitude
    error: str | None = None


@dataclass(frozen=True, eq=False)
class PredictedImages:
    """A batch of image files, and the predictions for those without an error."""

    images: list[ImageRecord]
    predictions: Predictions


class ImagePredictor:
    """Reads and classifies image files. They are listed anew for each pass, to save memory."""

    def __init__(self, model: Model, inputs: Sequence[PathLike], options: PredictOptions) -> None:
        if flags := flags_in_use(options, RASTER_OPTIONS):
            raise InputError(
                f"{flags[0]} shapes the map of a raster, but here each image is labelled as a "
                f"whole. Leave out {flags[0]}, or map a raster to a .tif or .gpkg."
            )
        if remote := [source for source in inputs if is_remote(str(source))]:
            raise InputError(
                f"{remote[0]} is not a local file, and only maps are made from addresses. "
                "Download it, or end the output's name in .tif."
            )
        check_takes_images(model, "Map one image at a time: end the output's name in .tif.")
        self.model, self.inputs, self._scheduler = model, inputs, options.get("scheduler")
        self._reader = ImageReader(model.imagery, options)

    @property
    def notices(self) -> list[str]:
        """Notices about the images that have been read."""
        return files_passed_over(self.inputs) + self._reader.notices

    def paths(self) -> Iterator[Path]:
        """Yield the path of each image."""
        return list_images(self.inputs)

    def batches(self) -> Generator[PredictedImages, None, None]:
        """Classify every image, and yield the batches in order. The next batch is read on another
        thread meanwhile, until the generator is closed."""
        count = sum(1 for _ in self.paths())
        if not count:
            raise no_images_error(self.inputs)
        with (
            progress("Labelling images", count) as advance,
            connect(self._scheduler),
            closing(self._compute()) as batches,
        ):
            for batch in batches:
                yield batch
                advance(len(batch.images))

    def _compute(self) -> Generator[PredictedImages, None, None]:
        """Read the files in this process even for a cluster, whose workers then need no access."""
        cluster, paths, size = connected(), self.paths(), self.model.imagery.batch_size
        if cluster:
            size = max(1, size // _TASKS_IN_A_BATCH)
        groups = iter(lambda: list(islice(paths, size)), [])
        with ahead(self._read, groups) as read:
            if cluster:
                yield from cluster.map(_classify, [self.model], read)
            else:
                yield from (_classify(self.model, files) for files in read)

    def _read(self, paths: list[Path]) -> tuple[list[ImageRecord], list[np.ndarray]]:
        images, chips = [], []
        # A photo, which only a model of pixels refuses, would be a point in a .gpkg.
        endings = ".tif or .gpkg" if self.model.reach is None else ".tif"
        for path in paths:
            try:
                check_is_one_chip(path, self.model, f"Map it: end the output's name in {endings}.")
                chip, position = self._reader.read(path)
            except InputError as error:
                images.append(ImageRecord(user_path(path), error=user_text(str(error))))
            else:
                images.append(ImageRecord(user_path(path), position))
                chips.append(chip)
        return images, chips


def _classify(model: Model, files: tuple[list[ImageRecord], list[np.ndarray]]) -> PredictedImages:
    images, chips = files
    if not chips:
        return PredictedImages(
            images, model.rule.predictions(np.empty((0, len(model.classes))), np.empty(0))
        )
    return PredictedImages(images, model.classify(np.stack(chips)))
