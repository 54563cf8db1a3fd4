"""SMOTE and its variants: new samples on the lines between neighbours of one class.

imbalanced-learn is called for one class at a time. A tiny class then lowers its own number of
neighbours only, and a class that a variant refuses does not stop the others.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from rarescene.fallbacks import fall_back, report_smote_limits, tiny_classes_expected
from rarescene.method import Context
from rarescene.resample.neighbours import against_the_rest, usable_neighbours
from rarescene.resample.over import Oversampler
from rarescene.samples import Features


@dataclass(frozen=True, eq=False)
class SmoteRequest:
    """A request for new rows of one class, which has at least two samples."""

    features: Features
    label: int
    count: int
    neighbours: int  # fewer than the class has samples
    random: np.random.RandomState

    def rows_from(self, sampler: Any) -> np.ndarray | None:
        """Exactly `count` rows from an imbalanced-learn oversampler, or None if it makes none."""
        features = self.features
        size = int(features.counts[self.label])
        # Some variants round each sample's share, so ask for more and draw from what comes.
        asked = self.count + size
        sampler.set_params(sampling_strategy={0: size + asked}, random_state=self.random)
        labels = against_the_rest(features, self.label)
        made = features.values[:0]
        while len(made) < self.count:
            try:
                with np.errstate(invalid="ignore"):
                    values, _ = sampler.fit_resample(features.values, labels)
            except (RuntimeError, ValueError):  # how variants say that a class does not suit them
                return None
            if len(values) == len(features):
                return None
            made = np.concatenate([made, values[len(features) :]])
        return made[self.random.permutation(len(made))[: self.count]]


# Makes the requested rows, or gives None if the method does not apply to that class.
RowMaker = Callable[[SmoteRequest], np.ndarray | None]


def _plain_smote(request: SmoteRequest) -> np.ndarray:
    from imblearn.over_sampling import SMOTE

    features = request.features
    quota = {0: int(features.counts[request.label]) + request.count}
    smote = SMOTE(
        sampling_strategy=quota, k_neighbors=request.neighbours, random_state=request.random
    )
    values, _ = smote.fit_resample(features.values, against_the_rest(features, request.label))
    return values[len(features) :]


class Smote(Oversampler):
    """SMOTE: new samples between a rare sample and one of its nearest neighbours in its class."""

    neighbours: PositiveInt = 5

    fallback_reason: ClassVar[str] = ""  # why a variant may not apply to a class

    def voters(self) -> int:
        return self.neighbours

    def row_maker(self, features: Features, context: Context) -> RowMaker:
        """Do the work that all classes share, and return the function that makes a class's rows."""
        return _plain_smote

    def synthesise(
        self, features: Features, needs: Mapping[int, int], context: Context
    ) -> Mapping[int, np.ndarray]:
        make = self.row_maker(features, context)
        random = np.random.RandomState(context.seed)
        made, copied, lowered, refused = {}, [], [], []
        for label, count in needs.items():
            name = features.classes.names[label]
            own = features.values[features.targets[:, label]]
            if (own == own[0]).all():
                made[label] = np.repeat(own[:1], count, axis=0)
                copied.append(name)
                continue
            request = SmoteRequest(
                features, label, count, min(self.neighbours, len(own) - 1), random
            )
            if request.neighbours < self.neighbours:
                lowered.append(f"{name} (to {request.neighbours})")
            if (rows := make(request)) is None:
                rows = _plain_smote(request)
                refused.append(name)
            made[label] = rows

        report_smote_limits(context, self.neighbours, copied, lowered)
        fall_back(context, "smote", f"{self.fallback_reason}, so they get plain SMOTE", refused)
        return made


class Adasyn(Smote):
    """ADASYN: SMOTE, most from the samples with most neighbours of other classes."""

    fallback_reason = "ADASYN finds no neighbour of another class around these classes"

    def row_maker(self, features: Features, context: Context) -> RowMaker:
        from imblearn.over_sampling import ADASYN

        return lambda request: request.rows_from(ADASYN(n_neighbors=request.neighbours))


class BorderlineSmote(Smote):
    """SMOTE from the border: samples with neighbours mostly, but not all, of other classes."""

    border_neighbours: int = Field(default=10, ge=2)  # of any class, to tell border from noise

    fallback_reason = "Borderline SMOTE finds no sample on the border of these classes"

    def row_maker(self, features: Features, context: Context) -> RowMaker:
        from imblearn.over_sampling import BorderlineSMOTE

        around = usable_neighbours(self.border_neighbours, features, context)
        return lambda request: request.rows_from(
            BorderlineSMOTE(k_neighbors=request.neighbours, m_neighbors=around)
        )


class SvmSmote(Smote):
    """SMOTE from an SVM's support vectors: inwards where they are crowded, else outwards."""

    border_neighbours: int = Field(default=10, ge=2)  # of any class, to tell border from noise
    out_step: float = Field(default=0.5, ge=0, le=1)  # as a share of the distance to a neighbour

    fallback_reason = (
        "SVM SMOTE finds only other classes around the support vectors of these classes"
    )

    def row_maker(self, features: Features, context: Context) -> RowMaker:
        from imblearn.over_sampling import SVMSMOTE
        from sklearn.frozen import FrozenEstimator
        from sklearn.svm import SVC

        around = usable_neighbours(self.border_neighbours, features, context)
        with tiny_classes_expected():
            # Frozen, or the library would fit the same SVM again for each class.
            svm = FrozenEstimator(SVC().fit(features.values, features.labels))
        return lambda request: request.rows_from(
            SVMSMOTE(
                k_neighbors=request.neighbours,
                m_neighbors=around,
                svm_estimator=svm,
                out_step=self.out_step,
            )
        )


class KMeansSmote(Smote):
    """SMOTE inside the k-means clusters where a class gathers, most in the sparsest of them."""

    neighbours: PositiveInt = 2
    clusters: PositiveInt = 20  # of all samples together

    fallback_reason = (
        "K-means SMOTE finds no cluster with enough different samples of these classes"
    )

    def row_maker(self, features: Features, context: Context) -> RowMaker:
        from imblearn.over_sampling import KMeansSMOTE
        from sklearn.cluster import KMeans

        # On average a cluster must hold a sample and its neighbours.
        room = len(np.unique(features.values, axis=0)) // (self.neighbours + 1)
        clusters = max(1, min(self.clusters, room))
        if clusters < self.clusters:
            context.notices.append(
                f"There are few different samples, so k-means SMOTE's {self.clusters} clusters "
                f"are lowered to {clusters} for all classes."
            )
        centres = KMeans(clusters, random_state=context.seed).fit(features.values).cluster_centers_
        # The library clusters again for each class. From these centres, that takes one step.
        converged = KMeans(clusters, init=centres, n_init=1, max_iter=1)
        return lambda request: request.rows_from(
            KMeansSMOTE(
                k_neighbors=request.neighbours,
                kmeans_estimator=converged,
                # Among many classes a rare one is never the majority of a cluster.
                cluster_balance_threshold=features.counts[request.label] / len(features),
                # The library's own exponent grows with the cluster until it overflows.
                density_exponent=2,
            )
        )
