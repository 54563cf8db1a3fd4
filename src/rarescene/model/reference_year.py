"""What a model of a time series remembers of its training year, to compare other years with."""

from typing import Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from rarescene.model.part import Floats, Integers, Part


class ReferenceYear(Part):
    """The series of a regular lattice of pixels. The lattice follows from the size of the training
    raster alone, and so tells nothing of where labels lie."""

    years: tuple[int, ...] = Field(min_length=1)  # in which training's seasons start; its own first
    crs: str | None  # as WKT
    transform: tuple[float, float, float, float, float, float]
    size: tuple[PositiveInt, PositiveInt]  # width and height
    rows: Integers
    columns: Integers
    valid: Integers  # (n,) the lattice's points that have a series, counted row by row
    centre: Floats  # (bands,) of one step
    scale: Floats  # (bands,)
    series: Floats  # (n, bands, steps), less `centre` and over `scale`
    labels: Integers  # (n,) the classes that the model gives them

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        vectors = self.rows, self.columns, self.valid, self.centre
        if not (
            all(each.ndim == 1 for each in vectors)
            and self.series.shape[:-1] == (len(self.valid), len(self.centre))
            and (self.labels.shape, self.scale.shape) == (self.valid.shape, self.centre.shape)
            and ((self.valid >= 0) & (self.valid < len(self.rows) * len(self.columns))).all()
            and (self.scale > 0).all()
        ):
            raise ValueError("the reference year's arrays do not fit together")
        return self

    @property
    def pixels(self) -> np.ndarray:
        """The (n, 2) rows and columns of the series."""
        return lattice(self.rows, self.columns)[self.valid]


def lattice(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Every pair of a row and a column, as (n, 2), row by row."""
    return np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(-1, 2)
