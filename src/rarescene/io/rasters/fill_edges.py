"""The outermost pixels of a raster, and the stretches of them from which fill may start."""

from dataclasses import dataclass

import numpy as np
from rasterio.windows import Window

from rarescene.io.rasters.band_group import BandGroup

_PROBE = 16  # pixels long
_MOST_OF_EDGE = 0.6  # with this share, the raster is a clip or a rotated scene
# A stretch is long if it has this share of the edge, or this many pixels. In 8 bits, ground is
# often black or saturated.
_LONG, _LONG_IN_8_BITS = (0.1, 256), (0.2, 2048)
_WEDGE = 0.4  # of a long stretch is enough where it cuts off a corner
_SHORT_SHARE, _SHORT_PIXELS = 0.05, (128, 512)  # the same for a short stretch, within these limits


@dataclass(frozen=True)
class Edge:
    """Which pixels have a value in all bands, clockwise round the raster from its top left."""

    group: BandGroup
    value: float
    places: np.ndarray  # (n, 2) rows and columns
    has_value: np.ndarray  # (n,)
    is_8_bit: bool

    @property
    def corners(self) -> int:
        """How many of the raster's corners have the value."""
        return len(np.unique(self.places[self.has_value & self._is_corner], axis=0))

    @property
    def surrounds(self) -> bool:
        """Whether the value lies round the ground, and not on one side as a sea may."""
        return self.corners >= 3 or bool(self.has_value.mean() >= _MOST_OF_EDGE)

    def seeds(self, is_known: bool) -> np.ndarray:
        """The rows and columns, (n, 2), of the stretches that are too long for a roof or a shadow.

        Where the value `is_known` as the fill of another tile, one in a corner may be short.
        """
        if self.has_value.mean() >= _MOST_OF_EDGE:
            return self.places[self.has_value]
        share, pixels = _LONG_IN_8_BITS if self.is_8_bit else _LONG
        long = min(share * len(self.places), pixels)
        chosen, is_corner = np.zeros(len(self.places), bool), self._is_corner
        for stretch in self._stretches():
            corners = np.count_nonzero(is_corner[stretch]) // 2  # each lies on two sides
            if len(stretch) >= long or corners > 1 or (corners and is_known):
                chosen[stretch] = True
            elif corners and len(stretch) >= _WEDGE * long:
                chosen[stretch] = self._is_wedge(stretch)
        return self.places[chosen]

    def short_seeds(self) -> np.ndarray:
        """As `seeds`, for stretches that a large roof could have too: that of a missing tile, say,
        or those of a clip that leaves only the raster's corners."""
        least = np.clip(_SHORT_SHARE * len(self.places), *_SHORT_PIXELS)
        stretches, is_corner = self._stretches(), self._is_corner
        chosen = [stretch for stretch in stretches if is_corner[stretch].any()]
        chosen = chosen if len(chosen) >= 3 else []
        chosen += [stretch for stretch in stretches if len(stretch) >= least]
        return self.places[np.concatenate(chosen)] if chosen else self.places[:0]

    def _stretches(self) -> list[np.ndarray]:
        """The indices of each run of pixels that have the value."""
        order = np.roll(np.arange(len(self.places)), -self.has_value.argmin())
        changes = np.flatnonzero(np.diff(self.has_value[order], prepend=False, append=False))
        return [order[start:end] for start, end in changes.reshape(-1, 2)]

    @property
    def _is_corner(self) -> np.ndarray:
        last = (self.group.height - 1, self.group.width - 1)
        return ((self.places == 0) | (self.places == last)).all(axis=1)

    def _is_wedge(self, stretch: np.ndarray) -> bool:
        """Whether a stretch round a corner bounds a triangle, as the end of a swath does."""
        corner = self.places[stretch[self._is_corner[stretch]][0]]
        diagonal = self.places[stretch[0]] + self.places[stretch[-1]] - 2 * corner

        def has_value(share: float) -> bool:
            row, column = np.rint(corner + share * diagonal).astype(int).tolist()
            return bool((self.group.read(Window(column, row, 1, 1)) == self.value).all())

        return has_value(0.35) and not has_value(0.65)


def edge_of(group: BandGroup, value: float) -> Edge:
    """Read the whole edge."""
    places, stored = [], []
    for side, window in enumerate(sides(group)):
        step = 1 if side < 2 else -1
        rows, columns = np.mgrid[window.toslices()]
        places.append(np.column_stack([rows.ravel(), columns.ravel()])[::step])
        stored.append(group.read(window).reshape(len(group), -1)[:, ::step])
    has_value = (np.hstack(stored) == value).all(axis=0)
    return Edge(group, value, np.concatenate(places), has_value, stored[0].itemsize == 1)


def sides(group: BandGroup) -> list[Window]:
    """The top row, last column, bottom row and first column."""
    height, width = group.height, group.width
    return [
        Window(0, 0, width, 1),
        Window(width - 1, 0, 1, height),
        Window(0, height - 1, width, 1),
        Window(0, 0, 1, height),
    ]


def probes(group: BandGroup, per_side: int) -> list[Window]:
    """Short pieces of the edge, at its corners and evenly between them, from top to bottom."""
    windows = []
    for side in sides(group):
        width, height = min(side.width, _PROBE), min(side.height, _PROBE)
        for share in np.linspace(0, 1, per_side):
            column = side.col_off + int(share * (side.width - width))
            row = side.row_off + int(share * (side.height - height))
            windows.append(Window(column, row, width, height))
    return sorted(windows, key=lambda window: window.row_off)
