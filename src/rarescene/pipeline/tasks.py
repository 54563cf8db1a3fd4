"""The steps of fitting that differ between one label per chip, several, and one class only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from rarescene.decide import Decider
from rarescene.decide.calibration import Tempering, choose_candidate, evidence_of
from rarescene.decide.choice import CalibratedCandidate
from rarescene.decide.coverage import fit_coverage
from rarescene.decide.multilabel_calibration import (
    LabelTempering,
    choose_label_candidate,
    label_evidence,
)
from rarescene.decide.one_class import OneClassOpinions, background_mix
from rarescene.decide.opinions import LabelOpinions, Opinions
from rarescene.evaluation.one_class_metrics import independent_labels
from rarescene.evaluation.scored import Scored
from rarescene.model.coverage import Coverage
from rarescene.model.members import Member, SubModel
from rarescene.samples import Samples


@dataclass(frozen=True, eq=False)
class _Task:
    """A classification task, as posed by its training samples."""

    training: Samples

    @property
    def prior(self) -> np.ndarray:
        """(classes,) the share of the training chips that have each class."""
        return self.training.counts / len(self.training)


class OneLabel(_Task):
    """Multiclass classification: each chip has exactly one class."""

    def knows(self, samples: Samples) -> np.ndarray:
        """Mask of the samples whose class occurs in training. The others cannot be predicted."""
        return (samples.targets & (self.training.counts > 0)).any(axis=1)

    def evidence(self, candidate: Member | SubModel, encoded: Sequence[np.ndarray]) -> np.ndarray:
        """A candidate's scores for the features, with its training class prior removed."""
        return evidence_of(candidate.scores(encoded), candidate.mix)

    def choose(
        self, evidence: Sequence[np.ndarray], held: Samples
    ) -> CalibratedCandidate[Tempering]:
        """Choose and calibrate the best of a member's candidates, on held-out samples."""
        return choose_candidate(evidence, held.labels, self.prior)

    def opinions(
        self,
        members: Sequence[Member | SubModel],
        probabilities: Sequence[np.ndarray],
        held: Samples,
        decider: Decider,
    ) -> Opinions:
        """Collect the calibrated members' probabilities for held-out samples, for fusion."""
        training, prior = self.training, self.prior
        labelled = prior if training.shares is None else training.shares
        expected = decider.expected_mix(labelled, training.classes) * (prior > 0)
        offsets = np.array([member.calibration.offset for member in members])
        return Opinions(probabilities, offsets, held.labels, prior, expected)

    def coverage(self, held: Scored, seed: int) -> Coverage | None:
        """Fit the conformal scores from which prediction sets are made."""
        return fit_coverage(held.samples, held.predictions.probabilities, seed)


class OneClass(OneLabel):
    """Positive and unlabelled learning: the samples of the second class are background. Members
    learn to tell labels from background, and their mean is calibrated for the class itself."""

    def knows(self, samples: Samples) -> np.ndarray:
        return np.full(len(samples), self.training.learnable)

    def opinions(
        self,
        members: Sequence[Member | SubModel],
        probabilities: Sequence[np.ndarray],
        held: Samples,
        decider: Decider,
    ) -> OneClassOpinions:
        plain = super().opinions(members, probabilities, held, decider)
        share = float(plain.expected[0]) if decider.shares else None
        found = OneClassOpinions(**vars(plain), independent=independent_labels(held), share=share)
        mean = found.average(np.ones(len(members)))[0](probabilities)
        return replace(found, expected=background_mix(mean, held.labels))

    def coverage(self, held: Scored, seed: int) -> Coverage | None:
        return None


class SeveralLabels(_Task):
    """Multilabel classification: each class is present or absent. `OneLabel` describes the
    methods."""

    def knows(self, samples: Samples) -> np.ndarray:
        return np.ones(len(samples), bool)  # even a chip without labels tells what is absent

    def evidence(self, candidate: Member | SubModel, encoded: Sequence[np.ndarray]) -> np.ndarray:
        return label_evidence(candidate.scores(encoded), candidate.mix)

    def choose(
        self, evidence: Sequence[np.ndarray], held: Samples
    ) -> CalibratedCandidate[LabelTempering]:
        return choose_label_candidate(evidence, held.targets, self.prior)

    def opinions(
        self,
        members: Sequence[Member | SubModel],
        probabilities: Sequence[np.ndarray],
        held: Samples,
        decider: Decider,
    ) -> LabelOpinions:
        return LabelOpinions(probabilities, held.targets, self.prior)

    def coverage(self, held: Scored, seed: int) -> Coverage | None:
        return None


def task_of(training: Samples) -> OneLabel | SeveralLabels:
    """The task that these training samples pose."""
    if training.classes.one_class:
        return OneClass(training)
    return SeveralLabels(training) if training.classes.several else OneLabel(training)
