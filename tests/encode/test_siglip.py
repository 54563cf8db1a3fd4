"""SigLIP's published names, against a network of PyTorch's own layers that has those names."""

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer
from torch import nn

from rarescene.encode.siglip import in_timm_names

WIDTH, HEADS, PATCH, SIDE, DEPTH = 8, 2, 4, 8, 2


def norm():
    return nn.LayerNorm(WIDTH, eps=1e-6)


def mlp():
    return nn.ModuleDict({"fc1": nn.Linear(WIDTH, 4 * WIDTH), "fc2": nn.Linear(4 * WIDTH, WIDTH)})


def layer():
    attention = {f"{name}_proj": nn.Linear(WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
    parts = {"layer_norm1": norm(), "layer_norm2": norm(), "mlp": mlp()}
    return nn.ModuleDict(parts | {"self_attn": nn.ModuleDict(attention)})


def through(mlp, tokens):
    return mlp.fc2(nn.functional.gelu(mlp.fc1(tokens)))


class Published(nn.Module):
    def __init__(self):
        super().__init__()
        self.embeddings, self.encoder, self.head = nn.Module(), nn.Module(), nn.Module()
        self.embeddings.patch_embedding = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.embeddings.position_embedding = nn.Embedding((SIDE // PATCH) ** 2, WIDTH)
        self.encoder.layers = nn.ModuleList(layer() for _ in range(DEPTH))
        self.post_layernorm, self.head.layernorm, self.head.mlp = norm(), norm(), mlp()
        self.head.probe = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.head.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)

    def forward(self, image):
        tokens = self.embeddings.patch_embedding(image).flatten(2).mT
        tokens = tokens + self.embeddings.position_embedding.weight
        for each in self.encoder.layers:
            inputs = (each.self_attn[f"{name}_proj"](each.layer_norm1(tokens)) for name in "qkv")
            by_head = (values.unflatten(2, (HEADS, -1)).transpose(1, 2) for values in inputs)
            attended = nn.functional.scaled_dot_product_attention(*by_head)
            tokens = tokens + each.self_attn.out_proj(attended.transpose(1, 2).flatten(2))
            tokens = tokens + through(each.mlp, each.layer_norm2(tokens))
        tokens = self.post_layernorm(tokens)
        pooled, _ = self.head.attention(self.head.probe, tokens, tokens)
        return (pooled + through(self.head.mlp, self.head.layernorm(pooled)))[:, 0]


@torch.no_grad()
def test_timm_gives_the_published_networks_features():
    generator, published = torch.Generator().manual_seed(0), Published()
    for parameter in published.parameters():
        parameter.normal_(0, 0.5, generator=generator)
    state = {f"vision_model.{name}": value for name, value in published.state_dict().items()}
    sizes = {"embed_dim": WIDTH, "depth": DEPTH, "num_heads": HEADS, "num_classes": 0}
    ours = VisionTransformer(SIDE, PATCH, class_token=False, global_pool="map", **sizes).eval()
    ours.load_state_dict(in_timm_names(state | {"text_model.head.bias": torch.zeros(WIDTH)}))
    image = torch.rand(1, 3, SIDE, SIDE, generator=generator)
    assert ours(image).numpy() == pytest.approx(published(image).numpy(), abs=1e-4)


def test_other_networks_keep_their_names():
    state = {"vision_model.embeddings.class_embedding": torch.zeros(1), "head.bias": torch.ones(1)}
    assert in_timm_names(state) is state
