"""Tables given as --labels, which label the images of some folders or other tables."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rarescene.datasets.images.image_lists import ImageEntry, find_named, named_rows, table_entries
from rarescene.datasets.images.image_names import ImageNames
from rarescene.datasets.labels.fields import has_field, option_per_file
from rarescene.datasets.labels.label_sets import LabelSet
from rarescene.datasets.labels.legend import label_key
from rarescene.datasets.labels.merged_classes import FileLabels, join_classes
from rarescene.errors import InputError
from rarescene.formatting import count, listing
from rarescene.io.archives.paths import on_disk
from rarescene.io.findings import Findings
from rarescene.io.memory.stand_ins import folder_of
from rarescene.io.options import DataOptions, distinct_label_files
from rarescene.io.tables import TextTable, sheet_names
from rarescene.notices import warning


def label_images(
    images: Sequence[ImageEntry], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """The images, with the labels that the tables in `options["labels"]` give them.

    The tables also give a group and a split to an image that has none. An image that no table names
    has no label.
    """
    rows_of = defaultdict(list)
    for entry in read_label_tables([image.path for image in images], options, findings):
        rows_of[entry.path.resolve()].append(entry)
    return [
        replace(entry, group=image.group or entry.group, split=image.split or entry.split)
        for image in images
        for entry in rows_of[image.path.resolve()] or [ImageEntry(image.path, "")]
    ]


def read_label_tables(
    images: Sequence[Path], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """The rows of all label tables, with their names matched to these images where possible."""
    sheet_of = label_sheets(options, findings)
    paths, known = list(sheet_of), ImageNames(images)
    read = [named_rows(path, sheet, findings) for path, sheet in sheet_of.items()]
    tables = {str(path): table for path, (table, _) in zip(paths, read, strict=True)}
    fields = option_per_file(options.get("class_field"), tables, _has_fields, findings)
    lists = {}
    for path, (table, names), field in zip(paths, read, fields, strict=True):
        files = find_named(known, path, table, names)
        if not any(files):
            raise InputError(
                f"{path} names none of the images: it starts with '{names[0]}', and they start "
                f"with {images[0].name}. Check that the table belongs to these images."
            )
        _warn_of_missing(path, names, files, findings)
        # Other rows are read too: what the columns mean must not depend on the images chosen.
        every = [file or path / name for file, name in zip(files, names, strict=True)]
        lists[path] = table_entries(path, table, every, options | {"class_field": field}, findings)
    return _join_tables(lists, findings) if len(lists) > 1 else lists[paths[0]]


def _warn_of_missing(
    path: Path, names: Sequence[str], files: Sequence[Path | None], findings: Findings
) -> None:
    """Count the images that a table names and that are not found. Those that exist elsewhere were
    left out on purpose."""
    unmatched = dict.fromkeys(name for name, file in zip(names, files, strict=True) if not file)
    if missing := [name for name in unmatched if not on_disk(folder_of(path) / name).is_file()]:
        findings.notices.append(
            warning(
                f"{path} names {count(len(missing), 'image')} that the data lack, so those labels "
                f"are not used: {listing(missing, 3)}."
            )
        )


def label_sheets(options: DataOptions, findings: Findings) -> dict[Path, str | None]:
    """Map each label table to the sheet to read from it, or to None if --layer does not apply."""
    paths = {source: Path(source) for source in distinct_label_files(options)}
    sheets = option_per_file(options.get("layer"), paths, _has_sheet, findings)
    return dict(zip(paths.values(), sheets, strict=True))


def _has_sheet(path: Path, name: str) -> bool:
    return name in sheet_names(path)


def _has_fields(table: TextTable, names: str) -> bool:
    return any(has_field(table.columns, name) for name in (names, *names.split(",")))


def _join_tables(lists: dict[Path, list[ImageEntry]], findings: Findings) -> list[ImageEntry]:
    """The rows of all tables, with one set of classes. A row that repeats a row of an earlier table
    counts once."""
    files = [
        FileLabels(str(path), [entry.label for entry in own], [entry.code for entry in own])
        for path, own in lists.items()
    ]
    classes = zip(*join_classes(files, findings), strict=True)
    by_image: defaultdict[Path, list[tuple[Path, ImageEntry]]] = defaultdict(list)
    for path, own in lists.items():
        for entry, (label, code) in zip(own, classes, strict=False):
            entry, rows = replace(entry, label=label, code=code), by_image[entry.path.resolve()]
            for place, (table, earlier) in enumerate(rows):
                if table != path and (merged := _merge_rows(earlier, entry)):
                    rows[place] = (table, merged)
                    break
            else:
                rows.append((path, entry))
    entries = [entry for rows in by_image.values() for _, entry in rows]
    if repeats := sum(map(len, lists.values())) - len(entries):
        findings.notices.append(f"Rows that repeat another table's count once ({repeats:,}).")
    return entries


def _merge_rows(first: ImageEntry, second: ImageEntry) -> ImageEntry | None:
    """Merge two rows for one image, each filling the other's blanks. None if they disagree."""
    cells = [(first.label, second.label), (first.group, second.group), (first.split, second.split)]
    if any(ours and theirs and label_key(ours) != label_key(theirs) for ours, theirs in cells):
        return None
    labels = first.labels or second.labels
    if first.labels and second.labels:
        ours, theirs = (
            {label_key(name): name for name in entry.present}
            for entry in (first.labels, second.labels)
        )
        if not first.labels.columns and not second.labels.columns:  # as rows of one table are
            labels = LabelSet(tuple((theirs | ours).values()))
        elif ours.keys() != theirs.keys():
            return None
    label, group, split = (ours or theirs for ours, theirs in cells)
    picked = all(entry.picked for entry in (first, second) if entry.label or entry.labels)
    return ImageEntry(first.path, label, first.code or second.code, group, split, labels, picked)
