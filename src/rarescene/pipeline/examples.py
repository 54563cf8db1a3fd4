"""Choosing the training chips that a training record keeps as examples."""

import io
import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
from PIL import Image

from rarescene.imagery import SMALLEST_SCENE
from rarescene.linalg import principal_axes
from rarescene.model.decision import Standardiser
from rarescene.model.examples import THUMBNAIL_SIDE, Examples
from rarescene.recipe.schema import MOST_EXAMPLES
from rarescene.report.pictures import have_surroundings, with_surroundings
from rarescene.report.seasonal_curves import labelled_values
from rarescene.samples import Samples

_MOST_AXES = 64
_MOST_ROWS_FOR_AXES = 512
_JPEG_QUALITY = 85


def choose_examples(
    samples: Samples, encoded: Sequence[np.ndarray], seed: int, most: int = MOST_EXAMPLES
) -> Examples | None:
    """Choose at most `most` chips, shared equally among the classes so that rare classes keep all
    of theirs.

    `encoded` holds each encoder's features of the samples. Returns None if `most` is 0.
    """
    if most < 1:
        return None
    order = samples.in_turns(seed)[:most]
    blocks = [features[order] for features in encoded]
    standardiser = _equal_weight_standardiser(blocks, samples.targets[order])
    standard = standardiser(np.hstack(blocks))
    axes = principal_axes(standard[:_MOST_ROWS_FOR_AXES])[0][:, :_MOST_AXES]

    places = np.argsort(order)  # sources read fastest in their own order
    chosen = samples.take(order[places])
    series = values = missing = None
    names = [chip.name for chip in chosen.chips]
    if samples.imagery.tabular:  # a row has no picture, and its name is no path
        thumbnails, missing = [b""] * len(chosen), ~np.isfinite(chosen.values())
        values = np.where(missing, 0, chosen.values())
    else:
        thumbnails, names = list(_thumbnails(chosen)), _short_names(names)
    if samples.imagery.season:
        series = np.concatenate(
            [labelled_values(each, chosen.imagery) for each in chosen.batches()]
        )
    return Examples(
        names=[name.encode(errors="replace").decode() for name in names],
        targets=chosen.targets,
        thumbnails=np.frombuffer(b"".join(thumbnails), np.uint8),
        offsets=np.cumsum([0, *map(len, thumbnails)]),
        standardiser=standardiser,
        axes=axes,
        features=standard[places] @ axes,
        series=series,
        values=values,
        missing=missing,
    )


def _equal_weight_standardiser(encoded: Sequence[np.ndarray], targets: np.ndarray) -> Standardiser:
    """A standardiser that gives each encoder the same total variance, whatever its width."""
    plain = Standardiser.of(np.hstack(encoded), targets)
    widths = [features.shape[1] for features in encoded]
    scale = plain.scale * np.repeat(np.sqrt(widths), widths)
    return Standardiser(centre=plain.centre, scale=scale, fences=plain.fences)


def _thumbnails(samples: Samples) -> Iterator[bytes]:
    """Each chip's picture as a JPEG file, or as PNG if it is so small that single pixels matter."""
    for picture in _pictures(samples):
        stream, kind = io.BytesIO(), "JPEG" if picture.width >= SMALLEST_SCENE else "PNG"
        picture.save(stream, kind, quality=_JPEG_QUALITY)
        yield stream.getvalue()


def _pictures(samples: Samples) -> Iterator[Image.Image]:
    imagery = samples.imagery
    if have_surroundings(samples.chips, imagery):
        yield from (with_surroundings(chip, imagery, THUMBNAIL_SIDE) for chip in samples.chips)
        return
    side = min(imagery.chip_size, THUMBNAIL_SIDE)
    step = max(1, imagery.chip_size // (THUMBNAIL_SIDE * 3 // 2))  # skipping pixels halves the time
    for chips in samples.batches():
        for chip in chips:
            picture = Image.fromarray(imagery.picture(chip[:, ::step, ::step]))
            yield picture.resize((side, side), Image.Resampling.BILINEAR)


def _short_names(names: Sequence[str]) -> list[str]:
    """Each file's name with its parent folder, or without if all files share that folder.

    Explanations get passed on, so they must not reveal the paths on the owner's machine.
    """
    paths = [re.split(r"[/\\]", name) for name in names]
    levels = zip(*(path[:-1] for path in paths), strict=False)
    shared = len(list(takewhile(lambda folders: len(set(folders)) == 1, levels)))
    return ["/".join(path[shared:][-2:]) for path in paths]
