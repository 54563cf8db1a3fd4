"""Samplers treat categories as such: SMOTE-NC and SMOTE-N."""

from dataclasses import replace

import numpy as np
import pytest
from imblearn.over_sampling import SMOTENC
from scipy.spatial.distance import pdist, squareform

from rarescene.classify.bagging import SmoteBagging
from rarescene.method import Context
from rarescene.model.decision import Standardiser
from rarescene.resample import SAMPLERS
from rarescene.samples import Features, one_hot
from rarescene.smote_nc import SmoteNc
from tests.synthetic import make_classes, make_features

pytestmark = pytest.mark.filterwarnings("error")


def table_features(labels, amounts, *variables):
    """Amounts as they are, and a standardised 0/1 column for each category."""
    amounts = np.reshape(amounts, (len(labels), -1))
    blocks = [one_hot(codes, max(codes) + 1).astype(np.float32) for codes in variables]
    ends = amounts.shape[1] + np.cumsum([0, *(block.shape[1] for block in blocks)])
    values = np.hstack([amounts, *(Standardiser.of(b)(b) for b in blocks)], dtype=np.float32)
    categories = tuple(tuple(range(ends[at], ends[at + 1])) for at in range(len(blocks)))
    count = max(labels) + 1
    return Features(values, one_hot(labels, count), make_classes(count), categories=categories)


def survey(counts):
    """Three amounts, a rock type that follows the class, and a land use that follows an amount."""
    plain, rng = make_features(counts, width=3, gap=0.7), np.random.default_rng(0)
    rock = np.where(rng.random(len(plain)) < 0.5, plain.labels, rng.integers(0, 5, len(plain)))
    use = np.digitize(plain.values[:, 0], np.quantile(plain.values[:, 0], [0.3, 0.6]))
    return table_features(plain.labels, plain.values, rock, use)


def selected(features, columns):
    kept = [[at for at, c in enumerate(columns) if c in each] for each in features.categories]
    categories = tuple(tuple(each) for each in kept if each)
    return replace(features, values=features.values[:, columns], categories=categories)


_SURVEY = survey((60, 25, 0, 9, 2, 1))
TABLES = {
    "mixed": _SURVEY,
    "after selection, in another order": selected(_SURVEY, [3, 0, 5, 9, 2, 6]),
    "only categories": selected(_SURVEY, list(range(3, _SURVEY.values.shape[1]))),
    "three samples": table_features([0, 0, 1], [0, 1, 2], [0, 1, 1]),
}


def patterns(values, columns):
    return set(map(tuple, values[:, list(columns)].tolist()))


def resampled(method, features):
    return SAMPLERS.parse(method).resample(features, Context(seed=0))


@pytest.mark.parametrize("case", TABLES)
@pytest.mark.parametrize("name", SAMPLERS.table)
def test_every_sampler_gives_a_class_only_categories_that_it_has(name, case):
    features = TABLES[case]
    before = features.values.copy()
    result = resampled({"method": name, "steps": 3} if "gan" in name else name, features)
    np.testing.assert_array_equal(features.values, before)
    np.testing.assert_array_equal(result.counts > 0, features.counts > 0)
    assert result.categories == features.categories
    assert result.values.shape == (len(result), before.shape[1])
    assert result.values.dtype == np.float32 and np.isfinite(result.values).all()
    for real, made in zip(features.targets.T, result.targets.T, strict=True):
        for columns in features.categories:
            assert patterns(result.values[made], columns) <= patterns(before[real], columns)


@pytest.mark.parametrize("name", SAMPLERS.table)
def test_no_sampler_depends_on_how_large_a_step_a_category_makes(name):
    method = {"method": name, "steps": 3} if "gan" in name else name
    stretch = np.ones(_SURVEY.values.shape[1], np.float32)
    stretch[[4, 9]] = 64
    stretched = resampled(method, replace(_SURVEY, values=_SURVEY.values * stretch))
    np.testing.assert_array_equal(stretched.values, resampled(method, _SURVEY).values * stretch)


