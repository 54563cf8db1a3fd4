"""The last step of loading any data: choose the classes, and separate training from test
samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Self

import numpy as np

from rarescene.classes import Classes
from rarescene.datasets.labels.legend import NO_LABEL, Legend, check_class_count
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.findings import Findings
from rarescene.model_selection.leaks import leaking
from rarescene.notices import warning
from rarescene.samples import Chip, Samples, one_hot
from rarescene.unknown_classes import count_unknown, describe_unknown, extend


@dataclass(frozen=True, eq=False)
class LabelledChips:
    """Usable chips whose labels index a legend, before `assemble` makes `Samples` of them. Fields
    without a comment are as in `Samples`."""

    chips: tuple[Chip, ...]
    labels: np.ndarray  # (n,) indices or, where `legend.several`, an (n, classes) mask
    legend: Legend
    imagery: Imagery
    groups: np.ndarray
    test: np.ndarray  # mask of the user's own test set
    origins: np.ndarray | None = None
    amounts: np.ndarray | None = None  # labels per legend class, if sampling changed the mix
    picked: np.ndarray | None = None  # mask of the chips that the labelling app's model chose
    buffer: int = 0
    spatial_blocks: bool = True

    def take(self, rows: np.ndarray) -> Self:
        """The chips at these indices."""
        return replace(
            self,
            chips=tuple([self.chips[row] for row in rows.tolist()]),
            labels=self.labels[rows],
            groups=self.groups[rows],
            test=self.test[rows],
            origins=None if self.origins is None else self.origins[rows],
            picked=None if self.picked is None else self.picked[rows],
        )

    @cached_property
    def targets(self) -> np.ndarray:
        """The labels as an (n, classes of the legend) mask."""
        return self.labels if self.legend.several else one_hot(self.labels, len(self.legend.names))


def assemble(
    labelled: LabelledChips, classes: Classes | None, findings: Findings
) -> tuple[Samples, Samples | None]:
    """The samples, and the user's own test set if there is one.

    To score a model, give its `classes`. The samples then have the model's classes, followed by any
    that only the labels have. Labels of a single class get the classes of `Classes.against_rest`,
    and no background yet.
    """
    legend = labelled.legend
    if classes is not None:
        _check_label_kind(legend, classes, on_raster=labelled.origins is not None)
        rows = np.ones(len(labelled.chips), bool)
        _count_picked(labelled, rows, findings)
        return _test_samples(labelled, rows, classes, legend.indices_in(classes), findings), None

    training = ~labelled.test
    if labelled.test.any() and training.any():
        training &= ~_leaks_of_test(labelled, findings)
    present = np.flatnonzero(labelled.targets[training].any(axis=0))
    used = labelled.targets[training | labelled.test].any(axis=0)
    # If other classes were labelled and then dropped, the user did not mean to map just one.
    is_one_class = len(present) == 1 and used.all() and not legend.several
    if len(present) < 2 and not is_one_class:
        found = f"only the class '{legend.names[present[0]]}'" if len(present) else "no labels"
        raise InputError(
            f"{legend.source} gives {found} to train on. Label at least two classes."
            f"{_describe_dropped(findings)}"
        )
    indices = np.full(len(legend.names), NO_LABEL)
    indices[present] = np.arange(len(present))
    if lost := [name for name, found in zip(legend.names, used, strict=True) if not found]:
        findings.notices.append(warning(f"Left out, with nothing to train on: {listing(lost)}."))
    classes = legend.classes(present)
    if is_one_class:
        classes = classes.against_rest()
        findings.notices.append(_describe_one_class(legend.source, classes))
    samples = _make_samples(labelled, classes, indices)
    if not is_one_class and not samples.take(training).learnable:
        raise InputError(
            f"{legend.source} gives every chip the same labels. Add chips that lack some of them."
        )
    _count_picked(labelled, training | labelled.test, findings)
    if not labelled.test.any():
        return samples.take(training), None
    test = _test_samples(labelled, labelled.test, samples.classes, indices, findings)
    return samples.take(training), test


def _describe_one_class(source: str, classes: Classes) -> str:
    return (
        f"{source} gives one class to train on, '{classes.names[0]}'. It is mapped against all "
        f"else ('{classes.names[1]}') by comparing it with unlabelled data, so precision cannot be "
        "measured. If there should be more classes, check --class-field."
    )


def _count_picked(labelled: LabelledChips, used: np.ndarray, findings: Findings) -> None:
    findings.queue_picked = 0 if labelled.picked is None else int(labelled.picked[used].sum())


def _check_label_kind(legend: Legend, classes: Classes, on_raster: bool) -> None:
    """Refuse one label per chip for a model of several, and the reverse. A chip's one label does
    not say that other classes are absent, and several labels do not name one class."""
    if classes.several and not legend.several:
        remedy = (
            "Give polygons and add --min-cover."
            if on_raster
            else "Give a table with a 0/1 column per label, or add --label-separator."
        )
        raise InputError(
            f"The model gives a chip several labels, and {legend.source} gives it one. {remedy}"
        )
    if legend.several and not classes.several:
        raise InputError(
            f"The model gives a chip one label, and {legend.source} gives it several. Give data "
            "with one label per chip, or train a model on this kind."
        )


def _make_samples(labelled: LabelledChips, classes: Classes, indices: np.ndarray) -> Samples:
    """All chips as `Samples`. `indices` has each legend class's index in `classes`, or NO_LABEL."""
    shares = None
    if labelled.amounts is not None:
        amounts = np.bincount(indices[indices >= 0], labelled.amounts[indices >= 0], len(classes))
        shares = amounts / amounts.sum()
    targets = np.zeros((len(labelled.chips), len(classes)), bool)
    rows, labels = np.nonzero(labelled.targets & (indices >= 0))
    targets[rows, indices[labels]] = True
    return Samples(
        labelled.chips,
        targets,
        classes,
        labelled.imagery,
        labelled.groups,
        labelled.origins,
        shares,
        buffer=labelled.buffer,
        spatial_blocks=labelled.spatial_blocks,
    )


