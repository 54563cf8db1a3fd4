"""The result of a comparison, as JSON and as text for the terminal."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from rarescene.comparison.differences import Difference
from rarescene.comparison.outcomes import TIERS, RunPredictions
from rarescene.displayed import Displayed
from rarescene.evaluation.confusion import ratio
from rarescene.evaluation.intervals import Interval, Posterior
from rarescene.formatting import count, listed, percent, points, seconds, span
from rarescene.notices import about, warning

_MOST_SIZES = 12


class RecipeResult(BaseModel):
    """One recipe at one imbalance ratio, averaged over the repeats that it finished."""

    recipe: str
    # fallback: another method ran for some classes. partial: some repeats failed
    status: Literal["ok", "fallback", "partial", "failed"]
    fell_back_to: list[str] = []  # those other methods
    notices: list[str] = []  # wherever the fits did not do as the recipe says
    error: str | None = None
    repeats: int = 0
    seconds: float  # per run
    rank: int | None = None
    balanced_accuracy: float | None = None
    interval: Interval | None = None
    macro_f1: float | None = None
    overall_accuracy: float | None = None
    rare_precision: float | None = None  # of all answers that name a rare class
    recall: dict[str, float | None] = dict.fromkeys(TIERS)
    recall_by_size: list[tuple[float, float]] = []  # training samples of a class, and its recall
    difference: Difference | None = None  # from the control

    @property
    def title(self) -> str:
        """The recipe's name, with a mark if it did not run as it is written."""
        if self.fell_back_to:
            return f"{self.recipe} (fell back to {listed(self.fell_back_to)})"
        return f"{self.recipe} (see note)" if self.notices else self.recipe

    def fill(self, outcomes: Sequence[RunPredictions]) -> None:
        """Compute the metrics from the predictions of each repeat."""
        margins = [outcome.margins for outcome in outcomes]
        headlines = [one.headline() for one in margins]
        balanced = np.array([one["balanced_accuracy"] for one in headlines])
        self.repeats = len(outcomes)
        self.balanced_accuracy = float(balanced.mean())
        self.interval = _interval(outcomes, balanced)
        self.macro_f1 = _mean([one["macro_f1"] for one in headlines])
        self.overall_accuracy = _mean([one["overall_accuracy"] for one in headlines])
        # Thinning may make other classes rare in each repeat.
        tiered = list(zip(margins, (outcome.tiers() for outcome in outcomes), strict=True))
        self.recall = {
            tier: _mean([one.recall[tiers[tier]].mean() for one, tiers in tiered if tier in tiers])
            for tier in TIERS
        }
        rare = [(one, tiers["rare"]) for one, tiers in tiered if "rare" in tiers]
        self.rare_precision = _mean(
            [ratio(one.hits[mask].sum(), one.chosen[mask].sum()) for one, mask in rare]
        )
        sizes = np.concatenate([outcome.training_counts for outcome in outcomes])
        measured = np.concatenate([one.measured for one in margins]) & (sizes > 0)
        recalls = np.concatenate([one.recall for one in margins])
        self.recall_by_size = _by_size(sizes[measured], recalls[measured])


class Ranking(BaseModel):
    """All recipes at one imbalance ratio: best first, and failures last."""

    imbalance_ratio: float | None  # None: the labels as given
    training_ratio: float | None  # as found in the training counts
    test_samples: int
    test_groups: int
    rows: list[RecipeResult]

    @property
    def heading(self) -> str:
        if self.imbalance_ratio is not None:
            return f"Thinned to imbalance ratio {self.imbalance_ratio:g}"
        found = f" (imbalance ratio {self.training_ratio:,.1f})" if self.training_ratio else ""
        return f"The labels as given{found}"

    def findings(self, control: str) -> list[str]:
        """The conclusions that the ranking supports, in plain sentences."""
        best, sentences = self.rows[0], []
        if best.rank is None:
            return ["Every recipe failed."]
        sentences.append(
            f"{best.title} scored highest, with a balanced accuracy of "
            f"{percent(best.balanced_accuracy)} ({span(best.interval)})."
        )
        better, worse, noise, unconfirmed = (
            [row.title for row in self.rows if row.difference and row.difference.verdict == word]
            for word in ("better", "worse", "noise", "unconfirmed")
        )
        if better:
            sentences.append(f"Clearly better than the control ({control}): {listed(better)}.")
        if worse:
            sentences.append(f"Clearly worse than the control ({control}): {listed(worse)}.")
        if unconfirmed:
            sentences.append(
                f"Apart from the control ({control}) in a single repeat, which may be luck in "
                f"training: {listed(unconfirmed)}."
            )
        if noise:
            sentences.append(
                f"Within noise of the control ({control}), so this data cannot say which is "
                f"better: {listed(noise)}."
            )
        if not any(row.recipe == control and row.rank for row in self.rows):
            sentences.append(f"The control, {control}, has no result to take differences from.")
        if failed := [row.recipe for row in self.rows if row.status == "failed"]:
            sentences.append(f"Failed: {listed(failed)}.")
        return sentences


