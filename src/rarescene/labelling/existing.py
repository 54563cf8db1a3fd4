"""The labels, codes, groups and splits that the user brings, as records for the output."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from rarescene.data.dataset import Findings
from rarescene.data.folders import list_images, read_folders, read_unlabelled_folder
from rarescene.data.image_lists import read_list_among, read_unlabelled_list
from rarescene.data.legend import NO_LABEL, Legend, make_legend
from rarescene.data.load import is_label_raster
from rarescene.data.options import DataOptions
from rarescene.data.raster import Raster
from rarescene.data.scene import Scene
from rarescene.data.tables import TABLE_SUFFIXES
from rarescene.data.vector_samples import draft_vectors
from rarescene.data.vectors import Layer, read_layer
from rarescene.data.walking import images_under
from rarescene.errors import InputError
from rarescene.labelling.codes import Codes
from rarescene.labelling.pool import Pixel
from rarescene.labelling.store import Notes, Record, Store, write_notes
from rarescene.labelling.table import LabelTable
from rarescene.outputs import PathLike
from rarescene.progress import log


def of_images(
    path: Path, data: Sequence[PathLike], options: DataOptions, table: LabelTable
) -> dict[str, Record]:
    """From a table, or a folder per class."""
    findings = Findings()
    if path.is_dir():
        entries = read_folders([path], findings)
    else:
        entries = read_list_among(path, list_images(data), options, findings)
    if any(entry.labels is not None for entry in entries):
        raise InputError(
            f"{path} gives an image several labels, and the app gives it one. Name a column of "
            "single labels with --class-field."
        )
    if not any(entry.label and entry.path.exists() for entry in entries):
        raise InputError(
            f"{path} labels no image that exists. Fill in its label column, and write the paths "
            "relative to the table's folder."
        )
    legend, labels = make_legend(
        str(path), [entry.label for entry in entries], [entry.code for entry in entries], findings
    )
    _tell(findings)
    places = [table.place_of(entry.path.absolute()) for entry in entries]
    records = [
        _record(legend, label, entry.group, entry.split)
        for entry, label in zip(entries, labels, strict=True)
    ]
    return _agreed(path, places, records)


def groups_and_splits(data: Sequence[PathLike], table: LabelTable) -> dict[str, Record]:
    """What the folders or tables of the images to label say of them, other than a class."""
    entries = []
    for path in map(Path, data):
        if path.is_dir() and any(images_under(path)):
            entries += read_unlabelled_folder(path, Findings())
        elif path.suffix.lower() in TABLE_SUFFIXES:
            entries += read_unlabelled_list(path, Findings())
    return {
        table.place_of(entry.path.absolute()): Record("", entry.group, entry.split)
        for entry in entries
        if entry.group or entry.split
    }


def read_features(path: Path, options: DataOptions, raster: Raster) -> Layer:
    """Points, lines or polygons."""
    if is_label_raster(str(path)):
        raise InputError(
            f"{path} is a raster, and the app starts only from points, lines or polygons. Give it "
            "to `train` as it is, or turn it into polygons."
        )
    findings = Findings()
    layer = read_layer(path, options.get("layer"), raster.crs, findings)
    _tell(findings)
    return layer


def on_raster(layer: Layer, options: DataOptions, scene: Scene) -> dict[Pixel, Record]:
    """A point for each chip that `train` would take. Those of one polygon stay one group."""
    findings, path = Findings(), Path(layer.source)
    draft = draft_vectors(layer, options.get("class_field"), scene, findings)
    _tell(findings)
    assert draft.origins is not None
    pixels = draft.origins + (scene.imagery.chip_size - 1) // 2
    shared = np.bincount(draft.groups)[draft.groups] > 1
    records = [
        _record(
            draft.legend,
            draft.labels[row],
            group=f"{path.stem} {draft.groups[row]}" if shared[row] else "",
            split="test" if draft.test[row] else "",
        )
        for row in range(len(pixels))
    ]
    return _agreed(path, [(row, column) for row, column in pixels.tolist()], records)


def unless_taken(path: Path | None, notes: Notes) -> Path | None:
    """None if an earlier run has taken the file's labels: the user may have corrected them."""
    if path and _fingerprint(path) in notes.imported:
        log.info(f"The labels of {path} were taken in an earlier run, and are not taken again.")
        return None
    return path


def fill(store: Store, records: Mapping[Any, Record]) -> None:
    """Add what the output does not say yet, and a code where a label lacks one."""
    present = store.read()
    codes = Codes(present.values(), records.values())
    changes = {}
    for place in {**present, **records}:
        old, new = (each.get(place, Record("")) for each in (present, records))
        full = Record(old.label or new.label, old.group or new.group, old.split or new.split)
        # A code that disagrees with its label is the user's to settle.
        full = replace(full, class_code=old.class_code) if old.class_code else codes.coded(full)
        if full != old:
            changes[place] = full
    if changes:
        store.write(changes)


def note_taken(path: Path | None, output: Path, notes: Notes) -> None:
    """For `unless_taken`."""
    if path:
        notes.imported.append(_fingerprint(path))
        write_notes(output, notes)


def _record(legend: Legend, label: int, group: str, split: str) -> Record:
    if label == NO_LABEL:
        return Record("", group, split)
    code = str(legend.codes[label]) if legend.codes else ""
    return Record(legend.names[label], group, split, code)


def _fingerprint(path: Path) -> str:
    """The same after a move, and different for a namesake."""
    if not path.is_file():
        return path.name
    with path.open("rb") as file:
        return f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def _agreed(path: Path, places: list[Any], records: list[Record]) -> dict[Any, Record]:
    """A place that has two different labels gets neither, so the user will be asked about it."""
    found: dict[Any, Record] = {}
    labels = defaultdict(set)
    for place, record in zip(places, records, strict=True):
        if record.label:
            labels[place].add(record.label)
        if record.label or place not in found:
            found[place] = record
    if disputed := [place for place, names in labels.items() if len(names) > 1]:
        log.warning(f"{path}: {len(disputed):,} chips have two different labels, and get neither.")
    return found | {place: replace(found[place], label="", class_code="") for place in disputed}


def _tell(findings: Findings) -> None:
    for notice in findings.notices:
        log.info(notice)
    for reason, counts in findings.dropped.items():
        log.warning(f"Labels left out ({reason}): {sum(counts.values()):,}.")
