"""Spatial groups for the labels of one class, chosen by where that class is.

Held-out labels should lie as far from the others as the class's unlabelled ground does. All ground
would be the wrong measure: a rare class lies in patches, so even a random sample of it would look
clustered, and its threshold would come out far too low.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.formatting import count
from rarescene.model_selection.folds import Folds
from rarescene.model_selection.grouping import on_a_plane
from rarescene.model_selection.place_groups import group_by_place
from rarescene.model_selection.spatial_buffer import match_to_ground
from rarescene.samples import Chip, Samples

_FEWEST_PLACES = 5
_CROWDED_PIXELS, _LARGE_GROUP = 3, 10
_FURTHER = 2  # false alarms lie anywhere, so ground that is a little further proves nothing


def has_places(labelled: Samples) -> bool:
    """Whether all samples have a place, on a raster or by a table's coordinates."""
    return bool(np.isfinite(_places(labelled.chips)).all())


def grouped_like_the_class(
    labelled: Samples, folds: Folds, likely: Sequence[Chip], notices: list[str]
) -> Samples:
    """Group the labels if they crowd, or if in their `folds` they lie much nearer to each other
    than to the chips of the background that are `likely` to be of the class."""
    places, ground = np.split(_places([*labelled.chips, *likely]), [len(labelled)])
    ground = ground[np.isfinite(ground).all(axis=1)]
    if _are_crowded(labelled, places):
        ground = ground[:0]  # a model learns such places themselves, and finds only them likely
    elif len(likely) < _FEWEST_PLACES or _are_among(places, folds, ground):
        return labelled
    if labelled.in_blocks:
        grouped = match_to_ground(labelled, ground if len(ground) else np.asarray(labelled.ground))
    elif (clusters := group_by_place(places, labelled.groups)) is not None:
        grouped = replace(labelled, groups=clusters)
    else:
        return labelled
    groups = count(len(np.unique(grouped.groups)), "independent sample")
    notices.append(
        f"The labels lie in clusters, so near ones are held out together. They count as {groups}. "
        "Labels in more places would give a better map than more in the same ones."
    )
    return grouped


def _are_crowded(labelled: Samples, places: np.ndarray) -> bool:
    """Whether most of a raster's labels lie a few pixels from another, as clicks in one field do,
    and yet are not held together by polygons or other large groups."""
    is_grouped = len(labelled) > _LARGE_GROUP * len(np.unique(labelled.groups))
    if labelled.origins is None or is_grouped:
        return False
    return bool(np.median(KDTree(places).query(places, [2])[0]) <= _CROWDED_PIXELS)


def _are_among(places: np.ndarray, folds: Folds, ground: np.ndarray) -> bool:
    """Whether the ground typically lies about as near to the labels as a held-out label does."""
    if not len(ground):
        return False
    held_out = [
        KDTree(places[folds.training(fold)]).query(places[folds.testing(fold)])[0]
        for fold in range(folds.count)
    ]
    from_ground = KDTree(places).query(ground)[0]
    return bool(np.median(from_ground) <= _FURTHER * np.median(np.concatenate(held_out)))


def _places(chips: Sequence[Chip]) -> np.ndarray:
    """(n, 2) places in the plane of the first chip: its raster's pixels, or its table's
    coordinates. They are NaN for the chips of another raster or coordinate system."""
    first, places = chips[0].source, np.full((len(chips), 2), np.nan)
    for row, chip in enumerate(chips):
        own = chip.source
        if isinstance(own, RasterChips) and isinstance(first, RasterChips):
            if own.raster.grid == first.raster.grid:
                places[row] = own.pixels[chip.index]
        elif isinstance(own, FeatureRows) and isinstance(first, FeatureRows):
            is_alike = (own.crs, own.in_degrees) == (first.crs, first.in_degrees)
            if is_alike and own.coordinates is not None:
                places[row] = own.coordinates[chip.index]
    return on_a_plane(places) if isinstance(first, FeatureRows) and first.in_degrees else places
