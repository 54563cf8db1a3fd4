"""Matching images to the names that tables give them, which may lack folder and ending."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from rarescene.data.images import IMAGE_SUFFIXES
from rarescene.data.legend import listing
from rarescene.errors import InputError


class ImageNames:
    """Some images, to be looked up by the end of their path."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: defaultdict[str, set[Path]] = defaultdict(set)
        for image in images:
            self._by_stem[_folded(image.stem)].add(image)

    def find(self, written: str, table: Path) -> Path | None:
        """The image that a cell of the table names, if it is among these."""
        name = PurePosixPath(written.replace("\\", "/"))
        has_ending = name.suffix.lower() in IMAGE_SUFFIXES
        found = sorted(self._by_stem.get(_folded(name.stem if has_ending else name.name), ()))
        if not found:
            return None
        exact = (table.parent / name).resolve()
        if exact.is_file():
            return next((image for image in found if image.resolve() == exact), None)
        folders = [_folded(part) for part in name.parts[:-1]]
        found = [image for image in found if _lies_in(image, folders)]
        if has_ending and len(found) > 1:
            found = [image for image in found if _folded(image.name) == _folded(name.name)] or found
        if len(found) > 1:
            raise InputError(
                f"{table}: '{written}' could be any of {listing(found, 3)}. Write its path, "
                "relative to the table's folder."
            )
        return found[0] if found else None


def _lies_in(image: Path, folders: list[str]) -> bool:
    own = [_folded(part) for part in image.absolute().parts[:-1]]
    return not folders or own[-len(folders) :] == folders


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
