"""From the paths a user gives to a `Dataset`."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from rarescene.classes import Classes
from rarescene.data.assembly import Draft, assemble
from rarescene.data.chip_sizes import choose_chip_size
from rarescene.data.cover import draft_cover
from rarescene.data.dataset import Dataset, Findings
from rarescene.data.folders import read_folders, read_unlabelled_folder
from rarescene.data.image_lists import (
    Entry,
    label_images,
    lists_images,
    read_image_list,
    read_unlabelled_list,
)
from rarescene.data.image_samples import draft_images
from rarescene.data.label_raster import is_raster, open_labels
from rarescene.data.legend import listing
from rarescene.data.options import DataOptions
from rarescene.data.raster import Raster, open_raster
from rarescene.data.raster_samples import draft_label_raster
from rarescene.data.scene import Scene
from rarescene.data.sources import are_photos, find_rasters
from rarescene.data.tables import TABLE_SUFFIXES
from rarescene.data.vector_samples import draft_vectors
from rarescene.data.vectors import Layer, layer_names, read_layer
from rarescene.errors import InputError
from rarescene.imagery import SMALLEST_SCENE, Imagery
from rarescene.outputs import PathLike

_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg")


def load_dataset(
    data: Sequence[PathLike],
    options: DataOptions,
    seed: int = 0,
    like: Imagery | None = None,
    classes: Classes | None = None,
) -> Dataset:
    """Read folders of classes, tables of images, or either those or rasters with
    `options["labels"]`.

    To score a model, give its imagery as `like` and its `classes`: chips then conform to the
    first and targets to the second, and labels of other classes are dropped and reported.
    """
    if not data:
        raise InputError("No data was given. Name a folder of classes, a table or a raster.")
    if options.get("labels") is None or _labels_images(data, options):
        dataset = _load_images([Path(path) for path in data], options, like, classes)
    else:
        dataset = _load_raster(data, options, seed, like, classes)
    shorten_paths(dataset.findings, [*data, options.get("labels"), options.get("mask")])
    return dataset


def _labels_images(data: Sequence[PathLike], options: DataOptions) -> bool:
    """Whether the labels are a table for the images in some folders or tables."""
    labels = Path(str(options.get("labels")))
    lists = all(Path(path).is_dir() or _is_table(path) for path in data)
    if not lists or not _is_table(labels):
        return False
    return lists_images(labels, options.get("layer")) or are_photos(data)


def _is_table(path: PathLike) -> bool:
    return Path(path).suffix.lower() in TABLE_SUFFIXES


def _load_raster(
    data: Sequence[PathLike],
    options: DataOptions,
    seed: int,
    like: Imagery | None,
    classes: Classes | None,
) -> Dataset:
    least = options.get("min_cover")
    if least is not None and not 0 < least <= 1:
        raise InputError(
            f"--min-cover is {least:g}. Give a share above 0 and up to 1, such as 0.1."
        )
    if options.get("label_separator") is not None:
        raise InputError(
            "--label-separator is for tables of images. For several labels per chip of a raster, "
            "give polygons of one class each, and --min-cover."
        )
    advice = "Leave out --labels, and name only a folder per class or a table of path and label."
    rasters, notices = find_rasters(data, [options.get("labels"), options.get("mask")], advice)
    findings = Findings(notices)
    with ExitStack() as on_failure:  # otherwise the chips go on reading from the raster
        raster = on_failure.enter_context(open_raster(rasters, options, like))
        source, layer = str(options.get("labels")), None
        if not is_label_raster(source):
            layer = read_layer(source, options.get("layer"), raster.crs, findings)
        elif least is not None:
            raise InputError(f"--min-cover needs polygons, and {source} is a raster. Leave it out.")
        imagery = like or _describe(raster, layer, options, findings)
        scene = Scene(raster, imagery, seed, bool(like))
        draft, files = _draft_labels(layer, options, scene, findings)
        samples, test = assemble(draft, classes, findings)
        overview = raster.overview()
        on_failure.pop_all()
    findings.notices[:0] = raster.notices
    findings.nodata = raster.nodata
    findings.missing_share = float(np.isnan(overview.pixels[0]).mean())
    return Dataset(samples, findings, (*raster.files, *files), test, overview)


def _load_images(
    paths: list[Path], options: DataOptions, like: Imagery | None, classes: Classes | None
) -> Dataset:
    findings = Findings()
    folders = [path for path in paths if path.is_dir()]
    tables = [path for path in paths if path not in folders]
    for path in tables:
        if not _is_table(path):
            remote = str(path).startswith(("http:", "https:", "s3:", "gs:"))
            raise InputError(
                f"{path} comes without labels. Add --labels FILE for a raster, or else give a "
                "folder per class or a table with the columns path and label."
                if remote or path.exists()
                else f"{path} does not exist. Check the path."
            )
    if options.get("min_cover") is not None:
        raise InputError("--min-cover is for a raster with polygons as --labels. Leave it out.")
    entries = _entries(folders, tables, options, findings)
    if labels := options.get("labels"):
        paths, tables = [Path(labels)], [*tables, Path(labels)]
    draft = draft_images(listing(paths, 3), entries, options, like, findings)
    samples, test = assemble(draft, classes, findings)
    files = dict.fromkeys([*tables, *(entry.path for entry in entries)])
    return Dataset(samples, findings, tuple(files), test)


def _entries(
    folders: list[Path], tables: list[Path], options: DataOptions, findings: Findings
) -> list[Entry]:
    """The images, with the labels of their folders and tables, or else with those given apart."""
    if options.get("labels"):
        images = [each for folder in folders for each in read_unlabelled_folder(folder, findings)]
        images += [each for table in tables for each in read_unlabelled_list(table, findings)]
        return label_images(images, options, findings)
    if not tables and any(map(options.get, ("class_field", "layer", "label_separator"))):
        raise InputError(
            f"The classes of {folders[0]} are its folders, so --class-field, --layer and "
            "--label-separator do not apply. Leave them out, or add --labels FILE."
        )
    entries = read_folders(folders, findings)
    for table in tables:
        entries += read_image_list(table, options, findings)
    return entries


def _describe(
    raster: Raster, layer: Layer | None, options: DataOptions, findings: Findings
) -> Imagery:
    """The raster's imagery, with a notice of the chip size and what follows from it."""
    size, reason = choose_chip_size(raster, layer, options)
    by_cover = options.get("min_cover") is not None
    imagery = raster.describe(size, options.get("rgb"))
    ground = f" ({size * raster.pixel_size:,.4g} m)" if raster.pixel_size else ""
    described = "its centre pixel" if size < SMALLEST_SCENE and not by_cover else "all of it"
    findings.notices.append(
        f"A chip is {size} pixels{ground} a side, {reason}. Its label describes {described}."
    )
    return imagery


