"""Several labels per chip, from the share of the chip that each class's polygons cover.

A class is present if it covers at least `min_cover`. It is absent only if it would fall short even
with all of the chip's unlabelled ground. A chip that leaves any class in doubt is not used.
"""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine

from rarescene.datasets.assembly import LabelledChips
from rarescene.datasets.rasters.raster_chips import RasterChips, reading_order
from rarescene.datasets.rasters.sampling_context import SamplingContext
from rarescene.datasets.rasters.vector_features import prepare_features
from rarescene.errors import InputError
from rarescene.io.findings import Findings
from rarescene.io.vectors import Layer
from rarescene.model_selection.grouping import connected_groups
from rarescene.progress import track
from rarescene.samples import Chip

_WINDOW_SIDE, _MOST_CHIPS_ACROSS = 1024, 32
_MOST_WINDOWS = 500
_LARGEST_GROUP_SHARE = 0.05
_BLOCK_SIDE = 4  # chips


@dataclass(frozen=True, eq=False)
class _Polygons:
    """Labelled polygons with their spatial index."""

    shapes: np.ndarray  # in pixels
    labels: np.ndarray
    class_count: int
    tree: shapely.STRtree

    def pairs(self, origins: np.ndarray, side: int) -> np.ndarray:
        """(2, pairs) indices of a square and of a polygon that reaches one of its pixel centres.
        The squares have these `origins` and this `side`."""
        corners = origins[:, ::-1]
        squares = shapely.box(*(corners + 0.5).T, *(corners + side - 0.5).T)
        return self.tree.query(squares, predicate="intersects")


