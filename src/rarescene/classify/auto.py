"""The default classifiers."""

from pydantic import NonNegativeFloat

from rarescene.classify import Classifier
from rarescene.classify.for_tables import PENALTIES, table_classifiers
from rarescene.classify.forests import ExtraTrees
from rarescene.classify.lda import ShrunkLda
from rarescene.classify.logistic import Logistic
from rarescene.samples import Samples
from rarescene.training.losses import AnyLoss, LogitAdjusted

BORROW = 0.2  # on a backbone's features, worth 1 to 2 points on long tails
_BORROW_FOR_SERIES = 1.0  # extra trees add nothing to that, and would take most of a map's time
_PENALTIES_FOR_PIXELS = (300.0, 100.0, 30.0, 10.0, 3.0)
_PENALTIES_IF_DENSE = (200.0, 100.0, 60.0)  # weaker ones fit the common classes, and lose rare ones
# LDA adds to logistic regression on classes of like size, and takes from it on long tails.
_LARGEST_RATIO_FOR_LDA = 3
# Trees are most of the cost of a per-pixel map, and each grows with the labels. With thousands of
# labels, 64 of them cross-validate within half a point of 200.
_TREES_TIMES_LABELS, _FEWEST_TREES, _MOST_TREES = 256_000, 64, 200


class DefaultClassifier(Logistic):
    """Logit-adjusted logistic regression, with extra trees for pixels or LDA for even scenes.

    Time series get LDA too, and tables a small network and two kinds of trees.
    """

    loss: AnyLoss = LogitAdjusted()
    borrow: NonNegativeFloat | None = None  # type: ignore[assignment]

    def resolve(self, samples: Samples) -> tuple[Classifier, ...]:
        if samples.imagery.tabular:
            penalty = PENALTIES if self.penalty == "auto" else self.penalty
            linear = Logistic(loss=self.loss, penalty=penalty, borrow=self.borrow or 0)
            return (linear,) if samples.classes.several else table_classifiers(linear, samples)
        if samples.imagery.season:
            borrow = _BORROW_FOR_SERIES if self.borrow is None else self.borrow
            return Logistic(loss=self.loss, penalty=self.penalty, borrow=borrow), ShrunkLda()
        small_chips = not samples.imagery.fits_backbone
        borrow = 0 if small_chips or samples.classes.several else BORROW
        borrow = borrow if self.borrow is None else self.borrow
        logistic = Logistic(loss=self.loss, penalty=self.penalty, borrow=borrow)
        if small_chips:
            return logistic, ExtraTrees(trees=_tree_count(len(samples)))
        counts = samples.counts[samples.counts > 0]
        if counts.max() <= _LARGEST_RATIO_FOR_LDA * counts.min():
            return logistic, ShrunkLda()
        return (logistic,)

    def linear(self, is_dense: bool, views: int) -> Classifier:
        """The one classifier for encoders of pixels whose features need no trees. Each sample
        comes in this many `views`."""
        each = _PENALTIES_IF_DENSE if is_dense else _PENALTIES_FOR_PIXELS
        path = tuple(penalty * views for penalty in each)
        penalty = path if self.penalty == "auto" else self.penalty
        return Logistic(loss=self.loss, penalty=penalty, borrow=self.borrow or 0)


def _tree_count(labels: int) -> int:
    return min(max(_TREES_TIMES_LABELS // labels, _FEWEST_TREES), _MOST_TREES)
