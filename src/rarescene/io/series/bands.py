"""Finding the bands of a series, which its dates may have in other orders, or only in part."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from rarescene.errors import InputError
from rarescene.formatting import count, listed
from rarescene.imagery import Imagery
from rarescene.io.bands.choosing import chosen_bands, find_bands
from rarescene.io.bands.identity import identified
from rarescene.io.bands.matching import match_bands, select_bands
from rarescene.io.bands.names import FileBand, list_bands
from rarescene.io.bands.pairing import closeness, differ
from rarescene.io.options import DataOptions, PixelOptions
from rarescene.io.rasters.categories import with_categories
from rarescene.io.rasters.empty_bands import empty_bands
from rarescene.io.series.scenes import Scene
from rarescene.notices import warning
from rarescene.season import LEAST_COVERAGE, Season, days_since


@dataclass(frozen=True)
class ChosenBands:
    """The bands that are read, and the scenes and undated layers with only those."""

    dated: list[FileBand]
    undated: list[FileBand]
    scenes: list[Scene]
    layers: list[Scene]
    notices: list[str]

    def check_coverage(self, season: Season, start: datetime.date, name: str) -> None:
        """Refuse a band that only a part of the season has."""
        every = sorted({scene.date for scene in self.scenes if scene.date})
        least = LEAST_COVERAGE * season.coverage(days_since(start, every))
        for position, band in enumerate(self.dated):
            dates = _dates_with(position, self.scenes)
            if season.coverage(days_since(start, dates)) < least:
                raise InputError(
                    f"{name} has {list_labels([band])} only on {count(len(dates), 'date')} from "
                    f"{dates[0]} to {dates[-1]}, which is too little of the season ({season}). Add "
                    "its other dates, or train with --bands that leave it out."
                )


def choose_bands(
    dated: list[FileBand],
    scenes: Sequence[Scene],
    layers: Sequence[Scene],
    options: PixelOptions,
    like: Imagery | None,
    name: str,
) -> ChosenBands:
    """Keep the bands that the user chose, or those of `like`. Numbers count the `dated` bands of
    one date, and then those of the undated `layers`."""
    undated, layers, notices = join_bands(layers)
    bands = [replace(band, number=n) for n, band in enumerate([*dated, *undated], 1)]
    wanted = options.get("bands")
    expected = (*like.dated_bands, *like.undated_bands) if like else None
    if like and not wanted and not like.undated_bands and undated:
        notices.append(f"Left out, as the model does not use them: {list_labels(undated)}.")
        bands = bands[: len(dated)]
    positions, notice = select_bands(bands, wanted, expected, f"{name}, on each date,")
    notices += [notice] if notice else []
    if not like and (empty := _empty(scenes, positions, len(dated))):
        notices.append(
            f"Left out, as empty throughout: {list_labels([bands[at] for at in empty])}."
        )
        positions = [at for at in positions if at not in empty]
    records = dict(zip(positions, chosen_bands(bands, positions), strict=True))
    if not wanted and len(positions) == len(bands):
        records = dict(enumerate(bands))
    own = [at for at in positions if at < len(dated)]
    beside = [at for at in positions if at >= len(dated)]
    if not own or (like and own != positions[: len(like.dated_bands)]):
        raise InputError(
            f"{name} has dates for {list_labels(dated)} only, but the "
            f"{'model needs others, or them without' if like else '--bands name none of these'}. "
            "Check the dates in the names of the files, and the choice of --bands."
        )
    scenes = _with_bands(scenes, own)
    layers = _with_bands(layers, [at - len(dated) for at in beside])
    named = find_bands(bands, cast(DataOptions, options).get("categorical") or (), name)
    if not like and (amounts := [bands[at] for at in named if at not in beside]):
        raise InputError(
            f"--categorical names {list_labels(amounts)}, which is no undated layer of the series. "
            "Codes cannot be filled in between dates. Leave it out."
        )
    for index, layer in enumerate(layers):
        model = like and like.model_copy(
            update={"bands": [like.undated_bands[at] for at in layer.positions]}
        )
        codes = [at for at, position in enumerate(layer.positions) if beside[position] in named]
        tiles, notice = with_categories(layer.tiles, codes, model)
        layers[index] = replace(layer, tiles=tiles)
        notices += [notice] if notice else []
        for position, band in zip(layer.positions, tiles[0].bands, strict=True):
            records[beside[position]] = replace(
                records[beside[position]], categories=band.categories
            )
    steps = [replace(records[at], categories=None) for at in own]
    notices += _lacking(steps, scenes)
    return ChosenBands(steps, [records[at] for at in beside], scenes, layers, notices)


def join_bands(scenes: Sequence[Scene]) -> tuple[list[FileBand], list[Scene], list[str]]:
    """The bands that any scene has, the scenes with their `positions` among those, and notices."""
    bands: list[FileBand] = []
    known: dict[tuple[object, ...], list[int]] = {}
    notices = []
    # The scenes with most bands name them best.
    for scene in sorted(scenes, key=lambda scene: -len(scene.bands)):
        if _description(scene) not in known:
            known[_description(scene)], notice = _place(scene, bands)
            notices += [notice] if notice else []
    placed = [replace(scene, positions=known[_description(scene)]) for scene in scenes]
    bands = [replace(band, number=number, date=None) for number, band in enumerate(bands, 1)]
    return identified(bands), placed, notices


def list_labels(bands: Sequence[FileBand]) -> str:
    """Some bands for a message, each by its name or else by what it measures."""
    return list_bands([band.name or band.common_name or f"band {band.number}" for band in bands])


def _with_bands(scenes: Sequence[Scene], positions: list[int]) -> list[Scene]:
    """The scenes that have any of the bands at these positions, which are then counted anew."""
    kept = []
    for scene in scenes:
        new = [place for place, position in enumerate(positions) if position in scene.positions]
        own = [scene.positions.index(positions[place]) for place in new]
        kept += [replace(scene.take(own), positions=new)] if new else []
    return kept


def _dates_with(position: int, scenes: Sequence[Scene]) -> list[datetime.date]:
    return sorted({scene.date for scene in scenes if scene.date and position in scene.positions})


def _empty(scenes: Sequence[Scene], positions: list[int], dated_count: int) -> list[int]:
    """Those of the dated bands at `positions` that have no value on any date."""
    dated = [at for at in positions if at < dated_count]
    whole = _with_bands(scenes, dated)
    if any(len(scene.bands) < len(dated) for scene in whole):
        return []
    return [dated[at] for at in empty_bands([tile for scene in whole for tile in scene.tiles])]


def _lacking(bands: Sequence[FileBand], scenes: Sequence[Scene]) -> list[str]:
    """Warnings of bands that a few dates lack, as when a file was lost."""
    notices = []
    dates = [set(_dates_with(position, scenes)) for position in range(len(bands))]
    for band, own in zip(bands, dates, strict=True):
        lacking = sorted(set().union(*(other - own for other in dates if other > own)))
        if lacking:
            text = (
                f"{list_labels([band])} is missing on {listed(lacking, 4)}, and is filled in there "
                "from its other dates."
            )
            notices.append(warning(text) if len(lacking) < len(own) / 4 else text)
    return notices


def _description(scene: Scene) -> tuple[object, ...]:
    return tuple((b.name, b.aliases if not b.name else (), b.common_name) for b in scene.bands)


def _place(scene: Scene, bands: list[FileBand]) -> tuple[list[int], str | None]:
    """The positions of a scene's bands among `bands`, to which those that are new are added."""
    own = [_named(band) if len(scene.bands) == 1 else band for band in scene.bands]
    ranked = sorted(
        (rank, at, position)
        for at, band in enumerate(own)
        for position, other in enumerate(bands)
        if (rank := closeness(band, other) or closeness(other, band))
    )
    places: dict[int, int] = {}
    for _, at, position in ranked:
        if at not in places and position not in places.values():
            places[at] = position
    new = [band for at, band in enumerate(own) if at not in places]
    spare = [band for position, band in enumerate(bands) if position not in places.values()]
    are_new = all(_is_other(band, other) for band in new for other in spare)
    if not are_new:
        expected = [band.record() for band in bands]
        order, notice = match_bands(own, expected, scene.tiles[0].name, "another date")
        return [order.index(at) for at in range(len(own))], notice
    for at, band in enumerate(own):
        if at not in places:
            places[at] = len(bands)
            bands.append(band)
    return [places[at] for at in range(len(own))], None


def _named(band: FileBand) -> FileBand:
    """A file's only band, named after what it measures or after its file."""
    return replace(band, name=band.name or next(iter(band.aliases), None) or band.common_name)


def _is_other(band: FileBand, other: FileBand) -> bool:
    return differ(band, other) or bool(band.name and other.name)
