"""Classification of overhead imagery when labels are few and some classes are rare.

Each command of the command line is a function here, of the same name.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rarescene.api.areas import areas
    from rarescene.api.augment import augment
    from rarescene.api.cache import cache
    from rarescene.api.compare import compare
    from rarescene.api.demo import demo
    from rarescene.api.download import download
    from rarescene.api.evaluate import evaluate
    from rarescene.api.explain import explain
    from rarescene.api.fuse import fuse
    from rarescene.api.inspect import inspect
    from rarescene.api.label import label
    from rarescene.api.predict import predict
    from rarescene.api.recipes import recipes
    from rarescene.api.sample import sample
    from rarescene.api.train import train
    from rarescene.errors import RaresceneError
    from rarescene.model.model import Model
    from rarescene.model.storage import load, save
    from rarescene.pipeline.estimator import RareSceneClassifier

__all__ = [
    "Model",
    "RareSceneClassifier",
    "RaresceneError",
    "areas",
    "augment",
    "cache",
    "compare",
    "demo",
    "download",
    "evaluate",
    "explain",
    "fuse",
    "inspect",
    "label",
    "load",
    "predict",
    "recipes",
    "sample",
    "save",
    "train",
]

_OUTSIDE_API = {
    "Model": "model.model",
    "RareSceneClassifier": "pipeline.estimator",
    "RaresceneError": "errors",
    "load": "model.storage",
    "save": "model.storage",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a command loads only the libraries it needs."""
    if name not in __all__:
        raise AttributeError(f"module 'rarescene' has no attribute '{name}'")
    return getattr(import_module(f"rarescene.{_OUTSIDE_API.get(name, f'api.{name}')}"), name)


def __dir__() -> list[str]:
    return __all__
