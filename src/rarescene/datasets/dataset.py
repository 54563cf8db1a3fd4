"""A user's labelled data as it was read, with the findings about it."""

from dataclasses import dataclass
from pathlib import Path

from rarescene.io.findings import Findings
from rarescene.io.overview import Overview
from rarescene.samples import Chip, Samples


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples that were read, the findings about them, and the files that they came from."""

    samples: Samples
    findings: Findings
    files: tuple[Path, ...]  # every local file read, which no output may replace
    test: Samples | None = None  # the user's own test split; `samples` then holds the rest
    overview: Overview | None = None  # for rasters
    unlabelled: tuple[Chip, ...] = ()  # a table's rows without a class: the background of one class
