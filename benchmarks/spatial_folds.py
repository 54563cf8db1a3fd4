"""Whether the figures that `train` reports describe the map, however the labels are placed.

Points, polygons or label rasters are drawn on a land-cover map and labelled from it. The true
figures are those of the trained model's map against that whole map. See docs/results.md.
"""

import argparse
import json
import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.features import shapes
from rasterio.vrt import WarpedVRT

import rarescene

# The imagery, the land-cover map, and the radius in pixels of a cluster, a field or a polygon.
SCENES = {
    "zion": ("landsat_b*.tif", "nlcd.tif", 8),
    "north-carolina": ("landsat_multiband.tif", "strata.tif", 8),
    **{f"dubai/scene-{number}": ("scene.tif", "truth.tif", 30) for number in (1, 2, 3)},
}
POINTS, CLUSTERS = 400, 40
TILES, TILES_ACROSS = 8, 10  # that a label raster covers, and that span the scene
UNKNOWN = -1
# What is true, and the key of the reported figure that it is set against.
FIGURES = {
    "overall accuracy": "overall_accuracy",
    "balanced accuracy of the measured classes": "balanced_accuracy",
    "balanced accuracy of all the model's classes": "balanced_accuracy",
}


@dataclass(frozen=True)
class Scene:
    files: list[Path]
    truth: np.ndarray  # (height, width) codes, or UNKNOWN
    grid: dict
    radius: int


def open_scene(folder: Path, pattern: str, truth: str, radius: int) -> Scene:
    files, masks = sorted(folder.glob(pattern)), []
    for path in files:
        with rasterio.open(path) as file:
            masks.append(file.read_masks())
            grid = {key: file.profile[key] for key in ("crs", "transform", "width", "height")}
    valid = np.concatenate(masks).all(axis=0)
    return Scene(files, np.where(valid, read_codes(folder / truth, grid), UNKNOWN), grid, radius)


def read_codes(path: Path, grid: dict) -> np.ndarray:
    with rasterio.open(path) as file, WarpedVRT(file, **grid) as warped:
        return warped.read(1, masked=True).astype(int).filled(UNKNOWN)


