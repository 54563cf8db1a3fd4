"""The interface of a writer, and the description of the predictions that a writer is given."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

import numpy as np
from rasterio.windows import Window

from rarescene.io.cell_grid import CellGrid
from rarescene.io.output_files.drafts import Destination
from rarescene.mapping.prediction_sets import PredictionSets
from rarescene.mapping.summary import ClassCounts
from rarescene.model.model import Model

if TYPE_CHECKING:  # they need SciPy and pyogrio, which are slow to import
    import shapely

    from rarescene.postprocess.mapped_area import MappedArea
    from rarescene.postprocess.zones import Zones

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class PredictionMetadata:
    """What a writer needs to know before the first prediction arrives."""

    model: Model
    input_name: str  # for messages
    sets: PredictionSets | None  # with `coverage`


@dataclass(frozen=True)
class MapMetadata(PredictionMetadata):
    """What a writer needs to know besides, if the predictions are for the cells of a raster."""

    grid: CellGrid
    cell_metres: float | None  # the side of a cell on the ground, if that is known
    zones: "Zones | None"
    outline: "shapely.Geometry | None"  # of the area of interest, in cells

    def mapped_area(self) -> "MappedArea":
        """Return the ground that the map stands for."""
        from rarescene.postprocess.mapped_area import MappedArea

        return MappedArea(self.grid.crs, self.grid.transform, self.outline)


class Writer(ABC, Generic[Batch]):
    """Receives predictions a batch at a time, and writes them to one kind of output.

    A batch is a `PredictedWindow` of a raster, or the `PredictedImages` of some files. The pipeline
    calls `Subclass(destination, metadata, stack)`, then `write` for each batch, then `finish`.

    The constructor asks the destination for a draft, which refuses an output that must not be
    replaced. It enters the draft and any open files in `stack`. The draft becomes the output when
    the pipeline leaves the stack without an error.
    """

    draft: Path  # set by the subclass; other files in its folder are scratch
    needs_probabilities = False  # of every class in every cell, and not only of the chosen class

    def __init__(
        self, destination: Destination, metadata: PredictionMetadata, stack: ExitStack
    ) -> None:
        self.files = [destination.path]  # the output, then any files beside it

    @abstractmethod
    def write(self, batch: Batch) -> None:
        """Take the next batch of predictions."""

    def write_clear_dates(self, window: Window, mask: np.ndarray, counts: np.ndarray) -> None:
        """Take the number of clear dates of a series' cells where `mask` is true, in row-major
        order. They come before the batch of that window, and for cells without a prediction too."""

    @abstractmethod
    def finish(self, counts: ClassCounts) -> list[str]:
        """Complete the draft after the last batch, and return notices for the user."""
