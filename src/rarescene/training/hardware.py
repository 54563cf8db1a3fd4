"""Runs a training function through Lightning Fabric, on the chosen devices and precision."""

import logging
import os
import pickle
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.fabric.strategies import DDPStrategy
from lightning.fabric.utilities.warnings import PossibleUserWarning
from torch.nn.attention import SDPBackend, sdpa_kernel

from rarescene.errors import RaresceneError, RecipeError
from rarescene.model.gpu_settings import gpu_in_use
from rarescene.model.runtime import device
from rarescene.training.schedule import Schedule

T = TypeVar("T")
Advance = Callable[[int], None]

_SECONDS_BETWEEN_POLLS = 0.5


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's global generators, which timm and dropout draw from, and put them back after."""
    kind = device()
    gpus = range({"cpu": 0, "mps": 1, "cuda": torch.cuda.device_count()}[kind])
    with torch.random.fork_rng(gpus, device_type="mps" if kind == "mps" else "cuda"):
        if kind == "cpu":
            torch.default_generator.manual_seed(seed)
        else:
            torch.manual_seed(seed)
        yield


def precision_of(schedule: Schedule) -> str:
    """The precision to train in. `auto` is mixed on an NVIDIA GPU only: on a CPU, bfloat16 can be
    slower even where the processor has instructions for it."""
    if schedule.precision != "auto":
        return schedule.precision
    if device() != "cuda":
        return "32-true"
    return "bf16-mixed" if torch.cuda.is_bf16_supported(including_emulation=False) else "16-mixed"


def launch(work: Callable[[Fabric, Advance], T], schedule: Schedule, advance: Advance) -> T:
    """Call `work` once on each device, and return the first device's result. For several devices,
    `work` must be picklable."""
    if schedule.devices > 1:
        return _launch_processes(work, schedule, advance)
    with _quiet_and_repeatable():
        return work(_create_fabric(schedule, "auto"), advance)


def _create_fabric(schedule: Schedule, strategy: Any) -> Fabric:
    return Fabric(
        accelerator=device(),
        devices=schedule.devices,
        strategy=strategy,
        precision=precision_of(schedule),  # type: ignore[arg-type]
        plugins=[LightningEnvironment()],  # or a job under SLURM or MPI would look for its peers
    )


@contextmanager
def _quiet_and_repeatable() -> Iterator[None]:
    with gpu_in_use(), ExitStack() as restore:
        for part in ("fabric", "pytorch"):
            logger = logging.getLogger(f"lightning.{part}")
            restore.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.ERROR)
        # Not through `cudnn.flags`, which turns TF32 on, and fails on PyTorch's newer settings.
        cudnn = torch.backends.cudnn
        for name, value in {"benchmark": False, "deterministic": True}.items():
            restore.callback(setattr, cudnn, name, getattr(cudnn, name))
            setattr(cudnn, name, value)
        if device() == "cuda":  # its fused attention adds gradients up in no fixed order
            restore.enter_context(sdpa_kernel(SDPBackend.MATH))
        with warnings.catch_warnings(action="ignore", category=PossibleUserWarning):
            yield


class _QuietProcesses(DDPStrategy):
    def setup_environment(self) -> None:
        with _quiet_and_repeatable():
            super().setup_environment()


@contextmanager
def _environment_for_processes() -> Iterator[None]:
    """Silence torch in new processes, and afterwards unset what Lightning set for them."""
    before = dict(os.environ)
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")
    try:
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            del os.environ[name]


def _launch_processes(
    work: Callable[[Fabric, Advance], T], schedule: Schedule, advance: Advance
) -> T:
    available = {"cpu": schedule.devices, "mps": 1, "cuda": torch.cuda.device_count()}[device()]
    if schedule.devices > available:
        raise RecipeError(f"devices is {schedule.devices}, but this machine has {available}.")
    # Spawned, since Lightning's default would start the user's whole command again per device.
    strategy = _QuietProcesses(start_method="spawn", find_unused_parameters=True)
    # Work and result go through private files: Fabric's own pipe blocks on a large result.
    with tempfile.TemporaryDirectory() as scratch, _quiet_and_repeatable():
        folder = Path(scratch)
        (folder / "work").write_bytes(pickle.dumps(work))
        with _environment_for_processes(), _relayed(advance) as done:
            process = partial(_work_in_process, folder=folder, done=done)
            _create_fabric(schedule, strategy).launch(process)
        result: T | RaresceneError = pickle.loads((folder / "result").read_bytes())
    if isinstance(result, RaresceneError):
        raise result
    return result


@contextmanager
def _relayed(advance: Advance) -> Iterator[torch.Tensor]:
    """Yield a shared counter. Another process raises it, and this process's progress bar
    follows."""
    done = torch.zeros((), dtype=torch.int64).share_memory_()
    stop = threading.Event()

    def poll() -> None:
        shown = 0
        while not stop.wait(_SECONDS_BETWEEN_POLLS):
            latest = int(done)
            advance(latest - shown)
            shown = latest

    thread = threading.Thread(target=poll, daemon=True)
    thread.start()
    try:
        yield done
    finally:
        stop.set()
        thread.join()


def _work_in_process(fabric: Fabric, folder: Path, done: torch.Tensor) -> None:
    def advance(count: int) -> None:
        if fabric.is_global_zero:
            done.add_(count)

    work = pickle.loads((folder / "work").read_bytes())
    try:
        with _quiet_and_repeatable():
            result = work(fabric, advance)
    except RaresceneError as error:
        result = error
    if fabric.is_global_zero:
        (folder / "result").write_bytes(pickle.dumps(result))
