"""Tables that list images: `path`, and then labels, `group` and `split` if they have them."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from pathlib import Path

from rarescene.datasets.images.annotations import agreed_choices
from rarescene.datasets.images.image_names import ImageNames
from rarescene.datasets.labels.fields import groups_and_splits, queue_picked, read_attributes
from rarescene.datasets.labels.label_sets import (
    LabelSet,
    flag_columns,
    note_separator,
    read_flags,
    split_cells,
)
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io import headings
from rarescene.io.archives.paths import on_disk
from rarescene.io.findings import Findings
from rarescene.io.images.listing import images_under
from rarescene.io.label_studio import Export, is_export, read_export
from rarescene.io.memory.stand_ins import folder_of
from rarescene.io.options import DataOptions
from rarescene.io.tables import Layout, TextTable, read_table
from rarescene.notices import warning

_LAYOUT = Layout(
    headings.PATH + headings.ANNOTATIONS,
    "a column called path, file, filename or image (or date, for a time series)",
)
_LONGEST_NAME = 255  # of a file; asking the system about a longer one is an error


@dataclass(frozen=True, order=True, slots=True)
class ImageEntry:
    """An image file, with the label, group and split that its folder or table row gives it."""

    path: Path
    label: str
    code: str = ""
    group: str = ""
    split: str = ""
    labels: LabelSet | None = None  # in place of `label`, where an image may have several
    picked: bool = field(default=False, compare=False)  # the labelling app's model chose the image


def listed_paths(path: Path) -> list[Path]:
    """The files that a table names, in its order."""
    table = _read(path, None)
    files = _locate(path, table, [name for name in _image_names(path, table) if name])
    return list(dict.fromkeys(files)) if isinstance(table, Export) else files


def lists_images(path: Path, sheet: str | None) -> bool:
    """Whether a table lists images. A table with coordinates holds points, even if it names a photo
    for each."""
    try:
        columns = read_table(path, _LAYOUT, sheet).columns
    except InputError as error:
        if isinstance(error.__cause__, UnicodeError):  # it cannot be read as points either
            raise
        return False
    return not headings.find(columns, headings.LONGITUDE + headings.EASTING)


def read_image_list(path: Path, options: DataOptions, findings: Findings) -> list[ImageEntry]:
    """The images that a table lists, with their labels, groups and splits."""
    table, names = named_rows(path, options.get("layer"), findings)
    files = _locate(path, table, names)
    named = zip(names, files, strict=True)
    if found := [file for name, file in named if file != _beside(path, name)]:
        findings.notices.append(
            f"{path} gives names and not paths, so its images were looked for in its folder and "
            f"below. The first is {found[0].relative_to(folder_of(path)).as_posix()}."
        )
    return table_entries(path, table, files, options, findings)


def read_unlabelled_list(
    path: Path, findings: Findings, sheet: str | None = None
) -> list[ImageEntry]:
    """The images that a table lists, with their groups and splits and without labels."""
    table, names = named_rows(path, sheet, findings)
    rows = zip(
        _locate(path, table, names), *groups_and_splits(table.columns, len(names)), strict=True
    )
    entries = [ImageEntry(file, "", "", group, split) for file, group, split in rows]
    return list(dict.fromkeys(entries)) if isinstance(table, Export) else entries


def read_list_among(
    path: Path, images: Iterable[Path], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """Read a table as `read_image_list` does, but first look for its names among these images."""
    table, names = named_rows(path, options.get("layer"), findings)
    found = find_named(ImageNames(images), path, table, names)
    files = [
        file or on_disk(folder_of(path) / name) for file, name in zip(found, names, strict=True)
    ]
    return table_entries(
        path, table, files if any(found) else _locate(path, table, names), options, findings
    )


def find_named(
    known: ImageNames, path: Path, table: TextTable, names: Sequence[str]
) -> list[Path | None]:
    """The known image that each of a table's names stands for, or None."""
    if isinstance(table, Export):
        return known.find_served(names, path)
    return [known.find(name, path) for name in names]


def _read(path: Path, sheet: str | None) -> TextTable:
    table = read_table(path, _LAYOUT, sheet)
    if is_export(table):
        return read_export(path, table)
    if not headings.find(table.columns, headings.PATH):
        raise InputError(f"{path} needs {_LAYOUT.description}. It has: {listing(table.columns)}.")
    return table


