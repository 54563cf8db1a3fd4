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
from rarescene.linalg import whitening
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


class DenseBackbone(EncodeMethod):
    """A frozen MobileNetV2 run over the raster, which gives each pixel its shapes and textures."""

    weights: str | None = None  # a local .safetensors file in place of the download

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
            codebook = fit_codebook(np.hstack(list(found)), context.seed)
        return Encoding(network.model_copy(update={"codebook": codebook}))
