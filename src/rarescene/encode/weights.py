"""Finding a backbone's pretrained weights and loading them. There is no fallback to random ones."""

import logging
from pathlib import Path

import timm
from torch import nn

from rarescene.encode.graphs import UNTRAINED
from rarescene.errors import RecipeError, WeightsError, reason_of, suggest
from rarescene.model.torch_network import create_body


def load_body(backbone: str, weights: str | None, band_count: int, size: int) -> nn.Module:
    """A timm model without its classifier, its input layer adapted to the bands.

    `weights` is a local file, or None for the published ones. UNTRAINED asks outright for random
    ones, drawn from torch's global generator.
    """
    _check_name(backbone)
    if weights == UNTRAINED:
        return create_body(backbone, band_count, size)
    if weights is not None and not Path(weights).is_file():
        raise WeightsError(f"encode.weights: there is no file {weights}.")
    local = {"pretrained_cfg_overlay": {"file": weights, "custom_load": False}} if weights else {}
    logging.getLogger("timm").setLevel(logging.ERROR)
    try:
        body = create_body(backbone, band_count, size, pretrained=True, **local)
        if weights:
            _check_all_loaded(
                body, create_body(backbone, band_count, size, pretrained=True, **local)
            )
    except Exception as error:  # the hub, the file's reader and timm each raise their own kinds
        reason = reason_of(error)
        if weights:
            raise WeightsError(
                f"{weights} does not hold weights for {backbone}: {reason}"
            ) from error
        raise WeightsError(
            f"Cannot download the weights of {backbone}: {reason}\n"
            "Connect to the internet, or name a copy with --set encode.weights=FILE "
            "(cascade.weights for a cascade's small network), or do without a network with "
            "--set encode=spectral."
        ) from error
    return body


def _check_all_loaded(body: nn.Module, again: nn.Module) -> None:
    """timm leaves random, without a word, whatever a file lacks. Two loads then differ."""
    for (name, ours), theirs in zip(body.named_parameters(), again.parameters(), strict=True):
        if not ours.equal(theirs):
            raise ValueError(f"it lacks {name}")


def _check_name(backbone: str) -> None:
    family = backbone.partition(".")[0]
    if ":" in backbone or not timm.is_model(backbone):
        known = timm.list_models()
        hint = suggest(family, known)
        hint = hint if len(hint) < 100 else "timm.list_models() gives the names."
        raise RecipeError(f"backbone: timm has no network '{backbone}'. {hint}")
    tagged = timm.list_pretrained(f"{family}.*")
    if backbone != family and backbone not in tagged:
        raise RecipeError(
            f"backbone: timm has no weights '{backbone}'. {suggest(backbone, tagged)}"
        )
