"""The cache on disk: a file per entry, each with a checksum, under a size cap.

Entries are renamed into place, so runs share the cache without locks. One that is damaged or gone
is a miss.
"""

import hashlib
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
import platformdirs

from rarescene.errors import RaresceneError
from rarescene.progress import log

_DEFAULT_GIGABYTES = 5.0
# Only files with these names are counted or removed: a folder that a user named may hold others.
_ENTRY = re.compile(r"[0-9a-f]{64}(\.[0-9a-f]{32})?\.entry")
_DIGEST_BYTES = 32
_SLACK = 0.1  # the share of the cap that trimming leaves free
_read_only = ContextVar("read_only", default=False)


def cache_key(*parts: object) -> str:
    """A SHA-256 in hexadecimal that is equal only for equal parts in the same order.

    An array counts by its type, shape and values, bytes by their content, and anything else by its
    `repr`. So give each array as a part of its own: inside a list, its `repr` is abridged.
    """
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            kind, content = f"{part.dtype.str}{part.shape}", np.ascontiguousarray(part).data
        elif isinstance(part, bytes):
            kind, content = "bytes", memoryview(part)
        else:
            kind, content = "repr", memoryview(repr(part).encode(errors="backslashreplace"))
        digest.update(f"{kind} {content.nbytes}:".encode())
        digest.update(content)
    return digest.hexdigest()


@contextmanager
def read_only_cache() -> Iterator[None]:
    """Until the block ends, this thread adds nothing to the cache."""
    token = _read_only.set(True)
    try:
        yield
    finally:
        _read_only.reset(token)


@dataclass(frozen=True)
class CacheUsage:
    """The size of the cache on disk."""

    folder: Path
    entries: int
    size: int  # bytes
    cap: int  # bytes


class Cache:
    """Stores bytes on disk under text keys."""

    # By folder and cap: the bytes that this process may add before it counts the entries again.
    _room: ClassVar[dict[tuple[Path, int], float]] = {}

    def __init__(self) -> None:
        named = os.environ.get("RARESCENE_CACHE")
        self.folder = Path(named or platformdirs.user_cache_dir("rarescene", appauthor=False))
        gigabytes = os.environ.get("RARESCENE_CACHE_GB") or _DEFAULT_GIGABYTES
        try:
            self.cap = int(float(gigabytes) * 1e9)
        except (ValueError, OverflowError):
            raise RaresceneError(f"RARESCENE_CACHE_GB is '{gigabytes}'. Give a number.") from None
        self._writable = not _read_only.get()

    def get(self, key: str) -> bytes | None:
        """The entry's bytes, or None if the entry is absent or damaged."""
        path = self._path(key)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        value = stored[_DIGEST_BYTES:]
        if stored[:_DIGEST_BYTES] != _checksum(key, value):
            return None
        with suppress(OSError):
            os.utime(path)  # `trim` removes the least recently used entries first
        return value

    def has(self, key: str) -> bool:
        """Whether the key has an entry. Its checksum is not verified."""
        return os.access(self._path(key), os.R_OK)

    def put(self, key: str, value: bytes) -> None:
        """Store an entry. If the disk refuses, warn once and go on without the cache."""
        if not self._writable or len(value) > self.cap:
            return
        path = self._path(key)
        draft = path.with_suffix(f".{uuid.uuid4().hex}.entry")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(key, value) + value)
            draft.replace(path)
        except OSError as error:
            self._writable = False
            log.warning(f"Going on without the cache in {self.folder}: {error.strerror}.")
            with suppress(OSError):
                draft.unlink()
        room = self._room.get((self.folder, self.cap), 0) - len(value)
        if room < 0:
            self.trim(max(int(self.cap * (1 - _SLACK)), len(value) + _DIGEST_BYTES))
            room = self.cap * _SLACK
        self._room[self.folder, self.cap] = room

    def discard(self, key: str) -> None:
        """Remove an entry that has served its purpose."""
        with suppress(OSError):
            self._path(key).unlink()

    def trim(self, size: int) -> None:
        """Remove the least recently used entries until the rest fit in `size` bytes."""
        for _, entry_size, path in sorted(self._entries(), reverse=True):
            size -= max(entry_size, 1)
            if size < 0:
                with suppress(OSError):
                    path.unlink()

    def usage(self) -> CacheUsage:
        """Count the entries and their bytes."""
        sizes = [size for _, size, _ in self._entries()]
        return CacheUsage(self.folder, len(sizes), sum(sizes), self.cap)

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(key.encode()).hexdigest()
        return self.folder / name[:2] / f"{name}.entry"

    def _entries(self) -> Iterator[tuple[float, int, Path]]:
        for path in self.folder.glob("??/*.entry"):
            if _ENTRY.fullmatch(path.name):
                with suppress(OSError):  # another run has removed it
                    status = path.stat()
                    yield status.st_mtime, status.st_size, path


def _checksum(key: str, value: bytes) -> bytes:
    digest = hashlib.sha256(key.encode())
    digest.update(value)
    return digest.digest()
