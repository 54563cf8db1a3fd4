"""The planted model with a network made by hand, whose features are a chip's mean colour."""

import numpy as np
from onnx import parser

from rarescene.model.network import Network
from tests.mapping.planted import make_model

MEANS = """
<ir_version: 8, opset_import: ["" : 17]>
means (float[n, 3, side, side] chips) => (float[n, 3] features) <float scale = {255}> {
    unit = ReduceMean <axes = [2, 3], keepdims = 0> (chips)
    features = Mul(unit, scale)
}
"""


def mean_colour(size):
    return Network(graph=parser.parse_model(MEANS).SerializeToString(), bands=(0, 1, 2), size=size)


def network_model(chip=8, size=None):
    return make_model(chip, window=1).model_copy(update={"encoders": (mean_colour(size or chip),)})


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(1, 256, (3, height, width), np.uint8)
