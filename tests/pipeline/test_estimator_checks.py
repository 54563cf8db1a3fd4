"""scikit-learn's own checks of an estimator. None is expected to fail."""

from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

from rarescene import RareSceneClassifier

# The default recipe in few folds, since the checks fit it about 80 times.
QUICK = RareSceneClassifier(settings={"validation.folds": 3, "validation.rounds": 1})


@parametrize_with_checks([QUICK])
def test_scikit_learns_check(estimator, check):
    check(estimator)


def test_the_names_of_columns_are_checked():
    check_dataframe_column_names_consistency("RareSceneClassifier", QUICK)
