"""Counting the files in a folder that are not read as images."""

from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

from rarescene.formatting import count, listing
from rarescene.io.archives.paths import has_archive_ending
from rarescene.io.images.listing import IN_ICLOUD, is_image, walk
from rarescene.io.tables import TABLE_SUFFIXES
from rarescene.notices import warning

_SIDECARS = {".xml", ".aux", ".ovr", ".msk", ".prj", ".wld", ".tfw", ".jgw", ".pgw", ".xmp", ".hdr"}
_SIDECARS |= {".json", ".md", ".qml", ".aae", *TABLE_SUFFIXES}
_DOCUMENTS = {"readme", "license", "licence", "notice", "copying", "makefile", "sha256sums"}
_CAMERA_RAW = ".dng .cr2 .cr3 .crw .nef .nrw .arw .srf .sr2 .raf .orf .rw2 .rwl .pef .srw .x3f .raw"
_CAMERA_RAW += " .3fr .iiq .gpr .erf .kdc .mrw"
_PICTURES = ".ppm .pgm .pbm .pnm .pam .jxl .jxr .j2k .jpx .jpf .tga .pcx .psd .exr .dib .apng .jif"
_RASTERS = ".img .bil .bsq .bip .dat .nc .hdf .h5 .asc .ecw .sid .ntf .vrt .gtiff .geotiff .npy"
_LIKE_IMAGES = {"", IN_ICLOUD, *f"{_CAMERA_RAW} {_PICTURES} {_RASTERS}".split()}


def passed_over(folder: Path, is_read: Callable[[Path], bool] = is_image) -> list[str]:
    """A warning that counts the files under a folder that may be images and are not read, and a
    notice that counts the other files. Sidecars and tables are expected, and not counted."""
    was_read = {path: is_read(path) for path in walk(folder)}
    files = [path for path in was_read if not was_read[path] and not _is_expected(path)]
    if not files:
        return []
    # A camera that saves both raw and JPEG loses nothing, nor does an archive beside its folder.
    read = {path.with_suffix("") for path in was_read if was_read[path]}
    lost = {
        path
        for path in files
        if path.suffix.lower() in _LIKE_IMAGES and path.with_suffix("") not in read
    }
    packed = {
        path
        for path in files
        if has_archive_ending(path) and not path.with_name(path.name.split(".")[0]).is_dir()
    }
    notices = []
    if lost:
        notices.append(
            warning(
                f"{folder}: left out {count(len(lost), 'file')} that may hold images, of a kind "
                f"that is not read ({_by_ending(lost)}). {_remedy(lost)}"
            )
        )
    if packed:
        notices.append(
            warning(
                f"{folder}: left out {count(len(packed), 'archive')} inside it "
                f"({_by_ending(packed)}). To read an archive, name it as an input."
            )
        )
    if others := set(files) - lost - packed:
        notices.append(f"{folder}: other files were passed over ({_by_ending(others)}).")
    return notices


def _is_expected(path: Path) -> bool:
    return path.suffix.lower() in _SIDECARS or path.name.lower() in _DOCUMENTS


def _by_ending(files: Iterable[Path]) -> str:
    endings = Counter(path.suffix.lower() or "without an ending" for path in files)
    return listing((f"{endings[ending]:,} {ending}" for ending in sorted(endings)), len(endings))


def _remedy(files: Iterable[Path]) -> str:
    endings = {path.suffix.lower() for path in files}
    remedies = ["add the missing endings"] if "" in endings else []
    if IN_ICLOUD in endings:
        remedies.append("download them from iCloud")
    if endings & {*_CAMERA_RAW.split(), *_PICTURES.split()}:
        remedies.append("export pictures as JPEG or TIFF")
    if endings & {*_RASTERS.split()}:
        remedies.append("name rasters one by one or convert them to GeoTIFF")
    return f"To use them, {', and '.join(remedies)}."
