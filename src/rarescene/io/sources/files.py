"""Raster files as a source: one file, band files stacked, or tiles joined in a mosaic."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rarescene.imagery import Imagery
from rarescene.io.archives.paths import stored_in, user_path
from rarescene.io.bands.names import FileBand
from rarescene.io.grid import Grid
from rarescene.io.options import PixelOptions
from rarescene.io.rasters.band_choice import choose_bands, read_headers
from rarescene.io.rasters.mask_file import MaskFile, open_mask
from rarescene.io.rasters.mosaic import Mosaic
from rarescene.io.rasters.tiles import Tile, arrange_tiles, common_grid
from rarescene.io.sources.base import SAME_PIXEL_SIZE, RasterSource
from rarescene.outputs import PathLike


class FileSource(RasterSource):
    """Raster files as one source. Made by `open_files`."""

    def __init__(self, tiles: Sequence[Tile], grid: Grid, mask: MaskFile | None) -> None:
        stored = {file.dtype(number) for tile in tiles for file, number in tile.origins}
        bands = [band.record() for band in tiles[0].bands]
        super().__init__(tiles[0].name, grid, bands, np.result_type(*stored).name)
        opened = [file for tile in tiles for file in tile.files] + ([mask] if mask else [])
        self.block_height = opened[0].block_height
        nodata = [
            text for tile in tiles for file in tile.files for text in file.nodata_descriptions
        ]
        nodata += [f"mask {mask.path}"] if mask else []
        self.nodata = ", ".join(dict.fromkeys(nodata)) or "none"
        if all(file.has_only_known_files for file in opened):
            numbers = [[(tile.files.index(file), n) for file, n in tile.origins] for tile in tiles]
            states = [_file_state(path) for file in opened for path in file.files]
            storage = [file.storage(n) for tile in tiles for file, n in tile.origins]
            facts = repr((states, numbers, storage, nodata, grid.transform[:6]))
            self.key = hashlib.sha256(facts.encode()).hexdigest()
        self.tiles = tuple(tiles)
        self._mosaic = Mosaic(tiles, grid, mask)

    @property
    def file_bands(self) -> Sequence[FileBand]:
        return self.tiles[0].bands

    def read(self, row: int, column: int, height: int, width: int) -> np.ndarray:
        return self._mosaic.read(int(row), int(column), int(height), int(width))

    def read_once(self, row: int, column: int, height: int, width: int) -> np.ndarray | None:
        return self._mosaic.read_once(int(row), int(column), int(height), int(width))

    def read_reduced(self, step: float) -> np.ndarray:
        return self._mosaic.read_reduced(step)

    def close(self) -> None:
        self._mosaic.close()


def open_files(
    paths: Sequence[PathLike], options: PixelOptions, like: Imagery | None = None
) -> FileSource:
    """Open files or URLs as one raster, with the bands and pixel size of `like` if given."""
    files = read_headers(paths, options, like)
    tiles, notices = arrange_tiles(files)
    tiles, band_notices = choose_bands(tiles, options, like)

    native = common_grid([file for tile in tiles for file in tile.files])
    grid, resampled = _at_pixel_size(native, like.pixel_size if like else None)
    mask_path = options.get("mask")
    mask = open_mask(mask_path, native) if mask_path else None

    source = FileSource(tiles, grid, mask)
    opened = [*files, mask] if mask else files
    source.files = tuple(dict.fromkeys(path for file in opened for path in file.files))
    notices = [text for file in files for text in file.notices] + notices
    source.notices = [text for text in dict.fromkeys([*notices, *band_notices, resampled]) if text]
    return source


def _at_pixel_size(grid: Grid, wanted: float | None) -> tuple[Grid, str | None]:
    """The grid at a model's pixel size in metres, and perhaps a notice about that."""
    if wanted is None:
        return grid, None
    own = grid.pixel_size()
    if own is None:
        return grid, (
            f"The raster's pixel size is unknown, and is taken to be the model's {wanted:.3g} m."
        )
    if abs(own / wanted - 1) <= SAME_PIXEL_SIZE:
        return grid, None
    return grid.scaled(wanted / own), (
        f"The raster's {own:.3g} m pixels were resampled to the model's {wanted:.3g} m, so that a "
        "chip covers the same ground as in training."
    )


def _file_state(path: Path) -> tuple[object, ...]:
    """A file's path, size and times. A copy can keep its original's mtime, but not its ctime."""
    state = stored_in(path).stat()
    return str(user_path(path).resolve()), state.st_size, state.st_mtime_ns, state.st_ctime_ns
