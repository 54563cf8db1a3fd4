"""What frozen encoders compute once, before the folds."""

import pytest

from rarescene.encode.store import FeatureStore
from rarescene.model.network import Network
from rarescene.model_selection.folds import make_folds
from rarescene.pipeline.cross_validation import cross_validate
from rarescene.pipeline.fit_stages import PipelineFitter
from rarescene.recipe.files import load_recipe
from tests.files import TINY_NETWORK
from tests.synthetic import make_samples


@pytest.mark.parametrize("setting", ["views=turns", "views=random-crop", "encode.rare_turns=4"])
def test_the_folds_encode_nothing_more(monkeypatch, setting):
    monkeypatch.setenv("RARESCENE_CACHE_GB", "0")
    samples = make_samples((12, 5), size=32)
    recipe = load_recipe("no-remedy", [*TINY_NETWORK, setting]).resolve(samples)
    fitter = PipelineFitter(recipe, 0, FeatureStore())
    fitter.encode_frozen(samples)

    monkeypatch.setattr(Network, "encode", lambda *_: pytest.fail("a fold encoded chips"))
    assert len(cross_validate(fitter, samples, make_folds(samples, 3, 0)).samples) == 17
