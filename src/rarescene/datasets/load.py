"""Loading a `Dataset` from the paths that a user gives."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from rarescene.classes import Classes
from rarescene.datasets.assembly import assemble
from rarescene.datasets.dataset import Dataset
from rarescene.datasets.feature_tables.kinds import are_feature_tables
from rarescene.datasets.feature_tables.loading import load_feature_tables
from rarescene.datasets.images.folders import read_folders, read_unlabelled_folder, table_of_images
from rarescene.datasets.images.image_lists import (
    ImageEntry,
    read_image_list,
    read_unlabelled_list,
)
from rarescene.datasets.images.image_samples import sample_images
from rarescene.datasets.images.label_tables import label_images
from rarescene.datasets.input_kinds import are_images, find_rasters, without_labels_error
from rarescene.datasets.labels.class_colours import first_colours
from rarescene.datasets.notice_paths import shorten_paths
from rarescene.datasets.rasters.chip_sizes import (
    ANY_CHIPS,
    ChipNeeds,
    choose_chips,
    reads_single_pixels,
    unit_warnings,
)
from rarescene.datasets.rasters.covariate_stacks import describe_covariates
from rarescene.datasets.rasters.ground_labels import GroundLabels, open_ground_labels
from rarescene.datasets.rasters.sampling_context import SamplingContext
from rarescene.datasets.series.clear_dates import find_clear_dates
from rarescene.datasets.series.columns import are_series_tables
from rarescene.datasets.series.table_samples import load_series_tables
from rarescene.datasets.training_samples import record_of, without_training_samples
from rarescene.errors import InputError
from rarescene.formatting import listed, listing
from rarescene.imagery import Imagery, valid_pixels
from rarescene.io.archives.paths import on_disk
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions, distinct_label_files, label_files
from rarescene.io.overview import ground_points
from rarescene.io.source import RasterSource, open_source
from rarescene.io.stored_colours import read_table_colours
from rarescene.io.tables import is_table
from rarescene.model_selection.spatial_buffer import (
    group_clusters,
    match_to_ground,
    narrowest_buffer,
)
from rarescene.outputs import PathLike


def load_dataset(
    data: Sequence[PathLike],
    options: DataOptions,
    seed: int = 0,
    like: Imagery | None = None,
    classes: Classes | None = None,
    needs: ChipNeeds = ANY_CHIPS,
) -> Dataset:
    """Read labelled images, tables of features or of series, or a raster and its labels.

    Images come as a folder per class or as tables, and `options["labels"]` may label them instead.
    A raster always needs `options["labels"]`. To score a model, give its imagery as `like` and its
    `classes`: chips are then read as the model's were, and targets have the model's classes,
    followed by any that only the labels have.
    """
    if not data:
        raise InputError("No data was given. Name a folder of classes, a table or a raster.")
    if are_feature_tables(data, options, like):
        dataset = load_feature_tables(data, options, like, classes)
    elif are_series_tables(data, options.get("layer")):
        dataset = load_series_tables(data, options, like, classes)
    elif are_images(data, options):
        dataset = _load_images(data, options, like, classes)
    else:
        dataset = _load_raster_files(data, options, seed, like, classes, needs)
    shorten_paths(dataset.findings, [*data, *label_files(options), options.get("mask")])
    return dataset


def are_labelled_images(data: Sequence[PathLike], options: DataOptions) -> bool:
    """Whether `load_dataset` would read the data as separate images."""
    are_rows = are_feature_tables(data, options) or are_series_tables(data, options.get("layer"))
    return not are_rows and are_images(data, options)


def _load_raster_files(
    data: Sequence[PathLike],
    options: DataOptions,
    seed: int,
    like: Imagery | None,
    classes: Classes | None,
    needs: ChipNeeds,
) -> Dataset:
    _check_raster_options(options)  # before any file is opened
    advice = (
        "Photos take their labels from a folder per class, a table of path and label, or an export "
        f"of Label Studio, and {listing(label_files(options), 3)} is none of those."
    )
    rasters, notices = find_rasters(data, [*label_files(options), options.get("mask")], advice)
    with ExitStack() as on_failure:  # otherwise the chips go on reading from the raster
        raster = on_failure.enter_context(open_source(rasters, options, like))
        dataset = sample_raster(raster, options, seed, like, classes, needs)
        on_failure.pop_all()
    position = len(raster.notices)  # the raster's own notices come first
    dataset.findings.notices[position:position] = notices
    return dataset


def sample_raster(
    raster: RasterSource,
    options: DataOptions,
    seed: int = 0,
    like: Imagery | None = None,
    classes: Classes | None = None,
    needs: ChipNeeds = ANY_CHIPS,
) -> Dataset:
    """Sample an open raster under `options["labels"]`. Other arguments are as in `load_dataset`.

    The chips read their pixels on demand, so the raster must stay open while they are in use.
    """
    _check_raster_options(options)
    findings = Findings()
    with ExitStack() as stack:
        labels = open_ground_labels(options, raster, stack, findings, classes)
        if years := labels.years_in(raster, bool(like), findings):
            raster = years.rasters[0]
        imagery = like or _describe_imagery(raster, labels, options, needs, findings)
        findings.notices += unit_warnings(labels.layer, imagery.unit)
        sampling = SamplingContext(
            raster, imagery, seed, bool(like), classes.codes if classes else (), years
        )
        labelled = labels.sample_chips(options.get("min_cover"), sampling, findings)
    buffer = labelled.buffer or narrowest_buffer(imagery, False, raster.width * raster.height)
    labelled = replace(labelled, buffer=buffer)
    samples, test = assemble(labelled, classes, findings)
    overview = raster.overview()
    findings.notices[:0] = raster.notices
    findings.nodata, findings.clear_dates = raster.nodata, find_clear_dates(samples)
    findings.missing_share = float(np.mean(~valid_pixels(overview.pixels)))
    dataset = Dataset(samples, findings, (*raster.files, *labels.files), test, overview)
    return _with_spatial_groups(dataset, labelled.legend.source, bool(like))


def _check_raster_options(options: DataOptions) -> None:
    min_cover = options.get("min_cover")
    if min_cover is not None and not 0 < min_cover <= 1:
        raise InputError(
            f"--min-cover is {min_cover:g}. Give a share above 0 and up to 1, such as 0.1."
        )
    if options.get("label_separator") is not None:
        raise InputError(
            "--label-separator is for tables of images. For several labels per chip of a raster, "
            "give polygons of one class each, and --min-cover."
        )


def _with_spatial_groups(dataset: Dataset, source: str, evaluating: bool) -> Dataset:
    """Group a raster's samples that lie in clusters, and drop the samples of a user's test split
    that lie in a cluster of training samples."""
    assert dataset.overview
    given, ground = dataset.samples, ground_points(dataset.overview)
    if not given.spatial_blocks:  # they were grouped as a table's rows are
        return replace(dataset, samples=replace(given, ground=ground))
    samples = given  # one class is grouped in training, once it is known where that class is
    if evaluating or not given.classes.one_class:
        samples = group_clusters(given, ground) if evaluating else match_to_ground(given, ground)
    samples = replace(samples, ground=ground)
    if samples.cluster_distance:
        dataset.findings.notices.append(
            f"The labels lie in clusters, so those within {samples.cluster_distance:.0f} pixels of "
            "each other count as one independent sample."
        )
    if samples.buffer > samples.imagery.separation:
        dataset.findings.notices.append(
            "Much of the raster lies far from any label, so folds keep test samples "
            f"{samples.buffer:,} pixels from training samples."
        )
    dataset = replace(dataset, samples=samples)
    if not dataset.test:
        return dataset
    remedy = "Give whole clusters to the test part, or remove the field `split`."
    test = replace(dataset, samples=group_clusters(dataset.test, ground))
    source = f"The test part of {source}"
    test = without_training_samples(test, [record_of(samples)], source, remedy)
    return replace(dataset, test=test.samples)


def _load_images(
    data: Sequence[PathLike], options: DataOptions, like: Imagery | None, classes: Classes | None
) -> Dataset:
    for path in data:
        if not Path(path).is_dir() and not is_table(Path(path)):
            raise without_labels_error(path)
    paths, findings = [Path(path) for path in data], Findings()
    if len(paths) == 1 and paths[0].is_dir() and not label_files(options):
        paths = [_own_table(paths[0], classes, findings) or paths[0]]
    folders = [path for path in paths if path.is_dir()]
    tables = [path for path in paths if path not in folders]
    if options.get("min_cover") is not None:
        raise InputError("--min-cover is for a raster with polygons as --labels. Leave it out.")
    entries = _list_entries(folders, tables, options, findings)
    if labels := list(map(Path, distinct_label_files(options))):
        paths, tables = labels, [*tables, *labels]
    codes = classes.codes if classes else ()
    labelled = sample_images(listing(paths, 3), entries, options, like, findings, codes)
    colours = first_colours(map(read_table_colours, labels or tables))
    labelled = replace(labelled, legend=labelled.legend.coloured(colours))
    if picked := {entry.path for entry in entries if entry.picked}:
        chosen = [on_disk(Path(chip.name)) in picked for chip in labelled.chips]
        labelled = replace(labelled, picked=np.array(chosen))
    samples, test = assemble(labelled, classes, findings)
    files = dict.fromkeys([*tables, *(entry.path for entry in entries)])
    return Dataset(samples, findings, tuple(files), test)


def _own_table(folder: Path, classes: Classes | None, findings: Findings) -> Path | None:
    """The table that labels the images of a folder without subfolders for classes."""
    table = table_of_images(folder, classes.names if classes else ())
    if table:
        findings.notices.append(
            f"{folder} has no folder per class, so its images and labels are those of "
            f"{table.relative_to(folder).as_posix()}."
        )
    return table


def _list_entries(
    folders: list[Path], tables: list[Path], options: DataOptions, findings: Findings
) -> list[ImageEntry]:
    """The images, with the labels of their folders and tables, or else with those of --labels."""
    if label_files(options):
        images = [each for folder in folders for each in read_unlabelled_folder(folder, findings)]
        images += [each for table in tables for each in read_unlabelled_list(table, findings)]
        return label_images(images, options, findings)
    given = [key for key in ("class_field", "layer", "label_separator") if options.get(key)]
    if given and not tables:
        flags = listed(f"--{key.replace('_', '-')}" for key in given)
        raise InputError(
            f"The classes of {folders[0]} are its folders. Leave out {flags}, or add --labels FILE."
        )
    entries = read_folders(folders, findings)
    for table in tables:
        entries += read_image_list(table, options, findings)
    return entries


def _describe_imagery(
    raster: RasterSource,
    labels: GroundLabels,
    options: DataOptions,
    needs: ChipNeeds,
    findings: Findings,
) -> Imagery:
    """Choose the chip size and the unit, with a notice, and describe the raster's chips."""
    chips = choose_chips(raster, labels.layer, options, needs, labels.count_as_points)
    imagery = raster.describe(chips.size, options.get("rgb"))
    imagery = imagery.model_copy(update={"unit": chips.unit})
    if reads_single_pixels(imagery, labels.layer, options, needs):
        return describe_covariates(raster, options.get("rgb"), findings)
    findings.notices.append(chips.describe(imagery))
    return imagery
