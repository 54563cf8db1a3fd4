"""The checkpoint from which an interrupted map resumes: a hidden file beside the output.

The file is a sequence of records, one per window, that is only ever appended to. Each record's
checksum also covers the run's description and the record's index, so a truncated record, or one
from a run with another model or input, is never used.
"""

import hashlib
import shutil
import struct
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, Self

from rarescene.errors import OutputError
from rarescene.progress import log

_HEAD = struct.Struct("<Q32s")  # a record's length and checksum
_QUIET_SECONDS = 2.0  # a map that is done sooner gets no checkpoint file
_DISK_SHARE = 0.25  # of the free space: the outputs need the rest


class MapCheckpoint:
    """Stores the results of a map's windows, in order.

    Use it as a context manager around all writing of the map. The file is deleted if the block
    succeeds. If the block fails or the process is killed, it stays for the next run.
    """

    def __init__(self, output: Path) -> None:
        self.path = output.absolute().with_name(f".{output.name[:100]}.resume")
        self._count = self._size = 0  # the valid records in the file, and the bytes replayed
        self._unwritten: list[bytes] = []
        self._file: BinaryIO | None = None
        self._room = float("inf")  # bytes that may still be written
        self._opened = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is None:
            self._remove()
        self._close()

    def start(self, describe_run: Callable[[], str]) -> None:
        """Tie the records to a run. `describe_run` spells out everything that they depend on.

        It is called only once a record is read or written, since hashing a model takes time.
        """
        self._describe_run = describe_run

    def has_records(self) -> bool:
        """Return whether an earlier run left a whole record, whatever its model and input were."""
        if not self.path.is_file() or (size := self.path.stat().st_size) <= _HEAD.size:
            return False
        with suppress(OSError), self.path.open("rb") as file:  # `replay` reports a failure
            length, _ = _HEAD.unpack(file.read(_HEAD.size))
            return bool(_HEAD.size + length <= size)
        return True

    def replay(self) -> Iterator[bytes]:
        """Yield an earlier run's records. A record is accepted once the caller asks for the next
        one, and `add` overwrites those that were not accepted."""
        try:
            with self.path.open("rb") as file:
                end = self.path.stat().st_size
                while len(head := file.read(_HEAD.size)) == _HEAD.size:
                    length, checksum = _HEAD.unpack(head)
                    record = file.read(min(length, end))
                    if len(record) != length or checksum != self._checksum(self._count, record):
                        return
                    yield record
                    self._count, self._size = self._count + 1, self._size + len(head) + length
        except OSError as error:
            raise OutputError(
                f"Cannot read {self.path}, which holds an interrupted map: {error.strerror}. Try "
                "again, or delete it to start anew."
            ) from error

    def remove_if_used(self) -> None:
        """Delete the file if it holds this run's records. Those of another run are kept."""
        if self._count:
            self._remove()

    def add(self, record: bytes) -> None:
        """Keep the next window's record, as long as the disk has room to spare."""
        if self._room <= 0:
            return
        self._unwritten.append(record)
        if time.monotonic() - self._opened < _QUIET_SECONDS:
            return
        try:
            self._write()
        except OSError as error:
            self._room = 0
            self._close()  # the records so far stay, and a truncated one is never used
            log.warning(f"{error.strerror}, so this map can only be resumed from here.")
        else:
            if self._room <= 0:
                log.warning("The disk is short of room, so this map can only be resumed from here.")

    def _close(self) -> None:
        if self._file is not None:
            with suppress(OSError):
                self._file.close()

    def _remove(self) -> None:
        self._close()
        with suppress(OSError):
            self.path.unlink()

    def _write(self) -> None:
        if self._file is None:
            if not self._size:
                self.path.unlink(missing_ok=True)
            self._file = self.path.open("ab")
            if self._size:  # ext4 would write a file that was cut to nothing out to disk on closing
                self._file.truncate(self._size)
            free = shutil.disk_usage(self.path.parent).free
            self._room = _DISK_SHARE * (free + self._size) - self._size
        for record in self._unwritten:
            self._file.write(_HEAD.pack(len(record), self._checksum(self._count, record)))
            self._file.write(record)
            self._count += 1
            self._room -= _HEAD.size + len(record)
        self._unwritten.clear()
        self._file.flush()  # the operating system keeps it even if the process is killed

    def _checksum(self, index: int, record: bytes) -> bytes:
        return hashlib.sha256(b"%s %d %d" % (self._run_digest, index, zlib.crc32(record))).digest()

    @cached_property
    def _run_digest(self) -> bytes:
        return hashlib.sha256(self._describe_run().encode(errors="backslashreplace")).digest()
