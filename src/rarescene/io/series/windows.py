"""Holding a large window of every date, so that each block of each file is decoded only once.

A series has too many files for GDAL's cache, and often too many to keep open. So a map reads whole
blocks, a date at a time, and keeps them in memory or in a scratch file until all are classified.
"""

import math
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np

from rarescene.errors import OutputError
from rarescene.io.series.reading import Box, DateReader

_MEMORY_BYTES = 100 * 2**20  # of one window; the rest goes to the scratch file
_EDGE_BYTES = 2**28


@dataclass(frozen=True)
class _OnDisk:
    dtype: np.dtype
    bands: int
    offsets: list[int]  # of each part


class HeldWindow:
    """The observations in a box. They are added by date, and taken by part."""

    def __init__(self, box: Box, parts: Sequence[Box], layer_count: int) -> None:
        self.box, self.parts = box, parts
        self._layers: list[np.ndarray | _OnDisk | None] = [None] * layer_count
        self._room = _MEMORY_BYTES if len(parts) > 1 else math.inf
        self._scratch: IO[bytes] | None = None
        self._lock = threading.Lock()

    def add(self, index: int, values: np.ndarray | None) -> None:
        """Keep one layer's (bands, height, width) values. None stands for all NaN."""
        if values is None or values.nbytes <= self._room:
            self._layers[index] = values
            self._room -= 0 if values is None else values.nbytes
            return
        try:
            self._scratch = self._scratch or tempfile.TemporaryFile(prefix="rarescene-")  # noqa: SIM115
            offsets = []
            for part in self.parts:
                offsets.append(self._scratch.tell())
                self._scratch.write(np.ascontiguousarray(self._cut(values, part)).data)
            self._scratch.flush()
        except OSError as error:
            raise OutputError(
                f"A window of the series does not fit in {tempfile.gettempdir()}: "
                f"{error.strerror}. Point TMPDIR to a disk with more room."
            ) from None
        self._layers[index] = _OnDisk(values.dtype, len(values), offsets)

    def part(self, index: int) -> list[np.ndarray | None]:
        """Each layer's values in one part. Several threads may ask at once."""
        found: list[np.ndarray | None] = []
        for layer in self._layers:
            if not isinstance(layer, _OnDisk):
                found.append(None if layer is None else self._cut(layer, self.parts[index]))
                continue
            assert self._scratch
            shape = (layer.bands, *self.parts[index][2:])
            with self._lock:
                self._scratch.seek(layer.offsets[index])
                stored = self._scratch.read(math.prod(shape) * layer.dtype.itemsize)
            found.append(np.frombuffer(stored, layer.dtype).reshape(shape))
        return found

    def close(self) -> None:
        """Release the memory and the scratch file."""
        self._layers = []
        if self._scratch:
            self._scratch.close()

    def __del__(self) -> None:
        self.close()

    def _cut(self, values: np.ndarray, part: Box) -> np.ndarray:
        top, left = part[0] - self.box[0], part[1] - self.box[1]
        return values[:, top : top + part[2], left : left + part[3]]


class OverlapReader:
    """Reads boxes that come row by row, and overlap by some pixels, without reading any twice.

    The overlap with the box above and with the one to the left lies in other blocks of the files.
    It is kept from those boxes, if all that is kept stays small.
    """

    def __init__(self, reader: DateReader, overlap: int, date_count: int) -> None:
        edge_bytes = 4 * overlap * reader.grid.width * reader.band_count * date_count
        self._reader, self._overlap = reader, overlap if edge_bytes <= _EDGE_BYTES else 0
        self._lower_edges: dict[int, tuple[Box, np.ndarray | None]] = {}  # by column
        self._right_edge: tuple[Box, np.ndarray | None] | None = None

    def read(self, box: Box) -> np.ndarray | None:
        """As `DateReader.read`."""
        (row, column, height, width), overlap = box, self._overlap
        if overlap <= 0 or min(height, width) <= overlap:
            return self._reader.read(box)
        pieces, down, across = [], 0, 0
        if (above := self._lower_edges.get(column)) and above[0] == (row, column, overlap, width):
            pieces.append(above)
            down = overlap
        if (beside := self._right_edge) and beside[0] == (row, column, height, overlap):
            pieces.append(beside)
            across = overlap
        rest = row + down, column + across, height - down, width - across
        values = _joined(box, [*pieces, (rest, self._reader.read(rest))])
        lower = None if values is None else values[:, -overlap:].copy()
        right = None if values is None else values[:, :, -overlap:].copy()
        self._lower_edges[column] = (row + height - overlap, column, overlap, width), lower
        self._right_edge = (row, column + width - overlap, height, overlap), right
        return values


def _joined(box: Box, pieces: Sequence[tuple[Box, np.ndarray | None]]) -> np.ndarray | None:
    """The values of a box, from pieces that cover it."""
    present = [values for _, values in pieces if values is not None]
    if len(pieces) == 1 or not present:
        return pieces[0][1]
    is_whole = len(present) == len(pieces) and len({values.dtype for values in present}) == 1
    joined = np.empty((len(present[0]), *box[2:]), present[0].dtype if is_whole else np.float32)
    for (row, column, height, width), values in pieces:
        top, left = row - box[0], column - box[1]
        joined[:, top : top + height, left : left + width] = np.nan if values is None else values
    return joined
