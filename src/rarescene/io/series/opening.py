"""Opening files as a time series, if they are one."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import PurePosixPath

from rarescene.errors import InputError
from rarescene.formatting import count
from rarescene.imagery import Imagery
from rarescene.io.bands.choosing import listed as listed_bands
from rarescene.io.bands.identity import sensor_notice
from rarescene.io.bands.names import FileBand
from rarescene.io.options import PixelOptions
from rarescene.io.rasters.band_choice import read_headers
from rarescene.io.rasters.footprints import covering_grid
from rarescene.io.rasters.layers import layer_path
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.io.rasters.tiles import arrange_tiles, relate_systems
from rarescene.io.rasters.variable_files import VariableFile
from rarescene.io.series.bands import choose_bands, join_bands, list_labels
from rarescene.io.series.baseline_step import baseline_warnings
from rarescene.io.series.dating import BandDates, band_dates, dates_if_series, no_dates_error
from rarescene.io.series.dimensions import check_dimensions
from rarescene.io.series.masking import apply_masks, set_aside_bands, set_aside_files
from rarescene.io.series.masks import CLOUD_VARIABLES, Mask
from rarescene.io.series.scenes import Scene, check_misspelt, lone_layers, sort_into_scenes
from rarescene.io.series.series_reader import SeriesReader
from rarescene.io.series.source import SeriesSource
from rarescene.io.sources.files import check_size
from rarescene.io.sources.pixel_sizes import at_pixel_size
from rarescene.io.sources.products import keeps_clouds
from rarescene.io.values.tiles import check_tiles
from rarescene.outputs import PathLike
from rarescene.season import Season

_YEAR_DAYS = 366


def open_series(
    paths: Sequence[PathLike],
    files: Sequence[RasterFile],
    options: PixelOptions,
    like: Imagery | None,
) -> SeriesSource | None:
    """Open the `files` of `paths` as a series, or return None if they are none.

    `like` is the imagery of a model that has a season, and so needs a series.
    """
    check_dimensions(files)
    dates = band_dates(files) if like else dates_if_series(files)
    if like and like.season:
        if len({date for own in dates.values() for date in own} - {None}) < 2:
            raise no_dates_error(files, str(like.season))
    elif not dates:
        return None
    if any(isinstance(file, VariableFile) and file.left_out for file in files):
        names = [*listed_bands(options.get("bands") or ()), *CLOUD_VARIABLES]
        dates = band_dates(read_headers(paths, options | {"bands": names}, like))
    return open_dated_files(dates, options, like)


def open_dated_files(
    dates: BandDates, options: PixelOptions, like: Imagery | None, products: Sequence[Scene] = ()
) -> SeriesSource:
    """Make a series of files, dated or not, and of the scenes of any products."""
    paths = [path for file in dates for path in file.files]
    wanted = [*listed_bands(options.get("bands") or ()), *(like.band_names if like else ())]
    quality = set_aside_files(dates, wanted)
    undated = [file for file, own in dates.items() if not any(own)]
    dates = {file: own for file, own in dates.items() if any(own)}
    check_misspelt(undated, list(dates))
    is_one_date = len({date for own in dates.values() for date in own}) == 1
    undated += list(dates) if products and is_one_date else lone_layers(dates)
    scenes, layers = sort_into_scenes({f: own for f, own in dates.items() if f not in undated})
    scenes = [*products, *set_aside_bands(scenes, wanted, quality)]
    scenes.sort(key=lambda scene: str(scene.date))
    layers += _undated_scenes(undated, like)
    if options.get("keep_clouds") and not products and not quality.masks:
        raise InputError(
            "--keep-clouds turns off the cloud masks that come with the imagery, and this series "
            "has none. Leave it out."
        )
    if keeps_clouds(options, like):
        quality.masks.clear()
    scenes, masks, notices = apply_masks(scenes, quality, options)
    source = _open_scenes(scenes, layers, masks, options, like)
    source.files = tuple(dict.fromkeys([*paths, *source.files]))
    source.notices += notices
    source.keeps_clouds = keeps_clouds(options, like)
    return source


def _open_scenes(
    scenes: Sequence[Scene],
    layers: Sequence[Scene],
    masks: Sequence[Mask],
    options: PixelOptions,
    like: Imagery | None,
) -> SeriesSource:
    """Make a series of scenes in order of date, undated `layers`, and `masks` for all dates."""
    first = scenes[0].files[0]
    name = f"The series of {first.path}" + " and the other dates" * (first not in scenes[-1].files)
    bands, scenes, notices = join_bands(scenes)
    chosen = choose_bands(bands, scenes, layers, options, like, name)
    scenes, layers = chosen.scenes, chosen.layers
    notices += [*chosen.notices, *_check_scales(scenes), *baseline_warnings(scenes)]
    files = [file for scene in scenes for file in scene.files]
    notices += relate_systems([*files, *(file for scene in layers for file in scene.files)])
    distinct = list({file.grid: file for file in files}.values())
    native = covering_grid(distinct)
    grid, resampled = at_pixel_size(native, like)
    check_size(grid, native, [tile for scene in scenes for tile in scene.tiles])

    dates = sorted({scene.date for scene in scenes if scene.date})
    if like and like.season:
        season, start = like.season, like.season.find_start(dates, name)
    else:
        season = Season.of(dates, name, len(chosen.dated), len(chosen.undated))
        start = season.start
    chosen.check_coverage(season, start, name)
    with ExitStack() as on_failure:
        reader = SeriesReader(scenes, layers, grid)
        on_failure.callback(reader.close)
        source = SeriesSource(name, reader, chosen.dated, chosen.undated, masks, season, start)
        on_failure.pop_all()
    source.is_for_training = like is None
    opened = [*(file for each in reader.all for file in each.files), *(m.file for m in masks)]
    source.files = tuple(dict.fromkeys(path for file in opened for path in file.files))
    used = [scene for scene in (*scenes, *layers) if scene.date in (*source.dates, None)]
    of_files = [text for scene in used for file in scene.files for text in file.notices]
    summary = _summary(source, chosen.dated, chosen.undated, like is not None)
    sensors = sensor_notice([*chosen.dated, *(band for scene in scenes for band in scene.bands)])
    texts = [summary, sensors, *of_files, *notices, *resampled]
    source.notices = list(dict.fromkeys(filter(None, texts)))
    return source


def _undated_scenes(files: Sequence[RasterFile], like: Imagery | None) -> list[Scene]:
    """The layers that stand beside a series. One without a name is named after its file."""
    if not files:
        return []
    beside = like and like.model_copy(update={"bands": like.undated_bands, "season": None})
    tiles = arrange_tiles(files, beside).tiles
    if len(tiles[0].bands) == 1 and not tiles[0].bands[0].name:
        name = PurePosixPath(layer_path(files)).stem
        tiles[0].bands[0] = replace(tiles[0].bands[0], name=name)
    return [Scene(None, tiles)]


def _check_scales(scenes: Sequence[Scene]) -> list[str]:
    """Refuse dates whose values are stored otherwise than the rest, and are another quantity."""
    by_bands: dict[tuple[int, ...], dict[object, Scene]] = {}
    for scene in scenes:
        storage = tuple((f.dtype(n), f.storage(n).is_scaled) for f, n in scene.tiles[0].origins)
        by_bands.setdefault(tuple(scene.positions), {}).setdefault(storage, scene)
    return [
        notice
        for own in by_bands.values()
        for notice in check_tiles([scene.tiles[0] for scene in own.values()])
    ]


def _summary(
    source: SeriesSource, dated: Sequence[FileBand], undated: Sequence[FileBand], has_model: bool
) -> str:
    """The notice that says the dates, bands and season."""
    dates, season = source.dates, source.season
    beside = f", beside {list_labels(undated)}" if undated else ""
    text = (
        f"The imagery is a time series of {list_labels(dated)} on {count(len(dates), 'date')} from "
        f"{dates[0]} to {dates[-1]}{beside}. It is aligned to "
        f"{'the season of the model' if has_model else 'a season'}, {season} {source.start.year}, "
        "and gaps are filled from the dates around them."
    )
    if outside := len(source.all_dates) - len(dates):
        text += (
            f" {count(outside, 'date')} outside that season {'is' if outside == 1 else 'are'} not "
            "used: to map another year, give only its dates."
        )
    if season.length_days > _YEAR_DAYS and not has_model:
        text += (
            " That is one series of several years, for classes such as cleared forest. For one "
            "year's crops, give only that year's dates."
        )
    return text
