"""What an analyst would write in place of some jobs of `commands.py`. Each holds its map in memory.

python commands_peers.py PEER MAP OUTPUT [ARGUMENT]
"""

import sys

import numpy as np
import pyogrio.raw
import rasterio
import shapely
from rasterio import features


def sieve(source: rasterio.DatasetReader, output: str, hectares: str) -> None:
    cells = round(float(hectares) * 10_000 / abs(source.transform.determinant))
    with rasterio.open(f"{output}.tif", "w", **source.profile) as file:
        file.write(features.sieve(source.read(1), cells), 1)


def polygonize(source: rasterio.DatasetReader, output: str) -> None:
    outlines, codes = zip(*features.shapes(source.read(1), transform=source.transform), strict=True)
    polygons = shapely.to_wkb([shapely.geometry.shape(outline) for outline in outlines])
    layout = {"crs": source.crs.to_wkt(), "geometry_type": "Polygon"}
    pyogrio.raw.write(f"{output}.gpkg", polygons, [np.array(codes)], ["code"], **layout)


def zonal_counts(source: rasterio.DatasetReader, output: str, zones: str) -> None:
    """Count each cell for the zone of its centre."""
    polygons = shapely.from_wkb(pyogrio.raw.read(zones)[2])
    numbered = zip(polygons, range(1, len(polygons) + 1), strict=True)
    ids = features.rasterize(numbered, source.shape, transform=source.transform, dtype="int32")
    codes = source.read(1)
    width = int(codes.max()) + 1
    counts = np.bincount((ids * width + codes).ravel(), minlength=(len(polygons) + 1) * width)
    np.savetxt(f"{output}.csv", counts.reshape(-1, width)[1:], "%d", ",")


def class_counts(source: rasterio.DatasetReader, output: str) -> None:
    np.savetxt(f"{output}.csv", np.bincount(source.read(1).ravel()), "%d")


def stratified_sample(source: rasterio.DatasetReader, output: str) -> None:
    codes, random = source.read(1).ravel(), np.random.default_rng(0)
    present = np.flatnonzero(np.bincount(codes))
    cells = np.hstack([random.choice(np.flatnonzero(codes == code), 100) for code in present])
    points = shapely.points(*source.xy(*np.unravel_index(cells, source.shape)))
    layout = {"crs": source.crs.to_wkt(), "geometry_type": "Point"}
    pyogrio.raw.write(f"{output}.gpkg", shapely.to_wkb(points), [codes[cells]], ["code"], **layout)


PEERS = {
    peer.__name__: peer
    for peer in (sieve, polygonize, zonal_counts, class_counts, stratified_sample)
}

if __name__ == "__main__":
    with rasterio.open(sys.argv[2]) as opened:
        PEERS[sys.argv[1]](opened, *sys.argv[3:])
