"""The one class of a parcel or zone, from the classes of its pixels.

The pixels' own classes are counted, and not their probabilities. The decision rule has then already
favoured rare classes once, and a few sure pixels on a field's edge cannot outweigh the rest of it.
"""

from collections.abc import Sequence

import numpy as np


def majority_classes(amounts: np.ndarray, mix: Sequence[float] | np.ndarray) -> np.ndarray:
    """The class with the largest amount in each row of (parcels, classes). A tie goes to the class
    that is rarest in `mix`, the class shares of the model."""
    rarest_first = np.argsort(mix, kind="stable")
    return rarest_first[amounts[:, rarest_first].argmax(axis=1)]
