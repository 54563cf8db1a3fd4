"""ONNX graphs of one operator, built without `import onnx`, which would slow a map's start."""

from collections.abc import Mapping
from typing import Any

from rarescene.model.graph_check import onnx_schema

_OPERATOR_SETS = [{"domain": "", "version": 17}, {"domain": "ai.onnx.ml", "version": 3}]


def graph_of(node: dict[str, Any], types: Mapping[str, str]) -> bytes:
    """The graph that runs a node, given as the fields of ONNX's `NodeProto`.

    `types` has the element type, such as "FLOAT", of each of the node's inputs and outputs.
    """
    schema = onnx_schema()

    def tensors(names: list[str]) -> list[dict[str, Any]]:
        elements = {name: getattr(schema.TensorProto, types[name]) for name in names}
        return [
            {"name": name, "type": {"tensor_type": {"elem_type": element}}}
            for name, element in elements.items()
        ]

    graph = {
        "name": node["op_type"],
        "node": [node],
        "input": tensors(node["input"]),
        "output": tensors(node["output"]),
    }
    model = schema.ModelProto(ir_version=8, opset_import=_OPERATOR_SETS, graph=graph)
    return model.SerializeToString()