def sample_by_cover(
    layer: Layer,
    class_field: str | None,
    min_cover: float,
    sampling: SamplingContext,
    findings: Findings,
) -> LabelledChips:
    """Tile the labelled ground with chips, and give each chip the classes that cover enough of
    it."""
    features = prepare_features(layer, class_field, sampling, findings, only_polygons=True)
    legend, labels, shapes = features.legend, features.labels, features.shapes
    # Largest first, and then in order of place, so that the order of the file changes nothing.
    rows = np.lexsort((labels, *shapely.bounds(shapes).T, -shapely.area(shapes)))
    shapes = shapes[rows]
    polygons = _Polygons(shapes, labels[rows], len(legend.names), shapely.STRtree(shapes))

    size = sampling.imagery.chip_size
    origins, targets = _certain_chips(polygons, min_cover, sampling, findings)
    if not len(origins):
        raise InputError(
            f"The polygons of {layer.source} leave {100 * min_cover:g}% or more of every chip of "
            f"{size} pixels unlabelled, so no chip tells which classes it lacks. Draw polygons "
            "that meet, lower --chip-size or raise --min-cover."
        )
    pixels = origins + (size - 1) // 2
    order = reading_order(pixels, sampling.imagery)
    keys = RasterChips(sampling.raster, sampling.imagery, pixels[order]).keys()
    usable = np.array([key is not None for key in keys])
    legend.count_dropped(findings, "on nodata", targets[order[~usable]])
    kept = order[usable]
    source = RasterChips(sampling.raster, sampling.imagery, pixels[kept])
    chips = tuple(Chip(source, index, key) for index, key in enumerate(filter(None, keys)))

    chip_of, polygon_of = polygons.pairs(source.origins, size)
    owners = rows[_owning_polygons(chip_of, polygon_of, polygons.labels, targets[kept])]
    group_keys = _group_keys(owners, source.origins // size, findings)
    groups = connected_groups(group_keys, features.group_keys(owners))
    tested = np.isin(np.arange(len(kept)), chip_of[features.test[rows[polygon_of]]])
    legend = replace(legend, several=True)
    return LabelledChips(
        chips, targets[kept], legend, sampling.imagery, groups, tested, source.origins
    )


def _certain_chips(
    polygons: _Polygons, min_cover: float, sampling: SamplingContext, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    """The origins and targets of the chips whose labels are all certain, within the budget."""
    size, rng = sampling.imagery.chip_size, np.random.default_rng(sampling.seed)
    side = size * int(np.clip(_WINDOW_SIDE // size, 1, _MOST_CHIPS_ACROSS))
    windows = (
        np.mgrid[: sampling.raster.height : side, : sampling.raster.width : side].reshape(2, -1).T
    )
    window_of, polygon_of = polygons.pairs(windows, side)
    touched, window_of = np.unique(window_of, return_inverse=True)
    has_class = np.zeros((len(touched), polygons.class_count), bool)
    has_class[window_of, polygons.labels[polygon_of]] = True

    origins, targets = [np.zeros((0, 2), int)], [np.zeros((0, polygons.class_count), bool)]
    doubtful = 0
    for corner in track(
        windows[touched[_draw_with_floor(has_class, _MOST_WINDOWS, rng)]], "Measuring cover"
    ):
        cover, unlabelled = _cover(polygons, corner, side, size)
        present = cover >= min_cover
        certain = (present | (cover + unlabelled[..., None] < min_cover)).all(axis=2)
        doubtful += int((~certain & (unlabelled < 1)).sum())
        origins.append(corner + size * np.argwhere(certain))
        targets.append(present[certain])
    every = np.concatenate(targets)
    kept = _draw_with_floor(every, sampling.budget, rng)
    findings.notices.append(
        f"A chip has every class that covers {100 * min_cover:g}% of it or more. Left out, since "
        f"unlabelled ground in them could hide a class: {doubtful:,} chips. Accuracy is per chip, "
        "not per parcel."
    )
    if len(kept) < len(every) or len(touched) > _MOST_WINDOWS:
        findings.notices.append(
            f"{len(kept):,} chips are drawn from the labelled ground, with a floor for each class. "
            "So a very rare class is more common among them than on the ground."
        )
    return np.concatenate(origins)[kept], every[kept]


def _cover(
    polygons: _Polygons, corner: np.ndarray, side: int, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each chip of a window, the share that each class covers, and the unlabelled share."""
    top, left = corner.tolist()
    across, near = side // size, polygons.pairs(corner[None], side)[1]

    def shares(pixels: np.ndarray) -> np.ndarray:
        return pixels.reshape(across, size, across, size).mean(axis=(1, 3))

    cover = np.zeros((across, across, polygons.class_count))
    unlabelled = np.ones((side, side), bool)
    for label in np.unique(polygons.labels[near]):
        shapes = polygons.shapes[near[polygons.labels[near] == label]]
        parts = shapely.get_parts(shapely.clip_by_rect(shapes, left, top, left + side, top + side))
        if len(parts := parts[shapely.area(parts) > 0]):
            under = rasterize(parts, (side, side), transform=Affine.translation(left, top)) > 0
            cover[..., label] = shares(under)
            unlabelled &= ~under
    return cover, shares(unlabelled)


def _draw_with_floor(targets: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    """Draw at most `most` rows at random. A quarter of them are reserved for the classes in equal
    parts, so that a rare class keeps some rows."""
    order = rng.permutation(len(targets))
    floor = max(most // (4 * max(targets.shape[1], 1)), 1)
    needed = (targets[order] & (targets[order].cumsum(axis=0) <= floor)).any(axis=1)
    return np.sort(order[np.argsort(~needed, kind="stable")[:most]])


def _owning_polygons(
    chip_of: np.ndarray, polygon_of: np.ndarray, labels: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    """For each chip, the polygon whose group it joins: the largest polygon of its rarest label. The
    chips of a rare class's polygon so stay in one fold."""
    classes = labels[polygon_of]
    keys = (polygon_of, classes, targets.sum(axis=0)[classes], ~targets[chip_of, classes], chip_of)
    order = np.lexsort(keys)
    return polygon_of[order[np.unique(chip_of[order], return_index=True)[1]]]


def _group_keys(owners: np.ndarray, cells: np.ndarray, findings: Findings) -> list[tuple[int, ...]]:
    """The key of each chip's group: its polygon, or its block of a very large polygon.

    Kept whole, a forest that runs through the map would fill a fold with chips that lack every
    rarer label, and spoil calibration.
    """
    large = np.bincount(owners)[owners] > max(_LARGEST_GROUP_SHARE * len(owners), _BLOCK_SIDE**2)
    if large.any():
        findings.notices.append(
            f"Polygons that hold over {_LARGEST_GROUP_SHARE:.0%} of the chips "
            f"({len(np.unique(owners[large])):,}) are shared among the folds, in blocks of "
            f"{_BLOCK_SIDE} × {_BLOCK_SIDE} chips."
        )
    blocks = cells // _BLOCK_SIDE * large[:, None]
    return [tuple(key) for key in np.column_stack([owners, blocks]).tolist()]
