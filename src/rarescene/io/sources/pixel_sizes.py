"""Bringing a grid to the pixel size of a model's training imagery."""

import math

from rarescene.imagery import SAME_PIXEL_SIZE, Imagery
from rarescene.io.grid import Grid, describe_pixel
from rarescene.notices import warning

_CLEARLY_OBLONG = 1.25  # the longer side over the shorter


def at_pixel_size(grid: Grid, like: Imagery | None) -> tuple[Grid, list[str]]:
    """The grid with pixels as wide and as high on the ground as a model's. Also returns notices.

    If the model does not know the shape of its pixels, the grid's keep theirs.
    """
    if like is None or like.pixel_size is None:
        return grid, []
    size, aspect = grid.pixel_size(), grid.pixel_aspect()
    if size is None or aspect is None:
        wanted = describe_pixel(like.pixel_size, like.pixel_aspect)
        guess = f"The raster's pixel size is unknown, and is taken to be the model's {wanted}."
        return grid, [warning(guess)]
    notices = []
    if like.pixel_aspect is None and max(aspect, 1 / aspect) > _CLEARLY_OBLONG:
        notices.append(
            f"The raster's pixels are {describe_pixel(size, aspect)}, and keep that shape since "
            "the model does not record its own. If it was trained on square pixels, train it again."
        )
    stretch = math.sqrt((like.pixel_aspect or aspect) / aspect)
    across, down = like.pixel_size / size * stretch, like.pixel_size / size / stretch
    if all(abs(1 / factor - 1) <= SAME_PIXEL_SIZE for factor in (across, down)):
        return grid, notices
    notices.append(
        f"The raster's {describe_pixel(size, aspect)} pixels were resampled to the model's "
        f"{describe_pixel(like.pixel_size, like.pixel_aspect)}, so that a chip covers the same "
        "ground as in training."
    )
    return grid.scaled(across, down), notices
