"""The peer: TorchGeo's ClassificationTask on an ImageNet ResNet-50, and its grid sampler for maps.

Run it with the Python of an environment that has torchgeo. Prints JSON.
"""

import argparse
import json
import time
from pathlib import Path

START = time.perf_counter()  # imports count, as they do for rarescene

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import rasterio  # noqa: E402
import torch  # noqa: E402
from lightning.pytorch import Trainer, seed_everything  # noqa: E402
from PIL import Image  # noqa: E402
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD  # noqa: E402
from torch.utils.data import DataLoader  # noqa: E402
from torchgeo.datasets import RasterDataset, stack_samples  # noqa: E402
from torchgeo.samplers import GridGeoSampler  # noqa: E402
from torchgeo.trainers import ClassificationTask  # noqa: E402

BATCH = 64
MEAN, DEVIATION = (
    255 * torch.tensor(values)[:, None, None]
    for values in (IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD)
)


class Task(ClassificationTask):
    def configure_optimizers(self):  # its scheduler needs a validation set; the table has none
        return super().configure_optimizers()["optimizer"]


class Examples(torch.utils.data.Dataset):
    def __init__(self, table: Path, classes: list[str], size: int, flips: bool = False):
        rows = pd.read_csv(table)
        pictures = (Image.open(table.parent / path).resize((size, size)) for path in rows.path)
        self.pixels = torch.tensor(np.stack(list(pictures))).permute(0, 3, 1, 2)
        self.labels = np.array([classes.index(label) for label in rows.label])
        self.flips = flips

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        image = (self.pixels[index] - MEAN) / DEVIATION
        if self.flips:
            image = image.flip([axis for axis in (1, 2) if torch.rand(()) < 0.5])
        return {"image": image, "label": self.labels[index]}


def train(options: argparse.Namespace) -> dict:
    classes = sorted(set(pd.read_csv(options.table).label))
    examples = Examples(options.table, classes, options.size, flips=options.skilled)
    settings = {"lr": options.rate} if options.rate else {}
    if options.skilled:
        weights = 1 / np.bincount(examples.labels)
        settings["class_weights"] = torch.tensor(weights / weights.mean(), dtype=torch.float32)
    seed_everything(0, verbose=False)
    task = Task(model="resnet50", weights=True, num_classes=len(classes), **settings)
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(
        max_epochs=options.epochs, accelerator="cpu", enable_model_summary=False, **quiet
    )
    trainer.fit(task, DataLoader(examples, batch_size=BATCH, shuffle=True))
    torch.save(task.model.state_dict(), options.weights)
    found = {"seconds": time.perf_counter() - START}

    for table in options.score:
        test = Examples(table, classes, options.size)
        with torch.inference_mode():
            logits = [task.eval()(batch["image"]) for batch in DataLoader(test, batch_size=BATCH)]
        right = torch.cat(logits).argmax(1).numpy() == test.labels
        found[table.name] = [right[test.labels == at].mean() for at in range(len(classes))]
    return found


def untrained(options: argparse.Namespace) -> dict:
    """Weights to time maps with, as the speed does not depend on training."""
    task = Task(model="resnet50", weights=True, num_classes=options.classes)
    torch.save(task.model.state_dict(), options.weights)
    return {}


def draw_map(options: argparse.Namespace) -> dict:
    weights = torch.load(options.weights)
    task = Task(model="resnet50", num_classes=len(weights["fc.bias"])).eval()
    task.model.load_state_dict(weights)
    raster = RasterDataset(options.raster)
    sampler = GridGeoSampler(raster, size=options.size, stride=options.size)
    with rasterio.open(options.raster) as file:
        transform = file.transform * file.transform.scale(options.size)
        cells = np.zeros([side // options.size for side in file.shape], np.uint8)
    with torch.inference_mode():
        for batch in DataLoader(raster, BATCH, sampler=sampler, collate_fn=stack_samples):
            chosen = task((batch["image"] - MEAN) / DEVIATION).argmax(1)
            for (x, y, _), label in zip(batch["bounds"], chosen, strict=True):
                column, row = ~transform * ((x.start + x.stop) / 2, (y.start + y.stop) / 2)
                cells[int(row), int(column)] = label
    place = {"crs": raster.crs, "transform": transform}
    with rasterio.open(
        options.output, "w", "GTiff", *cells.shape[::-1], 1, dtype="uint8", **place
    ) as file:
        file.write(cells, 1)
    return {"cells": len(sampler)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=64, help="a chip's side")
    commands = parser.add_subparsers(required=True)
    training = commands.add_parser("train")
    training.add_argument("table", type=Path)
    training.add_argument("weights", type=Path)
    training.add_argument("--score", type=Path, nargs="*", default=[], help="tables to test on")
    training.add_argument("--skilled", action="store_true", help="class weights and flips")
    training.add_argument("--rate", type=float, help="the learning rate; by default TorchGeo's")
    training.add_argument("--epochs", type=int, default=10)
    training.set_defaults(run=train)
    saving = commands.add_parser("untrained")
    saving.add_argument("weights", type=Path)
    saving.add_argument("--classes", type=int, default=10)
    saving.set_defaults(run=untrained)
    mapping = commands.add_parser("map")
    for name in ("weights", "raster", "output"):
        mapping.add_argument(name)
    mapping.set_defaults(run=draw_map)
    arguments = parser.parse_args()
    print(json.dumps(arguments.run(arguments)))
