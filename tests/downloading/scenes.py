"""Small scenes with known reflectance, stored and described as each provider does."""

import json
import uuid

import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer

UTM = 32633
WEST, NORTH = 500_000, 5_100_000
SENTINEL = {"blue": "B02", "green": "B03", "red": "B04", "nir": "B08", "swir16": "B11"}
SENTINEL |= {"coastal": "B01"}
LANDSAT = {"blue": 2, "green": 3, "red": 4, "nir08": 5, "swir16": 6, "swir22": 7}
LANDSAT_7 = {"blue": 1, "green": 2, "red": 3, "nir08": 4, "swir16": 5, "swir22": 7}
LEVELS = {"blue": 0.03, "green": 0.06, "red": 0.05, "nir": 0.3, "nir08": 0.3, "swir16": 0.2}
COG = "image/tiff; application=geotiff; profile=cloud-optimized"


def level(band, x, y):
    """The same reflectance everywhere."""
    return np.full(x.shape, LEVELS.get(band, 0.1))


def moved(x, y, source, target):
    return Transformer.from_crs(source, target, always_xy=True).transform(x, y)


def write_area(path, *shapes, epsg=UTM, **fields):
    """Write shapes as GeoJSON. By default a square of 400 m in the usual scene."""
    shapes = shapes or [shapely.box(WEST + 200, NORTH - 600, WEST + 600, NORTH - 200)]
    features = [
        {
            "type": "Feature",
            "geometry": shape.__geo_interface__,
            "properties": {name: values[at] for name, values in fields.items()},
        }
        for at, shape in enumerate(shapes)
    ]
    crs = {"type": "name", "properties": {"name": f"urn:ogc:def:crs:EPSG::{epsg}"}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


class Tile:
    """The files of one scene. `ground(band, x, y)` and `cloud(x, y)` take the tile's x and y."""

    def __init__(self, server, epsg=UTM, west=WEST, north=NORTH, metres=1200, **content):
        self.server, self.epsg, self.west, self.north = server, epsg, west, north
        self.metres, self.ground = metres, content.get("ground", level)
        self.cloud = content.get("cloud", lambda x, y: np.zeros(x.shape, bool))
        self.empty = content.get("empty", lambda x, y: np.zeros(x.shape, bool))
        self.folder = f"files/{uuid.uuid4().hex}"
        (server.folder / self.folder).mkdir(parents=True)

    def band(self, name, band, size, scale, offset):
        def numbers(x, y):
            reflectance = np.where(self.cloud(x, y), 0.9, self.ground(band, x, y))
            return np.where(self.empty(x, y), 0, np.rint((reflectance - offset) / scale))

        return self._asset(name, size, numbers, "uint16") | {"roles": ["data", "reflectance"]}

    def flags(self, name, size, dtype, clear, cloud, empty):
        def numbers(x, y):
            return np.select([self.empty(x, y), self.cloud(x, y)], [empty, cloud], clear)

        return self._asset(name, size, numbers, dtype) | {"roles": ["data"]}

    def item(self, name, collection, time, properties, assets):
        box = shapely.box(self.west, self.north - self.metres, self.west + self.metres, self.north)
        x, y = map(np.array, moved(*box.exterior.xy, self.epsg, 4326))
        outline, bounds = shapely.Polygon(zip(x, y, strict=True)), [min(x), min(y), max(x), max(y)]
        if np.ptp(x) > 180:  # cut at the antimeridian, as STAC asks
            sides = [shapely.Polygon(zip(x % 360 - turn, y, strict=True)) for turn in (0, 360)]
            outline = shapely.MultiPolygon(sides) & shapely.box(-180, -90, 180, 90)
            bounds[0], bounds[2] = min(x[x > 0]), max(x[x < 0])
        return {
            "type": "Feature",
            "stac_version": "1.0.0",
            "id": name,
            "collection": collection,
            "bbox": bounds,
            "geometry": outline.__geo_interface__,
            "properties": {"datetime": time, "proj:epsg": self.epsg, **properties},
            "assets": assets,
            "links": [],
        }

    def _asset(self, name, size, numbers, dtype):
        side, transform = self.metres // size, Affine(size, 0, self.west, 0, -size, self.north)
        x, y = transform @ np.meshgrid(np.arange(side) + 0.5, np.arange(side) + 0.5)
        profile = {"width": side, "height": side, "count": 1, "dtype": dtype, "crs": self.epsg}
        layout = {"tiled": True, "blockxsize": 128, "blockysize": 128, "transform": transform}
        path = self.server.folder / self.folder / name
        with rasterio.open(path, "w", driver="GTiff", **profile, **layout) as file:
            file.write(numbers(x, y).astype(dtype), 1)
        href = f"{self.server.host}/{self.folder}/{name}"
        return {
            "href": href,
            "type": COG,
            "proj:transform": transform[:6],
            "proj:shape": [side] * 2,
        }


def sentinel(
    server,
    day,
    provider="earth-search",
    tile="33TWL",
    baseline="05.09",
    processed="120000",
    time="10:00:00",
    bands=SENTINEL,
    **place,
):
    """An item of Earth Search's sentinel-2-l2a, of its "c1", or of Planetary Computer ("pc")."""
    files, compact = Tile(server, **place), day.replace("-", "")
    is_added = provider != "earth-search" and baseline >= "04.00"
    assets = {}
    for band in bands:
        name, size = SENTINEL[band], {"swir16": 20, "coastal": 60}.get(band, 10)
        asset = files.band(f"{name}.tif", band, size, 0.0001, -0.1 * is_added)
        asset["eo:bands"] = [{"name": name, "common_name": band}]
        if provider != "pc":  # sentinel-2-l2a has this tag although its pixels lack the offset
            asset["raster:bands"] = [{"nodata": 0, "scale": 0.0001, "offset": -0.1}]
        assets[name if provider == "pc" else band] = asset
    assets["SCL" if provider == "pc" else "scl"] = files.flags("SCL.tif", 20, "uint8", 4, 9, 0)
    sensed, number = f"S2A_MSIL2A_{compact}T100000", baseline.replace(".", "")
    properties = {
        "platform": "sentinel-2a",
        "s2:processing_baseline": baseline,
        "s2:product_uri": f"{sensed}_N{number}_R122_T{tile}_{compact}T{processed}.SAFE",
    }
    if provider == "earth-search":
        properties["earthsearch:boa_offset_applied"] = True
    name = {
        "earth-search": f"S2A_{tile}_{compact}_{int(processed) - 120000}_L2A",
        "c1": f"S2A_T{tile}_{compact}T100000_L2A",
        "pc": f"{sensed}_R122_T{tile}_{compact}T{processed}",
    }[provider]
    collection = "sentinel-2-c1-l2a" if provider == "c1" else "sentinel-2-l2a"
    return files.item(name, collection, f"{day}T{time}Z", properties, assets)


def landsat(server, day, satellite="LC08", **place):
    """An item of the Planetary Computer's landsat-c2-l2."""
    files, compact = Tile(server, **place), day.replace("-", "")
    stem, assets = f"{satellite}_L2SP_190028_{compact}_{compact}_02_T1", {}
    for band, number in (LANDSAT_7 if satellite == "LE07" else LANDSAT).items():
        assets[band] = files.band(f"{stem}_SR_B{number}.TIF", band, 30, 0.0000275, -0.2) | {
            "eo:bands": [{"name": f"OLI_B{number}", "common_name": band}],
            "raster:bands": [{"nodata": 0, "scale": 0.0000275, "offset": -0.2}],
        }
    if satellite != "LE07":
        assets["lwir11"] = files.band(f"{stem}_ST_B10.TIF", "lwir11", 30, 0.00341802, 149 - 290)
    # 23888 is a shadow that has the bit "clear" too.
    assets["qa_pixel"] = files.flags(f"{stem}_QA_PIXEL.TIF", 30, "uint16", 21824, 23888, 1)
    name, platform = f"{satellite}_L2SP_190028_{compact}_02_T1", f"landsat-{satellite[3]}"
    return files.item(name, "landsat-c2-l2", f"{day}T09:50:00Z", {"platform": platform}, assets)


def read(path):
    """A downloaded file's values by band, with NaN for nodata, and the x and y of its pixels."""
    with rasterio.open(path) as file:
        values = file.read(masked=True).astype(float).filled(np.nan)
        values *= np.array(file.scales)[:, None, None]
        centres = np.meshgrid(np.arange(file.width) + 0.5, np.arange(file.height) + 0.5)
        return dict(zip(file.descriptions, values, strict=True)), *(file.transform @ centres)


def folder_of(item):
    """The part of the address that all files of an item share."""
    return next(iter(item["assets"].values()))["href"].split("/")[-2]
