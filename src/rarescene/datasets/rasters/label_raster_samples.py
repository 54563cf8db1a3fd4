"""Samples from label rasters: a stratified random draw, in bounded memory."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from rarescene.datasets.assembly import LabelledChips
from rarescene.datasets.labels.legend import Legend
from rarescene.datasets.rasters.label_overlay import DISPUTED, LabelOverlay
from rarescene.datasets.rasters.label_raster import LabelRaster
from rarescene.datasets.rasters.label_raster_classes import find_classes, nothing_labelled
from rarescene.datasets.rasters.quotas import LEAST_PURITY, chip_step
from rarescene.datasets.rasters.raster_chips import RasterChips, reading_order, window_side
from rarescene.datasets.rasters.sampling_context import SamplingContext
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import valid_pixels
from rarescene.io.findings import Findings
from rarescene.model_selection.spatial_buffer import narrowest_buffer
from rarescene.model_selection.thinning import fair_shares
from rarescene.notices import warning
from rarescene.progress import track
from rarescene.samples import Chip

_MIXED_CHIPS = 5  # for a class that fills no chip
_GROUP_SIDE = 32  # pixels, where chips are small


@dataclass
class _Reservoir:
    """The pixel count of each class, and a reservoir sample of its chips.

    Candidates are rows of (rank, row, column), and those of the lowest ranks are kept. Ranks below
    1 are random, which makes the sample uniform. Chips that are not mostly of their class rank from
    1 up, the purest first.
    """

    capacity: int
    disputed: int = 0  # pixels to which label rasters give different classes
    valid: Counter[int] = field(default_factory=Counter)
    on_nodata: Counter[int] = field(default_factory=Counter)
    candidates_of: dict[int, np.ndarray] = field(default_factory=dict)

    def cutoff(self, code: int) -> float:
        """The rank below which a candidate would be kept."""
        pool = self.candidates_of.get(code)
        return np.inf if pool is None or len(pool) < self.capacity else float(pool[:, 0].max())

    def add(self, code: int, candidates: np.ndarray) -> None:
        pool = np.concatenate([self.candidates_of.get(code, candidates[:0]), candidates])
        if len(pool) > self.capacity:
            pool = pool[np.argpartition(pool[:, 0], self.capacity)[: self.capacity]]
        self.candidates_of[code] = pool


def sample_label_rasters(
    rasters: Sequence[LabelRaster], sampling: SamplingContext, findings: Findings
) -> LabelledChips:
    """Draw chips of every class: all of the rare ones, and equally many of the others."""
    legend, overlay = find_classes(rasters, sampling, findings)
    reservoir = _scan(overlay, sampling)
    if not reservoir.valid and reservoir.disputed:
        raise InputError(
            f"{legend.source} disagree on every pixel that they label. Give only one of them."
        )
    if not reservoir.valid:
        raise nothing_labelled(legend.source)
    if reservoir.disputed:
        findings.notices.append(
            f"Pixels to which the label rasters give different classes are left out "
            f"({reservoir.disputed:,})."
        )
    return _draw(reservoir, legend, sampling, findings)


def _draw(
    reservoir: _Reservoir,
    legend: Legend,
    sampling: SamplingContext,
    findings: Findings,
) -> LabelledChips:
    """Take each class's quota of chips."""
    codes = range(len(legend.names))
    for name, code in zip(legend.names, codes, strict=True):
        if reservoir.on_nodata[code]:
            findings.dropped.setdefault("on nodata", {})[name] = reservoir.on_nodata[code]

    pools = [reservoir.candidates_of.get(code, np.empty((0, 3))) for code in codes]
    pure = np.array([(pool[:, 0] < 1).sum() for pool in pools])
    quotas = np.where(pure, fair_shares(pure, sampling.budget), _MIXED_CHIPS)
    drawn = [
        pool[np.argsort(pool[:, 0])[:quota]] for pool, quota in zip(pools, quotas, strict=True)
    ]
    pixels = np.concatenate(drawn)[:, 1:].astype(int)
    order = reading_order(pixels, sampling.imagery)
    counts = np.array([len(pool) for pool in drawn])
    pixels, classes = pixels[order], np.repeat(np.arange(len(codes)), counts)[order]

    if mixed := [legend.names[label] for label in np.flatnonzero((pure == 0) & (counts > 0))]:
        findings.notices.append(
            warning(
                f"No chip lies mostly in {listing(mixed)}, so the purest few were taken. "
                "A smaller --chip-size would give more."
            )
        )
    amounts = np.array([reservoir.valid[code] for code in codes], float)
    thinned = not np.array_equal(amounts, counts)
    if thinned:
        findings.notices.append(
            f"{len(pixels):,} chips were drawn from {amounts.sum():,.0f} labelled pixels, at most "
            f"{counts.max():,} per class. Figures are stated for the class mix of all those pixels."
        )
    source = RasterChips(sampling.raster, sampling.imagery, pixels)
    return LabelledChips(
        chips=tuple(Chip(source, index, str(key)) for index, key in enumerate(source.keys())),
        labels=classes,
        legend=legend,
        imagery=sampling.imagery,
        groups=_groups(pixels, classes, sampling),
        test=np.zeros(len(pixels), bool),
        origins=source.origins,
        amounts=amounts if thinned else None,
    )


