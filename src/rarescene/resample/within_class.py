"""Imbalance inside a class: find each class's sub-types, and top up the small ones."""

import numpy as np
from pydantic import Field

from rarescene.exhibits import Table
from rarescene.method import Context
from rarescene.resample import Sampler
from rarescene.resample.over import check_room
from rarescene.samples import Features
from rarescene.smote_nc import SmoteNc

# Among a thousand features all samples are about equally far apart, so cluster on the main axes.
_AXES = 4
_SILHOUETTE_SAMPLES = 1000


class WithinClass(Sampler):
    """Clusters each class into sub-types, and repeats samples of the rare sub-types."""

    balance: float = Field(default=1.0, gt=0, le=1)  # a class's smallest sub-type over its largest
    most_subtypes: int = Field(default=4, ge=2, le=20)
    # A smaller cluster is more likely a wrong label than a sub-type: it is kept, but not repeated.
    min_size: int = Field(default=3, ge=2)
    min_silhouette: float = Field(default=0.25, ge=0, le=1)  # below it, a class is not split

    def resample(self, features: Features, context: Context) -> Features:
        rng = np.random.default_rng(context.seed)
        rows, points = [np.arange(len(features))], SmoteNc(features).points.values
        lines, too_small, uniform = [], [], []
        for label in np.flatnonzero(features.counts):
            name = features.classes.names[label]
            own = np.flatnonzero(features.targets[:, label])
            distinct = len(np.unique(points[own], axis=0))
            if distinct < 2 * self.min_size:
                too_small.append(name)
                continue
            subtypes = self._subtypes(points[own], distinct, context.seed)
            if not subtypes:
                uniform.append(name)
            for number, members in enumerate(subtypes, start=1):
                added = max(0, round(self.balance * len(subtypes[0])) - len(members))
                rows.append(rng.choice(own[members], added))
                share = len(members) / len(own)
                rare = "rare" if share < 0.5 / len(subtypes) else ""
                lines.append(
                    [name, f"{number}", f"{len(members)}", f"{share:.0%}", f"{added}", rare]
                )

        for reason, names in {
            f"have fewer than {2 * self.min_size} different samples": too_small,
            "show no clear sub-types": uniform,
        }.items():
            context.name_classes(f"These classes {reason}, so they are left as they are", names)
        if lines:
            context.exhibits.append(_table(lines))
        check_room(sum(map(len, rows[1:])), features)
        return features.take(np.concatenate(rows))

    def _subtypes(self, values: np.ndarray, distinct: int, seed: int) -> list[np.ndarray]:
        """The rows of each sub-type of one class, largest first; empty if it does not divide."""
        from sklearn.cluster import KMeans
        from sklearn.decomposition import PCA
        from sklearn.metrics import silhouette_score

        axes = min(_AXES, distinct - 1, values.shape[1])
        points = PCA(axes, random_state=seed).fit_transform(values)
        scored = np.random.default_rng(seed).permutation(len(points))[:_SILHOUETTE_SAMPLES]
        best, best_score = [], self.min_silhouette
        for count in range(2, min(self.most_subtypes, distinct // self.min_size) + 1):
            cluster = KMeans(count, n_init=3, random_state=seed).fit_predict(points)
            groups = [np.flatnonzero(cluster == index) for index in range(count)]
            subtypes = [group for group in groups if len(group) >= self.min_size]
            if len(subtypes) < 2:
                continue
            # With a member of each cluster, which a draw from a large class could miss.
            rows = np.union1d(scored, [group[0] for group in subtypes])
            score = silhouette_score(points[rows], cluster[rows])
            if score > best_score:
                best, best_score = subtypes, score
        return sorted(best, key=len, reverse=True)


def _table(lines: list[list[str]]) -> Table:
    return Table(
        title="Sub-types within classes",
        caption=(
            "Clusters of each class's training samples. A sub-type is rare when it has less than "
            "half of an equal share of its class."
        ),
        columns=("Class", "Sub-type", "Samples", "Share of class", "Copies added", "Rare"),
        rows=lines,
    )
