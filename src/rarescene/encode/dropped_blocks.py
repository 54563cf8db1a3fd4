"""Cutting the last blocks of a stage out of ConvNeXt's ONNX graph."""

from rarescene.encode.pretrained import STAGE_COUNTS, WEIGHT_PREFIX, stage_output
from rarescene.model.architecture import Architecture


def without_dropped_blocks(graph: bytes, architecture: Architecture) -> bytes:
    """A graph from `pooled_graph`, without the blocks that `drop_blocks` names or their weights."""
    blocks = architecture.dropped_blocks()
    if not blocks:
        return graph
    import onnx.utils

    model = onnx.load_from_string(graph)
    first_weight = f"{WEIGHT_PREFIX}{blocks[0]}.conv_dw.weight"
    stage = stage_output(architecture.stages_kept(STAGE_COUNTS[architecture.backbone]))
    (first,) = (node for node in model.graph.node if first_weight in node.input)
    (last,) = (node for node in model.graph.node if stage in node.output)
    last.CopyFrom(onnx.helper.make_node("Identity", first.input[:1], [stage]))
    return onnx.utils.Extractor(model).extract_model(["chips"], ["features"]).SerializeToString()
