"""The rows of tables of features as chips without labels."""

from collections.abc import Sequence

import numpy as np

from rarescene.datasets.feature_tables.reading import open_for_model, rows_for_model
from rarescene.datasets.feature_tables.roles import find_roles
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.io.findings import Findings
from rarescene.io.label_keys import label_key
from rarescene.io.options import DataOptions
from rarescene.outputs import PathLike
from rarescene.samples import Chip, Samples


def chips_of_rows(rows: FeatureRows, indices: np.ndarray) -> list[Chip]:
    """Chips of some rows, in an order that does not depend on the file's."""
    chips = map(Chip, [rows] * len(indices), indices.tolist(), rows.keys(indices))
    return sorted(chips, key=lambda chip: chip.key)


def unlabelled_rows(
    paths: Sequence[PathLike], options: DataOptions, labelled: Sequence[Samples], findings: Findings
) -> tuple[list[Chip], int]:
    """The rows of tables that neither repeat a labelled row, nor lie at its place, nor are of its
    group. Also how many do."""
    like, others = labelled[0].imagery, [chip for samples in labelled for chip in samples.chips]
    keys, groups = {chip.key for chip in others}, {chip.group for chip in others} - {""}
    places = {_place(chip) for chip in others} - {None}
    own: DataOptions = {"nodata": options.get("nodata")}
    chips, too_close = [], 0
    for path in paths:
        reader = open_for_model(path, own, like)
        rows, headings = rows_for_model(reader, own, like, findings)
        related = np.zeros(len(rows), bool)
        if heading := find_roles(reader.table, own, headings).group:
            words = reader.words(heading)
            related = np.array([label_key(cell) in groups for cell in words.cells])[words.positions]
        for chip in chips_of_rows(rows, np.flatnonzero(~np.isnan(rows.values).all(axis=1))):
            if chip.key in keys or related[chip.index] or _place(chip) in places:
                too_close += 1
            else:
                chips.append(chip)
    return sorted(chips, key=lambda chip: chip.key), too_close


def _place(chip: Chip) -> tuple[float, ...] | None:
    rows = chip.source
    if not isinstance(rows, FeatureRows) or rows.coordinates is None:
        return None
    x, y = rows.coordinates[chip.index].tolist()
    return (x, y) if x == x else None
