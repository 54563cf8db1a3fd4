"""Exporting the augmented chips that a recipe would train on, as a folder per class."""

import itertools
import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from scipy.cluster.hierarchy import DisjointSet

from rarescene.augmentation.class_aware import imbalance_ratio
from rarescene.classes import Classes
from rarescene.datasets.dataset import Dataset
from rarescene.datasets.labels.legend import label_key
from rarescene.errors import InputError, RecipeError
from rarescene.exhibits import Gallery
from rarescene.io.images.chip_files import write_chip
from rarescene.method import Context
from rarescene.model_selection.grouping import connected_groups
from rarescene.model_selection.hold_out import hold_out
from rarescene.model_selection.overlap import overlapping
from rarescene.progress import progress
from rarescene.recipe.files import load_recipe
from rarescene.recipe.schema import Recipe
from rarescene.report.pictures import contact_sheet
from rarescene.samples import Samples
from rarescene.spreadsheets import csv_rows

_TABLE, _SHEET = "labels.csv", "before-and-after.png"
_TEST_SHARE = 0.2
_MOST_CLASSES_SHOWN = 100
_LONGEST_NAME = 50  # characters of up to 4 bytes, where file systems allow 255 bytes
_UNSAFE = re.compile(r'[<>:"/\\|?*.@$\x00-\x1f]')
_RESERVED = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)  # by Windows


class AugmentationSummary(BaseModel):
    """The result of `augment`: the path of the table, and the class counts before and after."""

    table: Path
    before: dict[str, int]  # chips per class
    after: dict[str, int]
    imbalance_ratio_before: float
    imbalance_ratio_after: float
    notices: list[str]

    def lines(self) -> list[str]:
        """The summary as lines of text for the terminal."""
        width = max(map(len, ["Class", *self.before]))
        rows = [("Class", "Before", "After")]
        rows += [(name, f"{self.before[name]:,}", f"{self.after[name]:,}") for name in self.before]
        ratios = f"{self.imbalance_ratio_before:.2f} before, {self.imbalance_ratio_after:.2f} after"
        return [
            *(f"{name:<{width}}  {before:>8}  {after:>8}" for name, before, after in rows),
            f"Imbalance ratio: {ratios}.",
            *self.notices,
            f"Table: {self.table}",
        ]


def augmentation_recipe(recipe: Recipe, target: int | None) -> Recipe:
    """The recipe with `target` copies per class. Refuses a recipe that cannot be exported."""
    stages = [stage for stage in ("generate", "augment") if recipe.does(stage)]
    if not stages and not recipe.does("views"):
        raise RecipeError(
            "This recipe does not augment. Use --recipe balanced-augment, or add "
            "--set augment=class-aware."
        )
    if recipe.does("search"):
        raise RecipeError("A search runs in `train`. Give the policy.yaml it writes as --recipe.")
    if target is None:
        return recipe
    return load_recipe(recipe, {f"{stage}.target": target for stage in stages or ["views"]})


def export_augmented_set(
    dataset: Dataset, recipe: Recipe, seed: int, folder: Path, final_folder: Path
) -> AugmentationSummary:
    """Write the chips, their copies, a table and a contact sheet to `folder`.

    The summary names the table in `final_folder`, to which the caller moves the finished folder.
    """
    samples, test, context = dataset.samples, None, Context(seed)
    if samples.imagery.season:
        raise InputError(
            "`augment` exports pictures, and this data is a time series. To train on altered "
            "copies of it, use `train --set augment=other-years`."
        )
    if recipe.does("generate"):
        samples, test = _training_and_test(dataset, seed)
        context.notices.append(
            f"Synthetic chips must not be tested on, so {len(test):,} real ones that the "
            "generator never saw are set aside as the test split."
        )
    elif dataset.test:
        context.notices.append("The data's own test split is neither augmented nor exported.")
    grown = recipe.grow(samples, context)
    groups = _independent_groups(samples)
    _write_set(grown, groups, test, folder)
    _write_contact_sheet(samples, context, folder / _SHEET)

    if groups.max() + 1 < len(set(samples.groups)):
        context.notices.append(
            f"Chips that overlap on the ground share a group, which leaves {groups.max() + 1:,}."
        )
    names = samples.classes.names
    return AugmentationSummary(
        table=final_folder / _TABLE,
        before=dict(zip(names, samples.counts.tolist(), strict=True)),
        after=dict(zip(names, grown.counts.tolist(), strict=True)),
        imbalance_ratio_before=imbalance_ratio(samples.counts),
        imbalance_ratio_after=imbalance_ratio(grown.counts),
        notices=context.notices,
    )


