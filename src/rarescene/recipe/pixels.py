"""What the default methods stand for where labels describe the pixels of a raster."""

from collections.abc import Iterator
from typing import cast

import numpy as np

from rarescene.augmentation.views import DefaultViews, NoViews, Turns, Viewer
from rarescene.decide import Decider
from rarescene.decide.favour import DefaultDecider, FavourRare
from rarescene.decide.overlap import BestOverlap
from rarescene.encode import EncodeMethod
from rarescene.encode.dense import DenseBackbone
from rarescene.encode.neighbourhood import NeighbourhoodMeans
from rarescene.encode.spectral import SpectralStatistics
from rarescene.encode.spectral_channels import are_unrelated
from rarescene.method import Context
from rarescene.samples import RasterPixels, Samples

# Turned views are worth several points with a few hundred labels, and cost a pass each.
_MOST_TURNS, _MOST_VIEWS = 8, 4000
_MOST_DENSE_BANDS = 32  # a spectrometer's would all be read with the network's wide margin
LINEAR_ENCODERS = {NeighbourhoodMeans, DenseBackbone}  # whose features need no trees


def are_raster_pixels(samples: Samples) -> bool:
    """Whether each sample is a pixel of a raster of one date."""
    imagery, sources = samples.imagery, {id(chip.source): chip.source for chip in samples.chips}
    on_raster = all(isinstance(source, RasterPixels) for source in sources.values())
    is_image = imagery.unit == "pixel" and not imagery.season and not imagery.tabular
    return on_raster and samples.ground is not None and is_image


def unlabelled_context(samples: Samples, seed: int) -> Context:
    """The context of a frozen encoder, with what it may know of the samples' raster."""
    if not are_raster_pixels(samples):
        return Context(seed)
    source, ground = cast(RasterPixels, samples.chips[0].source), samples.ground

    def blocks(side: int) -> Iterator[np.ndarray]:
        assert ground is not None
        for row, column in (ground.astype(int) - side // 2).tolist():
            yield source.read_block(row, column, side, side)

    return Context(seed, raster_pixels=source.pixel_sample(), raster_blocks=blocks)


def default_encoders(samples: Samples, alters_chips: bool, large: bool) -> tuple[EncodeMethod, ...]:
    """The encoders of pixels, with a further network if `large`. Chips that a recipe alters or
    makes have no raster around them, and so get no network."""
    imagery = samples.imagery
    dense = [DenseBackbone()] if imagery.sees_beyond_chip else []
    dense += [DenseBackbone(enlarge=True)] if large and imagery.chip_size > 1 else []
    if alters_chips or len(imagery.bands) > _MOST_DENSE_BANDS:
        dense = []
    near: EncodeMethod = NeighbourhoodMeans()
    if are_unrelated(imagery):
        near = SpectralStatistics()
    elif dense and imagery.is_fine and len(imagery.bands) <= 3:
        # The network sees every band, and all around.
        reach = min(1, (imagery.chip_size - 1) // 2)
        near = NeighbourhoodMeans(ramps=0, codes=0, ratio_groups=1, reach=reach)
    return *near.resolve(imagery), *dense


def resolved_views(views: Viewer, samples: Samples, is_dense: bool) -> Viewer:
    """The turns that a dense encoder learns from, unless there are labels enough."""
    if not isinstance(views, DefaultViews):
        return views
    turns = min(_MOST_VIEWS // len(samples), _MOST_TURNS) if is_dense else 1
    return Turns(turns=turns) if turns > 1 else NoViews()


def resolved_decider(decider: Decider, is_dense_and_fine: bool) -> Decider:
    """The rule that `auto` stands for. Where objects span many pixels, a stronger favour finds no
    more of them, and only draws them too large."""
    if not isinstance(decider, DefaultDecider):
        return decider
    if is_dense_and_fine and decider.favour_rare == "auto":
        return BestOverlap(shares=decider.shares, min_recall=decider.min_recall)
    return FavourRare(**dict(decider))
