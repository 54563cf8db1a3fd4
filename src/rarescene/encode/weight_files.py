"""Downloading, checking and reading files of pretrained weights. No file is run as code."""

import argparse
import hashlib
import re
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from rarescene.encode.pins import PINS
from rarescene.errors import WeightsError, reason_of
from rarescene.model.network import Origin
from rarescene.progress import log

# Where training scripts keep the weights in a checkpoint, in timm's order of preference. DINO's
# published networks are its teachers.
_CHECKPOINT_KEYS = (
    "state_dict_ema",
    "model_ema",
    "state_dict",
    "model",
    "model_state_dict",
    "teacher",
)
# Checkpoints also hold a script's options, and learning rates as NumPy's numbers. NumPy 1 had
# another name for the function that restores those.
_NUMPY_SCALAR = np.float64(0).__reduce__()[0]
_PLAIN_DATA: list[Any] = [
    argparse.Namespace,
    np.dtype,
    np.dtypes.Float64DType,
    _NUMPY_SCALAR,
    (_NUMPY_SCALAR, "numpy.core.multiarray.scalar"),
]
OTHER_WEIGHTS_HINT = (
    "Name the file's network as timm does, as in --set encode.backbone=resnet50. Unless it was "
    "trained on photos, also give its bands in order and their standardisation, as in "
    "--set encode.bands=VV,VH --set encode.mean=-12.6,-20.3 --set encode.std=5.3,5.9."
)
_FLOAT_TYPES = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


class WeightFile(NamedTuple):
    """A local file of weights, and the record of its origin that a model stores."""

    path: Path
    origin: Origin

    def read(self) -> dict[str, Any]:
        """The PyTorch tensors by name. Whatever else a PyTorch file holds is refused, not run.

        timm is never left to open a file, since some of its versions unpickle anything.
        """
        import safetensors.torch
        import torch
        from timm.models import clean_state_dict

        if self.path.suffix.lower() == ".safetensors":
            stored: dict[str, Any] = safetensors.torch.load_file(self.path)
        else:
            try:
                with torch.serialization.safe_globals(_PLAIN_DATA):
                    stored = torch.load(self.path, map_location="cpu", weights_only=True)
            except Exception as error:  # torch's own message advises to unpickle the file
                raise ValueError("it is not a PyTorch file of nothing but tensors") from error
        state = next((stored[key] for key in _CHECKPOINT_KEYS if stored.get(key)), stored)
        if not state:  # timm would download weights in place of these
            raise ValueError("it is empty")
        return clean_state_dict(state)

    def read_arrays(self) -> dict[str, np.ndarray]:
        """The floating-point tensors of a safetensors file by name, as float32, without PyTorch."""
        arrays = {}
        for name, tensor in safetensors.deserialize(self.path.read_bytes()):
            if tensor["dtype"] == "BF16":  # the upper half of a float32, which NumPy cannot read
                values = (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4")
            elif tensor["dtype"] in _FLOAT_TYPES:
                values = np.frombuffer(tensor["data"], _FLOAT_TYPES[tensor["dtype"]])
            else:
                continue
            # DataParallel and torch.compile put these prefixes before every name.
            name = name.removeprefix("module.").removeprefix("_orig_mod.")
            arrays[name] = values.astype(np.float32, copy=False).reshape(tensor["shape"])
        return arrays


def check_depth(stored: Collection[str], own: Collection[str]) -> None:
    """Raise a ValueError if the names of a file's tensors are those of a deeper network than its
    `own` names. ConvNeXt-Small has every tensor of ConvNeXt-Tiny in the same shape, as ResNet-34
    has those of ResNet-18."""
    kinds = {re.sub(r"\d+", "#", name) for name in own}
    for name in sorted(set(stored) - set(own)):
        if re.sub(r"\d+", "#", name) in kinds:
            raise ValueError(f"it also has {name}, and so belongs to a deeper network.")


def local_file(path: str) -> WeightFile:
    """The user's own file. Its origin leaves the path out, since models are passed on."""
    return WeightFile(Path(path), Origin(source="local file", sha256=sha256_of(Path(path))))


def hub_file(repository: str, licence: str | None, encoder: str = "spectral") -> WeightFile:
    """The safetensors file of a Hugging Face repository: the pinned one, or else the latest.
    `licence` is recorded where there is no pin. `encoder` is advised if the download fails."""
    from huggingface_hub import hf_hub_download

    pin = PINS.get(repository.removeprefix("timm/"))
    repository = (pin and pin.repository) or repository
    try:
        path = Path(hf_hub_download(repository, "model.safetensors", revision=pin and pin.revision))
    except Exception as error:  # the hub, the network and the disk each raise their own kinds
        raise WeightsError(
            f"Cannot download model.safetensors of {repository}: {reason_of(error)}\n"
            "Connect to the internet, or name a copy of the weights with --set encode.weights=FILE "
            "(cascade.weights for a cascade's small network), or do without a network with "
            f"--set encode={encoder}."
        ) from error
    if pin:
        revision, licence = pin.revision, pin.licence
    else:
        revision = path.parent.name  # the hub's cache has a folder for each commit
        log.info(
            f"{repository} is not pinned, so its latest revision is used: {revision}. "
            f"Licence: {licence or 'see its model card'}."
        )
    sha256 = _verified(path, pin.sha256 if pin else "")
    origin = Origin(source=repository, revision=revision, sha256=sha256, licence=licence)
    return WeightFile(path, origin)


def torchvision_file(url: str) -> WeightFile:
    """A file that torchvision publishes, kept where torchvision keeps it. Its name ends in the
    first digits of its SHA-256."""
    import torch

    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), progress=sys.stderr.isatty())
    except Exception as error:  # the network and the disk each raise their own kinds
        raise WeightsError(
            f"Cannot download {url}: {reason_of(error)}\n"
            "Connect to the internet, or fetch it elsewhere and name it with "
            "--set encode.weights=FILE (encode.0.weights if it is the first of several encoders)."
        ) from error
    sha256 = _verified(path, path.stem.rpartition("-")[2])
    return WeightFile(path, Origin(source=url, sha256=sha256))


def _verified(path: Path, start: str) -> str:
    """The SHA-256 of a downloaded file, which has to begin with `start`."""
    sha256 = sha256_of(path)
    if not sha256.startswith(start):
        raise WeightsError(
            f"{path.resolve()} is not the file that was published: its SHA-256 is {sha256}, and "
            f"should begin with {start}. Delete it, and it is downloaded again."
        )
    return sha256


def sha256_of(path: Path) -> str:
    """The checksum of a file, in hexadecimal."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise WeightsError(f"Cannot read weights from {path}: {error.strerror}.") from error
