"""Choosing the three bands that are shown, and given to a backbone, as red, green and blue."""

from collections.abc import Sequence

from rarescene.errors import InputError
from rarescene.io.bands.choosing import find_bands
from rarescene.io.bands.identity import band_number
from rarescene.io.bands.names import RGB, FileBand, list_bands


def choose_rgb(
    bands: Sequence[FileBand], dtype: str, wanted: Sequence[int | str] | None, source: str
) -> tuple[tuple[int, int, int], str | None]:
    """The positions of the red, green and blue bands, and a notice if they are a guess."""
    amounts = [at for at, band in enumerate(bands) if band.categories is None]
    if not wanted and 0 < len(amounts) < len(bands):
        (red, green, blue), notice = choose_rgb([bands[at] for at in amounts], dtype, None, source)
        return (amounts[red], amounts[green], amounts[blue]), notice
    if wanted:
        chosen = find_bands(bands, wanted, source)
        if len(chosen) != 3:
            raise InputError(f"--rgb names {len(chosen)} bands. Name three: red, green and blue.")
        if not set(chosen) <= set(amounts):
            raise InputError("--rgb names a band of categories, whose codes are no colour.")
        red, green, blue = chosen
        return (red, green, blue), None
    if len(bands) == 1:
        return (0, 0, 0), None
    if by_colour := _find_three(bands, RGB):
        return by_colour, None
    # These are the visible bands of Sentinel-2 and of Landsat 8 and 9.
    unknown = not any(band.common_name and band_number(band) for band in bands)
    guess = (
        (_find_three(bands, ("B4", "B3", "B2")) if unknown else None)
        or _find_three(bands, ("nir", "red", "green"))  # the usual false colours
        or _find_three(bands, ("nir08", "red", "green"))
        or _usual_rgb(len(bands), dtype)
    )
    shown = list_bands([bands[at].name or f"band {bands[at].number}" for at in guess])
    return guess, (
        f"No bands are marked as red, green and blue, so {shown} are taken for them. "
        "Choose others with --rgb."
    )


def _usual_rgb(count: int, dtype: str) -> tuple[int, int, int]:
    if count == 2:
        return 0, 1, 0
    if count == 3 or (count == 4 and dtype == "uint8"):  # aerial photos
        return 0, 1, 2
    if count < 7 or count == 10:  # satellites that start with blue
        return 2, 1, 0
    if count < 44:  # satellites that start with a coastal band
        return 3, 2, 1
    return count // 7, count // 11, count // 22  # a spectrometer over 400 to 2500 nm


def _find_three(bands: Sequence[FileBand], names: Sequence[str]) -> tuple[int, int, int] | None:
    first, second, third = (_find(bands, name) for name in names)
    if first is None or second is None or third is None:
        return None
    return first, second, third


def _find(bands: Sequence[FileBand], name: str) -> int | None:
    found = [at for at, band in enumerate(bands) if band.has_name(name)]
    found += [at for at, band in enumerate(bands) if band.common_name == name]
    return found[0] if found else None
