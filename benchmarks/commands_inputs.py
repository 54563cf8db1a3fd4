"""Generates one input of `commands.py`: python commands_inputs.py PATH SIZE SEED

The name of PATH says which. Its pixels, rows or polygons are in proportion to SIZE. The classes
look alike at every size of one seed, so a model from the small input also maps the large one.
"""

import csv
import json
import math
import sys
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from PIL import Image
from rasterio.windows import Window

NAMES = np.array(["forest", "crops", "grass", "urban", "water"], object)
SHARES = np.array([0.4, 0.25, 0.17, 0.1, 0.08])
CRS, WEST, NORTH = "EPSG:32633", 400_000, 5_200_000
DATES = np.datetime64("2021-03-01") + 20 * np.arange(12)
SERIES_BANDS = ("green", "red", "nir")
STRIP_ROWS = 256


@dataclass(frozen=True)
class Ground:
    """A kind of square raster, covered with fields of one class each."""

    pixels: int  # at size 1
    metres: float  # a pixel's side
    field: int  # a field's side, in pixels
    bands: int
    dtype: str
    noise: float  # its deviation, where classes differ by about 1 in each band


GROUNDS = {
    "coarse": Ground(150_000, 30, 24, 6, "uint16", 0.8),
    "fine": Ground(250_000, 0.3, 64, 3, "uint8", 0.5),
    "scenes": Ground(500_000, 0.3, 128, 3, "uint8", 0.5),
    "series": Ground(40_000, 10, 16, len(DATES) * len(SERIES_BANDS), "uint16", 1.2),
    # Classified pixel by pixel, several pixels in a hundred are specks.
    "speckled": Ground(400_000, 10, 64, 3, "uint8", 0.8),
    "table": Ground(1, 30, 1, 20, "uint16", 2.5),
    "map": Ground(4_000_000, 1, 64, 1, "uint8", 0),
}


