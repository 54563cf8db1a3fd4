"""Writing a GeoPackage with a polygon for each patch of one class."""

from contextlib import ExitStack

import numpy as np

from rarescene.io.output_files.drafts import Destination, WriteError
from rarescene.io.output_files.fields import label_fields
from rarescene.io.output_files.vector_layer import VectorLayer
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import PredictedWindow
from rarescene.postprocess.dissolving import Patch, open_dissolver, outlines
from rarescene.writers.base import MapMetadata, Writer


class PatchWriter(Writer[PredictedWindow]):
    """Writes the layer `patches`. A patch may span many windows, so it is traced at the end."""

    def __init__(self, destination: Destination, metadata: MapMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._grid, self._classes = metadata.grid, metadata.model.classes
        self.draft = stack.enter_context(destination.layers_draft("patches"))
        self._area = metadata.mapped_area()
        self._layer = VectorLayer(self.draft, "patches", self._area.geometry_type, self._grid.wkt)
        self._dissolver = stack.enter_context(
            open_dissolver(metadata.model, self._grid, self._area, self.draft.parent)
        )

    def write(self, batch: PredictedWindow) -> None:
        self._dissolver.add(batch)

    def finish(self, counts: ClassCounts) -> list[str]:
        traced = np.zeros_like(counts.counts)
        for patches in self._dissolver.patches():
            fields = self._fields(patches)
            self._layer.append(outlines(patches, self._area), fields)
            np.add.at(traced, [patch.label for patch in patches], fields["cells"])
        if not np.array_equal(traced, counts.counts):
            raise WriteError("A scratch file does not read back as written")
        if not self._layer.count:
            self._layer.append(np.empty(0, object), self._fields([]))
        self._layer.check()
        return []

    def _fields(self, patches: list[Patch]) -> dict[str, np.ndarray]:
        return {
            **label_fields(np.array([patch.label for patch in patches], int), self._classes),
            "cells": np.array([patch.cells for patch in patches], np.int64),
            "hectares": np.array([patch.hectares for patch in patches], float),
        }