def _independent_groups(samples: Samples) -> np.ndarray:
    """Number the groups from 0, joining groups whose chips overlap on the ground. Exported chips
    have no position, so a later split could not find the overlaps."""
    if (origins := samples.origins) is None:
        return connected_groups(samples.groups.tolist())
    # Chips that start in one chip-sized cell all overlap, and reach only into the cells around.
    size = samples.imagery.chip_size
    cells = [(row, column) for row, column in (origins // size).tolist()]
    members: dict[tuple[int, int], list[int]] = {}
    for row, cell in enumerate(cells):
        members.setdefault(cell, []).append(row)
    linked = DisjointSet(members)
    for cell, (down, across) in itertools.product(members, [(0, 1), (1, -1), (1, 0), (1, 1)]):
        other = (cell[0] + down, cell[1] + across)
        if overlapping(origins[members[cell]], origins[members.get(other, [])], size).any():
            linked.merge(cell, other)
    return connected_groups(samples.groups.tolist(), [linked[cell] for cell in cells])


def _training_and_test(dataset: Dataset, seed: int) -> tuple[Samples, Samples]:
    """Split before generating. A generator learns from every chip it is given, so a later split
    would leak test chips into training."""
    if dataset.test:
        return dataset.samples, dataset.test
    training, held = hold_out(dataset.samples, _TEST_SHARE, seed)
    if not held.any():
        raise InputError("There are too few independent chips to set any aside from a generator.")
    return dataset.samples.take(training), dataset.samples.take(held)


def _write_set(grown: Samples, groups: np.ndarray, test: Samples | None, folder: Path) -> None:
    """Write the chips and their table. `groups` holds the groups of the original chips, which are
    the first rows of `grown`."""
    classes = (test or grown).classes  # a test split may have more
    folders = _folder_names(classes)
    codes = classes.codes if _has_own_codes(classes) else None
    parts = {"": (grown, groups)}
    if test:
        test_groups = _independent_groups(test) + groups.max() + 1
        parts = {"train": (grown, groups), "test": (test, test_groups)}
    header = ["path", "label", "group", "source"] + ["code"] * bool(codes) + ["split"] * bool(test)
    total = sum(len(samples) for samples, _ in parts.values())
    with csv_rows(folder / _TABLE, header) as write, progress("Writing chips", total) as done:
        for split, (samples, own) in parts.items():
            labels, group_of = samples.labels, dict(zip(samples.groups, own, strict=False))
            for row, pixels in enumerate(itertools.chain.from_iterable(samples.batches())):
                label, group = labels[row], f"group-{group_of[samples.groups[row]] + 1:06}"
                stem = f"{group}_{'original' if row < len(own) else 'copy'}-{row + 1:07}"
                (place := folder / split / folders[label]).mkdir(parents=True, exist_ok=True)
                path = write_chip(pixels, samples.imagery, place / stem).relative_to(folder)
                cells = [path.as_posix(), classes.names[label], group, samples.chips[row].name]
                write([*cells, *([codes[label]] if codes else []), *([split] if test else [])])
                done(1)


def _has_own_codes(classes: Classes) -> bool:
    """Whether the table needs a column of codes, because the names alone would get other codes."""
    if classes.names == tuple(map(str, classes.codes)):
        return False
    return classes != Classes.numbered(sorted(classes.names, key=label_key))


def _folder_names(classes: Classes) -> list[str]:
    """The class names, changed only as far as file systems require, and still distinct."""
    folders: dict[str, str] = {}
    for name in classes.names:
        safe = _UNSAFE.sub("_", name)[:_LONGEST_NAME].strip(" _") or "class"
        while label_key(safe) in folders or _RESERVED.fullmatch(safe):
            safe += f"_{len(folders) + 1}"
        folders[label_key(safe)] = safe
    return list(folders.values())


def _write_contact_sheet(samples: Samples, context: Context, path: Path) -> None:
    """Save the first gallery that a method made for the report, if there is one."""
    for exhibit in context.exhibits:
        if isinstance(exhibit, Gallery):
            rows = dict(itertools.islice(exhibit.rows.items(), _MOST_CLASSES_SHOWN))
            contact_sheet(rows, samples.imagery).save(path)
            return
