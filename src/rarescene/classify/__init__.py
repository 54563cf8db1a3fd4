"""Classifiers, which map features to scores: linear heads, networks, forests and ensembles."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from rarescene.method import Context, Family, Method
from rarescene.model.heads import Head
from rarescene.samples import Features, Samples


class Classifier(Method):
    """Base class of the methods that fit a head to features."""

    # If no classifier of a recipe reads the features, augmented copies need not be encoded.
    reads_features: ClassVar[bool] = True
    # True if `fit` may run in a thread beside other fits. It must then leave the context alone.
    side_by_side: ClassVar[bool] = False

    def resolve(self, samples: Samples) -> "tuple[Classifier, ...]":
        """The classifiers to fit in place of this one, chosen from the imagery and the class counts
        alone. Each becomes a member of the model."""
        return (self,)

    def candidates(self) -> Sequence[dict[str, Any]]:
        """The settings among which cross-validation chooses, the most regularised first."""
        return [{}]

    @abstractmethod
    def fit(self, features: Features, context: Context) -> Sequence[Head]:
        """Fit one head per candidate to standardised and resampled training features.

        At least two classes have samples. Others may have none: their `mix` is 0, and their scores
        are ignored.
        """


CLASSIFIERS: Family[Classifier] = Family(
    "classify",
    {
        "auto": "rarescene.classify.auto:DefaultClassifier",
        "logistic": "rarescene.classify.logistic:Logistic",
        "lda": "rarescene.classify.lda:ShrunkLda",
        "extra-trees": "rarescene.classify.forests:ExtraTrees",
        "random-forest": "rarescene.classify.forests:RandomForest",
        "weighted-sum": "rarescene.classify.weighted_sum:WeightedSum",
        "mkl": "rarescene.classify.mkl:MultipleKernels",
        "network-head": "rarescene.classify.network_head:NetworkHead",
        "mlp": "rarescene.classify.mlp:Mlp",
        "lstm": "rarescene.classify.recurrent:Lstm",
        "rnn": "rarescene.classify.recurrent:Rnn",
        "classifier-retraining": "rarescene.classify.mlp:ClassifierRetraining",
        "weighted-networks": "rarescene.classify.mlp:WeightedNetworks",
        "balanced-bagging": "rarescene.classify.bagging:BalancedBagging",
        "smote-bagging": "rarescene.classify.bagging:SmoteBagging",
        "balanced-random-forest": "rarescene.classify.bagging:BalancedRandomForest",
        "rusboost": "rarescene.classify.boosting:RusBoost",
        "easy-ensemble": "rarescene.classify.boosting:EasyEnsemble",
        "gradient-boosting": "rarescene.classify.boosting:GradientBoosting",
        "histogram-boosting": "rarescene.classify.histogram_boosting:HistogramBoosting",
    },
)
