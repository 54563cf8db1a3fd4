"""A mask of a whole raster that takes little memory, and finding connected areas block by block."""

import zlib
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from rasterio.windows import Window

Block = tuple[int, int]  # its row and column among the blocks

EIGHT_NEIGHBOURS = np.ones((3, 3), bool)


class BlockMask:
    """A boolean (height, width) array in compressed square blocks. Unset blocks are false."""

    def __init__(self, height: int, width: int, side: int = 512) -> None:
        self.height, self.width, self.side = height, width, side
        self._blocks: dict[Block, bytes] = {}

    def __contains__(self, block: Block) -> bool:
        return block in self._blocks

    def __getitem__(self, block: Block) -> np.ndarray:
        window = self.window(block)
        if block not in self._blocks:
            return np.zeros((window.height, window.width), bool)
        bits = np.frombuffer(zlib.decompress(self._blocks[block]), np.uint8)
        flags = np.unpackbits(bits, count=window.height * window.width)
        return flags.view(bool).reshape(window.height, window.width)

    def __setitem__(self, block: Block, flags: np.ndarray) -> None:
        self._blocks[block] = zlib.compress(np.packbits(flags).tobytes(), 1)

    def copy(self) -> "BlockMask":
        """An equal mask that can be changed on its own."""
        other = BlockMask(self.height, self.width, self.side)
        other._blocks = dict(self._blocks)
        return other

    def window(self, block: Block, margin: int = 0) -> Window:
        """The pixels of a block and a margin around it, as far as they lie in the raster."""
        top, left = (max(index * self.side - margin, 0) for index in block)
        bottom = min((block[0] + 1) * self.side + margin, self.height)
        right = min((block[1] + 1) * self.side + margin, self.width)
        return Window(left, top, right - left, bottom - top)

    def core(self, block: Block, margin: int) -> tuple[slice, slice]:
        """Where a block lies within its `window` of this margin."""
        inner, outer = self.window(block), self.window(block, margin)
        top, left = inner.row_off - outer.row_off, inner.col_off - outer.col_off
        return slice(top, top + inner.height), slice(left, left + inner.width)

    def blocks_around(self) -> list[Block]:
        """The blocks that were set and those next to them, row by row."""
        steps = list(product((-1, 0, 1), repeat=2))
        near = {
            (row + down, column + right) for row, column in self._blocks for down, right in steps
        }
        return sorted(
            (row, column)
            for row, column in near
            if 0 <= row * self.side < self.height and 0 <= column * self.side < self.width
        )

    def blocks_at(
        self, rows: np.ndarray, columns: np.ndarray
    ) -> Iterator[tuple[Block, slice, slice]]:
        """The blocks that ascending rows and columns cross, and which of those lie in each."""
        for (row, down), (column, across) in product(self._runs(rows), self._runs(columns)):
            yield (row, column), down, across

    def take(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The mask, (rows, columns), at the crossings of ascending rows and columns."""
        flags = np.zeros((len(rows), len(columns)), bool)
        for block, down, across in self.blocks_at(rows, columns):
            if block in self._blocks:
                part = self[block].take(rows[down] % self.side, axis=0)
                flags[down, across] = part.take(columns[across] % self.side, axis=1)
        return flags

    def read(self, window: Window) -> np.ndarray:
        """The mask in a window."""
        return self.take(*(np.arange(*span) for span in window.toranges()))

    def _runs(self, positions: np.ndarray) -> list[tuple[int, slice]]:
        blocks, starts = np.unique(positions // self.side, return_index=True)
        slices = map(slice, starts, [*starts[1:], len(positions)])
        return list(zip(blocks.tolist(), slices, strict=True))


def connected_area(
    height: int, width: int, seeds: np.ndarray, is_allowed: Callable[[Window], np.ndarray]
) -> BlockMask:
    """The allowed pixels that are joined, by sides or corners, to `seeds`: (n, 2) rows and columns.

    `is_allowed` gives the mask of a window. It is asked once, and only where the area leads.
    """
    from scipy import ndimage

    area, unreached = BlockMask(height, width), BlockMask(height, width)
    pending: dict[Block, list[np.ndarray]] = {}

    def add(pixels: np.ndarray) -> None:
        pixels = pixels[((pixels >= 0) & (pixels < (height, width))).all(axis=1)]
        blocks, within = np.divmod(pixels, area.side)
        for block in set(map(tuple, blocks.tolist())):
            pending.setdefault(block, []).append(within[(blocks == block).all(axis=1)])

    add(seeds)
    while pending:
        block = min(pending)  # row by row, as files are stored
        starts, window = tuple(np.concatenate(pending.pop(block)).T), area.window(block)
        if block not in unreached:
            unreached[block] = is_allowed(window)
        free = unreached[block]
        if not free[starts].any():
            continue
        labels, count = ndimage.label(free, EIGHT_NEIGHBOURS)
        is_joined = np.zeros(count + 1, bool)
        is_joined[labels[starts]] = True
        joined = is_joined[labels] & free
        area[block], unreached[block] = area[block] | joined, free & ~joined
        beyond = with_neighbours(np.pad(joined, 1))
        beyond[1:-1, 1:-1] = False
        add(np.argwhere(beyond) + np.array([window.row_off - 1, window.col_off - 1]))
    return area


def with_neighbours(mask: np.ndarray) -> np.ndarray:
    """A mask grown by one pixel in all eight directions."""
    padded = np.pad(mask, 1)
    rows = padded[:-2] | padded[1:-1] | padded[2:]
    return rows[:, :-2] | rows[:, 1:-1] | rows[:, 2:]
