"""Other views of a chip: a crop or a turn of it, or another triple of its colours."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from rarescene.imagery import Imagery, central
from rarescene.model.part import Part
from rarescene.model.resizing import resize_planes
from rarescene.samples import Chip, Samples

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_Fraction = Annotated[float, Field(ge=0, le=1)]
_Colour = Annotated[int, Field(ge=0, le=3)]  # red, green, blue, grey


class View(Part):
    """A fixed crop, turn and choice of colours. The chips keep their size and units."""

    side: _Fraction = 1.0  # of the chip's
    place: tuple[_Fraction, _Fraction] = (0.5, 0.5)  # from top to bottom, and from left to right
    colours: tuple[_Colour, _Colour, _Colour] = (0, 1, 2)  # shown as red, green and blue
    turns: int = Field(default=0, ge=0, le=3)  # quarter turns
    mirrored: bool = False

    def __call__(self, chips: np.ndarray, imagery: Imagery) -> np.ndarray:
        size = imagery.chip_size
        side = max(1, round(self.side * size))
        top, left = (round(place * (size - side)) for place in self.place)
        chips = resize_planes(chips[:, :, top : top + side, left : left + side], size)
        if imagery.unit == "pixel" and size % 2 == 0:  # the labelled pixel has to stay in place
            chips = np.pad(chips, [(0, 0), (0, 0), (1, 0), (1, 0)], "edge")
        chips = np.rot90(chips[..., ::-1] if self.mirrored else chips, self.turns, axes=(2, 3))
        chips = central(chips, size)
        if self.colours == (0, 1, 2):
            return chips
        unit, bands = imagery.scaling.to_unit(chips), list(imagery.rgb)
        grey = np.einsum("nbhw,b->nhw", unit[:, bands], _LUMA)
        palette = np.concatenate([unit[:, bands], grey[:, None]], axis=1)
        unit[:, bands] = palette[:, list(self.colours)]
        return imagery.scaling.from_unit(unit)


# The eight turns and flips. The first two and the first four are each a group, so a mean over them
# does not depend on which of them a chip comes in.
TURNS = tuple(
    View(turns=turns, mirrored=bool(mirrored))
    for turns, mirrored in [(0, 0), (1, 1), (2, 0), (3, 1), (1, 0), (0, 1), (3, 0), (2, 1)]
)


@dataclass(frozen=True, eq=False)
class ViewedChips:
    """A `ChipSource` of views: each of `pairs` is a row of the samples, and its view."""

    samples: Samples
    pairs: Sequence[tuple[int, View]]

    def read(self, indices: Sequence[int]) -> np.ndarray:
        rows, views = zip(*(self.pairs[index] for index in indices), strict=True)
        parents, places = np.unique(rows, return_inverse=True)
        pixels, imagery = self.samples.read(parents), self.samples.imagery
        seen = [view(pixels[[at]], imagery) for at, view in zip(places, views, strict=True)]
        return np.concatenate(seen)

    def name(self, index: int) -> str:
        return f"a view of {self.samples.chips[self.pairs[index][0]].name}"

    def parent(self, index: int) -> tuple[Chip, View]:
        """The chip that this one is a view of, and the view."""
        row, view = self.pairs[index]
        return self.samples.chips[row], view
