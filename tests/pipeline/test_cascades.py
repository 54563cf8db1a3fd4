"""A small network first: when it is used, what it saves, and that rare classes do not pay."""

import numpy as np
import pytest

from rarescene.decide.cascade import fit_cascade
from rarescene.decide.opinions import Opinions
from rarescene.errors import RecipeError
from rarescene.model.decision import Rule
from rarescene.model.members import Cascade
from rarescene.model.network import Network
from rarescene.pipeline.decision_steps import MODEL, WITHOUT_CASCADE
from rarescene.recipe.files import load_recipe
from tests.fits import fitted, pixels_of
from tests.synthetic import make_label_sets, make_samples

TINY = {"backbone": "test_convnext", "weights": "untrained"}
CASCADED = {"encode": TINY | {"backbone": "test_resnet"}, "cascade": TINY | {"sureness": 0.75}}


@pytest.mark.parametrize(
    ("recipe", "settings", "used"),
    [
        ("auto", [], True),
        ("auto", ["decide.favour_rare=1", "validation.folds=3"], True),
        ("auto", ["cascade=none"], False),
        ("auto", ["resample=smote"], False),
        ("auto", ["classify.loss=focal"], False),
        ("auto", ["encode.weights=mine.safetensors"], False),
        ("auto", ["decide.min_recall.class2=0.9"], False),
        ("fast", [], False),
        ("best", [], False),
        ("no-remedy", [], False),
        ("best", ["cascade=small-first"], True),
        ("best", ["cascade.sureness=0.99"], True),
    ],
)
def test_it_is_the_default_only_under_the_default_methods(recipe, settings, used):
    resolved = load_recipe(recipe, settings).resolve(make_samples())
    assert resolved.does("cascade") == used
    assert load_recipe(resolved.model_dump(mode="json")).resolve(make_samples()) == resolved


def test_pixels_and_several_labels_have_none():
    for samples in (make_samples(size=9), make_label_sets()):
        assert not load_recipe().resolve(samples).does("cascade")
        with pytest.raises(RecipeError, match="cascade=none"):
            load_recipe("small-first").resolve(samples)


@pytest.mark.parametrize(("bands", "joined"), [(3, False), (5, True)])
def test_only_doubtful_chips_reach_the_large_network_and_the_map_is_what_was_measured(
    bands, joined, monkeypatch
):
    fit = fitted(
        make_samples((40, 20, 10), bands, jitter=35), [f"cascade.joined={joined}"], CASCADED
    )
    test = make_samples((20, 20, 20), bands, jitter=35, seed=1)
    model, measured, chips = fit.model(), fit.predict(test), pixels_of(test)
    assert (len(model.encoders) - 1 in model.members[0].inputs.encoders) == joined
    seen, features = {}, Network._features

    def counted(network, cut, count, imagery):
        seen[network.architecture.backbone] = count
        return features(network, cut, count, imagery)

    monkeypatch.setattr(Network, "_features", counted)
    wanted = np.arange(60)[None] % 3 > 0
    mapped = model.classify_grid(np.concatenate(list(chips), axis=2), 32, wanted)
    found = model.classify(chips)

    passed_on = (measured[MODEL].probabilities == measured[WITHOUT_CASCADE].probabilities).all(1)
    assert 0 < passed_on.sum() < 60
    assert seen == {"test_convnext": 60, "test_resnet": passed_on.sum()}
    np.testing.assert_allclose(found.probabilities, measured[MODEL].probabilities, atol=1e-5)
    np.testing.assert_allclose(mapped.probabilities, found.probabilities[wanted[0]], atol=1e-5)
    judged = model.judge(fit.fitter.encode(model.encoders, test))
    np.testing.assert_allclose(found.novelty, judged.novelty, atol=1e-4)


def cascade_for(small, labels):
    """A cascade of these small-network probabilities and a full model that is always right."""
    prior = np.bincount(labels, minlength=3) / len(labels)
    opinions = Opinions([np.eye(3)[labels], small], np.zeros((2, 3)), labels, prior, prior)
    full, _ = opinions.of([0]).average(np.ones(1))
    rule = Rule(utility=np.diag(1 / np.maximum(prior, 1e-3)))
    return fit_cascade(opinions, full, rule, None)


def test_one_rare_sample_outweighs_one_common_sample():
    labels = np.repeat([0, 1, 2], [500, 500, 5])
    sure = np.eye(3)[labels] * (1 - 3e-9) + 1e-9
    common, rare = sure.copy(), sure.copy()
    common[500] = rare[-1] = sure[0]
    assert cascade_for(common, labels).settles(common).all()
    careful = cascade_for(rare, labels)
    assert careful.bars[0] == Cascade.NEVER
    assert careful.settles(rare).tolist() == [False] * 500 + [True] * 504 + [False]


def test_nothing_is_settled_as_a_class_that_was_never_held_out():
    labels = np.repeat([0, 1], 50)
    assert cascade_for(np.eye(3)[labels], labels).bars[2] == Cascade.NEVER


@pytest.mark.parametrize(
    ("size", "settings", "expected"),
    [
        (64, [], (4, 2, 2, True)),
        (32, ["cascade.sureness=0.9"], (4, 2, 2, True)),
        (96, [], (0, 1, 1, True)),
        (64, ["cascade.joined=false"], (0, 2, 2, False)),
        (64, ["cascade.rare_turns=1"], (4, 1, 1, True)),
        (64, ["cascade=small-first", "resample=smote"], (0, 1, 1, False)),
        (64, ["cascade.joined=true", "encode.drop_blocks=2"], (2, 1, 1, True)),
    ],
)
def test_only_the_default_encoder_is_adapted_to_the_cascade(size, settings, expected):
    samples = make_samples((2, 2), size=size)
    resolved = load_recipe("auto", settings).resolve(samples)
    large, small = resolved.encoders(samples)
    found = large.drop_blocks, large.rare_turns, small.rare_turns, resolved.cascade.joined
    assert found == expected
    assert load_recipe(resolved.model_dump(mode="json")).resolve(samples) == resolved