def named_rows(path: Path, sheet: str | None, findings: Findings) -> tuple[TextTable, list[str]]:
    """Read a table without the rows that name no image. Also return each row's image name."""
    table = _read(path, sheet)
    names = _image_names(path, table)
    if pathless := [row for row, name in zip(table.rows, names, strict=True) if not name]:
        findings.notices.append(
            warning(
                f"{path}: rows without a path were passed over ({len(pathless):,}, "
                f"starting at row {pathless[0]})."
            )
        )
    if not any(names):
        raise InputError(f"{path} names no image. Fill in its column of paths.")
    columns = {heading: list(compress(cells, names)) for heading, cells in table.columns.items()}
    rows = list(compress(table.rows, names))
    if isinstance(table, Export):
        table = replace(table, annotated=list(compress(table.annotated, names)))
    return replace(table, columns=columns, rows=rows), list(filter(None, names))


def table_entries(
    path: Path, table: TextTable, files: Sequence[Path], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """The entries of a table whose rows stand for these `files`."""
    if isinstance(table, Export):
        return _export_entries(path, table, files, options, findings)
    source, named, separator = str(path), options.get("class_field"), options.get("label_separator")
    if separator is None and (flags := flag_columns(table.columns, named)):
        sets = read_flags(source, table, flags, findings)
    else:
        attributes = read_attributes(source, table.columns, named, findings)
        if separator is None:
            note_separator(source, attributes.labels, findings)
            rows = zip(
                files,
                attributes.labels,
                attributes.codes,
                attributes.groups,
                attributes.splits,
                strict=True,
            )
            return [
                ImageEntry(*row, picked=own)
                for row, own in zip(rows, attributes.picked, strict=True)
            ]
        sets = split_cells(
            source, _join_cells_by_file(files, attributes.labels, separator), separator, findings
        )
    groups, splits = groups_and_splits(table.columns, len(files))
    rest = zip(groups, splits, sets, queue_picked(table.columns, len(files)), strict=True)
    entries = (ImageEntry(file, "", "", *own) for file, own in zip(files, rest, strict=True))
    return list(dict.fromkeys(entries))


def _export_entries(
    path: Path, export: Export, files: Sequence[Path], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """An entry for each image, however many annotations it has."""
    choices, several = agreed_choices(str(path), export, files, options, findings)
    entries = {}
    groups, splits = groups_and_splits(export.columns, len(files))
    for file, group, split in zip(files, groups, splits, strict=True):
        entry = ImageEntry(file, "", "", group, split)
        if (own := choices.get(file)) is not None:
            entry = (
                replace(entry, labels=LabelSet(own)) if several else replace(entry, label=own[0])
            )
        entries[file] = entry
    return list(entries.values())


def _join_cells_by_file(files: Sequence[Path], cells: Sequence[str], separator: str) -> list[str]:
    """Each row's cell, joined with those of the other rows for the same image."""
    by_file = defaultdict(list)
    for file, cell in zip(files, cells, strict=True):
        by_file[file].append(cell)
    joined = {file: separator.join(own) for file, own in by_file.items()}
    return [joined[file] for file in files]


def _image_names(path: Path, table: TextTable) -> list[str]:
    """Each row's image name, with forward slashes: paths may have been written on Windows."""
    heading = headings.find(table.columns, headings.PATH)
    assert heading, "the table was refused without it"
    for row, cell in zip(table.rows, table.columns[heading], strict=True):
        parts = cell.replace("\\", "/").split("/")
        if "\n" in cell or max(map(len, parts)) > _LONGEST_NAME:
            raise InputError(f"{path}, row {row}: {cell[:60]!r} is not a path. Check its quotes.")
    return [cell.replace("\\", "/") for cell in table.columns[heading]]


def _beside(path: Path, name: str) -> Path:
    """The file of this name, relative to a table. macOS and Windows store accents differently."""
    file = on_disk(folder_of(path) / name)
    if name.isascii() or file.exists():
        return file
    others = (
        on_disk(folder_of(path) / unicodedata.normalize(form, name)) for form in ("NFKC", "NFD")
    )
    return next(filter(Path.exists, others), file)


def _locate(path: Path, table: TextTable, names: Sequence[str]) -> list[Path]:
    """The files that names stand for, relative to the table at `path`. If all are bare names and
    none exists there, or they are a server's, they are looked for in the folders below."""
    files = [_beside(path, name) for name in names]
    bare = not any("/" in name for name in names) and not any(file.is_file() for file in files)
    if not bare and not isinstance(table, Export):
        return files
    found = find_named(ImageNames(images_under(folder_of(path))), path, table, names)
    return [own or file for own, file in zip(found, files, strict=True)]
