"""Arithmetic on planes: float32 arrays (channels, height, width), or with a last axis of chips.

A pixel's result is the same to the bit whichever other pixels come with it, so that a map does not
depend on its windows.
"""

import math
from functools import cache
from itertools import pairwise, product
from typing import Any

import numpy as np

from rarescene.model.one_operator import graph_of
from rarescene.model.runtime import session

# Up to this many channels, ONNX Runtime adds products in one order for any number of pixels above
# one. NumPy's BLAS never does.
_CHANNELS_AT_ONCE = 128

Tile = tuple[slice, slice]  # rows and columns


def mixed(weights: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Multiply each pixel's channels by (outputs, channels) weights."""
    columns = planes.reshape(len(planes), -1)
    count = columns.shape[1]
    columns = np.repeat(columns, 2, axis=1) if count == 1 else columns
    products = (
        _product().run(None, {"left": weights[:, part], "right": columns[part]})[0]
        for start in range(0, len(planes), _CHANNELS_AT_ONCE)
        if (part := slice(start, start + _CHANNELS_AT_ONCE))
    )
    total = next(products)
    for more in products:
        total += more
    return total[:, :count].reshape(len(weights), *planes.shape[1:])


@cache
def _product() -> Any:
    node = {"op_type": "MatMul", "input": ["left", "right"], "output": ["result"]}
    return session(graph_of(node, dict.fromkeys(["left", "right", "result"], "FLOAT")))


def trimmed(planes: np.ndarray, margin: int) -> np.ndarray:
    """The planes without `margin` pixels at each side."""
    height, width = planes.shape[1:3]
    return planes[:, margin : height - margin, margin : width - margin]


def local_means(planes: np.ndarray, step: int, counted: np.ndarray | None = None) -> np.ndarray:
    """The mean of each pixel and the eight that lie `step` away, without a margin of `step`.

    Steps of 1, 2 and 4, one after the other, give a smooth mean over 15 × 15 pixels. `counted` is
    one plane that is 0 at pixels to leave out, and else 1. It may be larger by an even margin.
    """
    if counted is None:
        sums = _sums(planes, step)
        return np.multiply(sums, np.float32(1) / np.float32(9), out=sums)
    counted = trimmed(counted, (counted.shape[1] - planes.shape[1]) // 2)
    sums = _sums(planes * counted, step)
    return np.multiply(sums, np.float32(1) / np.maximum(_sums(counted, step), 1), out=sums)


def _sums(planes: np.ndarray, step: int) -> np.ndarray:
    down = planes[:, : -2 * step] + planes[:, step:-step]
    down += planes[:, 2 * step :]
    sums = down[:, :, : -2 * step] + down[:, :, step:-step]
    sums += down[:, :, 2 * step :]
    return sums


def variances(squares: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Turn local means of squares into local variances, in place."""
    squares -= means * means
    return np.maximum(squares, 0, out=squares)


def halved(planes: np.ndarray) -> np.ndarray:
    """Every other pixel from the second on, each blurred with its neighbours."""
    down = planes[:, :-2:2] + planes[:, 2::2]
    down += 2 * planes[:, 1:-1:2]
    sums = down[:, :, :-2:2] + down[:, :, 2::2]
    sums += 2 * down[:, :, 1:-1:2]
    return np.multiply(sums, np.float32(1 / 16), out=sums)


def doubled(planes: np.ndarray) -> np.ndarray:
    """The planes with a pixel put between every two, by bilinear interpolation."""
    count, height, width = planes.shape[:3]
    finer = np.empty((count, 2 * height - 1, 2 * width - 1, *planes.shape[3:]), np.float32)
    between = planes[:, :, :-1] + planes[:, :, 1:]
    finer[:, ::2, ::2], finer[:, ::2, 1::2] = planes, np.multiply(between, 0.5, out=between)
    np.add(finer[:, :-1:2], finer[:, 2::2], out=finer[:, 1::2])
    finer[:, 1::2] *= 0.5
    return finer


def sum_of_planes(planes: np.ndarray) -> np.ndarray:
    """The sum of each pixel's channels."""
    return mixed(np.ones((1, len(planes)), np.float32), planes)[0]


def tiles_of(height: int, width: int, most_rows: int, most_columns: int) -> list[Tile]:
    """Split a plane into the fewest tiles of like size, row by row."""

    def parts(length: int, most: int) -> list[slice]:
        count = math.ceil(length / most)
        return [slice(*ends) for ends in pairwise(length * at // count for at in range(count + 1))]

    return list(product(parts(height, most_rows), parts(width, most_columns)))
