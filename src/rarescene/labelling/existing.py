"""Labels that the user brings with --labels, as records for the output."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rarescene.data.dataset import Findings
from rarescene.data.folders import read_folders
from rarescene.data.image_lists import read_image_list
from rarescene.data.legend import identity
from rarescene.data.options import DataOptions
from rarescene.data.scene import Scene
from rarescene.data.vector_samples import draft_vectors
from rarescene.data.vectors import read_layer
from rarescene.errors import InputError
from rarescene.labelling.pool import Pixel
from rarescene.labelling.store import Notes, Record, Store, write_notes
from rarescene.labelling.table import LabelTable
from rarescene.progress import log


def of_images(path: Path, options: DataOptions, table: LabelTable) -> dict[str, Record]:
    """From a table, or a folder per class."""
    findings = Findings()
    if path.is_dir():
        entries = read_folders([path], findings)
    else:
        entries = read_image_list(path, options, findings)
    if any(entry.labels is not None for entry in entries):
        raise InputError(
            f"{path} gives an image several labels, and the app gives it one. Name a column of "
            "single labels with --class-field."
        )
    entries = [entry for entry in entries if entry.label]
    if not any(entry.path.exists() for entry in entries):
        raise InputError(
            f"{path} labels no image that exists. Fill in its label column, and write the paths "
            "relative to the table's folder."
        )
    _tell(findings)
    return _agreed(
        path,
        [table.place_of(entry.path.absolute()) for entry in entries],
        [Record(entry.label, entry.group, entry.split) for entry in entries],
    )


def on_raster(path: Path, options: DataOptions, scene: Scene) -> dict[Pixel, Record]:
    """A point for each chip that `train` would take. Those of one polygon stay one group."""
    findings = Findings()
    layer = read_layer(path, options.get("layer"), scene.raster.crs, findings)
    draft = draft_vectors(layer, options.get("class_field"), scene, findings)
    _tell(findings)
    assert draft.origins is not None
    pixels = draft.origins + (scene.imagery.chip_size - 1) // 2
    shared = np.bincount(draft.groups)[draft.groups] > 1
    records = [
        Record(
            draft.legend.names[draft.labels[row]],
            group=f"{path.stem} {draft.groups[row]}" if shared[row] else "",
            split="test" if draft.test[row] else "",
        )
        for row in range(len(pixels))
    ]
    return _agreed(path, [(row, column) for row, column in pixels.tolist()], records)


def unless_taken(
    path: Path | None, notes: Notes, read: Callable[[Path], Mapping[Any, Record]]
) -> Mapping[Any, Record]:
    """A file's labels, if no earlier run has taken them: the user may have corrected them since."""
    if path is None:
        return {}
    if _fingerprint(path) in notes.imported:
        log.info(f"The labels of {path} were taken in an earlier run, and are not taken again.")
        return {}
    return read(path)


def take(store: Store, records: Mapping[Any, Record], path: Path | None, notes: Notes) -> None:
    """Add labels at the places that have none."""
    if path and records:
        present = store.read()
        store.write({place: records[place] for place in records if place not in present})
        notes.imported.append(_fingerprint(path))
        write_notes(store.path, notes)


def _fingerprint(path: Path) -> str:
    """The same after a move, and different for a namesake."""
    if not path.is_file():
        return path.name
    with path.open("rb") as file:
        return f"{path.name} {hashlib.file_digest(file, 'sha256').hexdigest()[:16]}"


def _agreed(path: Path, places: list[Any], records: list[Record]) -> dict[Any, Record]:
    """Without the places that have two different labels, which the user will be asked about."""
    found = dict(zip(places, records, strict=True))
    disputed = {
        place
        for place, record in zip(places, records, strict=True)
        if identity(record.label) != identity(found[place].label)
    }
    if disputed:
        log.warning(f"{path}: {len(disputed):,} chips have two different labels, and get neither.")
    return {place: record for place, record in found.items() if place not in disputed}


def _tell(findings: Findings) -> None:
    for notice in findings.notices:
        log.info(notice)
    for reason, counts in findings.dropped.items():
        log.warning(f"Labels left out ({reason}): {sum(counts.values()):,}.")
