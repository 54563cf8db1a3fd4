"""What PyTorch needs on a GPU to give right results."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

from rarescene.errors import RaresceneError

_in_use = threading.RLock()


@contextmanager
def gpu_in_use() -> Iterator[None]:
    """Within the block no other thread uses the GPU, and 32-bit arithmetic keeps all its bits.

    PyTorch crashes if two threads use an Apple GPU at once. On NVIDIA's it lets cuDNN round to
    TF32, which has no more digits than half precision. The settings for that belong to the whole
    process, so the caller's are put back afterwards. Running out of memory is a `RaresceneError`.
    """
    with _in_use, ExitStack() as restore:
        _turn_off_tf32(restore)
        try:
            yield
        except torch.OutOfMemoryError:
            raise RaresceneError(
                "The GPU has run out of memory. Close other programs that use it, or set "
                "RARESCENE_DEVICE=cpu. A network that is being trained needs less with a lower "
                "batch_size or size."
            ) from None


def _turn_off_tf32(restore: ExitStack) -> None:
    """Since 2.9 PyTorch has a setting per operation beside its two old ones, and refuses to read
    an old one that disagrees with the new. So both kinds are set, and the new are restored last."""
    backends: Any = torch.backends
    cudnn, operations = backends.cudnn, []
    if hasattr(cudnn, "conv"):
        operations = [cudnn.conv, cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul]
    for operation in operations:
        restore.callback(_put_back, operation, operation.fp32_precision)
    with suppress(RuntimeError):
        restore.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
    with suppress(RuntimeError):
        restore.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
    cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
    for operation in operations:
        operation.fp32_precision = "ieee"


def _put_back(operation: Any, precision: str) -> None:
    """An operation that followed `torch.backends.fp32_precision` goes on following it."""
    operation.fp32_precision = "none"
    if operation.fp32_precision != precision:
        operation.fp32_precision = precision


def layout_on(device: torch.device) -> torch.memory_format:
    """How to lay out maps in memory. Convolutions are quicker with channels last, on a CPU too,
    but on an Apple GPU batch norm then gives wrong gradients, or none."""
    return torch.contiguous_format if device.type == "mps" else torch.channels_last
