"""Finding a backbone's pretrained weights and loading them. There is no fallback to random ones."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import timm
from torch import nn

from rarescene.encode.graphs import RANDOM_ORIGIN, UNTRAINED
from rarescene.encode.siglip import in_timm_names
from rarescene.encode.weight_files import (
    OTHER_WEIGHTS_HINT,
    WeightFile,
    check_depth,
    hub_file,
    local_file,
)
from rarescene.errors import RecipeError, WeightsError, reason_of, suggest
from rarescene.formatting import count
from rarescene.model.network import Origin
from rarescene.model.torch_network import create_body

# A self-supervised checkpoint holds two copies of a network. These name the one to keep: in MoCo
# v2, MoCo v3, DINO, and TorchGeo's trainers.
_KEPT_COPIES = ("encoder_q", "base_encoder", "teacher", "backbone")


def load_body(
    backbone: str,
    weights: str | None,
    band_count: int,
    size: int,
    is_present: Sequence[bool] | None = None,
) -> tuple[nn.Module, Origin]:
    """A timm model without its classifier, its input layer adapted to the bands.

    `weights` is a local file, or None for the published ones. UNTRAINED asks outright for random
    ones, drawn from torch's global generator.

    Weights are those of photos, unless `is_present` says for each band that they were trained on
    whether the imagery has it. The model then takes those bands, already standardised.
    """
    _check_name(backbone)
    logging.getLogger("timm").setLevel(logging.ERROR)
    if weights == UNTRAINED:
        body, origin = create_body(backbone, band_count, size), RANDOM_ORIGIN
    else:
        file = _published_file(backbone) if weights is None else local_file(weights)
        try:
            state = in_timm_names(file.read())
            if weights:
                state = _checked(state, backbone, size, is_present)
            body = _loaded(state, backbone, band_count, size, adapt=is_present is None)
        except Exception as error:  # the file's reader and timm each raise their own kinds
            raise WeightsError(
                f"{file.path} does not hold weights for {backbone}: {reason_of(error)}"
                + (f"\n{OTHER_WEIGHTS_HINT}" if weights and is_present is None else "")
            ) from error
        origin = file.origin
    if is_present is not None:
        config: Any = body.pretrained_cfg
        config.update(mean=(0.0,) * band_count, std=(1.0,) * band_count)
    return body, origin


def _loaded(
    state: dict[str, Any], backbone: str, band_count: int, size: int, adapt: bool = False
) -> nn.Module:
    """The model with these tensors. `adapt` lets timm spread three colours over other bands."""
    given = {"state_dict": dict(state), "custom_load": False}
    if not adapt:
        given["first_conv"] = None
    body: Any = create_body(
        backbone, band_count, size, pretrained=True, pretrained_cfg_overlay=given
    )
    del body.pretrained_cfg["state_dict"]  # or the model would carry its weights twice
    return body


def _checked(
    state: dict[str, Any], backbone: str, size: int, is_present: Sequence[bool] | None
) -> dict[str, Any]:
    """The network's tensors from a user's file, without the filters of absent bands. Raises a
    ValueError unless they are all there, and for as many bands as expected."""
    is_present = is_present or (True,) * 3
    blank: Any = create_body(backbone, len(is_present), size)
    own = blank.state_dict()
    state = _without_prefix(state, own.keys())
    check_depth(state, own)
    _check_values(state, own.keys())
    first = f"{blank.pretrained_cfg.get('first_conv')}.weight"
    if first in state and first in own:
        if (found := state[first].shape[1]) != own[first].shape[1]:
            raise ValueError(
                f"its first layer takes {count(found, 'band')}, not {len(is_present)}."
            )
        if not all(is_present):  # the same as giving each absent band its mean
            state[first] = state[first][:, list(is_present)]
    try:
        _check_all_loaded(*(_loaded(state, backbone, sum(is_present), size) for _ in range(2)))
    except KeyError as error:  # from timm's translation of other libraries' names
        raise ValueError("its tensors have the names of another network.") from error
    return state


def _without_prefix(state: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The tensors of the network with these names, which a checkpoint may hold under a prefix such
    as `encoder_q.`. A file with other names is left as it is, since timm translates some."""
    prefixes = Counter(
        key[:start]
        for key in state
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[start:] in names
    )
    copies = [prefix for prefix, found in prefixes.items() if found > len(names) / 2]
    if not copies or "" in copies:
        return state
    for word in _KEPT_COPIES:
        copies = [prefix for prefix in copies if word in prefix.split(".")] or copies
    if len(copies) > 1:
        raise ValueError(f"it has several networks ({', '.join(copies)}). Save one of them alone.")
    (prefix,) = copies
    return {key.removeprefix(prefix): state[key] for key in state if key.startswith(prefix)}


def _published_file(backbone: str) -> WeightFile:
    config = timm.get_pretrained_cfg(backbone)
    if config is None or not config.hf_hub_id:
        raise WeightsError(
            f"timm has no safetensors weights for {backbone} on the Hugging Face hub, and no other "
            "kind is downloaded. Name a file with --set encode.weights=FILE, or another backbone."
        )
    return hub_file(config.hf_hub_id, config.license)


def _check_values(state: dict[str, Any], names: Collection[str]) -> None:
    """Refuse tensors that are not finite, and batch normalisation without its running statistics,
    for which timm would silently take 0 and 1."""
    for name in names:
        layer, _, kind = name.rpartition(".")
        if name in state and not state[name].isfinite().all():
            raise ValueError(f"{name} holds values that are not finite numbers.")
        if name not in state and kind.startswith("running_") and f"{layer}.weight" in state:
            raise ValueError(f"it lacks {name}")


def _check_all_loaded(body: nn.Module, again: nn.Module) -> None:
    """Compare two loads of one file. timm silently leaves what the file lacks random."""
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
