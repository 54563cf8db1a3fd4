"""The folder of a download: a GeoTIFF for each date, and the record that lets a later run go on."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from enum import StrEnum
from pathlib import Path
from threading import Lock
from typing import Self

from affine import Affine
from filelock import FileLock, Timeout
from pydantic import BaseModel
from rasterio.crs import CRS

from rarescene.downloading.layout import Layout
from rarescene.errors import OutputError
from rarescene.io.grid import Grid
from rarescene.io.images.listing import walk
from rarescene.io.output_files.checksums import Provenance, provenance_of
from rarescene.io.unfinished_downloads import ADVICE, MARKER
from rarescene.outputs import PathLike, new_files

_RECORD, _LOCK = "download.json", ".download.lock"


class Outcome(StrEnum):
    """What became of a date."""

    PENDING = "pending"
    WRITTEN = "written"
    CLOUDED = "clouded"  # no pixel of the area is clear
    BAD = "bad"  # left out by --skip-bad, and tried again by each later run


class DateRecord(BaseModel):
    """A date's outcome, and the ids of the items that the catalogue had for it."""

    outcome: Outcome
    items: list[str]


class Record(BaseModel):
    """What a folder was asked to hold. It has no address of an asset, and so no signature."""

    catalog: str
    collection: str
    bands: list[str]
    area: str  # `Layout.fingerprint`
    crs: str
    transform: tuple[float, float, float, float, float, float]
    width: int
    height: int
    dates: dict[date, DateRecord] = {}

    @classmethod
    def of(cls, catalog: str, collection: str, bands: list[str], layout: Layout) -> Self:
        """The record of a new download."""
        grid = layout.grid
        assert grid.crs
        return cls(
            catalog=catalog,
            collection=collection,
            bands=bands,
            area=layout.fingerprint,
            crs=grid.crs.to_wkt(),
            transform=grid.transform[:6],
            width=grid.width,
            height=grid.height,
        )

    @property
    def grid(self) -> Grid:
        """The grid of every file."""
        return Grid(CRS.from_wkt(self.crs), Affine(*self.transform), self.width, self.height)

    def days(self, outcome: Outcome) -> list[date]:
        """The dates with this outcome, in order."""
        return sorted(day for day, each in self.dates.items() if each.outcome == outcome)


class DownloadFolder:
    """A new or empty folder, or that of an earlier download. Any other is refused."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.record = self._read_record()
        self.saving = Lock()  # to be held by a thread that changes and saves a record

    def file(self, day: date) -> Path:
        """The raster of a date. Nothing that a server says is part of a path."""
        return self.path / f"{day}.tif"

    def check_same(self, what: str, earlier: str, wanted: str) -> None:
        """Refuse a request that differs in this respect from the folder's."""
        if earlier != wanted:
            raise self.other_request(f"{what} ({earlier})")

    def other_request(self, what: str) -> OutputError:
        """The error for a request that differs from the folder's in more than its period."""
        return OutputError(
            f"{self.path} holds a download {what}. Only the period may differ between downloads to "
            "one folder. Choose another folder."
        )

    def remove(self, day: date) -> None:
        """Delete a date's file, if it is as rarescene wrote it."""
        if not self.is_changed(day):
            self.file(day).unlink(missing_ok=True)

    def is_changed(self, day: date) -> bool:
        """Whether a date's file is there, and is not as rarescene wrote it."""
        file = self.file(day)
        if not file.is_file():
            return file.exists() or file.is_symlink()
        return provenance_of(file, file) != Provenance.UNCHANGED

    def is_done(self, day: date, items: Sequence[str]) -> bool:
        """Whether an earlier run dealt with this date, and with every one of these items."""
        earlier = self.record.dates.get(day) if self.record else None
        if earlier is None or not {*items} <= {*earlier.items}:
            return False
        is_written = earlier.outcome == Outcome.WRITTEN and self.file(day).is_file()
        return is_written or earlier.outcome == Outcome.CLOUDED

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Create the folder, and keep other downloads out of it for the block."""
        lock = FileLock(self.path / _LOCK, timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise self._in_use() from None
        except OSError as error:
            raise OutputError(
                f"Cannot write {self.path}: {error.strerror}. Choose another folder."
            ) from error
        try:
            if self._read_record() != self.record:
                raise self._in_use()
            yield
        finally:
            lock.release()

    def save(self, record: Record) -> None:
        """Store the record. The marker is there whenever the stored record has a pending date."""
        if pending := record.days(Outcome.PENDING):
            text = f"This download lacks dates from {pending[0]} to {pending[-1]}. {ADVICE}\n"
            self._write(MARKER, text)
        self._write(_RECORD, record.model_dump_json(indent=1))
        if not pending:
            (self.path / MARKER).unlink(missing_ok=True)

    @property
    def is_marked(self) -> bool:
        """Whether the folder is marked as unfinished. A user may have deleted the marker."""
        return (self.path / MARKER).exists()

    def _write(self, name: str, text: str) -> None:
        with new_files([self.path / name], overwrite=True) as (draft,):
            draft.write_text(text, encoding="utf-8")

    def _read_record(self) -> Record | None:
        if self.path.exists() and not self.path.is_dir():
            raise OutputError(f"{self.path} is a file. Name a folder as the output.")
        try:
            return Record.model_validate_json((self.path / _RECORD).read_bytes())
        except (OSError, ValueError):
            files = walk(self.path) if self.path.is_dir() else []
        if other := next((file for file in files if file.name != MARKER), None):
            raise OutputError(
                f"{self.path} holds files, such as {other.name}, and no usable {_RECORD} of a "
                "download. Name a new or empty folder."
            )
        return None

    def _in_use(self) -> OutputError:
        return OutputError(f"Another download is writing to {self.path}. Wait until it has ended.")
