"""`outputs.new_files` for files that GDAL and SQLite write, with their ways of failing and the
files they keep on the side."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

from rarescene.errors import OutputError
from rarescene.outputs import PathLike, new_files, protect_inputs

# Readers trust these over the file itself: statistics, colours and overviews, or changes that are
# yet to be applied. Left from an earlier output, they would falsify the new one.
_COMPANIONS = {
    ".tif": (".aux.xml", ".ovr", ".msk", ".vat.dbf"),
    ".tiff": (".aux.xml", ".ovr", ".msk", ".vat.dbf"),
    ".png": (".aux.xml", ".ovr"),
    ".gpkg": ("-wal", "-shm", "-journal"),
}


class WriteError(Exception):
    """A library failed to write a draft. The message is the cause, in its words."""


@dataclass(frozen=True)
class Target:
    """Where an output goes."""

    path: Path
    overwrite: bool
    protected: Sequence[PathLike]  # inputs, which it never replaces

    def drafts(
        self, beside: Sequence[Path] = (), outdated: Sequence[Path] = ()
    ) -> AbstractContextManager[list[Path]]:
        """Of the output, and of the files beside it."""
        return drafts_of([self.path, *beside], self.overwrite, self.protected, outdated)


@contextmanager
def drafts_of(
    targets: Sequence[Path],
    overwrite: bool,
    inputs: Sequence[PathLike],
    outdated: Sequence[Path] = (),
) -> Iterator[list[Path]]:
    """Yield a draft for each target. If the block succeeds they take their places, and the
    `outdated` parts of an earlier output go."""
    for path in [*outdated, *(each for target in targets for each in _companions(target))]:
        protect_inputs(path, inputs)
    with new_files(targets, overwrite=overwrite, inputs=inputs) as drafts:
        try:
            yield drafts
        except WriteError as error:
            raise OutputError(
                f"Cannot write {targets[0]}. The disk may be full: free some space, or choose "
                f"another output. Any earlier output is unchanged. ({error})"
            ) from error
        for draft, target in zip(drafts, targets, strict=True):
            for new, old in zip(_companions(draft), _companions(target), strict=True):
                _renew(old, new)
        for old in outdated:
            _renew(old, drafts[0].with_name(old.name))


def _companions(path: Path) -> list[Path]:
    endings = _COMPANIONS.get(path.suffix.lower(), ())
    return [path.with_name(path.name + ending) for ending in endings]


def _renew(old: Path, new: Path) -> None:
    try:
        if new.exists():  # GDAL puts a CRS there that GeoTIFF cannot express
            new.replace(old)
        else:
            old.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot remove {old}, which belongs to an earlier output: {error.strerror}. "
            "Close the program that has it open, or choose another output."
        ) from error
