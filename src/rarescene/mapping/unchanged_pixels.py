"""Finding the pixels that show the same thing in two years, although the years look different.

Series here are (pixels, bands, steps), in deviations from each band's usual value.
"""

import numpy as np

FEWEST_PIXELS, FEWEST_IN_CLASS = 150, 10
_LEAST_UNCHANGED = 0.3  # of the shared pixels
_LEAST_CORRELATION = 0.25  # between the years, below which they do not show the same things
# A pixel has changed if its own earlier series is this many times as far, in mean squares, as the
# nearest few of other ground, or as the typical pixel's.
_TIMES_NEAREST, _TIMES_TYPICAL = 6, 9
_NEAREST_SHARE, _MOST_COMPARED = 0.005, 1024
_NEGLIGIBLE = 0.05  # a mean square
_TURNED, _MERGED = -0.5, 0.35  # a cosine, and a ratio of lengths
_ROUNDS, _RIDGE = 6, 0.3
_MOST_LOG_ODDS = 2  # for another class than a pixel's own


def find_unchanged(
    before: np.ndarray, now: np.ndarray, labels: np.ndarray, reference: np.ndarray
) -> np.ndarray | None:
    """Mask of the unchanged pixels, or None if they are too few to go by.

    `labels` are their classes before. `reference` has all known series of that year.
    """
    others = reference[:: -(-len(reference) // _MOST_COMPARED)]
    fewest = max(FEWEST_PIXELS, _LEAST_UNCHANGED * len(now))
    before, now, others = (each.reshape(len(each), -1) for each in (before, now, others))
    unchanged = _resemble_themselves(before, now, others)
    if unchanged.sum() < fewest:
        return None
    if _correlation(before[unchanged], now[unchanged]) < _LEAST_CORRELATION:
        return None
    offset = np.median((before - now)[unchanged], axis=0)
    unchanged &= _resemble_themselves(before, now + offset, others)
    large = _in_large_classes(np.ones(len(now), bool), labels)
    unchanged &= ~np.isin(labels, _swapped(before[large], now[large], labels[large]))
    unchanged = _in_large_classes(unchanged, labels)
    if unchanged.sum() < fewest:
        return None
    unchanged[unchanged] = _resemble_their_class(now[unchanged], labels[unchanged])
    unchanged = _in_large_classes(unchanged, labels)
    return unchanged if unchanged.sum() >= fewest else None


def _in_large_classes(chosen: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mask `chosen`, less the classes that have too few pixels in it to be described."""
    counts = np.bincount(labels[chosen], minlength=labels.max() + 1)
    return np.asarray(chosen & (counts[labels] >= FEWEST_IN_CLASS))


def class_means(series: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The mean of each class that occurs, in rising order."""
    return np.array([series[labels == each].mean(axis=0) for each in np.unique(labels)])


def _resemble_themselves(before: np.ndarray, now: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mask of the pixels that neither look much more like `others` than like themselves before,
    nor differ from themselves far more than most do."""
    own = np.mean((now - before) ** 2, axis=1)
    squares = (now**2).sum(axis=1)[:, None] - 2 * now @ others.T + (others**2).sum(axis=1)
    rank = int(_NEAREST_SHARE * len(others))
    nearest = np.partition(squares, rank, axis=1)[:, rank] / now.shape[1]
    limits = np.minimum(_TIMES_NEAREST * nearest, _TIMES_TYPICAL * np.median(own))
    return np.asarray(own <= limits + _NEGLIGIBLE)


def _swapped(before: np.ndarray, now: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The classes whose difference from another has turned round or vanished, as when two crops
    rotate or one replaces the other."""
    classes, then, means = np.unique(labels), class_means(before, labels), class_means(now, labels)
    turned = np.zeros(len(classes), bool)
    for at in range(len(classes)):
        contrasts = np.stack([then - then[at], means - means[at]])
        was, length = np.linalg.norm(contrasts, axis=2)
        products = contrasts.prod(axis=0).sum(axis=1)
        turned[at] = ((products < _TURNED * was * length) | (length < _MERGED * was)).any()
    return classes[turned]


def _resemble_their_class(now: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Mask of the pixels that look like the rest of their earlier class does now, and not like
    another. It is a linear discriminant with equal priors, refitted without its mistakes, and so
    finds changes that are smaller than the difference between the years."""
    own = np.unique(labels, return_inverse=True)[1]
    kept, means = np.ones(len(now), bool), class_means(now, own)
    for _ in range(_ROUNDS):
        means[np.unique(own[kept])] = class_means(now[kept], own[kept])
        residuals = (now - means[own])[kept].astype(np.float64)
        spread = residuals.T @ residuals / len(residuals)
        spread += (_RIDGE * spread.diagonal().mean() + 1e-6) * np.eye(len(spread))
        weights = np.linalg.solve(spread, means.T)
        scores = now @ weights - (means * weights.T).sum(axis=1) / 2
        log_odds = scores.max(axis=1) - scores[np.arange(len(now)), own]
        kept = log_odds <= 0
    return np.asarray(log_odds <= _MOST_LOG_ODDS)


def _correlation(before: np.ndarray, now: np.ndarray) -> float:
    """Over the pixels, pooled for all bands and steps."""
    before, now = before - before.mean(axis=0), now - now.mean(axis=0)
    return float((before * now).sum() / max(np.linalg.norm(before) * np.linalg.norm(now), 1e-9))
