"""Places on a raster, from typed coordinates or from files of points."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely

from rarescene.errors import InputError
from rarescene.imagery import Imagery
from rarescene.io.coordinates import parse_place
from rarescene.io.crs import LON_LAT, transformer
from rarescene.io.findings import Findings
from rarescene.io.raster_points import on_raster, to_pixels
from rarescene.io.reprojection import shapes_on
from rarescene.io.shapes import footprint, simple_parts
from rarescene.io.source import RasterSource
from rarescene.io.vectors import read_layer
from rarescene.limits import MAX_EXPLAINED
from rarescene.outputs import PathLike
from rarescene.urls import name_of

Place = PathLike | tuple[float, float]  # "X,Y", (x, y), or a file of points

_NUMBER = r"([+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?)"
# Also "x 632735.25, y 228484.75", which is how reports name a chip.
_PAIR = re.compile(rf"\(?(?:x )?{_NUMBER}(?: ?[,;] ?| )(?:y )?{_NUMBER}\)?", re.IGNORECASE)


def as_places(at: Place | Sequence[Place] | None) -> list[Place]:
    """Normalise the argument `at` to a list of places."""
    if at is None:
        return []
    if isinstance(at, str) or not isinstance(at, Sequence | np.ndarray):
        return [at]
    is_pair = len(at) == 2 and all(isinstance(each, int | float | np.number) for each in at)
    return [at] if is_pair else list(at)  # type: ignore[arg-type, list-item]


def is_file(place: Place) -> bool:
    """Whether a place names an existing file of points."""
    try:
        return isinstance(place, str | os.PathLike) and Path(place).exists()
    except OSError:  # too long for a name
        return False


def locate(
    places: Sequence[Place], raster: RasterSource, imagery: Imagery, notices: list[str]
) -> tuple[list[str], np.ndarray]:
    """A name for each point of the places, and the (n, 2) row and column of its chip's centre
    pixel."""
    points: list[tuple[str, np.ndarray]] = []
    for place in places:
        found = (
            _read_points(str(place), raster, notices)
            if is_file(place)
            else [_parse_coordinates(place, raster)]
        )
        points += found
        if len(points) > MAX_EXPLAINED:
            raise InputError(
                f"With {place} there are more than {MAX_EXPLAINED} places, and each takes seconds "
                f"to explain. Name at most {MAX_EXPLAINED}."
            )
    positions = np.array([_position(name, point, raster) for name, point in points])
    if imagery.fits_backbone and imagery.chip_size % 2 == 0:
        positions -= 0.25  # so that the centre of a map's cell, a pixel's corner, gives its chip
    return [name for name, _ in points], np.floor(positions).astype(int).clip(0)


def _parse_coordinates(place: Place, raster: RasterSource) -> tuple[str, np.ndarray]:
    is_pair = isinstance(place, tuple | list | np.ndarray)
    text = ",".join(map(str, place)) if is_pair else str(place)  # type: ignore[arg-type]
    if (typed := parse_place(text)) and raster.crs:
        name = f"longitude {typed[0]:.8g}, latitude {typed[1]:.8g}"
        return name, np.array(transformer(LON_LAT, raster.crs).transform(*typed))
    match = _PAIR.fullmatch(" ".join(text.replace("−", "-").split()))
    if not match:
        raise InputError(
            f"--at '{text[:200]}' is neither a file nor a place. Write X,Y with decimal points, "
            "such as 632735,228484 or -78.64,35.78, or 35°47'N 78°38'W, or name a file of points."
        )
    point = np.array(match.groups(), float)
    could_be_degrees = (np.abs(point) <= (180, 90)).all()
    if not (could_be_degrees and raster.crs and raster.crs.is_projected):
        return f"x {match[1]}, y {match[2]}", point
    move = transformer(LON_LAT, raster.crs)
    return f"longitude {match[1]}, latitude {match[2]}", np.array(move.transform(*point))


def _read_points(
    path: str, raster: RasterSource, notices: list[str]
) -> list[tuple[str, np.ndarray]]:
    findings = Findings()
    extent = footprint(raster.transform, raster.width, raster.height)
    layer = read_layer(path, None, raster.crs, findings, extent)
    parts, owners = simple_parts(shapes_on(layer, raster.grid, raster.name))
    if not len(parts) or shapely.get_dimensions(parts).any():
        held = "lines or polygons" if len(parts) else "no coordinates"
        raise InputError(f"{path} holds {held}. Give a point for each place to explain.")
    notices += findings.notices
    if empty := len(layer.shapes) - len(set(owners)):
        notices.append(f"{path}: features without coordinates were left out ({empty:,}).")
    names = [f"{layer.names[owner]} of {name_of(path)}" for owner in owners]
    return list(zip(names, shapely.get_coordinates(parts), strict=True))


def _position(name: str, point: np.ndarray, raster: RasterSource) -> np.ndarray:
    """The fractional row and column of a point, which must lie on the raster."""
    pixels = to_pixels(point[None], None, raster)
    if not on_raster(pixels, raster).all():
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * (raster.width, raster.height)
        x, y = raster.transform @ corners.T
        raise InputError(
            f"The place at {name} is not on {raster.name}, which covers x {x.min():.8g} to "
            f"{x.max():.8g}, y {y.min():.8g} to {y.max():.8g}. Give X,Y in its coordinates, or "
            "longitude and then latitude."
        )
    return pixels[0]