class Comparison(Displayed, BaseModel):
    """The result of `compare`. `compare --json` prints this model as JSON."""

    control: str
    repeats: int
    comparisons: int  # the number of differences whose intervals hold together
    rankings: list[Ranking]
    notices: list[str]
    recipes: dict[str, str]  # name → YAML

    def lines(self) -> list[str]:
        """The rankings as lines of text for the terminal."""
        lines = []
        for ranking in self.rankings:
            header = ["", "recipe", "balanced accuracy", "points over control"]
            header += ["macro F1", "rare precision", "time"]
            lines += [f"{ranking.heading}, tested on {count(ranking.test_samples, 'sample')}"]
            lines += _aligned([header, *map(self._cells, ranking.rows)])
            lines += ["", *ranking.findings(self.control)]
            lines += [warning(f"{row.recipe}: {row.error}") for row in ranking.rows if row.error]
            lines += [about(row.recipe, note) for row in ranking.rows for note in row.notices]
            lines.append("")
        return lines + self.notices if self.notices else lines[:-1]

    def _cells(self, row: RecipeResult) -> list[str]:
        if row.rank is None:
            return ["", row.recipe, "failed", "", "", "", ""]
        against = "control" if row.recipe == self.control else ""
        if gap := row.difference:
            against = f"{points(gap.value)} ({span(gap.interval, points)}) {gap.verdict}"
        return [
            str(row.rank),
            row.title,
            f"{percent(row.balanced_accuracy)} ({span(row.interval)})",
            against,
            percent(row.macro_f1),
            percent(row.rare_precision),
            seconds(row.seconds),
        ]


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]


def _mean(values: Sequence[np.ndarray]) -> float | None:
    known = [float(value) for value in values if not np.isnan(value)]
    return sum(known) / len(known) if known else None


def _interval(outcomes: Sequence[RunPredictions], balanced: np.ndarray) -> Interval:
    """The interval of the mean balanced accuracy.

    Repeats test the same groups, so pooling them does not narrow it. Their spread widens it.
    """
    posterior = Posterior(
        np.concatenate([outcome.truth for outcome in outcomes]),
        np.concatenate([outcome.chosen for outcome in outcomes]),
        np.concatenate([outcome.groups for outcome in outcomes]),
        np.mean([outcome.mix for outcome in outcomes], axis=0),
    )
    bounds = np.array(posterior.headline_intervals()["balanced_accuracy"])
    training_margin = (
        1.96 * balanced.std(ddof=1) / np.sqrt(len(balanced)) if len(balanced) > 1 else 0
    )
    below, above = np.hypot(
        bounds - posterior.observed.headline()["balanced_accuracy"], training_margin
    )
    return max(float(balanced.mean() - below), 0), min(float(balanced.mean() + above), 1)


def _by_size(sizes: np.ndarray, recalls: np.ndarray) -> list[tuple[float, float]]:
    """Mean recall for each class size, or for bands of sizes if there are many."""
    sizes = np.maximum(sizes, 1)
    bands = sizes
    if len(np.unique(sizes)) > _MOST_SIZES:
        bands = np.digitize(sizes, np.geomspace(sizes.min(), sizes.max(), _MOST_SIZES + 1)[1:-1])
    return [
        (float(sizes[bands == band].mean()), float(recalls[bands == band].mean()))
        for band in np.unique(bands)
    ]
