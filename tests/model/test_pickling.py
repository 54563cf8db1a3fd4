"""The parts of a model can be pickled, as joblib does with a fitted estimator."""

import pickle

import numpy as np

from rarescene.classify.forests import RandomForest
from rarescene.method import Context
from tests.synthetic import make_features


def test_a_pickle_leaves_out_what_prediction_cached():
    features = make_features()
    (head,) = RandomForest(trees=3).fit(features, Context(seed=0))
    unused = pickle.dumps(head)
    scores = head.scores(features.values)
    assert pickle.dumps(head) == unused
    np.testing.assert_array_equal(pickle.loads(unused).scores(features.values), scores)
