"""Running every recipe of a comparison on the same splits, locally or on a cluster."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from rarescene.caching import Cache, cache_key
from rarescene.cluster import connected
from rarescene.cluster.errors import ClusterError
from rarescene.comparison.fit_notices import FitNotices
from rarescene.comparison.ranking import Run
from rarescene.encode import Encoding
from rarescene.encode.store import FeatureStore
from rarescene.errors import InputError, RaresceneError
from rarescene.evaluation.scored import Scored
from rarescene.model_selection.folds import Folds, make_folds
from rarescene.model_selection.long_tail import thin_to_long_tail
from rarescene.pipeline.cross_validation import cross_validate, predict_test_set, refit_on_all
from rarescene.pipeline.fit_stages import PipelineFitter, samples_digest
from rarescene.pipeline.running_time import log_expected_time
from rarescene.progress import log, progress, track
from rarescene.recipe.schema import Recipe
from rarescene.recipe.text import to_yaml
from rarescene.samples import Chip, Predictions, Samples

if TYPE_CHECKING:
    from rarescene.cluster.dispatch import Cluster


@dataclass(frozen=True, eq=False)
class Trial:
    """One repeat at one imbalance ratio: a split of the data on which every recipe is run."""

    samples: Samples
    test: Samples | None
    fold_count: int
    seed: int
    repeat: int
    imbalance_ratio: float | None
    pool: Sequence[Chip] = ()  # unlabelled, for the recipes that learn from such chips

    @cached_property
    def trainable(self) -> np.ndarray:
        """Mask of the samples that remain for training after thinning to the imbalance ratio. Test
        samples are never thinned."""
        if self.imbalance_ratio is None:
            return np.ones(len(self.samples), bool)
        kept = np.zeros(len(self.samples), bool)
        kept[thin_to_long_tail(self.samples, self.imbalance_ratio, self.seed)] = True
        return kept

    @cached_property
    def split(self) -> tuple[Samples, Folds]:
        """The samples that are split into folds, and those folds."""
        samples = self.samples.take(self.trainable) if self.test else self.samples
        return samples, make_folds(samples, self.fold_count, self.seed)

    @cached_property
    def digest(self) -> str:
        """A key that differs between trials that may give different results."""
        data = [
            samples_digest(samples, self.pool) for samples in (self.samples, self.test) if samples
        ]
        return cache_key(
            version("rarescene"), self.fold_count, self.seed, self.imbalance_ratio, data
        )


Job = tuple[str, Recipe, Trial]  # the recipe's name, the recipe, and the trial to run it on


class ComparisonRunner:
    """Runs recipes on trials. Results stay in the cache until `discard_cached_results`, so that the
    same command resumes an interrupted comparison."""

    def __init__(self) -> None:
        self._store, self._cache = FeatureStore(), Cache()
        self._keys: list[str] = []
        self._from_workers: dict[str, bytes | str] = {}  # by key: a result, or why there is none

    def run_all(self, jobs: Sequence[Job]) -> list[Run]:
        """Run all jobs, on the cluster if one is connected. A recipe that fails gives a `Run` with
        its error."""
        if cluster := connected():
            self._run_on_cluster(jobs, cluster)
        return [self._run(*job) for job in track(jobs, "Comparing")]

    def _run(self, name: str, recipe: Recipe, trial: Trial) -> Run:
        scored, seconds, error = None, 0.0, None
        notices: FitNotices = ()
        trainable = trial.samples.take(trial.trainable)
        try:
            recipe = recipe.resolve(trainable)
            scored, seconds, notices = self._result(recipe, trial)
            if recipe.decide.shares:
                tested = scored.samples
                shares = recipe.decide.expected_mix(scored.mix(), tested.classes)
                scored = Scored(replace(tested, shares=shares), scored.predictions)
        except ClusterError:
            raise
        except Exception as raised:  # a method, from any package, may raise anything
            error = _error_text(raised)
            log.warning(f"{name} failed: {error}")
        return Run(
            recipe=name,
            repeat=trial.repeat,
            imbalance_ratio=trial.imbalance_ratio,
            seconds=seconds,
            training_counts=trainable.counts,
            scored=scored,
            error=error,
            recipe_yaml=to_yaml(recipe.model_dump(mode="json")),
            fit_notices=notices,
        )

    def discard_cached_results(self) -> None:
        """Remove the results from the cache. Call this once the outputs are written."""
        for key in self._keys:
            self._cache.discard(key)

    def _result(self, recipe: Recipe, trial: Trial) -> tuple[Scored, float, FitNotices]:
        """A run's predictions, seconds and notices: from a worker, from the cache, or computed
        now."""
        key = _key(recipe, trial)
        self._keys.append(key)
        stored = self._from_workers.get(key) or self._cache.get(key)
        if isinstance(stored, str):
            raise RaresceneError(stored)
        if not stored:
            fitter = PipelineFitter(recipe, trial.seed, self._store, trial.pool)
            recipe.decide.check(trial.samples.classes)
            log_expected_time(fitter, trial.split[0], cross_validated=not trial.test)
            stored = _score(_with_frozen_features(fitter, trial), trial)
            self._cache.put(key, stored)
        arrays = safetensors.numpy.load(stored)
        rows, seconds = arrays.pop("rows"), float(arrays.pop("seconds")[0])
        notices = json.loads(arrays.pop("notices").tobytes())
        scored = Scored((trial.test or trial.samples).take(rows), Predictions(**arrays))
        return scored, seconds, notices

    def _run_on_cluster(self, jobs: Sequence[Job], cluster: "Cluster") -> None:
        """Compute the frozen features on all workers together, and then give each worker whole
        runs."""
        worker_runs: dict[str, _WorkerRun] = {}
        frozen: dict[int, dict[str, Encoding]] = {}  # by seed
        for _, recipe, trial in jobs:
            try:
                recipe = recipe.resolve(trial.samples.take(trial.trainable))
                if not self._cache.get(key := _key(recipe, trial)):
                    recipe.decide.check(trial.samples.classes)
                    worker_run = _WorkerRun(recipe, trial, frozen.setdefault(trial.seed, {}))
                    _with_frozen_features(worker_run.fitter(self._store), trial)
                    worker_runs[key] = worker_run
            except ClusterError:
                raise
            except Exception:  # `_run` meets the same exception, and reports it
                continue
        keys, shared = list(worker_runs), [self._store, list(worker_runs.values())]
        with progress("Comparing on the cluster", len(keys)) as advance:
            for index, result in cluster.map_exclusive(_score_on_worker, shared, range(len(keys))):
                self._from_workers[keys[index]] = result
                if isinstance(result, bytes):
                    self._cache.put(keys[index], result)
                advance(1)


@dataclass(frozen=True, eq=False)
class _WorkerRun:
    """A run to send to a worker, with its frozen encoders so that the worker need not download
    them."""

    recipe: Recipe
    trial: Trial
    frozen: dict[str, Encoding]

    def fitter(self, store: FeatureStore) -> PipelineFitter:
        return PipelineFitter(self.recipe, self.trial.seed, store, self.trial.pool, self.frozen)


def _key(recipe: Recipe, trial: Trial) -> str:
    return cache_key("comparison run", trial.digest, recipe.model_dump_json())


def _error_text(exception: Exception) -> str:
    kind = "" if isinstance(exception, RaresceneError) else f"{type(exception).__name__}: "
    return kind + " ".join(str(exception).split())


def _with_frozen_features(fitter: PipelineFitter, trial: Trial) -> PipelineFitter:
    """Compute the shared features before timing starts, so that the first recipe is not charged for
    them."""
    training = trial.split[0]
    fitter.encode_frozen(training)
    if trial.test:
        fitter.encode(fitter.frozen_encoders(training), trial.test)
    return fitter


def _score_on_worker(
    store: FeatureStore, worker_runs: Sequence[_WorkerRun], index: int
) -> bytes | str:
    try:
        return _score(worker_runs[index].fitter(store), worker_runs[index].trial)
    except Exception as raised:
        return _error_text(raised)


def _score(fitter: PipelineFitter, trial: Trial) -> bytes:
    """Fit and test a recipe. Returns safetensors bytes with the tested rows, their predictions, the
    seconds taken and the notices of each fit."""
    samples, folds = trial.split
    fitter.store = fitter.store.branch(to_disk=True)  # for copies and trained encoders
    start = time.perf_counter()
    if trial.test:
        scored = predict_test_set(refit_on_all(fitter, samples, folds), trial.test).scored()
    elif tested := cross_validate(fitter, samples, folds, trial.trainable):
        scored = tested.scored()
    else:
        raise InputError("There are too few independent samples to both train and test on.")
    seconds = time.perf_counter() - start

    row_of = {id(chip): row for row, chip in enumerate((trial.test or trial.samples).chips)}
    rows = np.array([row_of[id(chip)] for chip in scored.samples.chips])
    arrays = {"rows": rows, "seconds": np.array([seconds]), **vars(scored.predictions)}
    arrays["notices"] = np.frombuffer(json.dumps(fitter.notices_by_fit()).encode(), np.uint8)
    kept = {name: array for name, array in arrays.items() if array is not None}
    return safetensors.numpy.save({name: np.ascontiguousarray(kept[name]) for name in kept})
