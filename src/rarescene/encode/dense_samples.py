"""The dense encoder's features of labelled pixels, from the raster around them.

Pixels that lie close together share a block, and so one pass of the network.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rarescene.errors import RecipeError
from rarescene.model.dense_network import DenseNetwork
from rarescene.model.views import View, ViewedChips
from rarescene.progress import progress
from rarescene.samples import Chip, RasterPixels
from rarescene.threads import ahead

_BLOCK_VALUES = 3 * 1800**2  # pixels × bands, with the margin
BLOCKS_AT_ONCE = 2  # each spreads over all cores; the second fills the gaps of the first
_TURNED_SHIFT = 5  # pixels for each quarter turn, so that views also fall otherwise on the cells


def place_of(chip: Chip) -> tuple[RasterPixels, tuple[int, int], View | None]:
    """The raster of a chip, the row and column of its centre, and the turn that it is seen in."""
    view = None
    if isinstance(chip.source, ViewedChips):
        chip, view = chip.source.parent(chip.index)
    is_turn = view is None or view == View(turns=view.turns, mirrored=view.mirrored)
    if not isinstance(chip.source, RasterPixels) or not is_turn:
        raise RecipeError(
            f"encode: dense reads the raster around each pixel, and {chip.name} has none around "
            "it. Leave out augment, generate and views other than turns, or use --unit scene."
        )
    row, column = chip.source.pixels[chip.index].tolist()
    return chip.source, (row, column), view


def encode_chips(encoder: DenseNetwork, chips: Sequence[Chip], bands: int) -> np.ndarray:
    """The (chips, width) features of the chips' centre pixels."""
    places = [place_of(chip) for chip in chips]
    pixels = np.array([pixel for _, pixel, _ in places])
    rows_of: dict[tuple[RasterPixels, View | None], list[int]] = defaultdict(list)
    for row, (source, _, view) in enumerate(places):
        rows_of[source, view].append(row)
    longest = math.isqrt(_BLOCK_VALUES // bands) - 2 * encoder.reach
    blocks = [
        rows
        for own in rows_of.values()
        for rows in _blocks(np.array(own), pixels, encoder.reach, longest)
    ]

    def encode(rows: np.ndarray) -> np.ndarray:
        (source, _, view), own, reach = places[rows[0]], pixels[rows], encoder.reach
        first = own.min(axis=0)
        block = source.read_block(*(first - reach), *(np.ptp(own, axis=0) + 1 + 2 * reach))
        top, left = (first + source.offset + (_TURNED_SHIFT * view.turns if view else 0)).tolist()
        return encoder.encode_pixels(block, (top, left), own - first, view)

    features = np.empty((len(chips), encoder.width), np.float32)
    with (
        progress("Encoding pixels", len(chips)) as advance,
        ahead(encode, blocks, BLOCKS_AT_ONCE) as encoded,
    ):
        for rows, found in zip(blocks, encoded, strict=True):
            features[rows] = found
            advance(len(rows))
    return features


def _blocks(rows: np.ndarray, pixels: np.ndarray, margin: int, longest: int) -> list[np.ndarray]:
    """Split some rows of (n, 2) pixels into blocks, where that leaves less ground to encode."""
    extent = np.ptp(pixels[rows], axis=0)
    if extent.max() < margin:
        return [rows]
    along = pixels[rows, extent.argmax()]
    is_near = along < along.min() + extent.max() / 2
    halves = (_blocks(half, pixels, margin, longest) for half in (rows[is_near], rows[~is_near]))
    parts = [part for half in halves for part in half]

    def area(some: np.ndarray) -> int:
        return int(np.prod(np.ptp(pixels[some], axis=0) + 2 * margin))

    return [rows] if extent.max() < longest and area(rows) <= sum(map(area, parts)) else parts
