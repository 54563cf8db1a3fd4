"""The file that marks a folder whose download has not ended, so that it is not taken for whole."""

import os
from collections.abc import Iterable
from pathlib import Path

from rarescene.errors import InputError
from rarescene.outputs import PathLike

MARKER = "download-unfinished.txt"
ADVICE = (
    "Run the same `rarescene download` command again to finish it. To use the dates that it has, "
    f"delete {MARKER}."
)


def check_finished(inputs: Iterable[PathLike]) -> None:
    """Refuse the folder of an unfinished download, and several files from one."""
    paths = [Path(path) for path in inputs]
    parents = [path.parent for path in paths] if len(paths) > 1 else []
    for folder in dict.fromkeys([*paths, *parents]):
        if os.path.isfile(folder / MARKER):  # noqa: PTH113, which is False for any address
            raise InputError(
                f"The download into {folder} is unfinished, so it lacks dates. {ADVICE}"
            )
