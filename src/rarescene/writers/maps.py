"""Writing a GeoTIFF map, with its confidence and novelty rasters, QGIS styles and picture."""

import json
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
from rasterio.windows import Window

from rarescene.classes import REST_TAG, Classes
from rarescene.errors import OutputError
from rarescene.io.output_files.drafts import Destination
from rarescene.io.output_files.geotiff import BandProfile, CogWriter, finishing
from rarescene.mapping.summary import ClassCounts
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.record import RECORD_TAG
from rarescene.palette import class_colours
from rarescene.samples import Predictions
from rarescene.writers.base import MapMetadata, Writer
from rarescene.writers.label_maps_picture import write_label_maps
from rarescene.writers.map_picture import write_picture
from rarescene.writers.qgis_style import write_band_layers, write_band_style, write_style

_CODE_TYPES = ("uint8", "uint16", "int32", "uint32", "int64")
_TYPES_WITH_COLOURS = ("uint8", "uint16")  # all that TIFF allows
_HIGHEST_NODATA = 2**31 - 1  # GDAL keeps nodata as a float, so it must be exact as one

_MAP = ""  # the ending of the map itself, among those of the files beside it
_OF_ONE_LABEL = (".confidence.tif", ".novelty.tif", ".qml", ".png")
_OF_SEVERAL_LABELS = (".probabilities.tif", ".novelty.tif", ".qml", ".qlr", ".png")
_OF_SETS = (".possible.tif", ".possible.qlr")
_OF_ONE_CLASS = ".probability.tif"
_OF_SERIES = ".clear-dates.tif"

# Of the 24 significant bits of a float32, a per-pixel map keeps 11, which is three decimal digits.
# The others are noise, which doubles the size of a file and the time that compressing it takes.
_DROPPED_BITS = 13

_Values = Callable[[Predictions], np.ndarray]
_Content = tuple[BandProfile, _Values]


class MapWriter(Writer[PredictedWindow]):
    """Writes a map and the rasters beside it as Cloud Optimized GeoTIFFs, then styles and a PNG."""

    def __init__(self, destination: Destination, metadata: MapMetadata, stack: ExitStack) -> None:
        super().__init__(destination, metadata, stack)
        self._metadata, model = metadata, metadata.model
        self.files = map_files(destination.path, model.several_labels, bool(metadata.sets))
        self.needs_probabilities = model.classes.one_class
        self.files += _beside(destination.path, [_OF_ONE_CLASS] if model.classes.one_class else [])
        self.files += _beside(destination.path, [_OF_SERIES] if model.imagery.season else [])
        self.draft, *beside = stack.enter_context(
            destination.map_drafts(self.files, _unused_files(self.files))
        )
        self._drafts = {_MAP: self.draft}  # by ending
        self._drafts |= {path.name.removeprefix(self.draft.stem): path for path in beside}
        self._rasters = []
        for ending, (profile, values_of) in raster_contents(metadata).items():
            if ending == _MAP:
                profile = replace(profile, tags=profile.tags | self._map_tags())
            raster = CogWriter(self._drafts[ending], metadata.grid, profile)
            self._rasters.append((stack.enter_context(closing(raster)), values_of))
            if ending == _MAP:
                self._map = raster
        self._clear_dates = None
        if model.imagery.season:
            profile = BandProfile(("clear dates",), "uint16", 2**16 - 1, "NEAREST")
            raster = CogWriter(self._drafts[_OF_SERIES], metadata.grid, profile)
            self._clear_dates = stack.enter_context(closing(raster))
        is_cut = metadata.outline is not None and metadata.grid.crs
        self._area = metadata.mapped_area() if is_cut else None
        self._hectares = np.zeros(len(model.classes))  # within the area of interest

    def write(self, batch: PredictedWindow) -> None:
        for raster, values_of in self._rasters:
            raster.write(batch.window, batch.mask, values_of(batch.predictions))
        if self._area and not self._metadata.model.several_labels:
            hectares = self._area.hectares(batch.window)[batch.mask]
            self._hectares += np.bincount(batch.predictions.labels, hectares, len(self._hectares))

    def write_clear_dates(self, window: Window, mask: np.ndarray, counts: np.ndarray) -> None:
        assert self._clear_dates
        self._clear_dates.write(window, mask, counts)

    def finish(self, counts: ClassCounts) -> list[str]:
        self._record_area(counts)
        rasters = [*(raster for raster, _ in self._rasters), *filter(None, [self._clear_dates])]
        with finishing(sorted(rasters, key=lambda raster: raster is not self._map)):
            return self._write_styles_and_picture(counts)

    def _write_styles_and_picture(self, counts: ClassCounts) -> list[str]:
        metadata, drafts, classes = self._metadata, self._drafts, counts.classes
        crs, cell_metres = metadata.grid.crs, metadata.cell_metres
        if metadata.sets:
            layers, possible = drafts[".possible.qlr"], drafts[".possible.tif"]
            write_band_layers(layers, possible, classes, metadata.sets.counts, crs)
        if metadata.model.several_labels:
            write_band_style(drafts[".qml"], counts)
            write_band_layers(drafts[".qlr"], self.draft, classes, counts.counts, crs)
            return write_label_maps(drafts[".png"], self.draft, counts, cell_metres)
        notices = []
        if not class_band(classes).colours:
            notices.append(
                "A GeoTIFF has no colour table for class codes below 0 or above 65535. "
                f"The colours are in {drafts['.qml'].name}."
            )
        write_style(drafts[".qml"], classes)
        return notices + write_picture(drafts[".png"], self.draft, counts, cell_metres)

    def _record_area(self, counts: ClassCounts) -> None:
        if self._area is None:
            return
        from rarescene.postprocess.area_tag import AREA_TAG, AreaTag

        totals = zip(counts.counts.tolist(), self._hectares.tolist(), strict=True)
        by_code = dict(zip(counts.classes.codes, totals, strict=True))
        tag = AreaTag.of(self._area, counts.total, {} if counts.classes.several else by_code)
        self._map.add_tags({AREA_TAG: tag.model_dump_json()})

    def _map_tags(self) -> dict[str, str]:
        """Return the dataset tags that name the files beside the map, and the training record."""
        tags, record_id = {"files": " ".join(self._drafts).strip()}, self._metadata.model.record_id
        return tags | ({RECORD_TAG: record_id} if record_id else {})


