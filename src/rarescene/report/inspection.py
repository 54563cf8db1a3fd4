"""The folder that `inspect` writes: a report, a contact sheet per class, and the labels' map."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from rarescene.classes import Classes
from rarescene.datasets.dataset import Dataset
from rarescene.palette import as_hex, class_colours
from rarescene.progress import track
from rarescene.report.charts import GREY
from rarescene.report.dataset_summary import Summary, summarise, summarise_with_values
from rarescene.report.page import write_page
from rarescene.report.pictures import (
    contact_sheet,
    embedded,
    labels_over_raster,
    thumbnails,
)
from rarescene.report.season_section import lay_out_seasons
from rarescene.report.seasonal_curves import ClassCurves, is_drawn_as_curve
from rarescene.report.variable_section import lay_out_variables
from rarescene.samples import Chip, Samples

__all__ = ["Summary", "colours_by_name", "file_name_part", "summarise", "write_inspection"]

_PER_SHEET = 48
_PER_STRIP = 10
_ALL_SHEETS, _ALL_STRIPS = 4000, 400  # chips; with many classes each gets fewer


def write_inspection(dataset: Dataset, folder: Path) -> Summary:
    """Write report.html, labels.png for a raster, and classes/*.jpg if samples are pictures.
    Returns the summary that the report shows."""
    samples = dataset.samples
    folder.mkdir(parents=True, exist_ok=True)
    summary, colours = summarise_with_values(dataset), colours_by_name(samples.classes)
    are_pictures = not (is_drawn_as_curve(samples.imagery) or samples.imagery.tabular)
    sheets, strips = _write_sheets(samples, folder) if are_pictures else ({}, {})
    curves = ClassCurves.of_samples(samples) if samples.imagery.season else None
    label_map = None
    if dataset.overview is not None:
        picture = labels_over_raster(samples, dataset.overview)
        picture.save(folder / "labels.png", compress_level=3)
        label_map = embedded(picture)
    write_page(
        "inspection.html",
        folder / "report.html",
        title="The data, before training",
        summary=summary,
        colours=colours,
        seasons=curves and lay_out_seasons(curves, summary, samples.imagery, colours),
        variables=summary.variables and lay_out_variables(samples, summary, colours),
        drawn_from_areas=samples.shares is not None,
        centre_marked=samples.imagery.unit == "pixel",
        sheets=sheets,
        strips=strips,
        label_map=label_map,
    )
    return summary


def _write_sheets(
    samples: Samples, folder: Path
) -> tuple[dict[str, str], dict[str, list[tuple[str, Chip]]]]:
    """Write each class's contact sheet. Returns their paths, and some thumbnails of each class."""
    names = samples.classes.names
    per_sheet = int(np.clip(_ALL_SHEETS // len(names), 1, _PER_SHEET))
    per_strip = int(np.clip(_ALL_STRIPS // len(names), 1, _PER_STRIP))
    (folder / "classes").mkdir(exist_ok=True)
    sheets, strips = {}, {}
    framed = samples.imagery.unit == "pixel"
    for index in track(np.flatnonzero(samples.counts).tolist(), "Drawing contact sheets"):
        name = names[index]
        chips = _examples(samples, np.flatnonzero(samples.targets[:, index]), per_sheet)
        sheets[name] = f"classes/{_file_name(index, name, len(names))}.jpg"
        sheet = contact_sheet({name: chips}, samples.imagery, framed=framed)
        sheet.save(folder / sheets[name], quality=92)
        pictures = thumbnails(chips[:per_strip], samples.imagery, framed=framed)
        strips[name] = list(zip(map(embedded, pictures), chips, strict=False))
    return sheets, strips


def colours_by_name(classes: Classes) -> dict[str, str]:
    """Each class's map colour as CSS hex. A class that only a test split has is grey."""
    colours = map(as_hex, class_colours(classes))
    return defaultdict(lambda: GREY, zip(classes.names, colours, strict=True))


def _examples(samples: Samples, rows: np.ndarray, most: int) -> list[Chip]:
    """A fixed random choice of chips, in which no group has a second chip before all have one."""
    rows = np.random.default_rng(0).permutation(rows)
    firsts = np.sort(np.unique(samples.groups[rows], return_index=True)[1])
    ordered = np.concatenate([rows[firsts], np.delete(rows, firsts)])
    return [samples.chips[row] for row in ordered[:most]]


def file_name_part(name: str) -> str:
    """A class name, shortened and reduced to characters that are safe in a file name."""
    return re.sub(r"\W+", "-", name)[:40].strip("-")


def _file_name(index: int, name: str, class_count: int) -> str:
    """A contact sheet's name. The number keeps shortened names apart, and avoids the names that
    Windows reserves."""
    return f"{index + 1:0{len(str(class_count))}}-{file_name_part(name)}".rstrip("-")
