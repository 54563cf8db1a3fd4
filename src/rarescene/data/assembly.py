"""The last step for every kind of data: settle the classes, and part training from test."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rarescene.classes import Classes
from rarescene.data.dataset import Findings
from rarescene.data.legend import NO_LABEL, Legend, listing
from rarescene.data.overlap import leaking
from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.samples import Chip, Samples, one_hot


@dataclass(frozen=True, eq=False)
class Draft:
    """Usable chips, labelled by a legend. Fields are as in `Samples`."""

    chips: tuple[Chip, ...]
    labels: np.ndarray  # (n,) indices or, where `legend.several`, an (n, classes) mask
    legend: Legend
    imagery: Imagery
    groups: np.ndarray
    test: np.ndarray  # mask of the user's own test set
    origins: np.ndarray | None = None
    amounts: np.ndarray | None = None  # per class of the legend, where sampling changed the mix

    @cached_property
    def targets(self) -> np.ndarray:
        """(n, classes of the legend) mask."""
        return self.labels if self.legend.several else one_hot(self.labels, len(self.legend.names))


def assemble(
    draft: Draft, classes: Classes | None, findings: Findings
) -> tuple[Samples, Samples | None]:
    """The samples, and the user's test set if there is one. `classes` are a model's."""
    legend = draft.legend
    if classes is not None:
        _check_kind(legend, classes)
        places = legend.places_in(classes)
        known = _known(draft, places, np.ones(len(draft.chips), bool), findings)
        if not known.any() or (places == NO_LABEL).all():
            raise InputError(
                f"{legend.source} has no usable label of the classes {listing(classes.names)}. "
                f"Its own are: {listing(legend.names) or 'none'}. Rename them, or check "
                f"--class-field.{_losses(findings)}"
            )
        return _samples(draft, classes, places).take(known), None

    training = ~draft.test
    if draft.test.any() and training.any():
        training &= ~_leaks(draft, findings)
    present = np.flatnonzero(draft.targets[training].any(axis=0))
    if len(present) < 2:
        found = f"only the class '{legend.names[present[0]]}'" if len(present) else "no labels"
        raise InputError(
            f"{legend.source} gives {found} to train on. Label at least two classes."
            f"{_losses(findings)}"
        )
    places = np.full(len(legend.names), NO_LABEL)
    places[present] = np.arange(len(present))
    if lost := [name for name, place in zip(legend.names, places, strict=True) if place < 0]:
        findings.notices.append(f"Left out, with nothing to train on: {listing(lost)}.")
    samples = _samples(draft, legend.classes(present), places)
    if not samples.take(training).learnable:
        raise InputError(
            f"{legend.source} gives every chip the same labels. Add chips that lack some of them."
        )
    test = _known(draft, places, draft.test, findings)
    return samples.take(training), samples.take(test) if test.any() else None


def _check_kind(legend: Legend, classes: Classes) -> None:
    """A chip's one label does not say that the others are absent, nor do several name one."""
    if classes.several and not legend.several:
        raise InputError(
            f"The model gives a chip several labels, and {legend.source} gives it one. Give a "
            "table with a 0/1 column per label, or add --label-separator or --min-cover."
        )
    if legend.several and not classes.several:
        raise InputError(
            f"The model gives a chip one label, and {legend.source} gives it several. Give data "
            "with one label per chip, or train a model on this kind."
        )


def _samples(draft: Draft, classes: Classes, places: np.ndarray) -> Samples:
    shares = None
    if draft.amounts is not None:
        amounts = np.bincount(places[places >= 0], draft.amounts[places >= 0], len(classes))
        shares = amounts / amounts.sum()
    targets = np.zeros((len(draft.chips), len(classes)), bool)
    rows, labels = np.nonzero(draft.targets & (places >= 0))
    targets[rows, places[labels]] = True
    return Samples(
        draft.chips, targets, classes, draft.imagery, draft.groups, draft.origins, shares
    )


def _known(draft: Draft, places: np.ndarray, rows: np.ndarray, findings: Findings) -> np.ndarray:
    """Narrow a mask to the rows whose class the model has. A chip that may have several labels
    stays, since it still tells which of the model's it has."""
    unknown = draft.targets & (places == NO_LABEL) & rows[:, None]
    if unknown.any():
        labels = np.nonzero(unknown)[1]
        draft.legend.tally(findings, "unknown class", labels)
        names = listing(draft.legend.names[label] for label in np.unique(labels))
        findings.notices.append(f"Not scored, since the model has no such class: {names}.")
    return rows if draft.legend.several else rows & ~unknown.any(axis=1)


def _leaks(draft: Draft, findings: Findings) -> np.ndarray:
    """Mask of the rows outside the test set that would give some of it away."""
    every = np.arange(len(draft.legend.names))
    samples = _samples(draft, draft.legend.classes(every), every)
    leaks = np.isin(draft.groups, draft.groups[draft.test]) & ~draft.test
    leaks[~draft.test] |= leaking(samples.take(~draft.test), samples.take(draft.test))
    if leaks.any():
        draft.legend.tally(findings, "too close to a test sample", draft.labels[leaks])
        findings.notices.append(
            "Samples that duplicate, overlap or share a group with a test sample are not trained "
            f"on ({leaks.sum():,})."
        )
    return leaks


def _losses(findings: Findings) -> str:
    reasons = [f"{sum(counts.values()):,} ({why})" for why, counts in findings.dropped.items()]
    return f" Labels dropped: {', '.join(reasons)}." if reasons else ""
