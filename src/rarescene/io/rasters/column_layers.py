"""Naming the layers of raster files after a model's variables, and leaving out the other files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.bands.columns import Layer, file_stem, find_columns
from rarescene.io.bands.identity import band_number
from rarescene.io.bands.names import FileBand, canonical
from rarescene.io.rasters.footprints import find_overlaps
from rarescene.io.rasters.raster_file import RasterFile
from rarescene.urls import name_of

_SAME_GROUND = 0.5  # of a file's footprint. Tiles share less


def name_after_columns(files: Sequence[RasterFile], like: Imagery) -> list[RasterFile]:
    """Give each band that is one of the model's variables that name. Returns the files that may
    be needed, so that the others bear neither on the grid nor on what are tiles."""
    owners = [(file, band) for file in files for band in file.bands]
    counts = Counter(file for file, _ in owners)
    layers = [(file.path, band, counts[file]) for file, band in owners]
    found = find_columns(layers, [name for name in like.band_names if name])
    found = _as_in_training([file for file, _ in owners], found, like)
    for at, column in found.items():
        file, band = owners[at]
        file.all_bands[band.number - 1] = replace(file.all_bands[band.number - 1], name=column)
    used = {owners[at][0] for at in found}
    expected = (FileBand.from_record(number, band) for number, band in enumerate(like.bands, 1))
    if left := [band for band in expected if band.name not in found.values()]:
        if not all(map(_has_identity, left)):
            return list(files)
        used |= {file for file, band in owners if _has_identity(band)}  # B4 may be red.tif
    used = used or set(files)
    kept = [file for file in files if file in used]
    firsts = {column: _layer_name(layers[at]) for at, column in sorted(found.items())[::-1]}
    renamed = [
        f"{name} is {column}"
        for column, name in reversed(firsts.items())
        if canonical(name) != canonical(column)
    ]
    remarks = [f"Layers were found by name: {listing(renamed)}."] if renamed else []
    unused = (file for file in files if file not in used)
    if names := dict.fromkeys(file.bands[0].variable or name_of(file.path) for file in unused):
        remarks.append(f"Left out, as no variable of the model: {listing(names)}.")
    kept[0].remarks = remarks
    return kept


def _as_in_training(
    files: Sequence[RasterFile], found: dict[int, str], like: Imagery
) -> dict[int, str]:
    """The columns `found` for the layers of these `files`, but a file that has the name of one in
    training takes the place of any other on its ground."""
    stems = Counter(band.file_stem for band in like.bands)
    trained = {
        canonical(band.file_stem): band.name
        for band in like.bands
        if band.file_stem and band.name and stems[band.file_stem] == 1
    }
    same = {
        at: column
        for at, file in enumerate(files)
        if file.count == 1 and (column := trained.get(canonical(file_stem(file.path))))
    }
    for at, column in same.items():
        rivals = [other for other in found if found[other] == column and other not in same]
        shares = find_overlaps([files[at], *(files[other] for other in rivals)]) if rivals else {}
        for other in rivals:
            own, rival = files[at], files[other]
            if max(shares[own].get(rival, 0), shares[rival].get(own, 0)) > _SAME_GROUND:
                del found[other]
    return found | same


def layers_by_column(
    stacks: Sequence[Sequence[RasterFile]], like: Imagery
) -> list[list[RasterFile]] | None:
    """As `find_layers`, by the names that `name_after_columns` gave. None if a file has none."""
    wanted = set(like.band_names) - {None}
    columns = {
        file: frozenset(band.name for band in file.bands) & wanted
        for stack in stacks
        for file in stack
    }
    if not all(columns.values()):
        return None
    if len({frozenset().union(*(columns[file] for file in stack)) for stack in stacks}) == 1:
        return []
    layers: dict[frozenset[str | None], list[RasterFile]] = {}
    for file, own in columns.items():
        layers.setdefault(own, []).append(file)
    return list(layers.values())


def _has_identity(band: FileBand) -> bool:
    return bool(band.common_name or band.wavelength_nm or band_number(band))


def _layer_name(layer: Layer) -> str:
    path, band, count = layer
    if count == 1 and not band.variable:
        return name_of(path).rsplit(".", 1)[0]
    return band.name or f"band {band.number}"
