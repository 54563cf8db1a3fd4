"""The items that a search finds, as products with an outline, and in order of preference."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta

import shapely
from affine import Affine
from rasterio.crs import CRS
from shapely.errors import ShapelyError
from shapely.geometry import shape

from rarescene.downloading.area import Area
from rarescene.downloading.catalogs import Catalog, is_web_address
from rarescene.downloading.period import Period
from rarescene.errors import InputError
from rarescene.formatting import count
from rarescene.io.grid import Grid
from rarescene.io.products.finding import product_of_item
from rarescene.io.products.product import Item, Product, without_twins
from rarescene.io.products.stac import time_of
from rarescene.notices import warning

_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, ShapelyError)
_ONE_PASS = timedelta(minutes=10)  # between the times of scenes; the next orbit is 100 later


@dataclass(frozen=True, eq=False)
class Scene:
    """An item of a catalogue."""

    id: str  # the item's, which may not be the product's
    time: datetime
    day: date  # on which its pass began
    product: Product
    footprint: shapely.Geometry  # in degrees
    share: float  # of the area, that the footprint covers
    grids: dict[str, Grid]  # by the address of a file, where the item tells


def find_scenes(catalog: Catalog, area: Area, period: Period, notices: list[str]) -> list[Scene]:
    """The scenes that overlap the area, without those that a reprocessed twin replaces."""
    scenes, faults = [], []
    for item in catalog.search(area, period):
        try:
            scenes.append(_scene(item, area))
        except InputError as error:
            faults.append(str(error))
    if faults and not scenes:
        raise InputError(f"'{catalog.collection}' at {catalog.address} cannot be used. {faults[0]}")
    if faults:
        notices.append(warning(f"Left out {count(len(faults), 'unusable item')}. {faults[0]}"))
    scenes = [scene for scene in _by_pass(scenes) if scene.share and scene.day in period]
    if not scenes:
        raise catalog.nothing_found(area, period)
    by_product = {id(scene.product): scene for scene in scenes}
    kept, replaced = without_twins([scene.product for scene in scenes])
    if replaced:
        notices.append(f"Left out {count(len(replaced), 'scene')} that a newer version replaces.")
    return [by_product[id(product)] for product in kept]


def by_day(scenes: Sequence[Scene], grid: Grid) -> dict[date, list[Scene]]:
    """Each day's scenes. Those in the grid's CRS come first, as their pixels need no warping."""
    days: dict[date, list[Scene]] = {}
    for scene in sorted(scenes, key=lambda scene: (scene.day, not _is_in(scene, grid))):
        days.setdefault(scene.day, []).append(scene)
    return days


def _by_pass(scenes: Sequence[Scene]) -> list[Scene]:
    """The scenes, with one day for a pass across midnight UTC, as over eastern Australia."""
    last_times = {scene.day: scene.time for scene in sorted(scenes, key=lambda scene: scene.time)}

    def first_day(scene: Scene) -> date:
        eve = scene.day - timedelta(1)
        return eve if eve in last_times and scene.time - last_times[eve] < _ONE_PASS else scene.day

    return [replace(scene, day=first_day(scene)) for scene in scenes]


def _is_in(scene: Scene, grid: Grid) -> bool:
    return any(map(grid.shares_crs, list(scene.grids.values())[:1]))


def _scene(item: Item, area: Area) -> Scene:
    product = product_of_item(item)
    if elsewhere := [band.path for band in product.bands if not is_web_address(band.path)]:
        raise InputError(
            f"The files of {item['id']} are in a bucket that needs an account, and may charge the "
            f"reader ({elsewhere[0]}). Choose another --collection or --catalog: Landsat is free "
            "at --catalog planetary-computer."
        )
    try:
        time = time_of(item)
        footprint = shape(item["geometry"])
        share = area.share_within(footprint, str(item["id"]))
        return Scene(str(item["id"]), time, time.date(), product, footprint, share, _grids(item))
    except _MALFORMED:
        raise InputError(f"The item {item['id']} has no valid outline or projection.") from None


def _grids(item: Item) -> dict[str, Grid]:
    """The CRS and geotransform of each asset, from STAC's projection extension."""
    grids, systems = {}, {}
    for asset in item["assets"].values():
        fields = {**item["properties"], **asset}
        code = str(fields.get("proj:code") or fields.get("proj:epsg")).removeprefix("EPSG:")
        if code.isdecimal() and (transform := fields.get("proj:transform")):
            if code not in systems:
                systems[code] = CRS.from_epsg(int(code))
            if (placed := Affine(*transform[:6])).determinant:
                grids[asset["href"]] = Grid(systems[code], placed, 1, 1)
    return grids
