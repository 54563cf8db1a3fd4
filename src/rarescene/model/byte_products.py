"""Products of matrices of bytes, which ONNX Runtime computes several times as fast as of floats.

They are exact, so a column's result does not depend on the other columns or on the processor.
"""

from functools import cache
from typing import Any

import numpy as np

from rarescene.model.one_operator import graph_of
from rarescene.model.runtime import session

ZERO = 128  # the byte that stands for 0
LARGEST = 127  # on either side of it
_FLOATS = ("one", "divisor", "values", "units")  # the other inputs of operators are bytes


def to_bytes(values: np.ndarray) -> np.ndarray:
    """The bytes that stand for the nearest whole numbers within ±LARGEST."""
    return (np.rint(values).clip(-LARGEST, LARGEST) + ZERO).astype(np.uint8)


def rows_as_bytes(values: np.ndarray, units: np.ndarray) -> np.ndarray:
    """The bytes for float32 (rows, columns) values, in each row's unit. They saturate."""
    feed = {"values": values, "units": units, "zeros": np.full(len(units), ZERO, np.uint8)}
    return _session("QuantizeLinear", "values units zeros", "UINT8", axis=0).run(None, feed)[0]


def product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The matrix product of the numbers that two arrays of bytes stand for, as int32."""
    feed = {"left": left, "right": right, "zero": np.array(ZERO, np.uint8)}
    return _session("MatMulInteger", "left right zero zero", "INT32").run(None, feed)[0]


def product_as_bytes(left: np.ndarray, right: np.ndarray, divisor: int) -> np.ndarray:
    """The same product over a power of two, rounded to bytes. Values beyond those saturate."""
    feed = {"left": left, "right": right, "zero": np.array(ZERO, np.uint8)}
    feed |= {"one": np.array(1, np.float32), "divisor": np.array(divisor, np.float32)}
    inputs = "left one zero right one zero divisor zero"
    return _session("QLinearMatMul", inputs, "UINT8").run(None, feed)[0]


@cache
def _session(operator: str, inputs: str, result_type: str, **attributes: int) -> Any:
    """A session that runs one operator on the named inputs."""
    names = inputs.split()
    types = {name: "FLOAT" if name in _FLOATS else "UINT8" for name in names}
    node: dict[str, Any] = {"op_type": operator, "input": names, "output": ["result"]}
    node["attribute"] = [
        {"name": name, "type": "INT", "i": attributes[name]} for name in attributes
    ]
    return session(graph_of(node, types | {"result": result_type}))
