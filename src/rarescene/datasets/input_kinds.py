"""Telling rasters, which are mapped, from images, which get one label each."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rasterio.io import DatasetReader

from rarescene.datasets.images.folders import list_images, no_images_error
from rarescene.datasets.images.image_lists import lists_images
from rarescene.datasets.images.label_tables import label_sheets
from rarescene.errors import InputError, ServerError
from rarescene.io.archives.paths import user_text
from rarescene.io.findings import Findings
from rarescene.io.gdal import is_remote, open_dataset
from rarescene.io.images.decoding import HEIF_SUFFIXES, PHOTO_SUFFIXES
from rarescene.io.images.listing import is_image, walk
from rarescene.io.images.passed_over import passed_over
from rarescene.io.options import DataOptions, label_files
from rarescene.io.parquet import is_parquet
from rarescene.io.products.finding import find_products, is_part_of_product, stands_for_product
from rarescene.io.products.listing import is_archive
from rarescene.io.rasters.variable_files import VARIABLE_SUFFIXES, subdatasets_of
from rarescene.io.tables import is_table
from rarescene.io.unfinished_downloads import check_finished
from rarescene.outputs import PathLike
from rarescene.quoting import quoted
from rarescene.urls import name_of, suffix_of, without_keys

VECTOR_SUFFIXES = (".shp", ".gpkg", ".geojson", ".kml", ".kmz", ".gpx", ".fgb", ".tab", ".gdbtable")


def are_images(data: Sequence[PathLike], options: DataOptions) -> bool:
    """Whether the data are separate images, labelled by folders or tables, and not a raster."""
    tables = label_files(options)
    if not tables:
        return True
    lists = all(Path(path).is_dir() or is_table(path) for path in data)
    if not lists or not all(map(is_table, tables)):
        return False
    sheets = label_sheets(options, Findings())
    return any(lists_images(*pair) for pair in sheets.items()) or are_photos(data)


def are_photos(inputs: Sequence[PathLike]) -> bool:
    """Whether the inputs are separate pictures rather than the parts of one raster. Files named
    one by one in a raster format are a raster even without a place, unless a camera geotagged them.
    """
    check_finished(inputs)
    if any(map(_is_georeferenced, _files(inputs))):
        return False
    return any(_lists_files(path) or _is_photo_format(path) or _has_gps(path) for path in inputs)


def find_rasters(
    inputs: Sequence[PathLike], overlays: Sequence[PathLike | None], advice: str
) -> tuple[list[PathLike], list[str]]:
    """The files that make up one raster, and notices of files left out.

    Folders and tables among the `inputs` stand for the files in them. `overlays` are the label and
    mask files, which a folder or `*.tif` may include by accident. `advice` tells the user what to
    do if the inputs are separate pictures.
    """
    check_finished(inputs)
    if len(inputs) == 1 and not _lists_files(inputs[0]):
        if suffix_of(inputs[0]) in HEIF_SUFFIXES:
            raise InputError(
                f"{inputs[0]} is read only as one whole photo. {advice} To use it as a raster, "
                "export it as TIFF."
            )
        return list(inputs), []  # one large photo can be mapped, in pixel coordinates
    if next(_files(inputs), None) is None:
        find_products(inputs)  # which has its own error for metadata without bands
        raise no_images_error(inputs)
    if are_photos(inputs):
        raise InputError(
            f"The images of {name_inputs(inputs)} are not georeferenced, so they do not make a "
            f"map. {advice}"
        )
    not_imagery = {Path(path).resolve() for path in overlays if path is not None}
    rasters: list[PathLike] = []
    left_out: dict[str, list[PathLike]] = {}
    for source in inputs:
        # A folder of label tiles may lie inside the imagery's folder, but is never around it.
        inside = not_imagery - {Path(source).resolve(), *Path(source).resolve().parents}
        for path in _files([source]):
            real = Path(path).resolve()
            if real in not_imagery or inside.intersection(real.parents):
                left_out.setdefault("given by --labels or --mask", []).append(name_of(path))
            elif _is_photo_format(path) and not _is_georeferenced(path) and _lists_files(source):
                if not is_part_of_product(Path(path)):  # whose previews are expected
                    left_out.setdefault("not georeferenced", []).append(name_of(path))
            else:
                rasters.append(path)
    notices = [
        f"Left out of the imagery, as {why}: {name_inputs(names)}."
        for why, names in left_out.items()
    ]
    for folder in filter(Path.is_dir, map(Path, filter(_lists_files, inputs))):
        notices += _passed_over(folder)
    return rasters, notices


def holds_products(path: PathLike) -> bool:
    """Whether this is a satellite product, or a folder with one."""
    return any(
        stands_for_product(file) or is_part_of_product(Path(file)) for file in _files([path])
    )


def is_vector_file(path: PathLike) -> bool:
    """Whether a local file holds vector layers, and no raster."""
    suffix = suffix_of(path)
    if suffix not in (*VECTOR_SUFFIXES, ".gdb", ".dbf", ".json") or is_table(path):
        return False
    return not _is_georeferenced(path)


def lone_table_in(folder: Path) -> Path | None:
    """The table or vector file of a folder that holds only one, and no imagery."""
    files = list(walk(folder))
    if any(_is_imagery(file) or _has_variables(file) for file in files):
        return None
    tables = [
        file
        for file in files
        if suffix_of(file) not in (".dbf", ".txt", ".json")  # parts of a shapefile, or notes
        and (is_table(file) or is_parquet(file) or is_vector_file(file))
    ]
    return tables[0] if len(tables) == 1 else None


def without_labels_error(given: PathLike) -> InputError:
    """The error for a single file that was given as labelled data, with advice for its kind."""
    path = Path(given)
    if not path.exists() and not is_remote(str(given)):
        return InputError(f"{path} does not exist. Check the path.")
    if path.exists() and suffix_of(path) in VECTOR_SUFFIXES and not _is_georeferenced(path):
        advice = f"Name a raster, and add --labels {quoted(str(path))}."
        return InputError(f"{path} comes without imagery. {advice}")
    if path.exists() and are_photos([path]):
        advice = "For photos, give a folder per class, or a table with the columns path and label."
    else:
        advice = "Add --labels FILE, with points, polygons or a label raster."
    return InputError(f"{given} comes without labels. {advice}")


def name_inputs(inputs: Sequence[PathLike]) -> str:
    """The first input and how many more there are, for a message."""
    return without_keys(user_text(str(inputs[0]))) + (
        f" and {len(inputs) - 1} more" if len(inputs) > 1 else ""
    )


def georeferenced_shape(path: PathLike) -> tuple[int, int] | None:
    """The height and width of a georeferenced file. None for any other file."""
    for name in _variables_of(path) or [str(path)]:
        with _opened(name) as file:
            if file is not None and _is_placed(file):
                return file.shape
    return None


def _is_placed(file: DatasetReader) -> bool:
    return bool(file.crs or not file.transform.is_identity or file.gcps[0] or file.tags(ns="RPC"))


def _variables_of(path: PathLike) -> list[str]:
    try:
        return subdatasets_of(path)
    except ServerError:
        raise
    except InputError:  # reading its pixels later reports the cause
        return []


def _is_georeferenced(path: PathLike) -> bool:
    return stands_for_product(path) or georeferenced_shape(path) is not None


def _files(inputs: Sequence[PathLike]) -> Iterator[PathLike]:
    for path in inputs:
        if not _lists_files(path):
            yield path
        elif Path(path).is_dir():
            yield from filter(_files_to_read(Path(path)), walk(Path(path)))
        else:
            yield from list_images([path])


def _files_to_read(folder: Path) -> Callable[[Path], bool]:
    """A test for a folder's imagery: its images and packed products or, if it has none, its netCDF
    and HDF files."""
    return _is_imagery if any(map(_is_imagery, walk(folder))) else _has_variables


def _passed_over(folder: Path) -> list[str]:
    is_read = _files_to_read(folder)
    return passed_over(folder, lambda file: is_read(file) or is_part_of_product(file))


def _is_imagery(file: Path) -> bool:
    return is_image(file) or (is_archive(file) and stands_for_product(file))


def _has_variables(path: PathLike) -> bool:
    return suffix_of(path) in VARIABLE_SUFFIXES


def _lists_files(path: PathLike) -> bool:
    if not is_remote(str(path)) and Path(path).is_dir():
        with _opened(path) as file:  # some formats are folders, such as Zarr
            return file is None and not _has_variables(path)
    return is_table(path)


def _is_photo_format(path: PathLike) -> bool:
    return suffix_of(path) in PHOTO_SUFFIXES


def _has_gps(path: PathLike) -> bool:
    with _opened(path) as file:
        return file is not None and "EXIF_GPSLatitude" in file.tags(ns="EXIF")


@contextmanager
def _opened(path: PathLike) -> Iterator[DatasetReader | None]:
    """Open a file, or yield None if GDAL cannot. Reading its pixels later reports the cause."""
    try:
        file = open_dataset(str(path))
    except ServerError:  # asking again would double the wait
        raise
    except InputError:
        yield None
        return
    with file:
        yield file
