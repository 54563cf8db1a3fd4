"""Setting the quality layers among a series' files aside, and giving each scene its masks."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import cast

from rarescene.errors import InputError
from rarescene.formatting import count, listed
from rarescene.io.bands.common_names import POLARISATIONS
from rarescene.io.bands.names import canonical
from rarescene.io.gdal import is_remote
from rarescene.io.options import PixelOptions
from rarescene.io.quality_layers import kind_named
from rarescene.io.rasters.footprints import covering_grid
from rarescene.io.rasters.mask_file import MaskFile
from rarescene.io.rasters.tiles import Tile, placements
from rarescene.io.series.dating import BandDates, file_path
from rarescene.io.series.masks import (
    Mask,
    MasksByDate,
    band_kind,
    masks_over,
    quality_files,
    read_masks,
    share_within,
)
from rarescene.io.series.scenes import Scene
from rarescene.io.sources.files import FileSource
from rarescene.io.sources.mask_coverage import check_coverage
from rarescene.notices import warning
from rarescene.outputs import PathLike
from rarescene.urls import name_of

_COVERED = 0.98  # of a tile, by several masks together


@dataclass
class QualityLayers:
    """The quality layers that lay among the imagery."""

    masks: MasksByDate = field(default_factory=lambda: defaultdict(list))  # of a known meaning
    names: list[str] = field(default_factory=list)  # of those
    others: list[str] = field(default_factory=list)  # the names of the rest


def set_aside_files(dates: BandDates, wanted: Sequence[str | None]) -> QualityLayers:
    """Remove the files of quality layers from `dates`, unless their bands are `wanted`."""
    quality = QualityLayers()
    for file, kind in quality_files(list(dates)).items():
        name = file.bands[0].variable or name_of(file_path(file))
        if _is_wanted([name, kind, file.bands[0].name], wanted):
            continue
        own = dates.pop(file)
        if kind == "other" or not any(own):
            quality.others.append(name)
            continue
        quality.names.append(name)
        mask = file if is_remote(file.path) else MaskFile(file.path)
        mask.close()
        for number, date in enumerate(own[: file.count], 1):
            quality.masks[date].append(Mask(mask, number, kind_named(kind)))
    return quality


def set_aside_bands(
    scenes: Sequence[Scene], wanted: Sequence[str | None], quality: QualityLayers
) -> list[Scene]:
    """The scenes without the quality layers among their files' bands, which join `quality`."""
    kept = []
    for scene in scenes:
        kinds = {
            at: kind
            for at, band in enumerate(scene.bands)
            if (kind := band_kind(band)) and not _is_wanted([band.name], wanted)
            if scene.tiles[0].origins[at][0].count > 1
        }
        for at, kind in kinds.items():
            (quality.others if kind == "other" else quality.names).append(str(scene.bands[at].name))
            for tile in scene.tiles if kind != "other" else ():
                quality.masks[scene.date].append(Mask(*tile.origins[at], kind_named(kind)))
        if own := [at for at in range(len(scene.bands)) if at not in kinds]:
            kept.append(scene.take(own))
    if scenes and not kept:
        raise InputError(
            f"{scenes[0].files[0].path} has only quality layers. Name the imagery too, or choose "
            "them with --bands."
        )
    return kept


def apply_masks(
    scenes: Sequence[Scene], quality: QualityLayers, options: PixelOptions
) -> tuple[list[Scene], list[Mask], list[str]]:
    """The scenes with their masks, the masks for all dates, and notices.

    Masks by date come from `--mask` or, without any there, from the quality layers.
    """
    path, notices = options.get("mask"), []
    given = read_masks(path, [f for scene in scenes for f in scene.files]) if path else {}
    lasting = given.pop(None, [])
    if path and not given and len(lasting) > 1 and len({mask.file.grid for mask in lasting}) == 1:
        raise InputError(
            f"The masks in {path} have no dates in their names, so they cannot be paired with the "
            "imagery. Name them like clouds_2024-02-01.tif."
        )
    by_date = given or quality.masks
    unused = list(dict.fromkeys([*quality.others, *(quality.names if given else ())]))
    if by_date:
        origin = str(path) if given else listed(dict.fromkeys(quality.names), 3)
        images = {scene.date: scene.image + 1 for scene in sorted(scenes, key=attrgetter("image"))}
        scenes = [
            own
            for scene in scenes
            for own in _masked(scene, by_date, images[scene.date], origin, options)
        ]
        kinds = dict.fromkeys(mask.read_as for own in by_date.values() for mask in own)
        how = [f"{k.name} masks {k.hides}" if k else "every value but 0 is cloud" for k in kinds]
        notices.append(f"Each date has its own mask, from {origin}: {'; '.join(how)}.")
    if unused:
        text = f"Left out of the bands, as quality layers: {listed(unused, 3)}."
        advice = "They mask nothing unless they are given as --mask, and --bands can name them."
        notices.append(text if by_date else warning(f"{text} {advice}"))
    if lasting:
        tiles = list(
            {tile.files[0].grid: tile for scene in scenes for tile in scene.tiles}.values()
        )
        covering = [mask for tile in tiles for mask in _covering(tile, lasting, options)]
        lasting = list(dict.fromkeys(covering))
        if not lasting:
            raise InputError(f"The mask {path} does not overlap the imagery. Give its own mask.")
        if not by_date:
            notices.append(f"The mask {path} hides its pixels on every date.")
    return list(scenes), lasting, notices


def _is_wanted(names: Sequence[str | None], wanted: Sequence[str | None]) -> bool:
    return bool({canonical(n) for n in names if n} & {canonical(n) for n in wanted if n})


def _masked(
    scene: Scene, masks: MasksByDate, images: int, origin: str, options: PixelOptions
) -> list[Scene]:
    """A scene for each tile, with the masks that lie on it. Radar, which sees through cloud, needs
    none. If the day has several `images` and as many masks, they are paired in order."""
    if all(band.common_name in POLARISATIONS for band in scene.bands):
        return [scene]
    scenes = []
    for tile in scene.tiles:
        try:
            if not (own := _covering(tile, masks.get(scene.date, []), options)):
                raise InputError(
                    f"{tile.files[0].path} is of {scene.date}, but {origin} has no mask of that "
                    f"date and place ({count(len(masks), 'date')} have one), so its clouds would "
                    "pass for ground. Add the mask, or leave that date out."
                )
            own = own[scene.image : scene.image + 1] if len(own) == images else own
            scenes.append(replace(scene, tiles=[tile], masks=[*scene.masks, *own]))
        except InputError as fault:
            scenes.append(replace(scene, tiles=[tile], fault=fault))
    return scenes


def _covering(tile: Tile, masks: Sequence[Mask], options: PixelOptions) -> list[Mask]:
    """The masks that lie on a tile. They must cover all of it that is needed."""
    grid = covering_grid(tile.files) if len(tile.files) > 1 else tile.files[0].grid
    own = masks_over(grid, masks, placements([tile], grid), tile.name)
    if own and sum(share_within(grid, mask.file.grid) for mask in own) < _COVERED:
        mapping = cast("Mapping[str, PathLike | None]", options)
        with FileSource([tile], grid, None) as source:
            check_coverage(own[0].file, source, mapping.get("aoi") or mapping.get("zones"))
    return own
