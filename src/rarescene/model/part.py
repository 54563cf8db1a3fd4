"""The base of everything stored in a model.

A part is data, never code. Its plain fields go to JSON, its arrays to one safetensors file, and
its ONNX graphs to files of their own. The JSON holds their names.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
)

from rarescene.errors import ModelError


class Part(BaseModel):
    """Base class of the stored pieces of a model. It is immutable, and refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __getstate__(self) -> dict[Any, Any]:
        """A pickle holds only the fields, and not what was cached, such as an ONNX session."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return super().__getstate__() | {"__dict__": fields}


@dataclass
class WeightStore:
    """Holds the arrays and graphs of parts by name. It is pydantic's context while parts are dumped
    or read."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    graphs: dict[str, bytes] = field(default_factory=dict)
    folder: Path = field(default_factory=Path)  # where they were read from, for messages


def _look_up(name: Any, stored: dict[str, Any]) -> Any:
    if not isinstance(name, str) or name not in stored:
        raise ValueError(f"'{name}' is not among the stored weights")
    return stored[name]


def _store_once(value: Any, stored: dict[str, Any], pattern: str) -> str:
    """Add a value to `stored` and return its name. An object is stored only once, since parts share
    some, and pydantic may dump a union's part twice."""
    unused = pattern.format(len(stored))
    name = next((name for name, held in stored.items() if held is value), unused)
    stored[name] = value
    return name


def _array_of(dtype: type) -> PlainValidator:
    def validate(value: Any, info: ValidationInfo) -> np.ndarray:
        if isinstance(info.context, WeightStore):
            value = _look_up(value, info.context.arrays)
        array: np.ndarray = np.ascontiguousarray(value, dtype)
        if not np.isfinite(array).all():
            raise ValueError("an array holds values that are not finite")
        return array

    return PlainValidator(validate)


def _store_array(array: np.ndarray, info: SerializationInfo) -> str:
    assert isinstance(info.context, WeightStore)
    return _store_once(array, info.context.arrays, "array-{}")


def _graph(value: Any, info: ValidationInfo) -> bytes:
    """Validate an ONNX graph. New graphs are checked too, so that a saved model also opens."""
    from rarescene.model.graph_check import fault_of

    graph, name = value, "A network"
    if isinstance(info.context, WeightStore):
        graph = _look_up(value, info.context.graphs)
        name = f"The model's network {info.context.folder / value}"
    if fault := fault_of(graph):
        raise ModelError(
            f"{name} is refused: {fault}. So that a model cannot read your files, only standard "
            "ONNX graphs that hold all of their data are run. Use a model that `train` wrote."
        )
    return graph


def _store_graph(graph: bytes, info: SerializationInfo) -> str:
    assert isinstance(info.context, WeightStore)
    return _store_once(graph, info.context.graphs, "network-{}.onnx")


Floats = Annotated[np.ndarray, _array_of(np.float32), PlainSerializer(_store_array)]
Doubles = Annotated[np.ndarray, _array_of(np.float64), PlainSerializer(_store_array)]
Integers = Annotated[np.ndarray, _array_of(np.int32), PlainSerializer(_store_array)]
Bytes = Annotated[np.ndarray, _array_of(np.uint8), PlainSerializer(_store_array)]
Graph = Annotated[bytes, PlainValidator(_graph), PlainSerializer(_store_graph)]
