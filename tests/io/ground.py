"""Fields of four kinds of ground, as reflectance × 10,000."""

import numpy as np

BANDS = ["blue", "green", "red", "nir", "swir1", "swir2"]
CLASSES = ["crop", "forest", "town", "water"]
WATER = 3
_SPECTRA = np.array(
    [
        [500, 850, 700, 3800, 2000, 1100],
        [300, 550, 350, 2700, 1300, 600],
        [1200, 1400, 1550, 2100, 2500, 2200],
        [550, 600, 400, 250, 200, 200],
    ]
)


def ground(height=96, width=120, field=12, seed=0):
    """Each pixel's class, and uint16 (bands, height, width) values, none of them 0."""
    rng = np.random.default_rng(seed)
    fields = rng.integers(len(CLASSES), size=(-(-height // field), -(-width // field)))
    classes = fields.repeat(field, 0).repeat(field, 1)[:height, :width]
    return classes, rng.normal(_SPECTRA.T[:, classes], 50).clip(1).astype("uint16")


def in_8_bits(counts):
    """Red, green and blue."""
    return (counts[[2, 1, 0]] // 8).clip(1, 254).astype("uint8")
