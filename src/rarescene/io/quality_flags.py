"""The quality bands of sensor products, and which of their values hide the ground."""

from collections.abc import Callable

import numpy as np

# By the band's name, in lower case and without punctuation. Each takes whole numbers.
HIDDEN_BY: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    # Sentinel-2's scene classes: no data, defective, cloud shadow, two of cloud, and cirrus.
    "scl": lambda codes: np.isin(codes, (0, 1, 3, 8, 9, 10)),
    # Sentinel-2's bits for opaque cloud and cirrus.
    "qa60": lambda flags: flags & (1 << 10 | 1 << 11) != 0,
    # Landsat Collection 2's bits for fill, dilated cloud, cirrus, cloud and shadow.
    "qapixel": lambda flags: flags & 0b11111 != 0,
}
