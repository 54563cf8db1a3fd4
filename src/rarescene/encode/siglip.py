"""Reading SigLIP's weights, which Google publishes with the transformers library's names."""

import re
from typing import Any

import torch

_IMAGE_NETWORK = "vision_model."  # the file also holds a network for text
_PROBE = "head.probe"
_TIMM_NAMES = {
    r"embeddings\.patch_embedding": "patch_embed.proj",
    r"embeddings\.position_embedding\.weight": "pos_embed",
    r"encoder\.layers": "blocks",
    r"layer_norm(\d)": r"norm\1",
    r"self_attn": "attn",
    r"(attention\.)?out_proj": "proj",
    r"post_layernorm": "norm",
    r"^head": "attn_pool",
    r"layernorm": "norm",
    r"probe": "latent",
}


def in_timm_names(state: dict[str, Any]) -> dict[str, Any]:
    """The tensors of SigLIP's image network as timm has them. Any other network's are unchanged."""
    if _IMAGE_NETWORK + _PROBE not in state:
        return state
    renamed = {
        _timm_name(name.removeprefix(_IMAGE_NETWORK)): tensor
        for name, tensor in state.items()
        if name.startswith(_IMAGE_NETWORK)
    }
    renamed["pos_embed"] = renamed["pos_embed"][None]
    for name in [name for name in renamed if ".q_proj." in name]:
        parts = [renamed.pop(name.replace("q_proj", f"{part}_proj")) for part in "qkv"]
        renamed[name.replace("q_proj", "qkv")] = torch.cat(parts)
    for kind in ("weight", "bias"):
        query, *others = renamed.pop(f"attn_pool.attention.in_proj_{kind}").chunk(3)
        renamed |= {f"attn_pool.q.{kind}": query, f"attn_pool.kv.{kind}": torch.cat(others)}
    return renamed


def _timm_name(name: str) -> str:
    for theirs, timms in _TIMM_NAMES.items():
        name = re.sub(theirs, timms, name)
    return name
