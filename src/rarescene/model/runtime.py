"""Where networks run: ONNX Runtime on the CPU, PyTorch on a GPU."""

import ctypes
import os
import platform
import sys
import threading
import warnings
from functools import cache
from typing import Any

from rarescene.errors import RaresceneError, reason_of
from rarescene.progress import log
from rarescene.torch_extra import INSTALL_TORCH, has_torch, require_torch

_DEVICES = ("cpu", "cuda", "mps")
_REMEDY = "Install a build of PyTorch that supports the GPU"
_choosing = threading.Lock()  # so that threads which ask at once try the GPU only once

# ONNX Runtime reports its use to its maker, on threads of its own, unless it finds this on import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def session(graph: bytes, any_size: bool = False) -> Any:
    """An ONNX Runtime session on the CPU. It works on the thread that calls it, and any number of
    threads may call it at once. The graph has to be this package's own, or a part's `Graph`.

    For inputs of `any_size`, it keeps no memory of its own between calls.
    """
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # failures are raised; it need not print them too
    # More threads would share out a forest's trees, and so change the order of the additions.
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = options.enable_mem_pattern = not any_size
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def requested_device() -> str | None:
    """The device that RARESCENE_DEVICE names, if any. An unknown name is an error, and so is a GPU
    without the extra `torch`. This check imports nothing, so commands make it before any work."""
    chosen = os.environ.get("RARESCENE_DEVICE") or None
    if chosen and chosen not in _DEVICES:
        raise RaresceneError(f"RARESCENE_DEVICE is '{chosen}'. Use one of: {', '.join(_DEVICES)}.")
    if chosen and chosen != "cpu":
        require_torch(f"RARESCENE_DEVICE={chosen}")
    return chosen


def device() -> str:
    """`cuda`, `mps` or `cpu`: the one that RARESCENE_DEVICE names, or else the best there is."""
    chosen = requested_device()
    with _choosing:
        if not chosen:
            return _best_device()
        if chosen != "cpu" and (fault := _fault_of(chosen)):
            raise RaresceneError(
                f"RARESCENE_DEVICE is '{chosen}', but {fault}. {_REMEDY}, or set it to cpu."
            )
    return chosen


@cache
def _best_device() -> str:
    gpu = _possible_gpu()
    if gpu is None:
        return "cpu"  # without the seconds that importing torch takes
    if not has_torch():
        log.warning(
            f"Using the CPU: this machine's GPU needs PyTorch. {INSTALL_TORCH}, or set "
            "RARESCENE_DEVICE=cpu."
        )
        return "cpu"
    if fault := _fault_of(gpu):
        log.warning(f"Using the CPU: {fault}. {_REMEDY}, or set RARESCENE_DEVICE=cpu.")
        return "cpu"
    return gpu


@cache
def _fault_of(gpu: str) -> str | None:
    """Why PyTorch cannot compute on this kind of GPU, or None if it can.

    PyTorch calls a card available even if its kernels, or cuDNN's, were not built for that card.
    Only running some shows it.
    """
    import torch

    with warnings.catch_warnings(action="ignore"):  # the fault is reported once, by the caller
        if not getattr(torch, gpu).is_available():
            return f"PyTorch {torch.__version__} finds no {gpu.upper()} GPU"
        try:
            ones = torch.ones(1, 1, 2, 2, device=gpu)
            torch.nn.functional.conv2d(ones @ ones, ones).item()
        except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
            return f"PyTorch {torch.__version__} cannot use this GPU ({reason_of(error)})"
    return None


def _possible_gpu() -> str | None:
    """The kind of GPU that this machine has a driver for."""
    if sys.platform == "darwin":
        return "mps" if platform.machine() == "arm64" else None
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None
    return "cuda" if driver.cuInit(0) == 0 else None
