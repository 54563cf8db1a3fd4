"""Telling how long a long run will take, before it starts."""

from math import comb

import numpy as np

from rarescene.method import Context, Workload
from rarescene.progress import log
from rarescene.recipe.attempts import Workbench
from rarescene.recipe.schema import Validation
from rarescene.samples import Samples

_LONG_SECONDS = 60
_GUESSED_WIDTH = 1024


def announce_time(bench: Workbench, samples: Samples, cross_validated: bool) -> None:
    """Log the expected time, if it is long."""
    seconds = expected_seconds(bench, samples, cross_validated)
    if seconds >= _LONG_SECONDS:
        hours = seconds / 3600
        span = f"{hours:.1f} hours" if hours >= 2 else f"{round(seconds / 60)} min"
        log.info(f"This will take about {span}. If it is stopped, the same command resumes it.")


def expected_seconds(bench: Workbench, samples: Samples, cross_validated: bool) -> float:
    """Counts encoding and the methods that say they are slow."""
    recipe, frozen = bench.recipe, bench.frozen_encoders(samples)
    attempts = attempt_count(recipe.validation, cross_validated)
    copies = recipe.augment.augment(samples, Context(bench.seed))
    grown = recipe.views.expand(copies, bench.seed)
    wanted = recipe.generate.wanted(samples.counts, samples.imagery.chip_size)
    generated = int(wanted.sum()) * len(grown) // len(copies)
    width = sum(block.shape[1] for block in bench.encode(frozen, samples.take(np.arange(1))))
    workload = Workload(samples, len(grown) + generated, width or _GUESSED_WIDTH)

    per_set = [recipe.select, recipe.resample, *recipe.classify]
    feature_sets = len(recipe.fuse.feature_sets(len(recipe.encode)))
    once = sum(method.seconds(workload) for method in [recipe.generate, *recipe.encode])
    once += feature_sets * sum(method.seconds(workload) for method in per_set)
    effort = recipe.search.effort(workload)
    unseen = int(attempts * (generated + effort * workload.count))
    encoded = bench.with_pool(grown)
    encoding = sum(bench.store.seconds(encoder, encoded, unseen) for encoder in frozen)
    return encoding + attempts * once * (1 + effort)


def attempt_count(validation: Validation, cross_validated: bool) -> int:
    """How many distinct training sets a run fits."""
    folds, rounds = validation.folds, min(validation.rounds or validation.folds, validation.folds)
    if validation.holdout:
        return 1 + rounds * cross_validated
    pairs = comb(min(rounds + 1, folds), 2)
    return 1 + rounds + pairs * cross_validated