def test_smote_makes_the_rows_of_imbalanced_learns_smotenc():
    features = survey((400, 60))
    codes = [features.values[:, list(each)].argmax(axis=1) for each in features.categories]
    table = np.column_stack([features.values[:, :3], *codes])
    expected = SMOTENC([3, 4], random_state=0).fit_resample(table, features.labels)[0][460:]
    made = resampled("smote", features).values[460:]
    np.testing.assert_allclose(made[:, :3], expected[:, :3], atol=1e-5)
    # There the neighbours of the row that a new one starts from vote, and ties fall at random.
    for at, columns in enumerate(features.categories, start=3):
        own, theirs = (
            one_hot(each, len(columns)) for each in (made[:, columns].argmax(1), expected[:, at])
        )
        assert (own == theirs).all(axis=1).mean() > 0.7
        np.testing.assert_allclose(own.mean(axis=0), theirs.mean(axis=0), atol=0.1)


def test_a_differing_category_costs_the_median_deviation_of_the_rare_class():
    amounts = [[0, 0, 0]] * 4 + [[-1, -2, -7], [1, 2, 7]]
    features = table_features([0, 0, 0, 0, 1, 1], amounts, [0, 1, 2, 0, 0, 0], [0, 0, 1, 0, 0, 0])
    distances = squareform(pdist(SmoteNc(features).points.values, "sqeuclidean"))
    np.testing.assert_allclose(distances[0, :4], [0, 2**2, 2 * 2**2, 0], atol=1e-5)


def test_without_amounts_categories_are_near_if_their_classes_are_alike():
    features = table_features([0, 1, 0, 1, 0, 0], [7] * 6, [0, 0, 1, 1, 2, 2])
    distances = squareform(pdist(SmoteNc(features).points.values, "sqeuclidean"))
    np.testing.assert_allclose(distances[0, [2, 4]], [0, 0.5**2 + 0.5**2])


@pytest.mark.parametrize("name", ["smote", "safe-level-smote", "cluster-centroids"])
def test_a_new_row_takes_the_category_of_most_of_its_neighbours(name):
    # Class 1 lies in two places, each with a category of its own and one odd sample.
    place = np.repeat([0, 1], 10)
    rock = np.where(np.isin(np.arange(20), [4, 15]), 2, place)
    others = 2 if name == "cluster-centroids" else 200
    amounts = np.r_[np.linspace(50, 60, others), 10 * place + np.linspace(0, 1, 20)]
    features = table_features([0] * others + [1] * 20, amounts, np.r_[[0] * others, rock])
    result = resampled({"method": name, "floor": 2} if others == 2 else name, features)
    made = result.values[result.targets[:, 1]][0 if others == 2 else 20 :]
    np.testing.assert_array_equal(made[:, 1:].argmax(axis=1), made[:, 0] > 5)
    assert 0 < (made[:, 0] > 5).mean() < 1


def test_a_rare_category_does_not_shield_a_sample_from_cleaning():
    # Rows 0 to 2 of the common class lie within the rare class, on a rock that nothing else has.
    amounts = np.r_[2, 10, 18, np.linspace(100, 120, 297), np.linspace(0, 20, 100)] / 40
    features = table_features([0] * 300 + [1] * 100, amounts, [1] * 3 + [0] * 397)
    np.testing.assert_array_equal(resampled("enn", features).values, features.values[3:])
    assert len(resampled("enn", replace(features, categories=()))) == 400


def test_the_gan_refines_amounts_only():
    smote = resampled("smote", _SURVEY).values
    refined = resampled({"method": "smotified-gan", "steps": 3}, _SURVEY).values
    np.testing.assert_array_equal(refined[:, 3:], smote[:, 3:])
    assert not np.allclose(refined[:, :3], smote[:, :3])


@pytest.mark.parametrize("case", TABLES)
def test_smote_bagging_learns_from_categories_that_exist(case, monkeypatch):
    features, draws = TABLES[case], []
    monkeypatch.setattr(
        "sklearn.tree.DecisionTreeClassifier.fit", lambda _, values, labels: draws.append(values)
    )
    SmoteBagging(trees=3).members(features, 30, Context(seed=0))
    for columns in features.categories:
        assert patterns(np.vstack(draws), columns) <= patterns(features.values, columns)
