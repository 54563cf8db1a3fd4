"""What a download will fetch: its grid, its bands, the windows of each date, and their size."""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from rarescene.downloading.area import Area
from rarescene.downloading.assets import Asset, BadAssetError
from rarescene.downloading.bands import band_of, choose_bands
from rarescene.downloading.catalogs import Catalog
from rarescene.downloading.date_file import stored_type
from rarescene.downloading.folder import DownloadFolder, Record
from rarescene.downloading.joining import Windows
from rarescene.downloading.layout import Layout
from rarescene.downloading.period import Period
from rarescene.downloading.scenes import Scene, by_day, find_scenes
from rarescene.errors import InputError, OutputError
from rarescene.formatting import count, listed
from rarescene.io.grid import Grid, describe_pixel
from rarescene.limits import MAX_DOWNLOAD_BYTES, MAX_DOWNLOAD_SIDE
from rarescene.notices import warning
from rarescene.progress import log

_SCENES_TRIED = 5  # for the grid, if files are missing
_SMALLER = "Shorten the period, shrink the area, or choose fewer --bands."


@dataclass(frozen=True)
class Plan:
    """A request, with what the catalogue and the folder have for it."""

    period: Period
    record: Record  # the folder's, or a new one
    layout: Layout
    scenes: dict[date, list[Scene]]
    wanted: Mapping[date, Windows]  # the dates that the folder lacks
    has_quality: bool
    size: int  # in bytes, before compression

    def describe(self) -> str:
        """One line on what will be fetched."""
        grid, done = self.layout.grid, len(self.scenes) - len(self.wanted)
        if not self.wanted:
            return f"Nothing to fetch: the folder is up to date for {self.period}."
        earlier = f" ({done:,} more were done earlier)" if done else ""
        pixel = describe_pixel(grid.pixel_size() or 0, grid.pixel_aspect())
        return (
            f"{count(len(self.wanted), 'date')} to fetch{earlier}, up to {_bytes(self.size)} on "
            f"disk: {grid.width:,} × {grid.height:,} pixels of {pixel} in {grid.crs}, with "
            f"{listed(self.record.bands, len(self.record.bands))}."
        )

    def check_size(self, folder: Path) -> None:
        """Refuse more than the limit, or than the folder's disk holds."""
        if self.size > MAX_DOWNLOAD_BYTES:
            raise InputError(
                f"The download would be up to {_bytes(self.size)}, and the limit is "
                f"{_bytes(MAX_DOWNLOAD_BYTES)}. {_SMALLER}"
            )
        existing = next(filter(Path.exists, [folder.resolve(), *folder.resolve().parents]))
        if self.size > (free := shutil.disk_usage(existing).free):
            raise OutputError(
                f"The download needs up to {_bytes(self.size)}, and the disk of {folder} has "
                f"{_bytes(free)} free. {_SMALLER}"
            )


def plan_download(
    catalog: Catalog,
    area: Area,
    period: Period,
    bands: Sequence[int | str] | None,
    folder: DownloadFolder,
    notices: list[str],
) -> Plan:
    """Search the catalogue, and refuse a request that does not suit it or the folder."""
    if earlier := folder.record:
        folder.check_same("from another catalogue", earlier.catalog, catalog.address)
        folder.check_same("of another collection", earlier.collection, catalog.collection)
        layout = _layout_of(earlier, area, folder)
    log.info(f"Searching '{catalog.collection}' at {catalog.address}.")
    scenes = find_scenes(catalog, area, period, notices)
    products, source = [scene.product for scene in scenes], f"'{catalog.collection}'"
    if earlier:
        if bands is not None:
            names = choose_bands(products, bands, source)
            if set(names) != set(choose_bands(products, earlier.bands, source)):
                raise folder.other_request(f"of other bands ({listed(earlier.bands, 13)})")
        record = earlier.model_copy(deep=True)
    else:
        names = choose_bands(products, bands, source)
        layout = Layout(area, _grid(catalog, scenes, names, area))
        record = Record.of(catalog.address, catalog.collection, names, layout)

    days, wanted = by_day(scenes, layout.grid), {}
    for day, own in days.items():
        if folder.is_changed(day):
            notices.append(
                warning(
                    f"{folder.file(day)} is not as it was downloaded, and is left alone. Delete it "
                    "to fetch that date again."
                )
            )
        elif not folder.is_done(day, [scene.id for scene in own]):
            wanted[day] = layout.windows(own)
    if not (has_quality := any(product.quality for product in products)):
        notices.append(warning(f"{source} has no known quality layer, so clouds are not masked."))
    pixels = sum(window.width * window.height for each in wanted.values() for window in each)
    size = pixels * len(record.bands) * _value_bytes(scenes, record.bands)
    return Plan(period, record, layout, days, wanted, has_quality, size)


def _layout_of(record: Record, area: Area, folder: DownloadFolder) -> Layout:
    """The area on the grid of an earlier download, which must have been of this area."""
    if len(area.pixels_on(record.grid)):
        layout = Layout(area, record.grid)
        if layout.fingerprint == record.area:
            return layout
    raise folder.other_request("of another area")


def _grid(catalog: Catalog, scenes: Sequence[Scene], names: Sequence[str], area: Area) -> Grid:
    """The pixels of the finest band, in the scene that covers most of the area."""
    faults = []
    for scene in sorted(scenes, key=lambda scene: -round(scene.share, 2))[:_SCENES_TRIED]:
        try:
            grids = [_band_grid(catalog, scene, name) for name in names]
        except BadAssetError as error:
            faults.append(error)
            continue
        grid = area.grid_like(min(grids, key=lambda each: abs(each.transform.determinant)))
        if max(grid.width, grid.height) > MAX_DOWNLOAD_SIDE:
            raise InputError(
                f"{area.name} would be {grid.width:,} × {grid.height:,} pixels of "
                f"'{catalog.collection}', and the limit is {MAX_DOWNLOAD_SIDE:,} each way. "
                "Split the area."
            )
        return grid
    raise InputError(f"{faults[0]} Choose other --bands, or another --collection or --catalog.")


def _band_grid(catalog: Catalog, scene: Scene, name: str) -> Grid:
    band = band_of(scene.product, name)
    if band.path in scene.grids:
        return scene.grids[band.path]
    with closing(Asset(catalog, scene.id, band.path, band.number)) as file:
        return file.grid()


def _value_bytes(scenes: Sequence[Scene], names: Sequence[str]) -> int:
    for scene in scenes:
        with suppress(BadAssetError):
            return stored_type(band_of(scene.product, name) for name in names).itemsize
    return 0


def _bytes(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{max(size / 1e6, 0.1):,.1f} MB"
