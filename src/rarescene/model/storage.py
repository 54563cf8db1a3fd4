"""A model as a folder: model.json, arrays as safetensors, networks as ONNX. Never pickle."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from rarescene.errors import ModelError, RaresceneError
from rarescene.imagery import Imagery
from rarescene.model.decision import Rule
from rarescene.model.model import Model
from rarescene.model.part import Store
from rarescene.outputs import PathLike, new_folder

FORMAT_VERSION = 2  # format 1 lacks only fields that have defaults
_MANIFEST, _ARRAYS, _METRICS = "model.json", "weights.safetensors", "metrics.json"
_GRAPH = re.compile(r"network-\d+\.onnx")


def save(model: Model, path: PathLike, *, overwrite: bool = False) -> None:
    """Store a model held in memory. The report is written only by `train`."""
    with new_folder(path, "model", overwrite=overwrite) as folder:
        write_model(model, folder)


def write_model(model: Model, folder: Path) -> None:
    """Write into an existing folder."""
    store = Store()
    fields = model.model_dump(mode="json", context=store, exclude={"metrics"})
    files = {_ARRAYS: safetensors.numpy.save(store.arrays), **store.graphs}
    classes = fields.pop("classes")
    manifest = {
        "format_version": FORMAT_VERSION,
        "classes": classes["names"],
        "codes": classes["codes"],
        **fields.pop("imagery"),
        **fields,
        "files": {name: hashlib.sha256(content).hexdigest() for name, content in files.items()},
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    write_json(manifest, folder / _MANIFEST)
    write_json(model.metrics, folder / _METRICS)


def write_json(value: Any, path: Path) -> None:
    """As people can read it."""
    text = json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False)
    path.write_text(f"{text}\n", encoding="utf-8")


def load(path: PathLike) -> Model:
    """Open the model in a folder. Nothing in it is run as code."""
    folder = Path(path)
    if not (folder / _MANIFEST).is_file():
        raise ModelError(
            f"{folder} is not a model: it has no {_MANIFEST}. Name a folder that `train` wrote."
        )
    try:
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        if (found := manifest.pop("format_version")) > FORMAT_VERSION:
            raise ModelError(
                f"{folder} has model format {found}, and this rarescene reads up to "
                f"{FORMAT_VERSION}. Upgrade rarescene."
            )
        model = _model_of(manifest, folder)
        _try_out(model)
    except RaresceneError:
        raise
    except Exception as error:  # JSON, pydantic, safetensors and ONNX Runtime share no other base
        reason = " ".join(str(error).split())[:200]
        if isinstance(error, KeyError):
            reason = f"{_MANIFEST} lacks {reason}"
        raise ModelError(
            f"The model {folder} is damaged: {reason}. Copy it again, or train it again."
        ) from error
    return model


def _model_of(manifest: dict[str, Any], folder: Path) -> Model:
    store = Store()
    for name, digest in manifest.pop("files").items():
        if not (name == _ARRAYS or _GRAPH.fullmatch(name)) or not (folder / name).is_file():
            raise ValueError(f"{name} is missing")
        content = (folder / name).read_bytes()
        if hashlib.sha256(content).hexdigest() != digest:
            raise ValueError(f"{name} does not match its checksum")
        if name == _ARRAYS:
            store.arrays = safetensors.numpy.load(content)
        else:
            store.graphs[name] = content
    codes, several = manifest.pop("codes"), "thresholds" in manifest["rule"]
    manifest["classes"] = {"names": manifest["classes"], "codes": codes, "several": several}
    manifest["imagery"] = {key: manifest.pop(key) for key in Imagery.model_fields}
    if (folder / _METRICS).is_file():
        manifest["metrics"] = json.loads((folder / _METRICS).read_bytes())
    return Model.model_validate(manifest, context=store)


def _try_out(model: Model) -> None:
    """One chip through the model shows whether its parts fit together. It goes through every
    encoder and member, also those that a cascade would spare it."""
    size = model.imagery.chip_size
    chip = np.zeros((1, len(model.imagery.bands), size, size), np.float32)
    chip = model.imagery.scaling.from_unit(chip + 0.5)
    predictions = model.judge([encoder.encode(chip, model.imagery) for encoder in model.encoders])
    rule = model.rule.utility if isinstance(model.rule, Rule) else model.rule.thresholds
    counts = {predictions.probabilities.shape[1], *rule.shape, len(model.mix)}
    if model.coverage:
        counts.add(len(model.coverage.scores))
    if counts != {len(model.classes)}:
        raise ValueError("its classes do not match its weights")
    if model.fingerprints.shape[1:] != (2,):
        raise ValueError("its fingerprints are not pairs of numbers")
