"""A made-up soil survey as a data frame, and ways to load it."""

import numpy as np
import pandas as pd

from rarescene.datasets.load import load_dataset

FEATURES = ["elevation", "wetness", "geology"]


def make_survey(counts=(30, 20, 10), seed=0):
    """Rows sorted by class. Elevation and geology tell the class in part."""
    rng, size = np.random.default_rng(seed), sum(counts)
    labels = np.repeat(np.arange(len(counts)), counts)
    rocks = np.where(rng.random(size) < 0.6, labels, rng.integers(0, 4, size))
    return pd.DataFrame(
        {
            "x": rng.uniform(500_000, 520_000, size).round(),
            "y": rng.uniform(5_700_000, 5_720_000, size).round(),
            "label": np.array(["gley", "podzol", "ranker"])[labels],
            "elevation": (950 + 40 * labels + rng.normal(0, 20, size)).round(1),
            "wetness": rng.uniform(2, 20, size).round(2),
            "geology": np.array(["chalk", "granite", "loess", "sandstone"])[rocks],
        }
    )


def load_table(path, frame=None, like=None, **options):
    """Load a file, after writing any `frame` to it as CSV. `like` is the data set of a model."""
    if frame is not None:
        frame.to_csv(path, index=False)
    model = {"like": like.samples.imagery, "classes": like.samples.classes} if like else {}
    return load_dataset([path], options, **model)


def as_frame(samples):
    """The samples in the order of their file, with categories by name."""
    samples = samples.take(np.argsort([chip.index for chip in samples.chips]))
    frame = pd.DataFrame(samples.values(), columns=samples.imagery.band_names)
    for band in samples.imagery.bands:
        if band.categories:
            frame[band.name] = frame[band.name].map({c: name or c for c, name in band.categories})
    return frame.assign(label=np.array(samples.classes.names)[samples.labels])


def features_of(dataset):
    return list(dataset.samples.imagery.band_names)


def notices_of(dataset):
    return " ".join(dataset.findings.notices)