def _test_samples(
    labelled: LabelledChips,
    rows: np.ndarray,
    classes: Classes,
    indices: np.ndarray,
    findings: Findings,
) -> Samples:
    """The masked `rows` as samples to score a model of these `classes` on. `indices` has each
    legend class's index in `classes`, or NO_LABEL."""
    legend, found = labelled.legend, labelled.targets[rows].any(axis=0)
    sought = classes.names[:1] if classes.one_class else classes.names
    known = (indices != NO_LABEL) & (indices < len(sought))
    # With several labels, a chip that has none of the model's still says that it lacks them.
    if not rows.any() or not (known & (found | legend.several)).any():
        own = listing(compress(legend.names, found) if found.any() else legend.names)
        part = "The test part of " if labelled.test.any() else ""
        raise InputError(
            f"{part}{legend.source} has no usable label of the classes {listing(sought)}. "
            f"Its own are: {own or 'none'}. Rename them, or check --class-field."
            f"{_describe_dropped(findings)}"
        )
    if classes.one_class:
        return _against_rest(labelled, rows, classes, indices, findings)
    unknown = np.flatnonzero(found & (indices == NO_LABEL))
    check_class_count(f"{legend.source}, with the model's classes,", len(classes) + len(unknown))
    indices = indices.copy()
    indices[unknown] = len(classes) + np.arange(len(unknown))
    codes = {legend.names[at]: legend.codes[at] if legend.codes else None for at in unknown}
    samples = _make_samples(labelled, extend(classes, codes), indices).take(rows)
    if codes:
        findings.notices.append(
            warning(describe_unknown(count_unknown(samples), samples.classes.names))
        )
    return samples


def _against_rest(
    labelled: LabelledChips,
    rows: np.ndarray,
    classes: Classes,
    indices: np.ndarray,
    findings: Findings,
) -> Samples:
    """Test samples for a model of one class. Labels of any other class are true negatives."""
    others = labelled.targets[rows].any(axis=0) & (indices != 0)
    if others.any():
        names = listing(compress(labelled.legend.names, others), 12)
        findings.notices.append(f"These labels count as '{classes.names[1]}': {names}.")
        classes = classes.model_copy(update={"one_class": False})
    return _make_samples(labelled, classes, np.where(indices == 0, 0, 1)).take(rows)


def _leaks_of_test(labelled: LabelledChips, findings: Findings) -> np.ndarray:
    """Mask of the rows outside the test set that duplicate, overlap or share a group with it."""
    every = np.arange(len(labelled.legend.names))
    samples = _make_samples(labelled, labelled.legend.classes(every), every)
    leaks = np.isin(labelled.groups, labelled.groups[labelled.test]) & ~labelled.test
    leaks[~labelled.test] |= leaking(samples.take(~labelled.test), samples.take(labelled.test))
    if leaks.any():
        labelled.legend.count_dropped(
            findings, "too close to a test sample", labelled.labels[leaks]
        )
        findings.notices.append(
            "Samples that duplicate, overlap or share a group with a test sample are not trained "
            f"on ({leaks.sum():,})."
        )
    return leaks


def _describe_dropped(findings: Findings) -> str:
    reasons = [f"{sum(counts.values()):,} ({why})" for why, counts in findings.dropped.items()]
    return f" Labels dropped: {', '.join(reasons)}." if reasons else ""
