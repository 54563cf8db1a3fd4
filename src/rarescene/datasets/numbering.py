"""Numbering the rows that agree in several columns."""

import numpy as np


def combined(*keys: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of some keys, in their sorted order."""
    numbers = np.zeros(len(keys[0]), int)
    for key in keys:
        values, own = np.unique(key, return_inverse=True)
        numbers = np.unique(numbers * len(values) + own, return_inverse=True)[1]
    return numbers