def _draft_labels(
    layer: Layer | None, options: DataOptions, scene: Scene, findings: Findings
) -> tuple[Draft, tuple[Path, ...]]:
    """Chips under the labels, and the local files that the labels came from."""
    source, class_field = str(options.get("labels")), options.get("class_field")
    if layer and (least := options.get("min_cover")):
        return draft_cover(layer, class_field, least, scene, findings), _files_of(Path(source))
    if layer:
        return draft_vectors(layer, class_field, scene, findings), _files_of(Path(source))
    with open_labels(source, class_field, scene.raster) as labels:
        return draft_label_raster(labels, scene, findings), labels.files


def is_label_raster(source: str) -> bool:
    """Whether labels are to be read as a raster, and not as features."""
    # GDAL would take a table of coordinates for a grid, and a GeoPackage may hold both kinds.
    if _is_table(source) or not is_raster(source):
        return False
    with suppress(InputError):
        return not layer_names(source)
    return True


def _files_of(path: Path) -> tuple[Path, ...]:
    files = [path, *path.glob("*")]  # a geodatabase is a folder
    if path.suffix.lower() == ".shp":
        files += [path.with_suffix(suffix) for suffix in _SHAPEFILE_PARTS]
    return tuple(file for file in files if file.is_file())


def shorten_paths(findings: Findings, inputs: Sequence[PathLike | None]) -> None:
    """Call inputs by their own names. Reports go to clients, who should see neither the
    analyst's folders nor the key in an address."""
    spellings = {text for path in inputs if path for text in (str(path), str(Path(path)))}
    for path in sorted(spellings, key=len, reverse=True):
        if name := Path(path.partition("?")[0]).name:
            findings.notices = [notice.replace(path, name) for notice in findings.notices]
            findings.nodata = findings.nodata.replace(path, name)
