"""The penalty that borrows the variance within classes."""

import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.linear_model import LogisticRegression

from rarescene.classify.logistic import Logistic
from rarescene.method import Context
from rarescene.model.heads import softmax
from rarescene.samples import Features, one_hot
from rarescene.training.losses import LogitAdjusted
from tests.synthetic import make_classes, make_features


@pytest.mark.parametrize("width", [8, 200])
def test_it_equals_plain_regression_on_whitened_features(width):
    features = make_features(width=width, gap=0.5)
    values, labels = features.values, features.labels
    means = np.stack([values[labels == label].mean(axis=0) for label in range(3)])
    within = np.cov(values - means[labels], rowvar=False, bias=True)
    whitening = np.linalg.inv(sqrtm(np.eye(width) + 2 * within).real)
    reference = LogisticRegression(C=1 / 10, tol=1e-8).fit(values @ whitening, labels)

    (head,) = Logistic(penalty=10, borrow=2).fit(features, Context(0))
    others = make_features(width=width, gap=0.5, seed=1).values
    expected = reference.predict_proba(others @ whitening)
    np.testing.assert_allclose(softmax(head.scores(others)), expected, atol=0.02)


def test_a_rare_class_is_not_told_by_what_varies_in_every_class():
    """The rare samples happen to be bright, which all classes often are. Their mark is faint."""
    rng = np.random.default_rng(0)

    def draw(labels, brightness):
        values = rng.normal(0, 0.3, (len(labels), 40))
        values[:, :30] += brightness[:, None]
        values[:, 30:] += 0.5 * labels[:, None]
        return values.astype(np.float32)

    labels = np.repeat([0, 1], [200, 4])
    values = draw(labels, np.append(rng.normal(size=200), [1.5] * 4))
    features = Features(values, one_hot(labels, 2), make_classes(2))
    truth = np.repeat([0, 1], 300)
    test = draw(truth, rng.normal(size=600))

    def accuracy(borrow):
        method = Logistic(loss=LogitAdjusted(), penalty=10, borrow=borrow)
        return np.mean(method.fit(features, Context(0))[0].scores(test).argmax(axis=1) == truth)

    assert accuracy(2) > accuracy(0) + 0.05


def test_classes_without_any_variety_are_still_told_apart():
    features = Features(np.eye(3, 5, dtype=np.float32), np.eye(3, dtype=bool), make_classes(3))
    (head,) = Logistic(penalty=1, borrow=1).fit(features, Context(0))
    assert head.scores(features.values).argmax(axis=1).tolist() == [0, 1, 2]
