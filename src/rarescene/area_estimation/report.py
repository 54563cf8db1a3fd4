"""The folder that `areas` writes: a report, and its figures as CSV and JSON."""

from pathlib import Path

from rarescene.area_estimation.results import Areas
from rarescene.classes import Classes
from rarescene.formatting import hectares
from rarescene.limits import MAX_CLASSES
from rarescene.palette import as_hex, class_colours
from rarescene.report.page import write_page
from rarescene.spreadsheets import csv_rows

_MOST_IN_MATRIX = 25
_ACCURACIES = ("users_accuracy", "producers_accuracy")


def write_areas(areas: Areas, folder: Path, map_name: str, reference_name: str) -> None:
    """Write report.html, areas.csv and areas.json."""
    (folder / "areas.json").write_text(areas.model_dump_json(indent=2) + "\n", encoding="utf-8")
    _write_table(areas, folder / "areas.csv")
    write_page("areas.html", folder / "report.html", **areas_page(areas, map_name, reference_name))


def areas_page(areas: Areas, map_name: str, reference_name: str) -> dict[str, object]:
    """The values for the template areas.html."""
    names, found = list(areas.classes), areas.classes.values()
    return {
        "title": f"{'Areas' if areas.corrected else 'Uncorrected areas'} of {map_name}",
        "reference": reference_name,
        "areas": areas,
        "by_size": sorted(areas.classes.items(), key=lambda item: -item[1].hectares),
        "colours": _colours(names, areas.rest_class),
        "longest": max(max(one.high or 0, one.uncorrected_hectares) for one in found),
        "shows_matrix": len(names) <= _MOST_IN_MATRIX,
        "ha": hectares,
    }


def _colours(names: list[str], rest: str | None) -> dict[str, str]:
    """Each class's colour, as `predict` chooses it for a map."""
    if rest and len(names) <= 2:
        names = sorted(names, key=lambda name: name == rest)
        colours = class_colours(Classes.numbered(names[:1]).against_rest())[-len(names) :]
    else:
        colours = class_colours(Classes.numbered(names[:MAX_CLASSES]))
    return {name: as_hex(colours[index % len(colours)]) for index, name in enumerate(names)}


def _write_table(areas: Areas, path: Path) -> None:
    """Write areas.csv. Without reference points it has no column `hectares`, which could be
    mistaken for an estimate."""
    fields = ["uncorrected_hectares", "cells"]
    accuracies = _ACCURACIES if areas.corrected else ()
    if areas.corrected:
        estimates = ["hectares", "low", "high", "standard_error"]
        fields = [*estimates, *fields, "points_mapped", "points_found"]
    bounded = [name + end for name in accuracies for end in ("", "_low", "_high")]
    with csv_rows(path, ["class", *fields, *bounded]) as write:
        for name, one in areas.classes.items():
            row = [name, *(getattr(one, field) for field in fields)]
            for accuracy in accuracies:
                row += [getattr(one, accuracy), *(one.intervals[accuracy] or (None, None))]
            write(row)
