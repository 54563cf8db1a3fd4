"""Prediction sets: class-conditional conformal prediction on out-of-fold probabilities."""

import math

import numpy as np

from rarescene.model.part import Floats, Part


class Coverage(Part):
    """For each class, the probabilities that held-out samples of it gave it, in rising order."""

    scores: tuple[Floats, ...]

    def floors(self, level: float) -> np.ndarray:
        """(classes,) the probability below which a class is ruled out. It is 0, so that the class
        never is, where there are too few samples to vouch for this level."""
        floors = np.zeros(len(self.scores))
        for index, scores in enumerate(self.scores):
            if missed := math.floor(round((len(scores) + 1) * (1 - level), 9)):
                floors[index] = scores[missed - 1]
        return floors

    def possible(self, probabilities: np.ndarray, level: float) -> np.ndarray:
        """(n, classes) mask of the classes that cannot be ruled out."""
        return probabilities.astype(np.float32) >= self.floors(level)
