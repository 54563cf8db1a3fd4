"""Chips and their heat maps as pictures."""

import numpy as np
from PIL import Image, ImageDraw

from rarescene.explanation.results import Evidence
from rarescene.imagery import SMALLEST_SCENE

FOR, AGAINST = (255, 84, 0), (0, 122, 255)
_SIDE = 384
# In log-odds, so that what hardly matters is not blown up to look decisive.
_LEAST_FULL_SCALE, _LEAST_FOR_PIXELS = 1.0, 0.1
_OPACITY = 0.8
_RING = 13
_MARKER = (255, 235, 59)


def enlarged(picture: Image.Image, side: int = _SIDE) -> Image.Image:
    """A chip at this size. Where a label describes the centre pixel, a frame marks it."""
    is_scene = picture.width >= SMALLEST_SCENE
    smoothing = Image.Resampling.BICUBIC if is_scene else Image.Resampling.NEAREST
    return _framed(picture.resize((side, side), smoothing), picture.width)


def full_scale(evidence: Evidence, chip_size: int) -> float:
    """The evidence that is drawn in full colour."""
    least = _LEAST_FOR_PIXELS if len(evidence.heat) == chip_size else _LEAST_FULL_SCALE
    return max(float(np.abs(evidence.heat).max()), least)


def heat_picture(chip: Image.Image, evidence: Evidence) -> Image.Image:
    """The chip in grey, under orange for the class and blue against it. A ring marks the peak."""
    heat = np.array(evidence.heat, np.float32) / np.float32(full_scale(evidence, chip.width))
    per_pixel = len(heat) == chip.width
    smoothing = Image.Resampling.NEAREST if per_pixel else Image.Resampling.BICUBIC
    tint = np.asarray(Image.fromarray(heat).resize((_SIDE, _SIDE), smoothing))[..., None]
    cover = _OPACITY * np.abs(tint).clip(0, 1)
    grey = np.asarray(enlarged(chip).convert("L"))[..., None]
    blend = (1 - cover) * grey + cover * np.where(tint > 0, FOR, AGAINST)
    picture = _framed(Image.fromarray(np.rint(blend).astype(np.uint8)), chip.width)
    if evidence.peak and evidence.is_local:
        row, column = (place * _SIDE / chip.width for place in evidence.peak)
        draw = ImageDraw.Draw(picture)
        draw.circle((column, row), _RING + 1, outline="black", width=4)
        draw.circle((column, row), _RING, outline="white", width=2)
    return picture


def _framed(picture: Image.Image, chip_size: int) -> Image.Image:
    if chip_size < SMALLEST_SCENE:
        near, far = ((chip_size - 1) // 2 + np.arange(2)) * picture.width / chip_size + (-2, 1)
        ImageDraw.Draw(picture).rectangle((near, near, far, far), outline=_MARKER, width=2)
    return picture
