"""The running times that a run logs, on a mock clock that only the fits advance."""

import re
from types import SimpleNamespace

import pytest

from rarescene.encode.store import FeatureStore
from rarescene.model_selection.folds import make_folds
from rarescene.pipeline import fit_stages as fitter_module
from rarescene.pipeline import running_time
from rarescene.pipeline.cross_validation import cross_validate, refit_on_all
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.recipe.files import load_recipe
from rarescene.resample import NoResampling
from tests.files import TINY_NETWORK
from tests.synthetic import make_samples


def run(monkeypatch, caplog, seconds_per_sample):
    """Cross-validate and fit a recipe, and return the seconds on the mock clock."""
    clock, real_run = SimpleNamespace(now=0.0), PipelineFitter.fit_stages
    clock.monotonic = lambda: clock.now

    def slow_run(fitter, samples, *others):
        clock.now += seconds_per_sample * len(samples)
        return real_run(fitter, samples, *others)

    monkeypatch.setattr(PipelineFitter, "fit_stages", slow_run)
    monkeypatch.setattr(fitter_module, "time", clock)
    monkeypatch.setattr(running_time, "time", clock)
    caplog.set_level("INFO", "rarescene")
    samples = make_samples(size=8)
    recipe = load_recipe("auto", {"encode": "spectral", "classify": "lda"}).resolve(samples)
    fitter, folds = PipelineFitter(recipe, 0, FeatureStore()), make_folds(samples, 5, 0)
    running_time.log_expected_time(fitter, samples, cross_validated=True)
    cross_validate(fitter, samples, folds)
    refit_on_all(fitter, samples, folds)
    return clock.now


@pytest.mark.parametrize("seconds_per_sample", [0.5, 5])
def test_slow_heads_are_timed_and_promise_no_resuming(monkeypatch, caplog, seconds_per_sample):
    monkeypatch.setattr(FeatureStore, "seconds", lambda *_: 600)  # spectral ones are not cached
    took = run(monkeypatch, caplog, seconds_per_sample)
    (minutes,) = re.findall(r"about (\d+) min", caplog.text)
    assert int(minutes) * 60 == pytest.approx(took, rel=0.3)
    assert "resume" not in caplog.text


def test_a_short_run_says_nothing(monkeypatch, caplog):
    assert run(monkeypatch, caplog, 0.01) < 60
    assert not caplog.text


@pytest.mark.parametrize(("gigabytes", "resumes"), [("5", True), ("0", False)])
def test_a_wrong_estimate_is_corrected(monkeypatch, caplog, gigabytes, resumes):
    monkeypatch.setenv("RARESCENE_CACHE_GB", gigabytes)
    monkeypatch.setattr(NoResampling, "seconds", lambda *_: 10)
    took = run(monkeypatch, caplog, 5)
    first, second = map(int, re.findall(r"about (\d+) min", caplog.text))
    assert first == 3 and second * 60 == pytest.approx(took, rel=0.3)
    assert ("resumes" in caplog.text) == resumes


def test_the_turns_of_rare_classes_are_counted(monkeypatch):
    def a_second_for_each_view(_, network, samples, unseen=0):
        return (1 + len(network.views)) * len(samples)

    monkeypatch.setattr(FeatureStore, "seconds", a_second_for_each_view)
    samples = make_samples((30, 5), size=32)
    recipe = load_recipe("no-remedy", [*TINY_NETWORK, "encode.rare_turns=8"]).resolve(samples)
    fitter = PipelineFitter(recipe, 0, FeatureStore())
    assert running_time.expected_seconds(fitter, samples, cross_validated=True) == 35 + 5 * 8
