"""Tables of features in which it is known which column decides which class."""

import numpy as np

from rarescene.datasets.assembly import assemble
from rarescene.datasets.dataset import Dataset
from rarescene.datasets.feature_tables.row_samples import label_rows
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.labels.legend import Legend
from rarescene.imagery import Band
from rarescene.io.findings import Findings

CLASSES = ("loam", "clay", "peat")


def planted_columns(sizes=(150, 60, 12), seed=0):
    """Columns and labels. `height` and its twin decide clay, `rock` decides peat, and the others
    are noise."""
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    count = len(labels)
    height = rng.normal(size=count) + 4 * (labels == 1)
    rock = np.where(labels == 2, "bog", rng.choice(["lime", "sand"], count))
    columns = {
        "noise": rng.normal(size=count),
        "height": height.round(2),
        "lottery": rng.integers(10**6, size=count).astype(float),
        "rock": rock,
        "height_srtm": (height + rng.normal(scale=0.1, size=count)).round(2),
        "surveyor": np.char.add("s", rng.integers(count // 4, size=count).astype(str)),
    }
    return columns, labels


def dataset_of(columns, labels, classes=CLASSES, coordinates=None, groups=None):
    """The data set of some named arrays. Those of text are categories."""
    bands, values = [], []
    for name, column in columns.items():
        categories = None
        if column.dtype.kind == "U":
            names, column = np.unique(column, return_inverse=True)
            categories = list(enumerate(names.tolist()))
        bands.append(Band(name=name, categories=categories))
        values.append(column)
    rows = FeatureRows(
        tuple(bands), np.array(values, np.float32).T, lambda at: f"row {at + 2}", coordinates
    )
    findings, legend = Findings(), Legend("table", tuple(classes), None)
    samples, _ = assemble(label_rows(rows, labels, legend, findings, groups=groups), None, findings)
    return Dataset(samples, findings, ())