def _scan(labels: LabelOverlay, sampling: SamplingContext) -> _Reservoir:
    """Read the labels window by window, counting each code's pixels and sampling its chips."""
    reservoir, rng = _Reservoir(sampling.budget), np.random.default_rng(sampling.seed)
    size, side = sampling.imagery.chip_size, window_side(sampling.imagery)
    margin = (size - 1) // 2
    for corner in track(labels.corners(side), "Reading labels"):
        around = labels.read(corner[0] - margin, corner[1] - margin, *[side + size - 1] * 2)
        codes = around[margin : margin + side, margin : margin + side]
        reservoir.disputed += int((codes == DISPUTED).sum())
        labelled = np.isfinite(codes)
        if not labelled.any():
            continue
        window = sampling.raster.read_once(*corner, side, side)
        valid = labelled & (window is not None and valid_pixels(window))
        places, found = np.flatnonzero(valid), codes[valid].astype(int)
        reservoir.on_nodata.update(_counts(codes[labelled & ~valid].astype(int)))
        reservoir.valid.update(counts := _counts(found))

        for code, count in counts.items():
            ranks = rng.random(count)
            # Few pixels can displace one from a full reservoir. A scene's rank is not yet final.
            contending = (ranks < reservoir.cutoff(code)) | (sampling.imagery.unit == "scene")
            own = np.column_stack(np.divmod(places[found == code][contending], side))
            ranks = ranks[contending]
            if sampling.imagery.unit == "scene":
                purity = _purity(around == code, own, size)
                spaced = ((own + corner - margin) % chip_step(sampling.imagery) == 0).all(axis=1)
                ranks = np.where(spaced & (purity >= LEAST_PURITY), ranks, 2 - purity)
                spaced[purity.argmax()] = True  # a small patch may miss the lattice
                own, ranks = own[spaced], ranks[spaced]
            reservoir.add(code, np.column_stack([ranks, own + corner]))
    return reservoir


def _counts(codes: np.ndarray) -> dict[int, int]:
    return {code: count for code, count in enumerate(np.bincount(codes).tolist()) if count}


def _purity(members: np.ndarray, origins: np.ndarray, size: int) -> np.ndarray:
    """The share of each chip that is true in `members`, from a summed-area table."""
    sums = np.pad(members.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    (top, left), (bottom, right) = origins.T, origins.T + size
    return (sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]) / size**2


def _groups(pixels: np.ndarray, classes: np.ndarray, sampling: SamplingContext) -> np.ndarray:
    """Group numbers: the chips of one class in one square are a group. A square is a multiple of
    two buffers wide, so that the blocks of the folds can follow its edges."""
    raster = sampling.raster
    pair = 2 * narrowest_buffer(sampling.imagery, False, raster.width * raster.height)
    side = pair * max(1, min(_GROUP_SIDE, np.ptp(pixels, axis=0).max() // 8) // pair)
    squares = np.column_stack([pixels // side, classes])
    return np.unique(squares, axis=0, return_inverse=True)[1]
