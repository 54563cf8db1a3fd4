"""Made-up years of NDVI over fields, each of which greens up at its class's time."""

import csv
from datetime import date, timedelta

import numpy as np
import rasterio
from affine import Affine

PEAKS = {"early": 110, "middle": 180, "late": 250}  # days into the season
NAMES = np.array(list(PEAKS))
SIDE, FIELD = 24, 4
TRANSFORM = Affine(10, 0, 500_000, 0, -10, 5_000_000)


def fields(seed=0, shares=(0.5, 0.3, 0.2)):
    """The class of each pixel, in square fields."""
    cells = np.random.default_rng(seed).choice(3, (SIDE // FIELD,) * 2, p=shares)
    return np.kron(cells, np.ones((FIELD, FIELD), int))


def greenness(classes, day, rng):
    peaks = np.array(list(PEAKS.values()))[classes]
    return 0.2 + 0.5 * np.exp(-(((day - peaks) / 60) ** 2)) + rng.normal(0, 0.02, classes.shape)


def write_year(folder, first_day, classes, late_days=0, transform=TRANSFORM):
    """Twelve dates, 30 days apart. Everything may green up some days late."""
    folder.mkdir(exist_ok=True)
    first_day = date(first_day, 1, 10) if isinstance(first_day, int) else first_day
    rng, (height, width) = np.random.default_rng(first_day.year), classes.shape
    for day in range(0, 360, 30):
        path = folder / f"NDVI_{first_day + timedelta(day)}.tif"
        grid = width, height, 1, "EPSG:32633", transform, "float32"
        with rasterio.open(path, "w", "GTiff", *grid) as file:
            file.write(greenness(classes, day - late_days, rng).astype(np.float32), 1)
    return folder


def points(classes, **columns):
    """A row for the middle of each field."""
    rows = []
    for row, column in np.mgrid[1:SIDE:FIELD, 1:SIDE:FIELD].reshape(2, -1).T.tolist():
        x, y = TRANSFORM @ (column + 0.5, row + 0.5)
        rows.append({"x": x, "y": y, "crop": NAMES[classes[row, column]], **columns})
    return rows


def write_points(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[-1]))
        writer.writeheader()
        writer.writerows(rows)
    return path
