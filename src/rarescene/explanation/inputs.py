"""The chips to explain: image files, places on a raster, or samples of a table.

All are checked before any work.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np

from rarescene.datasets.feature_tables.kinds import are_feature_tables
from rarescene.datasets.images.folders import files_passed_over, list_images, no_images_error
from rarescene.datasets.input_kinds import find_rasters, name_inputs
from rarescene.datasets.rasters.raster_chips import RasterChips
from rarescene.datasets.series.columns import are_series_tables
from rarescene.datasets.series.table_chips import TableChips, read_series_tables
from rarescene.errors import InputError
from rarescene.explanation.places import Place, locate
from rarescene.explanation.table_rows import TableRows
from rarescene.formatting import count, listing
from rarescene.imagery import Imagery
from rarescene.io.findings import Findings
from rarescene.io.gdal import is_remote
from rarescene.io.images.reader import survey_images
from rarescene.io.options import DataOptions, PixelOptions, refuse_for_table
from rarescene.io.overview import ground_points
from rarescene.io.source import RasterSource, open_source
from rarescene.limits import MAX_EXPLAINED
from rarescene.mapping.whole_images import check_is_one_chip, check_takes_images
from rarescene.model.model import Model
from rarescene.outputs import PathLike
from rarescene.samples import ChipSource

_MOST_DRAWN, _MOST_DRAWN_ROWS = 1000, 20_000  # pixels, and samples of a table
_NAME_PLACES = "Name the places to explain with --at X,Y or --at POINTS.gpkg."


@dataclass(frozen=True, eq=False)
class InputChips:
    """The chips to explain. Chip i of `source` has the name `names[i]`."""

    names: dict[int, str]
    source: ChipSource
    files: Sequence[PathLike]
    notices: list[str]
    drawn: bool = False  # at random, so only a few of them are shown one by one

    @property
    def rows(self) -> list[int]:
        """The indices of the chips in `source`."""
        return list(self.names)


@contextmanager
def open_input_chips(
    inputs: Sequence[PathLike],
    places: Sequence[Place],
    model: Model,
    options: PixelOptions,
    id_field: str | None,
    layer: str | None,
) -> Iterator[InputChips]:
    """Open the chips to explain. With `places`, or for a model of series or of variables, the
    inputs are tables or the files of one raster. Otherwise each image is a chip."""
    imagery = model.imagery
    if not inputs:
        raise InputError("There is nothing to explain. Name images, or a raster with --at.")
    of_tables = DataOptions(**options, id_field=id_field, layer=layer)
    if are_feature_tables(inputs, of_tables, imagery):
        yield _feature_rows(inputs, places, imagery, of_tables)
        return
    if are_series_tables(inputs, layer):
        yield _table_samples(inputs, places, imagery, of_tables)
        return
    for option, given in (("--id-field", id_field), ("--layer", layer)):
        if given is not None:
            raise InputError(
                f"{option} is for a table of series or of features, and this data is none. Leave "
                "it out."
            )
    if not places and not (imagery.season or imagery.tabular):
        yield _images(inputs, model, options)
        return
    advice = "Leave out --at to explain each image."
    if model.reach is not None:
        advice = "Explain one image at a time."
    if imagery.season:
        advice = "The model is of a time series. Give dated rasters, or a table of series."
    if imagery.tabular:
        advice = "The model reads variables. Give a table of them, or a raster for each."
    paths, notices = find_rasters(inputs, [options.get("mask")], advice)
    with open_source(paths, options, like=imagery) as raster:
        if not places:
            yield _random_pixels(raster, imagery, notices)
            return
        names, pixels = locate(places, raster, imagery, notices)
        source = RasterChips(raster, imagery, pixels)
        for name, key in zip(names, source.keys(), strict=True):
            if key is None:
                raise InputError(
                    f"{raster.name} has no data at {name}. Choose another place, or check "
                    "--nodata and --mask."
                )
        yield InputChips(dict(enumerate(names)), source, raster.files, notices + raster.notices)


def _random_pixels(raster: RasterSource, imagery: Imagery, notices: list[str]) -> InputChips:
    """Valid pixels from all over a raster."""
    pixels = ground_points(raster.overview())[:_MOST_DRAWN].astype(int)
    source = RasterChips(raster, imagery, np.unique(pixels, axis=0))
    names = {row: source.name(row) for row, key in enumerate(source.keys()) if key}
    if not names:
        raise InputError(f"{raster.name} has no valid pixel to explain. Check --nodata and --mask.")
    noun = "places" if imagery.tabular else "pixels"
    notices.append(f"{len(names):,} {noun} are drawn at random. Name places with --at X,Y.")
    return InputChips(names, source, raster.files, notices + raster.notices, drawn=True)


def _table_samples(
    inputs: Sequence[PathLike], places: Sequence[Place], imagery: Imagery, options: DataOptions
) -> InputChips:
    """The samples of tables of series that `places` name by their ids, or else all usable ones."""
    source, findings = name_inputs(inputs), Findings()
    refuse_for_table(options, ("mask", "keep_clouds"), source, "series")
    table = read_series_tables(inputs, options, imagery, False, findings).chips
    rows = _rows_named(table, places, source) if places else np.flatnonzero(table.faults == "")
    if faulty := 0 if places else int((table.faults != "").sum()):
        findings.notices.append(f"Left out, as they get no prediction: {count(faulty, 'sample')}.")
    return _of_table(table, rows, inputs, findings.notices, "samples")


def _feature_rows(
    inputs: Sequence[PathLike], places: Sequence[Place], imagery: Imagery, options: DataOptions
) -> InputChips:
    """The rows of tables of features that `places` name, or else all of them."""
    findings = Findings()
    table = TableRows(inputs, options, imagery, findings)
    rows = table.named(_as_ids(places)) if places else range(len(table.chips))
    return _of_table(table.chips, np.array(rows), inputs, findings.notices, "rows")


def _of_table(
    table: ChipSource, rows: np.ndarray, files: Sequence[PathLike], notices: list[str], noun: str
) -> InputChips:
    """These rows of a table or, if they are very many, some drawn at random."""
    if drawn := len(rows) > MAX_EXPLAINED:
        notices.append(
            f"Of {len(rows):,} {noun}, a few of each class are shown. Name others with --at ID."
        )
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_DRAWN_ROWS])
    return InputChips({row: table.name(row) for row in rows.tolist()}, table, files, notices, drawn)


def _as_ids(places: Sequence[Place]) -> list[str]:
    """What `at` names in a table, where a pair of numbers is two ids."""
    return [
        str(each).strip() for place in places for each in np.atleast_1d(np.array(place, object))
    ]


def _rows_named(table: TableChips, places: Sequence[Place], source: str) -> np.ndarray:
    """The samples with these ids or, in a table without ids, these coordinates."""
    ids = [table.ids[row] or table.place_name(row).replace(" ", "") for row in range(len(table))]
    rows: list[int] = []
    for wanted in dict.fromkeys(_as_ids(places)):
        found = [row for row, own in enumerate(ids) if own in (wanted, wanted.replace(" ", ""))]
        if not found:
            raise InputError(
                f"{source} has no sample '{wanted[:200]}'. In a table of series, --at names a "
                f"sample by its id, such as {listing(dict.fromkeys(ids), 3)}."
            )
        if not (usable := [row for row in found if not table.faults[row]]):
            raise InputError(
                f"{table.name(found[0])} gets no prediction: {table.faults[found[0]]}. Name "
                "another sample."
            )
        if len(rows := rows + usable) > MAX_EXPLAINED:
            raise InputError(f"--at names more than {MAX_EXPLAINED} samples. Name fewer.")
    return np.array(rows)


def _images(inputs: Sequence[PathLike], model: Model, options: PixelOptions) -> InputChips:
    if remote := [source for source in inputs if is_remote(str(source))]:
        raise InputError(f"{remote[0]} is not a local image. Name places on it with --at X,Y.")
    check_takes_images(model, _NAME_PLACES)
    paths = list(islice(list_images(inputs), MAX_EXPLAINED + 1))
    if not paths:
        raise no_images_error(inputs)
    if len(paths) > MAX_EXPLAINED:
        raise InputError(
            f"There are more than {MAX_EXPLAINED} images in {name_inputs(inputs)}, and each takes "
            f"seconds to explain. Name at most {MAX_EXPLAINED}."
        )
    for path in paths:
        check_is_one_chip(path, model, _NAME_PLACES)
    survey = survey_images(paths, DataOptions(**options), like=model.imagery)
    if errors := [facts.error for facts in survey.facts if facts.error]:
        preface = f"{len(errors)} of the images cannot be explained. " if errors[1:] else ""
        raise InputError(f"{preface}{errors[0]}")
    notices = files_passed_over(inputs) + survey.notices
    return InputChips(dict(enumerate(map(str, paths))), survey.source, paths, notices)
