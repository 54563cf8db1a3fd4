import numpy as np
import pytest

from rarescene.encode.columns import ColumnValues, with_seen_categories
from rarescene.errors import RecipeError
from rarescene.method import Context
from rarescene.recipe.files import load_recipe
from tests.fits import fitted
from tests.planted_rows import dataset_of, planted_columns

LABELS = np.array([0, 0, 0, 1, 1, 1])


def encoder_of(samples, **settings):
    return ColumnValues(**settings).fit(samples, None, Context(0)).encoder


def encode(samples, *rows, **settings):
    chips = np.array(rows, np.float32)[:, :, None, None]
    return encoder_of(samples, **settings).encode(chips, samples.imagery)


def samples_of(**columns):
    return dataset_of({key: np.array(each) for key, each in columns.items()}, LABELS).samples


def test_a_missing_amount_is_the_training_median_and_is_flagged():
    samples = samples_of(depth=[1.0, 2, 3, 4, 50, np.nan])
    features = encode(samples, [3], [np.nan], [np.inf])
    np.testing.assert_array_equal(features, [[0, 0], [0, 1], [0, 1]])


def test_the_median_is_that_of_the_rows_that_are_trained_on():
    samples = samples_of(depth=[1.0, 2, 3, 40, 50, 60])
    assert encoder_of(samples.take(samples.labels == 0)).centre.tolist() == [2]


def test_wild_values_stay_finite_and_in_order():
    samples = samples_of(depth=[0.001, 0.002, 0.003, 0.004, 0.005, 0.006])
    features = encode(samples, [-3e38], [-9999], [0.002], [0.003], [1e6], [3e38])[:, 0]
    assert np.isfinite(features).all() and (np.diff(features) > 0).all()


def test_an_unknown_category_is_encoded_as_a_missing_one():
    samples = samples_of(rock=["lime", "sand", "sand", "sand", "bog", "lime"])
    features = encode(samples, [2], [1], [0], [7], [np.nan])  # coded in the order of their names
    np.testing.assert_array_equal(features, [*np.eye(3), np.zeros(3), np.zeros(3)])
    assert encode(samples, [0], most_categories=2).tolist() == [[0, 0]]


def test_features_do_not_depend_on_the_order_of_columns_or_the_names_of_categories():
    columns, labels = planted_columns()
    renamed = {name: columns[name] for name in reversed(columns)}
    renamed["rock"] = np.char.replace(columns["rock"], "bog", "wet")
    first, second = (dataset_of(each, labels).samples for each in (columns, renamed))
    np.testing.assert_array_equal(encode(first, *first.values()), encode(second, *second.values()))


def test_a_model_keeps_the_categories_of_its_samples():
    samples = samples_of(rock=["lime", "sand", "sand", "bog", "bog", "lime"])
    (band,) = with_seen_categories(samples.take(samples.labels == 0)).bands
    assert [name for _, name in band.categories] == ["lime", "sand"]


@pytest.mark.parametrize("setting", ["augment=class-aware", "encode=neighbourhood", "views=turns"])
def test_methods_for_pictures_are_refused(setting):
    with pytest.raises(RecipeError, match="rows of variables"):
        load_recipe("auto", [setting]).resolve(samples_of(depth=np.arange(6.0)))


def test_a_new_category_is_unfamiliar_only_where_training_suggested_none():
    columns, labels = planted_columns()
    columns["surveyor"][:20] = [f"n{at}" for at in range(20)]
    samples = dataset_of(columns, labels).samples
    model = fitted(samples, recipe={"classify": "logistic"}).model()
    names = samples.imagery.band_names
    chips = np.repeat(samples.read([len(samples) // 2]), 3, axis=0)
    chips[1, names.index("rock")] = chips[2, names.index("surveyor")] = 999
    assert (model.classify(chips).novelty >= 1.5).tolist() == [False, True, False]