def scattered(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """A simple random sample."""
    return write_points(scene, random_pixels(scene, rng), work)


def stratified(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """Equally many random points of each class."""
    truth = scene.truth
    classes = [np.argwhere(truth == code) for code in np.unique(truth[truth != UNKNOWN])]
    drawn = [rng.permutation(own)[: POINTS // len(classes)] for own in classes]
    return write_points(scene, np.concatenate(drawn), work)


def clustered(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """Points around random places, of whatever class they fall on."""
    centres = random_pixels(scene, rng)[:CLUSTERS]
    near = [around(scene, centre, scene.truth != UNKNOWN) for centre in centres]
    return write_points(scene, some_of_each(near, rng), work)


def fields(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """Points around random places, all of the class of that place, as when a field is visited."""
    centres = random_pixels(scene, rng)[:CLUSTERS]
    near = [around(scene, centre, scene.truth == scene.truth[*centre]) for centre in centres]
    return write_points(scene, some_of_each(near, rng), work)


def corner(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """A random sample of the tenth of the ground that is nearest to a random place."""
    ground = np.argwhere(scene.truth != UNKNOWN)
    distances = np.hypot(*(ground - rng.choice(ground)).T)
    near = ground[distances <= np.quantile(distances, 0.1)]
    return write_points(scene, rng.choice(near, POINTS, replace=False), work)


def polygons(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """The outlines of the ground around random places that has the class of that place."""
    codes = np.full(scene.truth.shape, UNKNOWN, np.int16)
    for centre in random_pixels(scene, rng)[:CLUSTERS]:
        code = scene.truth[*centre]
        codes[*around(scene, centre, scene.truth == code).T] = code
    outlines = shapes(codes, codes != UNKNOWN, transform=scene.grid["transform"])
    return write_features(scene, [(outline, int(code)) for outline, code in outlines], work)


def tiles(scene: Scene, rng: np.random.Generator, work: Path) -> Path:
    """A label raster in which a few random tiles are labelled whole."""
    height, width = scene.truth.shape
    rows, columns = np.indices((height, width), sparse=True)
    tile = rows * TILES_ACROSS // height * TILES_ACROSS + columns * TILES_ACROSS // width
    chosen = rng.choice(np.unique(tile[scene.truth != UNKNOWN]), TILES, replace=False)
    profile = {"count": 1, "dtype": "int16", "nodata": UNKNOWN, **scene.grid}
    with rasterio.open(work / "labels.tif", "w", **profile) as file:
        file.write(np.where(np.isin(tile, chosen), scene.truth, UNKNOWN), 1)
    return work / "labels.tif"


def random_pixels(scene: Scene, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(np.argwhere(scene.truth != UNKNOWN), POINTS, replace=False)


def around(scene: Scene, centre: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    low, high = (centre - scene.radius).clip(0), centre + scene.radius + 1
    near = np.argwhere(allowed[low[0] : high[0], low[1] : high[1]]) + low
    return near[np.hypot(*(near - centre).T) <= scene.radius]


def some_of_each(clusters: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
    return np.concatenate([rng.permutation(near)[: POINTS // CLUSTERS] for near in clusters])


def write_points(scene: Scene, pixels: np.ndarray, work: Path) -> Path:
    points = shapely.points(*(scene.grid["transform"] @ (pixels[:, ::-1].T + 0.5)))
    outlines = [point.__geo_interface__ for point in points]
    codes = scene.truth[*pixels.T].tolist()
    return write_features(scene, list(zip(outlines, codes, strict=True)), work)


def write_features(scene: Scene, labelled: list[tuple[dict, int]], work: Path) -> Path:
    features = [
        {"type": "Feature", "geometry": geometry, "properties": {"label": code}}
        for geometry, code in labelled
    ]
    crs = {"type": "name", "properties": {"name": scene.grid["crs"].to_string()}}
    path = work / "labels.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


def true_figures(scene: Scene, model: rarescene.Model, work: Path) -> list[float]:
    """The `FIGURES`, from the model's map."""
    rarescene.predict(model, *scene.files, output=work / "map.tif")
    right = read_codes(work / "map.tif", scene.grid) == scene.truth
    recalls = [right[scene.truth == code].mean() for code in model.classes.codes]
    measured = [name not in model.metrics["unmeasured"] for name in model.classes.names]
    overall = right[scene.truth != UNKNOWN].mean()
    return [overall, np.mean(recalls, where=measured), np.mean(recalls)]


def draw(scene: Scene, design: str, seed: int) -> np.ndarray:
    """For each figure: what is reported, the ends of its interval, and what is true."""
    with tempfile.TemporaryDirectory() as scratch:
        labels = DESIGNS[design](scene, np.random.default_rng(seed), Path(scratch))
        model = rarescene.train(*scene.files, labels=labels, seed=seed)
        true = true_figures(scene, model, Path(scratch))
    reported = [[model.metrics[key], *model.metrics["intervals"][key]] for key in FIGURES.values()]
    return 100 * np.column_stack([reported, true])


DESIGNS = {
    design.__name__: design
    for design in (scattered, stratified, clustered, fields, corner, polygons, tiles)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--scenes", nargs="+", choices=SCENES, default=SCENES)
    parser.add_argument("--designs", nargs="+", choices=DESIGNS, default=DESIGNS)
    arguments = parser.parse_args()
    logging.getLogger("rarescene").setLevel(logging.ERROR)
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.draws)
    for name in arguments.scenes:
        scene = open_scene(arguments.data / name, *SCENES[name])
        for design in arguments.designs:
            results = np.array([draw(scene, design, seed) for seed in seeds])
            for figure, (reported, low, high, true) in zip(
                FIGURES, results.transpose(1, 2, 0), strict=True
            ):
                print(
                    f"{name}, {design}, {figure}: reported {reported.mean():.1f}, true "
                    f"{true.mean():.1f}, mean absolute error {np.abs(reported - true).mean():.1f}, "
                    f"interval {np.mean(high - low):.0f} wide, covered "
                    f"{np.sum((low <= true) & (true <= high))} of {len(true)}",
                    flush=True,
                )
