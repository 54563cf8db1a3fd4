"""Estimating a long run's duration: before it starts, and again from the speed of its first
fits."""

import time
from math import comb

import numpy as np

from rarescene.caching import Cache
from rarescene.method import Context, Workload
from rarescene.model.network import Network
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.progress import log
from rarescene.recipe.schema import Validation
from rarescene.samples import Samples

_LONG_SECONDS = 60
_GUESSED_WIDTH = 1024
_WARM_UP_SECONDS = 20  # a first fit that is quicker than this may be mostly imports
_TOLERANCE = 1.5  # an estimate is logged again once it is off by this factor


def log_expected_time(fitter: PipelineFitter, samples: Samples, cross_validated: bool) -> None:
    """Log the expected time if it is long, and a new estimate if the fits show it to be wrong."""
    seconds = expected_seconds(fitter, samples, cross_validated)
    if seconds >= _LONG_SECONDS:
        resumes = " If it is stopped, the same command resumes it." if Cache().cap > 0 else ""
        log.info(f"This will take about {_duration(seconds)}.{resumes}")
    count = fit_count(fitter.recipe.validation, cross_validated)
    fitter.on_fit = _RemainingTime(count, len(samples), seconds).add


class _RemainingTime:
    """Estimates the remaining time from the fits so far, which is the only way to time heads such
    as trees. Heads are not cached, so its message does not promise that a run can resume."""

    def __init__(self, fits: int, sample_count: int, expected: float) -> None:
        self._fits_left, self._sample_count = fits, sample_count
        self._logged_at, self._logged_seconds = (
            time.monotonic(),
            expected * (expected >= _LONG_SECONDS),
        )
        self._start: float | None = None
        self._sizes: list[int] = []

    def add(self, size: int, seconds: float) -> None:
        """Record that a fit on `size` samples has just ended after `seconds`."""
        now = time.monotonic()
        self._fits_left -= 1
        if self._start is None:
            if seconds < _WARM_UP_SECONDS:
                self._start = now
                return
            self._start = now - seconds
        self._sizes.append(size)
        # The inner folds come first. Outer ones, and the last fit, have more samples.
        coming = self._fits_left * (np.mean(self._sizes) + self._sample_count) / 2
        left = (now - self._start) * coming / sum(self._sizes)
        since_logged = now - self._logged_at + left
        if (
            left >= _LONG_SECONDS
            and not self._logged_seconds / _TOLERANCE
            < since_logged
            < self._logged_seconds * _TOLERANCE
        ):
            self._logged_at, self._logged_seconds = now, left
            log.info(f"Going by the fits so far, about {_duration(left)} more.")


def _duration(seconds: float) -> str:
    hours = seconds / 3600
    return f"{hours:.1f} hours" if hours >= 2 else f"{round(seconds / 60)} min"


def expected_seconds(fitter: PipelineFitter, samples: Samples, cross_validated: bool) -> float:
    """Estimate the time of the work that is cached: the features of networks, and the methods that
    define `seconds`."""
    recipe, frozen = fitter.recipe, fitter.frozen_encoders(samples)
    fits = fit_count(recipe.validation, cross_validated)
    copies = recipe.augment.augment(samples, Context(fitter.seed))
    grown = recipe.views.expand(copies, fitter.seed)
    wanted = recipe.generate.wanted(samples.counts, samples.imagery.chip_size)
    generated = int(wanted.sum()) * len(grown) // len(copies)
    width = sum(block.shape[1] for block in fitter.encode(frozen, samples.take(np.arange(1))))
    workload = Workload(samples, len(grown) + generated, width or _GUESSED_WIDTH)

    per_set = [recipe.select, recipe.resample, *recipe.classify]
    feature_sets = len(recipe.fuse.feature_sets(len(recipe.encode)))
    per_fit = sum(method.seconds(workload) for method in [recipe.generate, *recipe.encode])
    per_fit += feature_sets * sum(method.seconds(workload) for method in per_set)
    effort = recipe.search.effort(workload)
    # Generators and searches make new chips for each fit, which no cache holds.
    new_per_chip = fits * (generated + effort * workload.count) / (len(grown) + len(fitter.pool))
    encoding = sum(
        fitter.store.seconds(encoder, chips, unseen=round(new_per_chip * len(chips)))
        for encoder, chips in fitter.shared_by_folds(copies)
        if isinstance(encoder, Network)
    )
    return encoding + fits * per_fit * (1 + effort)


def fit_count(validation: Validation, cross_validated: bool) -> int:
    """How many distinct training sets a run fits."""
    folds, rounds = validation.folds, min(validation.rounds or validation.folds, validation.folds)
    if validation.holdout:
        return 1 + rounds * cross_validated
    pairs = comb(min(rounds + 1, folds), 2)
    return 1 + rounds + pairs * cross_validated
