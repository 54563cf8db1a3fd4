"""The table of output formats."""

from pathlib import Path

import numpy as np
import pytest

from rarescene.errors import InputError, OutputError
from rarescene.writers import formats
from rarescene.writers.base import Writer
from tests.mapping.planted import make_model, predict, random_labels, write_labels


class TextGridWriter(Writer):
    """A format that rarescene does not have: the class indices as lines of text."""

    def __init__(self, destination, metadata, stack):
        super().__init__(destination, metadata, stack)
        self.draft = stack.enter_context(destination.table_draft(with_checksum=True))
        self.labels = np.full((metadata.grid.rows, metadata.grid.columns), -1)

    def write(self, batch):
        self.labels[batch.window.toslices()][batch.mask] = batch.predictions.labels

    def finish(self, counts):
        np.savetxt(self.draft, self.labels, "%d")
        return [f"{counts.total} cells"]


@pytest.mark.parametrize("row", formats.FORMATS, ids=lambda row: row.endings[0])
def test_every_writer_in_the_table_can_be_imported(row):
    output = Path(f"out{row.endings[-1].upper()}")
    contents = [
        each for each in ("images", "rows", "cells", "patches", "zones") if getattr(row, each)
    ]
    assert contents
    assert all(issubclass(formats.writer_class(output, each), Writer) for each in contents)


def test_a_new_format_needs_only_a_writer_and_a_row(tmp_path, monkeypatch, small_windows):
    row = formats.OutputFormat((".txt",), "a text grid", cells="base:TextGridWriter")
    monkeypatch.setattr("rarescene.writers.base.TextGridWriter", TextGridWriter, raising=False)
    monkeypatch.setattr(formats, "FORMATS", (*formats.FORMATS, row))
    labels = random_labels(9, 11)
    model, source = make_model(chip=1), write_labels(tmp_path / "in.tif", labels)

    summary = predict(model, source, tmp_path / "map.txt")
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "map.txt"), labels)
    assert (summary.files, summary.notices[-1]) == ([tmp_path / "map.txt"], "99 cells")
    with pytest.raises(OutputError, match=r"or \.txt for a text grid"):
        predict(model, source, tmp_path / "map.xyz")
    with pytest.raises(InputError, match=r"--dissolve.*a \.txt cannot hold.*in \.gpkg\."):
        predict(model, source, tmp_path / "patches.txt", dissolve=True)
