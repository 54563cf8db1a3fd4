"""Settings of the dense encoder: MobileNetV2's first four stages, for every pixel of a raster."""

import numpy as np

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.auto import SMALL_BACKBONE
from rarescene.encode.neighbourhood import raster_pixels
from rarescene.encode.pretrained import stage_graphs
from rarescene.errors import RecipeError
from rarescene.imagery import Imagery
from rarescene.linalg import whitening
from rarescene.method import Context
from rarescene.model.dense_network import DenseNetwork, Stage
from rarescene.model.preparation import UNIT_RANGE
from rarescene.samples import Samples

# Each stage's channels, and the cells of its input that it sees to each side, made even. The fifth
# stage is left out: with few labels, it cross-validates worse.
_STAGES = ((16, 4), (24, 4), (32, 6), (96, 14))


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
        graphs, origin = stage_graphs(SMALL_BACKBONE, self.weights, len(_STAGES))
        stages = [
            Stage(graph=graph, channels=channels, halo=halo)
            for graph, (channels, halo) in zip(graphs, _STAGES, strict=True)
        ]
        return Encoding(
            DenseNetwork(
                stages=stages,
                bands=bands,
                low=low,
                span=span,
                flat=np.median(colours, axis=1),
                whitening=whitening(colours),
                origin=origin,
            )
        )
