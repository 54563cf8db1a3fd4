"""A made-up district of 6 × 6 fields, with a cloudy season of Sentinel-2."""

import numpy as np
import pyogrio.raw
import shapely

from tests.downloading.scenes import NORTH, UTM, WEST, sentinel

SIDE, FIELDS = 60, 6  # a field's metres, and the fields each way
PEAK_MONTHS = {"wheat": 5, "maize": 8, "sunflower": 6.5}
CROPS = np.random.default_rng(0).permutation([0] * 17 + [1] * 13 + [2] * 6).reshape(FIELDS, FIELDS)


def _crop_at(x, y):
    rows, columns = ((far // SIDE).astype(int).clip(0, FIELDS - 1) for far in (NORTH - y, x - WEST))
    return CROPS[rows, columns]


def season(server):
    """An item for each month. A cloud drifts southwards."""

    def scene(month):
        def ground(band, x, y):
            peaks = np.array(list(PEAK_MONTHS.values()))[_crop_at(x, y)]
            green = np.exp(-((month - peaks) ** 2) / 2)
            noise = np.random.default_rng(month).normal(0, 0.01, x.shape)
            return noise + (0.2 + 0.3 * green if band == "nir" else 0.12 - 0.08 * green)

        content = {"ground": ground, "cloud": lambda _x, y: (NORTH - y) // 40 == month - 3}
        return sentinel(server, f"2023-{month:02}-12", bands=["red", "nir"], metres=400, **content)

    return [scene(month) for month in range(3, 11)]


def write_files(folder):
    """The district, all its fields, and two thirds of them with their crops."""
    rows, columns = np.divmod(np.arange(FIELDS**2), FIELDS)
    west, north = WEST + columns * SIDE, NORTH - rows * SIDE
    fields = shapely.box(west, north - SIDE, west + SIDE, north)
    crops, known = np.array(list(PEAK_MONTHS), object)[CROPS.ravel()], (rows + columns) % 3 > 0
    _write(folder / "district.gpkg", [shapely.union_all(fields)])
    _write(folder / "fields.gpkg", fields)
    _write(folder / "parcels.gpkg", fields[known], crop=crops[known])


def label_points(sample, path):
    """Save the points of a reference sample with their true crops."""
    meta, _, points, columns = pyogrio.raw.read(sample, layer="points")
    fields = dict(zip(meta["fields"], columns, strict=True))
    x, y = shapely.get_coordinates(shapely.from_wkb(points)).T
    fields["label"] = np.array(list(PEAK_MONTHS), object)[_crop_at(x, y)]
    _write(path, shapely.from_wkb(points), "points", **fields)


def _write(path, shapes, layer=None, **fields):
    kind = {"geometry_type": shapes[0].geom_type, "crs": f"EPSG:{UTM}", "layer": layer}
    pyogrio.raw.write(path, shapely.to_wkb(shapes), list(fields.values()), list(fields), **kind)
