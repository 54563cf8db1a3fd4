"""Some training chips, kept small, to show beside a chip that is being explained."""

import io
from collections.abc import Sequence
from typing import Self

import numpy as np
from PIL import Image
from pydantic import model_validator

from rarescene.model.decision import Standardiser
from rarescene.model.part import Bytes, Floats, Integers, Part

THUMBNAIL_SIDE = 80  # pixels; smaller chips keep their size


class Examples(Part):
    """Example chips, compared by the cosine between standardised features along their main axes."""

    names: tuple[str, ...]  # file names with at most one folder, or coordinates
    targets: Bytes  # (examples, classes), 1 where an example has that label
    thumbnails: Bytes  # JPEG or PNG files, one after another
    offsets: Integers  # (examples + 1,) where each thumbnail starts, and where the last one ends
    standardiser: Standardiser  # of the features of all the model's encoders, joined
    axes: Floats  # (width, axes)
    features: Floats  # (examples, axes), projected
    series: Floats | None = None  # (examples, bands) the values of a time series
    values: Floats | None = None  # (examples, bands) of variables, with 0 where one is missing
    missing: Bytes | None = None  # likewise, 1 where it is

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        count, width = len(self.names), len(self.axes)
        agree = (
            self.targets.ndim == self.axes.ndim == 2
            and self.thumbnails.ndim == 1
            and len(self.targets) == count
            and self.offsets.shape == (count + 1,)
            and self.offsets[-1] == len(self.thumbnails)
            and self.features.shape == (count, self.axes.shape[1])
            and self.standardiser.centre.shape == self.standardiser.scale.shape == (width,)
            and (self.series is None or self.series.shape[:-1] == (count,))
            and getattr(self.values, "shape", None) == getattr(self.missing, "shape", None)
            and (self.values is None or self.values.shape[:-1] == (count,))
            and (self.standardiser.scale > 0).all()
        )
        if not agree:
            raise ValueError("the parts of its example chips do not fit together")
        return self

    def similarities(self, encoded: Sequence[np.ndarray]) -> np.ndarray:
        """(n, examples) from −1 to 1, for the features that each encoder gave n chips."""
        projected = self.standardiser(np.hstack(encoded)) @ self.axes
        return (_directions(projected) @ _directions(self.features).T).clip(-1, 1)

    def thumbnail(self, index: int) -> Image.Image:
        """Decode one thumbnail, so that no stored byte reaches a page. ValueError if it is none."""
        content = self.thumbnails[self.offsets[index] : self.offsets[index + 1]].tobytes()
        try:
            picture = Image.open(io.BytesIO(content), formats=("JPEG", "PNG"))
            if max(picture.size) > THUMBNAIL_SIDE:
                raise ValueError("too large")
            return Image.fromarray(np.asarray(picture.convert("RGB")))
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise ValueError(f"example chip {index + 1} is not a thumbnail") from error


def _directions(rows: np.ndarray) -> np.ndarray:
    rows = rows.astype(np.float64)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
