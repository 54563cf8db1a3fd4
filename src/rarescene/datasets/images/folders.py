"""Finding image files, and the class and split that their folders stand for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from rarescene.classes import fold_name
from rarescene.datasets.images.image_lists import ImageEntry, listed_paths, lists_images
from rarescene.datasets.labels.user_split import PARTS
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.archives.paths import folder_name
from rarescene.io.findings import Findings
from rarescene.io.images.decoding import PHOTO_SUFFIXES
from rarescene.io.images.listing import is_image, walk
from rarescene.io.images.passed_over import passed_over
from rarescene.io.images.reader import IMAGE_SUFFIXES
from rarescene.io.products.finding import stands_for_product
from rarescene.io.tables import is_table
from rarescene.limits import MAX_LABEL_FEATURES
from rarescene.notices import unmarked
from rarescene.outputs import PathLike

# How `augment` names its files, so that a chip and its copies stay in one fold without the table.
_EXPORTED = re.compile(r"(group-\d{6,})_(?:original|copy)-\d{7,}")


def list_images(inputs: Sequence[PathLike]) -> Iterator[Path]:
    """The images among some files, under some folders, and listed in some tables."""
    for path in map(Path, inputs):
        if path.is_dir():
            yield from filter(is_image, walk(path))
        elif is_table(path):
            yield from listed_paths(path)
        elif stands_for_product(path):
            raise InputError(
                f"{path} is a satellite product, which is mapped and not labelled as one image. "
                "Write a .tif or .gpkg or, to explain a place in it, give --at."
            )
        elif path.exists():
            yield path
        else:
            raise InputError(f"{path} does not exist. Check the path.")


def files_passed_over(inputs: Sequence[PathLike]) -> list[str]:
    """Notices that count the files in folders that `list_images` leaves out."""
    return [each for path in map(Path, inputs) if path.is_dir() for each in passed_over(path)]


def no_images_error(inputs: Sequence[PathLike]) -> InputError:
    """The error for inputs without any image, which says what they hold instead."""
    found = " ".join(map(unmarked, files_passed_over(inputs)))
    endings = f"These endings are read: {', '.join(sorted(IMAGE_SUFFIXES))}."
    holds = "holds" if len(inputs) == 1 else "hold"
    return InputError(
        f"{listing(inputs, 3)} {holds} no images. {found or 'Check the path.'} {endings}"
    )


def table_of_images(folder: Path, classes: Sequence[str]) -> Path | None:
    """The one table that lists a folder's images, if they all lie in one folder that is not named
    after one of a model's `classes`."""
    parents, tables = set(), []
    for path in walk(folder):
        if is_image(path):
            parents.add(path.parent)
            if len(parents) > 1:
                return None
        elif is_table(path):
            tables.append(path)
    if {fold_name(parent.name) for parent in parents} & set(map(fold_name, classes)):
        return None
    tables = [table for table in tables if lists_images(table, None)]
    return tables[0] if len(tables) == 1 else None


def read_folders(folders: Sequence[Path], findings: Findings) -> list[ImageEntry]:
    """The images in a folder per class, which may lie in train, val and test folders."""
    entries = []
    for folder in folders:
        names_of, own = _folder_names(folder, findings), folder_name(folder)
        # As from `data/*`: each folder is itself a class or a split.
        if len(folders) > 1 and (_is_split(own) or max(map(len, names_of.values())) == 0):
            names_of = {path: (own, *names) for path, names in names_of.items()}
        elif not any(names_of.values()):
            raise _no_classes_error(folder, next(iter(names_of)))
        entries += _label_by_folders(folder, names_of)
    return [_with_group(entry) for entry in entries]


def read_unlabelled_folder(folder: Path, findings: Findings) -> list[ImageEntry]:
    """The images under a folder, with their split if it has train, val and test folders."""
    names_of = _folder_names(folder, findings)
    tops = {names[0] if names else "" for names in names_of.values()}
    while len(tops) == 1 and tops != {""} and not any(map(_is_split, tops)):  # a wrapper
        names_of = {path: names[1:] for path, names in names_of.items()}
        tops = {names[0] if names else "" for names in names_of.values()}
    has_splits = all(map(_is_split, tops))
    return [
        _with_group(ImageEntry(path, "", split=names[0] if has_splits else ""))
        for path, names in names_of.items()
    ]


def _no_classes_error(folder: Path, first: Path) -> InputError:
    advice = (
        "Put them in a folder per class, or list them in a table with the columns path and label."
    )
    if first.suffix.lower() not in PHOTO_SUFFIXES:
        advice += " If they are the bands or tiles of a raster, add --labels FILE instead."
    return InputError(f"{folder} holds images but no folders. {advice}")


def _with_group(entry: ImageEntry) -> ImageEntry:
    """The entry with the group in its file name, if `augment` wrote the image."""
    exported = _EXPORTED.match(entry.path.stem)
    return replace(entry, group=exported[1]) if exported else entry


def _folder_names(folder: Path, findings: Findings) -> dict[Path, tuple[str, ...]]:
    """Map each image under a folder to the names of the subfolders that lead to it."""
    names_of = {}
    for path in filter(is_image, walk(folder)):
        names_of[path] = path.relative_to(folder).parts[:-1]
        if len(names_of) > MAX_LABEL_FEATURES:
            raise InputError(f"{folder} has more than {MAX_LABEL_FEATURES:,} images. Use a sample.")
    if not names_of:
        raise no_images_error([folder])
    findings.notices += passed_over(folder)
    tops = {names[:1] for names in names_of.values()}
    if folder_name(folder) != folder.absolute().name and tops == {(folder_name(folder),)}:
        return {path: names[1:] for path, names in names_of.items()}  # photos.zip/photos/...
    return names_of


def _label_by_folders(folder: Path, names_of: dict[Path, tuple[str, ...]]) -> list[ImageEntry]:
    """The images, with the class and the split that their subfolders stand for."""
    tops = {names[0] for names in names_of.values() if names}
    parents = {names[0] for names in names_of.values() if len(names) > 1}
    # A folder called `train` that holds images is a class: the kind that runs on rails.
    if any(map(_is_split, parents)) or (len(tops) > 1 and all(map(_is_split, tops))):
        if others := sorted(top for top in tops if not _is_split(top)):
            raise InputError(
                f"{folder} holds {listing(others)} beside {listing(sorted(tops - set(others)))}, "
                "so it is neither a split nor a folder per class. Name the folders to use."
            )
        return [
            ImageEntry(path, names[1] if len(names) > 1 else "", split=names[0] if names else "")
            for path, names in names_of.items()
        ]
    below = {names[1:] for names in names_of.values() if len(names) > 1}
    if len(tops) == 1 and len(below) > 1:  # the wrapper that unpacking an archive leaves
        return _label_by_folders(folder, {path: names[1:] for path, names in names_of.items()})
    return [ImageEntry(path, names[0] if names else "") for path, names in names_of.items()]


def _is_split(name: str) -> bool:
    return fold_name(name) in PARTS
