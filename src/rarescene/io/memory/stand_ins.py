"""The paths that stand in for objects in memory, so that the readers of files serve those too.

A stand-in's file is empty. The few functions that open files look here first, and whatever shows a
path passes it through `with_object_names`.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from rarescene.outputs import PathLike
from rarescene.urls import name_of

ARRAY_SUFFIX, VARIABLES_SUFFIX = ".xarray", ".xdataset"

_SENTENCE_START = re.compile(r"(^|[.!?] |\n|Warning: )$")
_by_path: "WeakValueDictionary[str, StandIn]" = WeakValueDictionary()


@dataclass(eq=False)
class StandIn:
    """An object and its path, which is valid as long as something holds this record."""

    path: str
    description: str  # such as "the GeoDataFrame given as labels"
    given: Any = None  # a data frame, as the user gave it
    frame: Any = None  # the same, with its headings as text and any named index as columns
    raster: Any = None  # an `ArrayRaster`
    variables: list["StandIn"] = field(default_factory=list)  # of a Dataset, as its subdatasets

    def __post_init__(self) -> None:
        _by_path[self.path] = self

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Make the path valid in the process that unpickles it, such as a cluster's worker."""
        vars(self).update(state)
        self._earlier = _by_path.setdefault(self.path, self)  # which must outlive this copy
        if self._earlier is self:
            del self._earlier


def stand_in_at(path: PathLike | None) -> StandIn | None:
    """The stand-in that has this path, or None for the path of a real file."""
    return _by_path.get(os.fspath(path)) if path is not None and _by_path else None


def stand_ins_among(paths: Iterable[PathLike | None]) -> tuple[StandIn, ...]:
    """The stand-ins that have some of these paths."""
    return tuple(filter(None, map(stand_in_at, paths)))


def rasters_of(stand_ins: Iterable[StandIn]) -> list[Any]:
    """The `ArrayRaster` of each array, and of each variable of a Dataset."""
    return [own.raster for each in stand_ins for own in each.variables or [each] if own.raster]


def frame_at(path: PathLike) -> Any:
    """The DataFrame or GeoDataFrame that a path stands for, or None."""
    stand_in = stand_in_at(path)
    return stand_in.frame if stand_in else None


def shown_name(path: PathLike) -> str:
    """What a report calls an input: its file's name, or the description of its object."""
    stand_in = stand_in_at(path)
    return stand_in.description if stand_in else name_of(path)


def folder_of(table: Path) -> Path:
    """The folder that the paths in a table are relative to: for a data frame, the working one."""
    return Path() if stand_in_at(table) else table.parent


def with_object_names(text: str) -> str:
    """The text, with each stand-in's path or file name replaced by its description."""
    stand_ins = list(_by_path.values())
    names = {Path(each.path).name: each.description for each in stand_ins}
    names |= {each.path: each.description for each in stand_ins}
    if not (found := sorted((name for name in names if name in text), key=len, reverse=True)):
        return text

    def described(match: re.Match[str]) -> str:
        words = names[match[0]]
        starts = _SENTENCE_START.search(text, 0, match.start())
        return words[0].upper() + words[1:] if starts else words

    return re.sub("|".join(map(re.escape, found)), described, text)
