"""Arithmetic on planes: float32 arrays (channels, height, width), or with a last axis of chips.

A pixel's result is the same to the bit whichever other pixels come with it, so that a map does not
depend on its windows.
"""

import math
from collections.abc import Sequence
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


def matmul(weights: np.ndarray, planes: np.ndarray) -> np.ndarray:
    """Multiply each pixel's channels by (outputs, channels) weights."""
    columns = planes.reshape(len(planes), -1)
    count = columns.shape[1]
    columns = np.repeat(columns, 2, axis=1) if count == 1 else columns
    starts = range(0, len(planes), _CHANNELS_AT_ONCE)
    parts = (slice(start, start + _CHANNELS_AT_ONCE) for start in starts)
    feeds = ({"left": weights[:, part], "right": columns[part]} for part in parts)
    products = (_product().run(None, feed)[0] for feed in feeds)
    total = next(products)
    for more in products:
        total += more
    return total[:, :count].reshape(len(weights), *planes.shape[1:])


@cache
def _product() -> Any:
    node = {"op_type": "MatMul", "input": ["left", "right"], "output": ["result"]}
    types = dict.fromkeys(["left", "right", "result"], "FLOAT")
    return session(graph_of(node, types), any_size=True)


def trimmed(planes: np.ndarray, margin: int) -> np.ndarray:
    """The planes without `margin` pixels at each side."""
    height, width = planes.shape[1:3]
    return planes[:, margin : height - margin, margin : width - margin]


def local_means(planes: np.ndarray, *steps: int, counted: np.ndarray | None = None) -> np.ndarray:
    """The mean of each pixel and the eight that lie a step away, without a margin of that step.

    Steps of 1, 2 and 4, one after the other, give a smooth mean over 15 × 15 pixels. `counted` is
    one plane that is 0 at pixels to leave out, and else 1. It may be larger by an even margin.
    """
    if counted is None:
        sums, factors = _sums(planes, steps), np.float32(1) / np.float32(9 ** len(steps))
    else:
        counted = trimmed(counted, (counted.shape[1] - planes.shape[1]) // 2)
        sums, factors = _sums(planes * counted, steps), 1 / np.maximum(_sums(counted, steps), 1)
    width = planes.shape[2] - 2 * sum(steps)
    return np.multiply(sums, factors, out=sums)[:, :, :width]


def _sums(planes: np.ndarray, steps: Sequence[int]) -> np.ndarray:
    """The sums of `local_means`, followed in each row by columns of no meaning. Rows are added
    end to end as one, since NumPy takes time to start on each."""
    for step in steps:
        down = np.add(planes[:, : -2 * step], planes[:, step:-step], order="C")
        planes = np.add(down, planes[:, 2 * step :], out=down)
    values = planes.reshape(-1)
    for step in steps:
        shift, sums = step * math.prod(planes.shape[3:]), np.empty_like(values)
        np.add(values[: -2 * shift], values[shift:-shift], out=sums[: -2 * shift])
        sums[-2 * shift :] = 0
        sums[: -2 * shift] += values[2 * shift :]
        values = sums
    return values.reshape(planes.shape)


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


def doubled(planes: np.ndarray, axes: Sequence[int] = (2, 1)) -> np.ndarray:
    """The planes with a pixel put between every two, by linear interpolation along each axis."""
    for axis in axes:
        shape = list(planes.shape)
        shape[axis] = 2 * shape[axis] - 1
        coarse, planes = planes.swapaxes(0, axis), np.empty(shape, np.float32)
        finer = planes.swapaxes(0, axis)
        finer[::2] = coarse
        np.multiply(coarse[:-1] + coarse[1:], 0.5, out=finer[1::2])
    return planes


def sum_of_planes(planes: np.ndarray) -> np.ndarray:
    """The sum of each pixel's channels. NumPy adds them in turn, unless there is just one pixel."""
    return planes.sum(axis=0) if planes[0].size > 1 else planes.cumsum(axis=0)[-1]


def tiles_of(height: int, width: int, most_rows: int, most_columns: int) -> list[Tile]:
    """Split a plane into the fewest tiles of like size, row by row."""

    def parts(length: int, most: int) -> list[slice]:
        count = math.ceil(length / most)
        return [slice(*ends) for ends in pairwise(length * at // count for at in range(count + 1))]

    return list(product(parts(height, most_rows), parts(width, most_columns)))
