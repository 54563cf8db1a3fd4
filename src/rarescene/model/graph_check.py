"""Checks that an ONNX graph is safe to run: a model from someone else must not read local files.

ONNX lets any tensor take its values from a file, and some of ONNX Runtime's own operators and its
own format name files too. A graph could then pass a file's contents off as its results.
"""

from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")


def fault_of(graph: bytes) -> str | None:
    """Why the graph must not be run, or None if it is standard ONNX that holds all of its data."""
    if graph[4:8] == b"ORTM":  # whatever else the bytes may be, ONNX Runtime goes by this mark
        return "it is in ONNX Runtime's own format, which cannot be checked"
    schema = onnx_schema()
    try:
        pending = [schema.ModelProto.FromString(graph)]
    except DecodeError:
        return "it is not an ONNX graph"
    # Every message is visited, so no list of the places where a tensor may be has to be kept.
    while pending:
        message = pending.pop()
        if len(UnknownFieldSet(message)):
            return "it has fields that the installed onnx does not know, and cannot check"
        if isinstance(message, schema.TensorProto):
            if message.data_location or message.external_data:
                return "it takes values from another file (ONNX external data)"
            continue
        if isinstance(message, schema.NodeProto) and message.domain not in _STANDARD_DOMAINS:
            return f"its operator {message.op_type!r} of {message.domain!r} is not standard ONNX"
        for field, value in message.ListFields():
            if field.message_type:
                pending += [value] if isinstance(value, Message) else value
    return None


@cache
def onnx_schema() -> Any:
    """onnx's message classes, without `import onnx`, which would double a prediction's start."""
    package: Any = find_spec("onnx")
    spec: Any = PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    schema = module_from_spec(spec)
    spec.loader.exec_module(schema)
    return schema
