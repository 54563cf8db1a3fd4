"""Maps from 30 points of one class, beside the fully labelled model and two usual methods.

Every map is scored by the class's F1 against a land-cover raster, on all pixels but the points.
See docs/results.md.
"""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from imblearn.ensemble import BalancedRandomForestClassifier
from measuring import rarescene
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT
from sklearn.metrics import precision_recall_curve
from sklearn.svm import OneClassSVM

POINTS, BACKGROUND = 30, 10_000


@dataclass
class Site:
    files: list[Path]
    truth_file: Path
    all_labels: list[str | Path]  # the arguments of the fully labelled model
    work: Path

    def __post_init__(self) -> None:
        stacks = []
        for path in self.files:
            with rasterio.open(path) as file:
                stacks.append(file.read(masked=True))
                self.grid = {
                    key: file.profile[key] for key in ("crs", "transform", "width", "height")
                }
        bands = np.ma.concatenate(stacks)
        with rasterio.open(self.truth_file) as file, WarpedVRT(file, **self.grid) as warped:
            truth = warped.read(1, masked=True)
        self.valid = ~(np.ma.getmaskarray(bands).any(axis=0) | np.ma.getmaskarray(truth))
        self.truth = truth.data
        values = bands.data[:, self.valid].T.astype(float)
        self.values = (values - values.mean(axis=0)) / values.std(axis=0)

    def map(self, name: str, *labels: str | Path) -> Path:
        model, path = self.work / name, self.work / f"{name}.tif"
        rarescene("train", *self.files, *labels, "-o", model, "--overwrite")
        rarescene("predict", model, *self.files, "-o", path, "--overwrite")
        return path

    def read(self, path: Path) -> np.ndarray:
        with rasterio.open(path) as file:
            return file.read(1)[self.valid]

    def covered_by(self, path: Path, code: int) -> np.ndarray:
        """Mask of the pixels under the features whose field `id` has this code."""
        meta, _, shapes, fields = pyogrio.raw.read(path)
        own = shapely.from_wkb(shapes[fields[list(meta["fields"]).index("id")] == code])
        return rasterize(own, self.valid.shape, transform=self.grid["transform"]) > 0

    def write_points(self, chosen: np.ndarray, path: Path) -> Path:
        """Write these of the valid pixels as points, without any field."""
        rows, columns = np.argwhere(self.valid)[chosen].T
        points = shapely.points(*(self.grid["transform"] @ (columns + 0.5, rows + 0.5)))
        crs = self.grid["crs"].to_wkt()
        pyogrio.raw.write(path, shapely.to_wkb(points), [], [], crs=crs, geometry_type="Point")
        return path


def f1(flagged: np.ndarray, truth: np.ndarray) -> float:
    return 2 * (flagged & truth).sum() / (flagged.sum() + truth.sum())


def best_f1(scores: np.ndarray, truth: np.ndarray) -> float:
    precision, recall, _ = precision_recall_curve(truth, scores)
    return (2 * precision * recall / np.maximum(precision + recall, 1e-12)).max()


def peers(values: np.ndarray, chosen: np.ndarray, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    """What each peer flags, from the bands of single pixels."""
    background = np.random.default_rng(seed).choice(len(values), BACKGROUND, replace=False)
    rows = np.concatenate([chosen, background])
    forest = BalancedRandomForestClassifier(100, random_state=seed)
    forest.fit(values[rows], np.arange(len(rows)) < len(chosen))
    yield "forest", forest.predict(values)
    yield "one-class SVM", OneClassSVM(nu=0.1).fit(values[chosen]).predict(values) > 0


def one_draw(site: Site, name: str, code: int, pool: np.ndarray, seed: int) -> dict[str, float]:
    chosen = np.random.default_rng(seed).permutation(np.flatnonzero(pool[site.valid]))[:POINTS]
    points = site.write_points(chosen, site.work / f"{name}-{seed}.gpkg")
    path = site.map(points.stem, "--labels", points, "--seed", str(seed))
    stated = json.loads((path.with_suffix("") / "metrics.json").read_text())
    others = ~np.isin(np.arange(len(site.values)), chosen)
    truth, flagged = (site.truth[site.valid] == code)[others], site.read(path)[others] == 1
    figures = {
        "F1": f1(flagged, truth),
        "at the best threshold": best_f1(
            site.read(path.with_suffix(".probability.tif"))[others], truth
        ),
        "recall": flagged[truth].mean(),
        "reported recall": stated["recall"] or np.nan,
        "estimated share": stated["assumed_share"],
    }
    return figures | {
        peer: f1(own[others], truth) for peer, own in peers(site.values, chosen, seed)
    }


def score(site: Site, code: int, pools: dict[str, np.ndarray], whole: Path, draws: int) -> None:
    truth = site.truth[site.valid] == code
    print(f"Class {code}: {truth.mean():.1%} of the ground.", end=" ")
    print(f"Fully labelled F1 {f1(site.read(whole) == code, truth):.1%}")
    for name, pool in pools.items():
        size = int(pool[site.valid].sum())
        rows = [
            one_draw(site, name, code, pool, seed) for seed in range(draws if size > POINTS else 1)
        ]
        print(f"  {name}, {min(size, POINTS)} points")
        for key in rows[0]:
            found = [100 * row[key] for row in rows]
            print(
                f"    {key}: {np.mean(found):.1f} ({', '.join(f'{each:.1f}' for each in found)})",
                flush=True,
            )


def north_carolina(data: Path, work: Path, draws: int) -> None:
    """The survey has only 13 points of water on the imagery, so 30 are drawn from the land-cover
    map's water, and from the water of the training polygons."""
    folder, water = data / "north-carolina", 6
    points = folder / "landsat96_points.shp"
    labels = ["--labels", points, "--class-field", "id"]
    site = Site([folder / "landsat_multiband.tif"], folder / "strata.tif", labels, work)
    pools = {
        "water": site.truth == water,
        "water-of-polygons": site.covered_by(folder / "landsat96_polygons.shp", water),
        "water-of-survey": site.covered_by(points, water),
    }
    score(site, water, pools, site.map("north-carolina", *site.all_labels), draws)


def zion(data: Path, work: Path, draws: int) -> None:
    folder = data / "zion"
    files, cover = sorted(folder.glob("landsat_b*.tif")), folder / "nlcd.tif"
    site = Site(files, cover, ["--labels", cover], work)
    whole = site.map("zion", *site.all_labels)
    for name, code in (("forest", 4), ("cultivated", 7)):
        score(site, code, {name: site.truth == code}, whole, draws)


PARTS = {part.__name__: part for part in (north_carolina, zion)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--keep", type=Path, help="a folder to leave the models and maps in")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in arguments.only:
            PARTS[part](arguments.data, arguments.keep or Path(scratch), arguments.draws)
