"""Matching images to the names that tables give them, which may lack folder and ending."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.io.archives.paths import on_disk
from rarescene.io.images.reader import IMAGE_SUFFIXES
from rarescene.io.memory.stand_ins import folder_of

_PathEnd = tuple[str, ...]  # the last parts of a path, without the ending
_UPLOAD_PREFIX = re.compile(r"^(?:[0-9a-f]{8}|[0-9a-f]{32})-")  # Label Studio adds it to a name


class ImageNames:
    """An index of images, by their paths and by the last parts of their paths."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_file = {image.resolve(): image for image in images}
        self._by_length: dict[int, dict[_PathEnd, list[Path]]] = {}

    def find(self, written: str, table: Path) -> Path | None:
        """The image that a cell of the table names, or None if it is not in the index."""
        if (exact := on_disk(folder_of(table) / written)).is_file():
            return self._by_file.get(exact.resolve())
        return _only(self._ending_in(PurePath(written)), written, table)

    def find_served(self, addresses: Sequence[str], table: Path) -> list[Path | None]:
        """The images that a server knew by these paths, whose first folders are the server's own.

        An image goes to the path that shares the most folders with it, so that `train/1.jpg` does
        not label `test/1.jpg`.
        """
        uploads: defaultdict[str, list[Path]] = defaultdict(list)
        for image in self._by_file.values():
            uploads[_as_uploaded(image.name)].append(image)
        claims: defaultdict[Path, list[tuple[int, str]]] = defaultdict(list)
        for address in dict.fromkeys(addresses):
            path = PurePath(address)
            ends = (PurePath(*path.parts[start:]) for start in range(len(path.parts)))
            shared, found = next(
                ((len(end.parts), own) for end in ends if (own := self._ending_in(end))),
                (0, uploads.get(_as_uploaded(_UPLOAD_PREFIX.sub("", path.name)), [])),
            )
            if match := _only(found, address, table):
                claims[match].append((shared, address))
        images: dict[str, Path] = {}
        for image, rivals in claims.items():
            most = max(rivals)[0]
            best = [address for shared, address in rivals if shared == most]
            if len({PurePath(address).parent for address in best}) > 1:
                raise InputError(
                    f"{table}: {image} could be any of {listing(best, 3)}. Keep the images in the "
                    "folders that they were annotated in."
                )
            images |= dict.fromkeys(best, image)
        return [images.get(address) for address in addresses]

    def _ending_in(self, name: PurePath) -> list[Path]:
        has_ending = name.suffix.lower() in IMAGE_SUFFIXES
        end = _folded_parts(name.with_suffix("") if has_ending else name)
        found = self._by_path_end(len(end)).get(end, [])
        if has_ending:
            found = [each for each in found if each.suffix.lower() == name.suffix.lower()] or found
        return found

    def _by_path_end(self, length: int) -> dict[_PathEnd, list[Path]]:
        if length not in self._by_length:
            ends = self._by_length[length] = defaultdict(list)
            for image in self._by_file.values():
                ends[_folded_parts(image.absolute().with_suffix(""))[-length:]].append(image)
        return self._by_length[length]


def _only(found: list[Path], written: str, table: Path) -> Path | None:
    if len(found) > 1:
        raise InputError(
            f"{table}: '{written}' could be any of {listing(found, 3)}. Write its path, "
            "relative to the table's folder."
        )
    return found[0] if found else None


def _as_uploaded(name: str) -> str:
    """A file's name without the characters that Label Studio replaces or drops on uploading."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[^-\w.]", "", name.replace(" ", "_"))


def _folded_parts(path: PurePath) -> _PathEnd:
    return tuple(unicodedata.normalize("NFKC", part).casefold() for part in path.parts)
