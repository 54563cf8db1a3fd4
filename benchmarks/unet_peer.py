"""The peer for fine imagery: a U-Net on an ImageNet ResNet-18, in PyTorch. Prints JSON.

The layers are those that segmentation-models-pytorch builds by default. It learns from labelled
points alone, on a GPU if there is one, and takes 8-bit RGB rasters.
"""

import argparse
import json
import time
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import timm
import torch
from rasterio.windows import Window
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import nn
from torch.nn import functional

ENCODER, DECODER_WIDTHS, STRIDE = "resnet18.a1_in1k", (256, 128, 64, 32, 16), 32
CROP, BATCH, RATE, UNLABELLED = 128, 32, 1e-3, -1
TILE, OVERLAP = 512, 16  # a tile is read with this many pixels more on each side


def convolution(inputs: int, outputs: int) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    def __init__(self, class_count: int, pretrained: bool):
        super().__init__()
        self.encoder = timm.create_model(ENCODER, pretrained=pretrained, features_only=True)
        deepest, *skips = reversed(self.encoder.feature_info.channels())
        widths = zip((deepest, *DECODER_WIDTHS[:-1]), (*skips, 0), DECODER_WIDTHS, strict=True)
        self.decoder = nn.ModuleList(
            nn.Sequential(convolution(below + skip, width), convolution(width, width))
            for below, skip, width in widths
        )
        self.head = nn.Conv2d(DECODER_WIDTHS[-1], class_count, 3, padding=1)
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None])
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None])

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        *skips, maps = self.encoder(images)
        for block in self.decoder:
            maps = functional.interpolate(maps, scale_factor=2)
            maps = block(torch.cat([maps, skips.pop()], dim=1) if skips else maps)
        return self.head(maps)


def read_labelled(raster: Path, points: Path) -> tuple[torch.Tensor, torch.Tensor, list[str]]:
    """The image, each pixel's class and the classes' names. The points share the raster's CRS."""
    features = json.loads(points.read_text())["features"]
    classes = sorted({feature["properties"]["label"] for feature in features})
    with rasterio.open(raster) as file:
        labels = torch.full(file.shape, UNLABELLED)
        for feature in features:
            pixel = file.index(*feature["geometry"]["coordinates"])
            labels[pixel] = classes.index(feature["properties"]["label"])
        return torch.from_numpy(file.read()), labels, classes


def random_crop(
    layers: torch.Tensor, pixel: np.ndarray, random: np.random.Generator
) -> torch.Tensor:
    """A crop that holds the pixel anywhere, flipped and turned."""
    last = np.subtract(layers.shape[1:], CROP)
    top, left = np.clip(pixel - random.integers(CROP, size=2), 0, last)
    crop = layers[:, top : top + CROP, left : left + CROP].rot90(random.integers(4), (1, 2))
    return crop.flip(2) if random.integers(2) else crop


def train(options: argparse.Namespace) -> dict:
    """AdamW with one cycle. Classes are weighted by the inverse square root of their counts."""
    start, device = time.perf_counter(), "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(options.seed)
    random = np.random.default_rng(options.seed)
    image, labels, classes = read_labelled(options.raster, options.points)
    pixels = np.argwhere(labels.numpy() != UNLABELLED)
    weights = labels[labels != UNLABELLED].bincount().rsqrt().to(device)
    layers = torch.cat([image, labels[None]]).float().to(device)

    network = UNet(len(classes), pretrained=True).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), RATE)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, RATE, total_steps=options.steps)
    for _ in range(options.steps):
        chosen = random.choice(pixels, BATCH)
        crops = torch.stack([random_crop(layers, pixel, random) for pixel in chosen])
        logits, targets = network(crops[:, :-1]), crops[:, -1].long()
        loss = functional.cross_entropy(logits, targets, weights, ignore_index=UNLABELLED)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    state = network.to("cpu", torch.float16).state_dict()  # halves the file; it runs in 32 bits
    torch.save({"classes": classes, "state": state}, options.weights)
    return {"seconds": time.perf_counter() - start, "device": device}


@torch.inference_mode()
def predict(options: argparse.Namespace) -> dict:
    saved = torch.load(options.weights)
    network = UNet(len(saved["classes"]), pretrained=False)
    network.load_state_dict(saved["state"])
    network.eval().to(memory_format=torch.channels_last)
    seconds = 0.0
    with rasterio.open(options.raster) as file:
        whole = Window(0, 0, file.width, file.height)
        layout = {"crs": file.crs, "transform": file.transform, "tiled": True}
        layout |= {"dtype": "uint8", "compress": "deflate"}
        with rasterio.open(options.output, "w", "GTiff", *file.shape[::-1], 1, **layout) as output:
            output.update_tags(classes=json.dumps(dict(enumerate(saved["classes"]))))
            for top, left in product(range(0, file.height, TILE), range(0, file.width, TILE)):
                tile = Window(left, top, TILE, TILE).intersection(whole)
                side = TILE + 2 * OVERLAP
                read = Window(left - OVERLAP, top - OVERLAP, side, side).intersection(whole)
                padding = [(0, 0), (0, -read.height % STRIDE), (0, -read.width % STRIDE)]
                image = torch.from_numpy(np.pad(file.read(window=read), padding, "reflect"))
                start = time.perf_counter()
                logits = network(image[None])[0]
                seconds += time.perf_counter() - start
                classes = logits.permute(1, 2, 0).numpy().argmax(axis=2).astype(np.uint8)
                inner = classes[top - read.row_off :, left - read.col_off :]
                output.write(inner[: tile.height, : tile.width], 1, window=tile)
    return {"network_seconds": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    training = commands.add_parser("train")
    for name in ("raster", "points", "weights"):
        training.add_argument(name, type=Path)
    training.add_argument("--steps", type=int, default=1000, help=f"of {BATCH} crops each")
    training.add_argument("--seed", type=int, default=0)
    training.set_defaults(run=train)
    mapping = commands.add_parser("predict")
    for name in ("weights", "raster", "output"):
        mapping.add_argument(name, type=Path)
    mapping.set_defaults(run=predict)
    arguments = parser.parse_args()
    print(json.dumps(arguments.run(arguments)))
