"""Settings of the dense encoder: MobileNetV2's first four stages, for every pixel of a raster."""

from itertools import islice

import numpy as np

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.auto import SMALL_BACKBONE
from rarescene.encode.codebook import fit_codebook
from rarescene.encode.dense_samples import BLOCKS_AT_ONCE
from rarescene.encode.neighbourhood import raster_pixels
from rarescene.encode.pretrained import stage_graphs
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery
from rarescene.linalg import principal_axes, whitening
from rarescene.method import Context
from rarescene.model.dense_network import DenseNetwork
from rarescene.model.dense_stage import Stage
from rarescene.model.preparation import UNIT_RANGE
from rarescene.samples import Samples
from rarescene.threads import ahead

# By the stage that a part ends with: its channels, its stride, and the cells of its input that it
# sees to each side. The first stage's own map adds next to nothing, and the fifth stage harms.
_PARTS = {2: (24, 4, 12), 3: (32, 2, 6), 4: (96, 2, 14)}
_BLOCKS, _BLOCK = 96, 33  # how many the codebook is fitted to, and their side in pixels
_MOST_CELLS, _CODES, _SHARPNESS = 6000, 64, 14
_COLOUR_WEIGHT = 3  # or the many other descriptors would outweigh the three colours
_LONG_AXIS, _SHORTENING = 3, 0.25  # a variance, and a power


class DenseBackbone(EncodeMethod):
    """A frozen MobileNetV2 run over the raster, which gives each pixel its shapes and textures."""

    weights: str | None = None  # a local .safetensors file in place of the download
    enlarge: bool = False  # show the network the raster twice as large, at four times the cost

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        if imagery.unit != "pixel":
            raise RecipeError(
                "encode: dense is for labels of pixels, and these describe scenes. "
                "Use --set encode=backbone."
            )
        return (self,)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        bands = samples.imagery.rgb
        low, span = (each.ravel() for each in samples.imagery.scaling.low_and_span(bands))
        pixels = raster_pixels(context, "dense")[list(bands)]
        colours = ((pixels - low[:, None]) / span[:, None]).clip(*UNIT_RANGE)
        graphs, origin = stage_graphs(SMALL_BACKBONE, self.weights, list(_PARTS))
        stages = [
            Stage(graph=graph, channels=channels, stride=stride, halo=halo)
            for graph, (channels, stride, halo) in zip(graphs, _PARTS.values(), strict=True)
        ]
        if self.enlarge:
            halved = {"stride": stages[0].stride // 2, "halo": stages[0].halo // 2}
            stages[0] = stages[0].model_copy(update=halved | {"enlarges": True})
        network = DenseNetwork(
            stages=stages,
            bands=bands,
            low=low,
            span=span,
            flat=np.median(colours, axis=1),
            whitening=whitening(colours),
            origin=origin,
        )
        assert context.raster_blocks, "it comes with the raster's pixels"
        blocks = islice(context.raster_blocks(_BLOCK + 2 * network.reach), _BLOCKS)
        with ahead(network.descriptors, blocks, BLOCKS_AT_ONCE) as found:
            cells = np.random.default_rng(context.seed).permutation(np.hstack(list(found)).T)
        cells = cells[:_MOST_CELLS].T.astype(np.float64)
        codebook = fit_codebook(cells, _projection(cells), _CODES, _SHARPNESS, context.seed)
        return Encoding(DenseNetwork(**dict(network) | {"codebook": codebook}))


def _projection(descriptors: np.ndarray) -> np.ndarray:
    """The (axes, descriptors) along which cells are compared. Descriptors repeat each other, so
    their main axes are shortened, but not to equal length."""
    scale = np.maximum(descriptors.std(axis=1), 1e-3)
    scale[:3] /= _COLOUR_WEIGHT
    axes, spread = principal_axes((descriptors.T - descriptors.mean(axis=1)) / scale)
    factors = (1 + spread / descriptors.shape[1] / _LONG_AXIS) ** -_SHORTENING
    return (axes * factors).T / scale
