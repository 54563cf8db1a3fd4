"""The typical bands, type and size of a set of image files, judged from a few of them."""

import statistics
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarescene.errors import InputError
from rarescene.imagery import Imagery, default_unit, valid_pixels
from rarescene.io.bands.choosing import chosen_bands
from rarescene.io.bands.identity import identified, sensor_notice
from rarescene.io.bands.matching import select_bands
from rarescene.io.bands.rgb import choose_rgb
from rarescene.io.chip_limits import check_chip_limits, largest_chip
from rarescene.io.images.decoding import (
    PHOTO_SUFFIXES,
    DecodedImage,
    decode,
    image_size,
    in_8_bits,
    in_colour,
)
from rarescene.io.options import DataOptions
from rarescene.io.rasters.empty_bands import bands_with_values
from rarescene.io.scaling import PixelSample, fit_scaling
from rarescene.model.resizing import resize

_HEADERS_FOR_SIZE = 1000
_IMAGES_FOR_BANDS = 15
_PREVIEW_SIDE = 32  # pixels a side
_FULL_RANGE = 2**15  # in a set of 16-bit photos, some pixel is at least this bright


def typical_imagery(paths: Sequence[Path], options: DataOptions) -> tuple[Imagery, list[str]]:
    """The `Imagery` with the bands and type of most files, and notices on what was inferred.

    The scaling is rough. It serves only to find files that are on another scale than the rest.
    """
    chip_size = options.get("chip_size")
    if chip_size is not None:
        check_chip_limits(1, chip_size)
    paths = [paths[index] for index in np.random.default_rng(0).permutation(len(paths))]
    empty_notice = None
    if not options.get("bands"):
        rasters = [path for path in paths if path.suffix.lower() not in PHOTO_SUFFIXES]
        kept, empty_notice = bands_with_values(rasters, options.get("nodata"))
        options = options | {"bands": kept}
    previews = _previews(paths, options, as_8_bit=False)
    if _are_16_bit_photos(list(previews.values())):
        previews = _previews(list(previews), options, as_8_bit=True)

    kinds = {path: (tuple(decoded.bands), decoded.dtype) for path, decoded in previews.items()}
    bands, dtype = usual = Counter(kinds.values()).most_common(1)[0][0]
    typical = [path for path, kind in kinds.items() if kind == usual]
    if chip_size is None:
        side = _median_side({*paths[:_HEADERS_FOR_SIZE], *typical})
        chip_size = min(side, largest_chip(len(bands)))
    check_chip_limits(len(bands), chip_size)
    rgb, notice = choose_rgb(bands, dtype, options.get("rgb"), str(typical[0]))
    sample = PixelSample(len(bands))
    for path in typical:
        sample.add(previews[path].pixels)
    imagery = Imagery(
        bands=[band.record() for band in identified(bands)],
        unit=default_unit(chip_size),
        dtype=dtype,
        rgb=rgb,
        scaling=fit_scaling(sample.values, dtype),
        chip_size=chip_size,
        shrinks_photos=True,
    )
    return imagery, [text for text in (empty_notice, sensor_notice(bands), notice) if text]


def _previews(
    paths: Sequence[Path], options: DataOptions, as_8_bit: bool
) -> dict[Path, DecodedImage]:
    """Small copies of the first few usable files. `as_8_bit` converts 16-bit photos."""
    found: dict[Path, DecodedImage] = {}
    reason = "No files were given."
    for path in paths:
        try:
            found[path] = _preview(path, options, as_8_bit)
        except InputError as error:
            reason = str(error)
        if len(found) == _IMAGES_FOR_BANDS:
            break
    if not found:
        raise InputError(f"None of the {len(paths):,} images can be used. {reason}")
    return found


def _preview(path: Path, options: DataOptions, as_8_bit: bool) -> DecodedImage:
    decoded = decode(path, _PREVIEW_SIDE, options.get("nodata"))
    decoded = in_colour(in_8_bits(decoded) if as_8_bit and decoded.is_16_bit_png else decoded)
    wanted = options.get("bands")
    positions, _ = select_bands(decoded.bands, wanted, None, str(path))
    pixels = decoded.take(positions)
    pixels = resize(pixels, min(_PREVIEW_SIDE, *pixels.shape[1:]))
    if not valid_pixels(pixels).any():
        raise InputError(f"{path} has only missing pixels. Check --nodata and --bands.")
    bands = chosen_bands(decoded.bands, positions) if wanted else decoded.bands
    return replace(decoded, pixels=pixels, bands=bands)


def _are_16_bit_photos(images: Sequence[DecodedImage]) -> bool:
    """Whether a set's 16-bit PNGs are photos. One dark file alone could be a sensor's counts."""
    peaks = [np.nanmax(decoded.pixels) for decoded in images if decoded.is_16_bit_png]
    among_8_bits = any(decoded.dtype == "uint8" for decoded in images)
    return bool(peaks) and (among_8_bits or max(peaks) >= _FULL_RANGE)


def _median_side(paths: set[Path]) -> int:
    sides: list[int] = []
    for path in paths:
        with suppress(InputError):  # `survey_images` reports the file
            sides += image_size(path)
    return statistics.median_low(sides)
