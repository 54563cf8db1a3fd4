"""The default classifiers for a table of features or a stack of covariates.

No one kind is best on every table. Smooth boundaries suit the logistic head and the network,
thresholds among idle columns suit the forest or boosting, and dense samples suit extra trees.
Fusion weighs them on held-out rows.
"""

import numpy as np

from rarescene.classify import Classifier
from rarescene.classify.forests import ExtraTrees, RandomForest
from rarescene.classify.histogram_boosting import HistogramBoosting
from rarescene.classify.logistic import Logistic
from rarescene.classify.mlp import Mlp
from rarescene.samples import Samples

SMALL_TABLE = 3000  # rows. Boosting is quicker than a forest from here on, and more accurate
PENALTIES = (30.0, 10.0, 3.0, 1.0, 0.2)
_MOST_LINEAR_ROWS = 20_000  # with more, the network has all that a linear head has
_SPLIT_FEATURES = 2
_USUAL_CATEGORIES = 16  # about as many of a variable as get features in a large table
# These bound the time of one fit: rows × features tried at a split, rows × features × classes, and
# rows × epochs.
_TREE_WORK, _BOOSTING_WORK, _NETWORK_WORK = 700_000, 16_000_000, 2_500_000
_FEWEST_ROWS = 5000  # that thinning keeps


def table_classifiers(linear: Logistic, samples: Samples) -> tuple[Classifier, ...]:
    """The members for these samples. The network is trained with the loss of the `linear` head."""
    rows, bands = len(samples), samples.imagery.bands
    width = sum(min(len(band.categories or [0]), _USUAL_CATEGORIES) for band in bands)
    if rows <= SMALL_TABLE:
        return (
            linear,
            Mlp(loss=linear.loss, hidden=64, dropout=0.2, epochs=40),
            ExtraTrees(trees=48, split_features=_SPLIT_FEATURES),
            RandomForest(trees=48, power=0.5),
        )
    tried = min(width, _SPLIT_FEATURES * width**0.5)
    boosted = _BOOSTING_WORK // (max(width, 20) * len(samples.classes))
    network = Mlp(
        loss=linear.loss,
        dropout=0.1 if rows <= _MOST_LINEAR_ROWS else 0,
        learning_rate=0.15,
        epochs=int(np.clip(_NETWORK_WORK // rows, 8, 30)),
        batch=int(np.clip(rows // 100, 128, 512)),
    )
    return (
        HistogramBoosting(rounds=25, learning_rate=0.3, most_rows=max(boosted, _FEWEST_ROWS)),
        network,
        ExtraTrees(
            trees=32 if rows <= _MOST_LINEAR_ROWS else 16,
            min_leaf=2 if rows <= _MOST_LINEAR_ROWS else 3,
            split_features=_SPLIT_FEATURES,
            most_rows=max(int(_TREE_WORK / tried), _FEWEST_ROWS),
        ),
        *([linear] if rows <= _MOST_LINEAR_ROWS else []),
    )
