"""The rows of tables of features that are to be explained, chosen by their ids or numbers."""

from collections.abc import Sequence

import numpy as np

from rarescene.datasets.feature_tables.columns import as_words
from rarescene.datasets.feature_tables.reading import read_feature_rows
from rarescene.datasets.feature_tables.roles import find_roles
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.input_kinds import name_inputs
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions, refuse_for_table
from rarescene.limits import MAX_EXPLAINED
from rarescene.outputs import PathLike


class TableRows:
    """Every row of some tables, one table after another, with the bands of a model."""

    def __init__(
        self, inputs: Sequence[PathLike], options: DataOptions, like: Imagery, findings: Findings
    ) -> None:
        self._source, self._ids, self._id_field = name_inputs(inputs), [], ""
        refuse_for_table(options, ("mask", "keep_clouds", "bands"), self._source, "features")
        parts, features = [], list(filter(None, like.band_names))
        for path in inputs:
            rows, table = read_feature_rows(path, options, like, findings)
            parts.append(rows)
            if ids := find_roles(table, options, features).ids:
                self._id_field = ids[0]
            self._ids += as_words(table.columns[ids[0]]).tolist() if ids else [""] * len(rows)
        self._names = [part.name(at) for part in parts for at in range(len(part))]
        if not self._names:
            raise InputError(f"{self._source} has no rows to explain. Name another table.")
        self.chips = FeatureRows(like.bands, np.concatenate([p.values for p in parts]), self._name)

    def named(self, asked: Sequence[str]) -> list[int]:
        """The rows that `--at` names: by an id, or as reports do, such as "row 12". In a table
        without ids, the number is enough."""
        rows_of: dict[str, list[int]] = {}
        for row, (name, own_id) in enumerate(zip(self._names, self._ids, strict=True)):
            short = name.rpartition(": ")[2]
            spellings = {name, short, own_id if self._id_field else short.partition(" ")[2]}
            for key in {*map(_key, spellings)} - {""}:
                rows_of.setdefault(key, []).append(row)
        if unknown := [each for each in asked if _key(each) not in rows_of]:
            raise InputError(f"{self._source} has no row '{unknown[0][:200]}'. {self._advice()}")
        rows = list(dict.fromkeys(row for each in asked for row in rows_of[_key(each)]))
        if len(rows) > MAX_EXPLAINED:
            raise InputError(f"--at names more than {MAX_EXPLAINED} rows. Name fewer.")
        return rows

    def _name(self, row: int) -> str:
        own_id = self._ids[row]
        return f"{self._names[row]}, {self._id_field} {own_id}" if own_id else self._names[row]

    def _advice(self) -> str:
        first, last = (self._names[at].rpartition(": ")[2] for at in (0, -1))
        by_number = f"its number, from '{first}' to '{last}'"
        if not self._id_field:
            return f"--at names a row by {by_number}, or by its id in the column --id-field."
        examples = listing(dict.fromkeys(filter(None, self._ids)), 3)
        return f"--at names a row by its {self._id_field}, such as {examples}, or by {by_number}."


def _key(text: str) -> str:
    return "".join(text.split()).casefold()
