"""The dates on which the labelled pixels of a series of rasters were clear."""

from collections import defaultdict

import numpy as np

from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.io.findings import ClearDates
from rarescene.io.series.source import SeriesSource
from rarescene.samples import Samples
from rarescene.season import days_since

_MOST_SAMPLES = 500


def find_clear_dates(samples: Samples) -> ClearDates | None:
    """The clear dates of a fixed random choice of the samples. None unless they are of a series."""
    pixels: dict[SeriesSource, list[np.ndarray]] = defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(samples))[:_MOST_SAMPLES].tolist():
        source, index = samples.chips[row].source, samples.chips[row].index
        if isinstance(source, RasterChips) and isinstance(source.raster, SeriesSource):
            pixels[source.raster].append(source.pixels[index])
    if not pixels:
        return None
    dates, owners, days, first = [], [], [], 0
    for raster, own in pixels.items():
        in_season, clear = raster.clear_on_dates(np.array(own))
        date, sample = np.nonzero(clear)
        dates += in_season
        owners.append(first + sample)
        days.append(days_since(raster.start, in_season)[date])
        first += len(own)
    distinct = np.unique(np.array(dates, "datetime64[D]"))
    return ClearDates(distinct, np.concatenate(owners), np.concatenate(days))