def map_files(output: Path, several_labels: bool = False, with_sets: bool = False) -> list[Path]:
    """Return the path of a map, followed by the paths of the files beside it."""
    endings = _OF_SEVERAL_LABELS if several_labels else _OF_ONE_LABEL
    return [output, *_beside(output, endings + _OF_SETS if with_sets else endings)]


def class_band(classes: Classes) -> BandProfile:
    """Describe the band of class codes. Overviews pick one cell: a mean would invent classes, and
    the most frequent class would wipe out the rare ones."""
    dtype, nodata = _dtype_and_nodata(classes.codes)
    colours = dict(zip(classes.codes, class_colours(classes), strict=True))
    names = dict(zip(classes.codes, classes.names, strict=True))
    rest = {REST_TAG: classes.names[1]} if classes.one_class else {}
    return BandProfile(
        ("class",),
        dtype,
        nodata,
        overviews="NEAREST",
        colours=colours if dtype in _TYPES_WITH_COLOURS else {},
        tags={"classes": json.dumps(names)} | rest,
    )


def rounded(values: np.ndarray, upwards: bool = False) -> np.ndarray:
    """Return values of 0 or more as float32 with 11 significant bits: the nearest, or the next."""
    step = 1 << _DROPPED_BITS
    bits = values.astype(np.float32, copy=False).view(np.int32)
    bits = bits + (step - 1 if upwards else step // 2)
    bits &= -step
    return bits.view(np.float32)


def _beside(output: Path, endings: Sequence[str]) -> list[Path]:
    return [output.with_name(output.stem + ending) for ending in endings]


def _unused_files(files: Sequence[Path]) -> list[Path]:
    """Return the files that a map of another kind has beside it, and this map has not."""
    endings = sorted({*_OF_ONE_LABEL, *_OF_SEVERAL_LABELS, *_OF_SETS, _OF_ONE_CLASS, _OF_SERIES})
    return [path for path in _beside(files[0], endings) if path not in files]


def raster_contents(metadata: MapMetadata) -> dict[str, _Content]:
    """Return, by each raster's ending, its bands and the function that gives their values."""
    model = metadata.model
    names = model.classes.names
    # Not the tag `classes`, which says that values are class codes.
    binary = BandProfile(names, "uint8", 255, "NEAREST", tags={"labels": json.dumps(names)})

    def figures(
        name: str, *descriptions: str, upwards: bool = False, of: _Values | None = None
    ) -> _Content:
        values_of = of or attrgetter(name)
        profile = BandProfile(descriptions or (name,), "float32", math.nan, overviews="AVERAGE")
        if metadata.grid.stride > 1:
            return profile, values_of
        # Means would bring the other bits back, and overviews at every halving cost a third more.
        profile = replace(profile, overviews="NEAREST", overview_step=4)
        return profile, lambda predictions: rounded(values_of(predictions), upwards)

    contents = {".novelty.tif": figures("novelty", upwards=True)}  # what is above 1 stays so
    if model.several_labels:
        contents[_MAP] = (binary, attrgetter("present"))
        contents[".probabilities.tif"] = figures("probabilities", *names)
    else:
        band = class_band(model.classes)
        codes = np.array(model.classes.codes, band.dtype)
        contents[_MAP] = (band, lambda predictions: codes.take(predictions.labels))
        contents[".confidence.tif"] = figures("confidence")
    if model.classes.one_class:
        contents[_OF_ONE_CLASS] = figures("probability", of=lambda each: each.probabilities[:, 0])
    if metadata.sets:
        contents[".possible.tif"] = (binary, metadata.sets.add)
    return contents


def _dtype_and_nodata(codes: Sequence[int]) -> tuple[str, int]:
    """Return the smallest data type that holds the codes and a nodata value, and that value."""
    taken = set(codes)
    for dtype in _CODE_TYPES:
        limits = np.iinfo(dtype)
        if limits.min <= min(codes) and max(codes) <= limits.max:
            for nodata in range(min(limits.max, _HIGHEST_NODATA), -1, -1):
                if nodata not in taken:
                    return dtype, nodata
    raise OutputError(
        f"The class code {max(codes, key=abs)} is too large for a map. "
        "Write a .csv, or train on smaller codes."
    )
