"""Matching images to the names that tables give them, which may lack folder and ending."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePath

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.archives.paths import on_disk
from rarescene.io.images.reader import IMAGE_SUFFIXES

_PathEnd = tuple[str, ...]  # the last parts of a path, without the ending


class ImageNames:
    """An index of images, by their paths and by the last parts of their paths."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_file = {image.resolve(): image for image in images}
        self._by_length: dict[int, dict[_PathEnd, list[Path]]] = {}

    def find(self, written: str, table: Path) -> Path | None:
        """The image that a cell of the table names, or None if it is not in the index."""
        if (exact := on_disk(table.parent / written)).is_file():
            return self._by_file.get(exact.resolve())
        name = PurePath(written)
        has_ending = name.suffix.lower() in IMAGE_SUFFIXES
        end = _folded_parts(name.with_suffix("") if has_ending else name)
        found = self._by_path_end(len(end)).get(end, [])
        if has_ending:
            found = [each for each in found if each.suffix.lower() == name.suffix.lower()] or found
        if len(found) > 1:
            raise InputError(
                f"{table}: '{written}' could be any of {listing(found, 3)}. Write its path, "
                "relative to the table's folder."
            )
        return found[0] if found else None

    def _by_path_end(self, length: int) -> dict[_PathEnd, list[Path]]:
        if length not in self._by_length:
            ends = self._by_length[length] = defaultdict(list)
            for image in self._by_file.values():
                ends[_folded_parts(image.absolute().with_suffix(""))[-length:]].append(image)
        return self._by_length[length]


def _folded_parts(path: PurePath) -> _PathEnd:
    return tuple(unicodedata.normalize("NFC", part).casefold() for part in path.parts)
