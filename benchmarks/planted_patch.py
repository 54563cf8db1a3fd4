"""Whether `explain` finds a patch that decides the class, with the default recipe on real chips.

    python benchmarks/planted_patch.py DATA

DATA holds eurosat/ with dev.csv. A piece of an industrial scene is pasted into countryside, and a
model learns to tell such chips from untouched ones. Then it explains chips that it has not seen.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from image_tables import paths_in
from PIL import Image

import rarescene

SIZE, PATCH = 64, 12
TRAINING, EXPLAINED = 160, 50
COUNTRYSIDE = ("AnnualCrop", "Forest", "HerbaceousVegetation", "Pasture", "PermanentCrop")


def plant(ground: Path, donor: Path, target: Path, rng: np.random.Generator) -> np.ndarray:
    """Returns the row and column of the patch's upper left pixel."""
    corner = rng.integers(0, SIZE - PATCH + 1, 2)
    start = (SIZE - PATCH) // 2
    chip = Image.open(ground)
    piece = Image.open(donor).crop((start, start, start + PATCH, start + PATCH))
    chip.paste(piece, tuple(corner[::-1].tolist()))
    chip.save(target)
    return corner


def main(data: Path, work: Path) -> None:
    rng = np.random.default_rng(1)
    images = paths_in(data / "eurosat/dev.csv")
    grounds = iter(rng.permutation([path for path in images if path.parent.name in COUNTRYSIDE]))
    donors = iter(path for path in images if path.parent.name == "Industrial")
    for folder in ("data/plain", "data/planted", "unseen"):
        (work / folder).mkdir(parents=True)
    for number in range(TRAINING // 2):
        Image.open(next(grounds)).save(work / f"data/plain/{number}.png")
        plant(next(grounds), next(donors), work / f"data/planted/{number}.png", rng)
    untouched = [next(grounds) for _ in range(EXPLAINED)]
    planted = [work / f"unseen/{number}.png" for number in range(EXPLAINED)]
    pairs = zip(untouched, planted, strict=True)
    corners = np.array([plant(ground, next(donors), path, rng) for ground, path in pairs])

    model = rarescene.train(work / "data")
    found = rarescene.explain(model, *planted, classes="planted").chips
    peaks = np.array([chip.evidence[0].peak or (np.nan, np.nan) for chip in found])
    on_patch = ((peaks >= corners) & (peaks <= corners + PATCH)).all(axis=1)
    before = model.classify(np.moveaxis([Image.open(path) for path in untouched], -1, 1))
    was_plain = before.labels == model.classes.names.index("plain")
    decides = was_plain & [chip.labels == ["planted"] for chip in found]
    print(f"The patch covers {(PATCH / SIZE) ** 2:.1%} of a chip.")
    print(f"It turns plain into planted in {decides.sum()} of {EXPLAINED} chips.")
    print(f"The peak is on it in {on_patch[decides].sum()} of those, and {on_patch.sum()} of all.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
