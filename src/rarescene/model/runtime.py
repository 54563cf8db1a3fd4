"""Where networks run: ONNX Runtime on the CPU, PyTorch on a GPU."""

import ctypes
import os
import platform
import sys
from functools import cache
from typing import Any

from rarescene.errors import RaresceneError

_DEVICES = ("cpu", "cuda", "mps")

# ONNX Runtime reports its use to its maker, on threads of its own, unless it finds this on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def session(graph: bytes) -> Any:
    """An ONNX Runtime session on the CPU. It works on the thread that calls it, and any number of
    threads may call it at once."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised; it need not print them too
    # More threads would share out a forest's trees, and so change the order of the additions.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def device() -> str:
    """`cuda`, `mps` or `cpu`: the one that RARESCENE_DEVICE names, or else the best there is."""
    chosen = os.environ.get("RARESCENE_DEVICE")
    if not chosen:
        return _best_device()
    if chosen not in _DEVICES:
        raise RaresceneError(f"RARESCENE_DEVICE is '{chosen}'. Use one of: {', '.join(_DEVICES)}.")
    if chosen not in ("cpu", _best_device()):
        raise RaresceneError(f"RARESCENE_DEVICE is '{chosen}', but PyTorch finds no such GPU.")
    return chosen


@cache
def _best_device() -> str:
    if not _may_have_gpu():
        return "cpu"  # without the seconds that importing torch takes
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return platform.machine() == "arm64"
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return driver.cuInit(0) == 0