class Landscape:
    """The classes and pixels of one ground, at one size."""

    def __init__(self, name: str, size: float, seed: int) -> None:
        self.ground = ground = GROUNDS[name]
        self.size, self.side = size, round(math.sqrt(ground.pixels * size))
        self.transform = rasterio.Affine(ground.metres, 0, WEST, 0, -ground.metres, NORTH)
        self.random = np.random.default_rng([seed, zlib.crc32(name.encode())])
        # Each band ranks the classes in another order, so every seed is about as hard.
        ranks = [self.random.permutation(len(NAMES)) for _ in range(ground.bands)]
        self.spectra = np.array(ranks, np.float32) - ranks[0].mean()  # (bands, classes)
        count = self.side // ground.field + 2
        self.fields = self.class_mix(count**2).reshape(count, count)

    def class_mix(self, count: int) -> np.ndarray:
        """Classes in random order, in the proportions of SHARES."""
        classes = np.searchsorted(SHARES.cumsum(), (np.arange(count) + 0.5) / count)
        return self.random.permutation(classes)

    def classes(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The true class of pixels. The fields have wavy borders."""
        field = self.ground.field
        down, across = (
            (along / field + 0.25 * (1 + np.sin(2.3 * other / field))).astype(int)
            for along, other in [(rows, columns), (columns, rows)]
        )
        return self.fields[down, across]

    def values(self, classes: np.ndarray, bands: slice = slice(None)) -> np.ndarray:
        """Noisy pixels of these classes, with the bands first."""
        means = self.spectra[bands][:, classes]
        values = means + self.ground.noise * self.random.standard_normal(means.shape, np.float32)
        if self.ground.dtype == "uint8":
            return (128 + 28 * values).clip(1, 254).astype(np.uint8)
        return (2500 + 280 * values).clip(1).astype(np.uint16)

    def strips(self) -> Iterator[tuple[Window, np.ndarray]]:
        every = np.arange(self.side)
        for rows in np.split(every, every[STRIP_ROWS::STRIP_ROWS]):
            yield Window(0, rows[0], self.side, len(rows)), self.classes(rows[:, None], every)

    def create(self, path: Path, count: int, dtype: str) -> rasterio.io.DatasetWriter:
        shape = {"width": self.side, "height": self.side, "count": count, "dtype": dtype}
        layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "IF_SAFER"}
        return rasterio.open(path, "w", crs=CRS, transform=self.transform, **shape, **layout)

    def write_layer(self, path: Path, shapes: np.ndarray, **fields: np.ndarray) -> None:
        """Write shapes whose coordinates are columns and rows."""
        shapes = shapely.transform(shapes, lambda x, y: self.transform @ (x, y), interleaved=False)
        layout = {"crs": CRS, "geometry_type": shapes[0].geom_type}
        pyogrio.raw.write(path, shapely.to_wkb(shapes), [*fields.values()], [*fields], **layout)


def raster(land: Landscape, path: Path) -> None:
    with land.create(path, land.ground.bands, land.ground.dtype) as file:
        for window, classes in land.strips():
            file.write(land.values(classes), window=window)


def class_map(land: Landscape, path: Path) -> None:
    """The true classes, with one cell in twenty at random."""
    with land.create(path, 1, "uint8") as file:
        file.update_tags(classes=json.dumps(dict(enumerate(NAMES, 1))))
        for window, classes in land.strips():
            wrong = land.random.random(classes.shape, np.float32) < 0.05
            classes[wrong] = land.random.integers(len(NAMES), size=wrong.sum())
            file.write(classes.astype(np.uint8) + 1, 1, window=window)


def dated_rasters(land: Landscape, folder: Path) -> None:
    """A file for each date, in which clouds hide a tenth of the ground."""
    folder.mkdir()
    count = len(SERIES_BANDS)
    for step, date in enumerate(DATES):
        with land.create(folder / f"{date}.tif", count, land.ground.dtype) as file:
            file.descriptions, file.nodata = SERIES_BANDS, 0
            for window, classes in land.strips():
                values = land.values(classes, slice(step * count, (step + 1) * count))
                clouds = land.random.random(np.array(classes.shape) // 32 + 1) < 0.1
                rows, columns = (np.arange(length) // 32 for length in classes.shape)
                file.write(values * ~clouds[np.ix_(rows, columns)], window=window)


def points(land: Landscape, path: Path, count: int, draw: int = 0) -> None:
    """Labelled points. Another `draw` has other points."""
    random = land.random.spawn(draw + 1)[draw]
    rows, columns = random.integers(land.side, size=(2, round(count * land.size)))
    labels = NAMES[land.classes(rows, columns)]
    land.write_layer(path, shapely.points(columns + 0.5, rows + 0.5), label=labels)


def places(land: Landscape, path: Path) -> None:
    rows, columns = land.random.integers(land.side, size=(2, math.ceil(land.size)))
    land.write_layer(path, shapely.points(columns + 0.5, rows + 0.5))


def parcels(land: Landscape, path: Path) -> None:
    """Polygons that tile the raster."""
    seeds = shapely.multipoints(land.random.random((round(500 * land.size), 2)) * land.side)
    extent = shapely.box(0, 0, land.side, land.side)
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=extent))
    land.write_layer(path, shapely.intersection(cells, extent), parcel=np.arange(len(cells)))


def district(land: Landscape, path: Path) -> None:
    """One polygon with a long, ragged outline, around half of the raster."""
    angles = np.linspace(0, 2 * np.pi, round(1000 * land.size), endpoint=False)
    radii = land.side * (0.4 + 0.08 * np.sin(7 * angles)) + land.random.normal(0, 1, len(angles))
    ring = land.side / 2 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    land.write_layer(path, np.array([shapely.Polygon(ring)]))


def picture(land: Landscape, label: int, height: int, width: int) -> Image.Image:
    """Blotches of one class and of others, so that no two pictures are near copies."""
    blotches = np.where(land.random.random((8, 8)) < 0.7, label, land.class_mix(64).reshape(8, 8))
    classes = blotches[np.ix_(np.arange(height) * 8 // height, np.arange(width) * 8 // width)]
    return Image.fromarray(np.moveaxis(land.values(classes), 0, -1))


def image_table(land: Landscape, path: Path, count: int, draw: int = 0) -> None:
    """A table of the paths and labels of 64-pixel chips."""
    land.random = land.random.spawn(draw + 1)[draw]
    (folder := path.with_suffix(".images")).mkdir()
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["path", "label"])
        for number, label in enumerate(land.class_mix(round(count * land.size))):
            picture(land, label, 64, 64).save(folder / f"{number}.png", compress_level=1)
            table.writerow([f"{folder.name}/{number}.png", NAMES[label]])


def photos(land: Landscape, folder: Path) -> None:
    """A folder for each of two classes, with geotagged JPEG photos."""
    for number in range(round(4 * land.size)):
        label, exif = number % 2, Image.Exif()
        north, east = (60 * land.random.random(2)).tolist()
        exif[0x8825] = {1: "N", 2: (46.0, north, 0.0), 3: "E", 4: (14.0, east, 0.0)}
        (folder / NAMES[label]).mkdir(parents=True, exist_ok=True)
        photo = picture(land, label, 240, 320).resize((2048, 1536))
        photo.save(folder / NAMES[label] / f"{number}.jpg", exif=exif)


def series_table(land: Landscape, path: Path, count: int, draw: int = 0) -> None:
    """A row for each sample and date."""
    land.random = land.random.spawn(draw + 1)[draw]
    labels = land.class_mix(round(count * land.size))
    series = land.values(labels).T.reshape(len(labels), len(DATES), -1)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["id", "longitude", "latitude", "label", "date", *SERIES_BANDS])
        for number, (label, values) in enumerate(zip(labels, series, strict=True)):
            sample = [f"{draw}-{number}", *land.random.uniform((14, 46), (15, 47)), NAMES[label]]
            table.writerows([*sample, date, *row] for date, row in zip(DATES, values, strict=True))


def feature_table(land: Landscape, path: Path, count: int, draw: int = 0) -> None:
    """A row for each sample, with a category and some gaps."""
    land.random = land.random.spawn(draw + 1)[draw]
    labels = land.class_mix(round(count * land.size))
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["x", "y", "label", "rock", *(f"v{at}" for at in range(land.ground.bands))])
        for label, values in zip(labels, land.values(labels).T.tolist(), strict=True):
            place = land.random.uniform(0, 50_000, 2).round(1) + np.array([WEST, NORTH])
            rock = f"rock {label + land.random.integers(4)}"
            cells = ["" if land.random.random() < 0.02 else value for value in values]
            table.writerow([*place, NAMES[label], rock, *cells])


INPUTS = {
    "features.csv": ("table", partial(feature_table, count=300)),
    "features-test.csv": ("table", partial(feature_table, count=3000, draw=1)),
    "images.csv": ("scenes", partial(image_table, count=40)),
    "images-test.csv": ("scenes", partial(image_table, count=40, draw=1)),
    "images-few.csv": ("scenes", partial(image_table, count=1, draw=2)),
    "photos": ("scenes", photos),
    "series.csv": ("series", partial(series_table, count=50)),
    "series-test.csv": ("series", partial(series_table, count=200, draw=1)),
    "series": ("series", dated_rasters),
    "map.tif": ("map", class_map),
    "map-points.gpkg": ("map", partial(points, count=500)),
    "parcels.gpkg": ("speckled", parcels),
    "district.gpkg": ("speckled", district),
}
LABELS = {"coarse": 60, "fine": 40, "scenes": 30, "series": 40, "speckled": 200}  # at size 1
for kind, count in LABELS.items():
    if kind != "series":
        INPUTS[f"{kind}.tif"] = kind, raster
    INPUTS[f"{kind}-points.gpkg"] = kind, partial(points, count=count)
    INPUTS[f"{kind}-test.gpkg"] = kind, partial(points, count=2 * count, draw=1)
    INPUTS[f"{kind}-places.gpkg"] = kind, places

if __name__ == "__main__":
    path, size, seed = Path(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3])
    ground, write = INPUTS[path.name]
    write(Landscape(ground, size, seed), path)
