"""Conversions that follow from what both sides declare: units, and the names of categories."""

import math
import re
from collections.abc import Sequence

import numpy as np

from rarescene.errors import InputError
from rarescene.formatting import count, listed, percent
from rarescene.imagery import Band, Imagery
from rarescene.io.values.category_codes import match_categories
from rarescene.io.values.conversion import Conversion, Linear, Recoding, Renumbering
from rarescene.notices import warning

# For each quantity, the spellings of its units, with their conversions into the first.
_UNITS = {
    "length": {
        "m metre meter": Linear(),
        "km kilometre kilometer": Linear(1000),
        "dm decimetre decimeter": Linear(0.1),
        "cm centimetre centimeter": Linear(0.01),
        "mm millimetre millimeter": Linear(0.001),
        "ft foot feet internationalfoot": Linear(0.3048),
        "usft ftus footus ussurveyfoot ussurveyfeet": Linear(1200 / 3937),
        "in inch inche": Linear(0.0254),
    },
    "temperature": {
        "k kelvin": Linear(),
        "c celsius centigrade": Linear(1, 273.15),
        "f fahrenheit": Linear(5 / 9, 459.67 * 5 / 9),
    },
    "angle": {"deg degree °": Linear(), "rad radian": Linear(180 / math.pi)},
    "share": {"fraction": Linear(), "% percent": Linear(0.01)},
}
_BY_SPELLING = {
    spelling: (quantity, linear)
    for quantity, units in _UNITS.items()
    for spellings, linear in units.items()
    for spelling in spellings.split()
}


def between_units(own: str | None, wanted: str | None, band: str) -> Linear | None:
    """The conversion between two declared units. None if they are equal, or one is not known."""
    first, second = _unit(own), _unit(wanted)
    if not first or not second or first == second:
        return None
    if first[0] != second[0]:
        raise InputError(
            f"{band} is in {own}, which is no {second[0]} as {wanted} is. Give the right layer, or "
            "correct its unit with gdal_edit -units."
        )
    scale = second[1].scale
    return Linear(first[1].scale / scale, (first[1].offset - second[1].offset) / scale)


def _unit(text: str | None) -> tuple[str, Linear] | None:
    plain = re.sub(r"[\s_.-]", "", (text or "").casefold())
    plain = re.sub(r"^(°|degrees?|deg)(?=[cfk])", "", plain)
    return _BY_SPELLING.get(plain) or _BY_SPELLING.get(plain.removesuffix("s"))


def declared_conversion(bands: Sequence[Band], like: Imagery, source: str) -> Conversion:
    """Bring units, and the codes of named categories, to those of the model."""
    steps, notices = [], []
    for at, (own, trained) in enumerate(zip(bands, like.bands, strict=True)):
        step, notice = _declared_step(own, trained, like, trained.name or f"band {at + 1}", source)
        steps += [((at,), step)] if step else []
        notices += [notice] if notice else []
    return Conversion(tuple(steps), tuple(dict.fromkeys(notices)))


def _declared_step(
    own: Band, trained: Band, like: Imagery, name: str, source: str
) -> tuple[Linear | Renumbering | None, str | None]:
    """The step that one band needs, and a notice. Either may be None."""
    if trained.categories is not None and like.tabular:
        return _recoding(own, trained, like, f"the layer {name}")
    if trained.shift:
        return Linear(1, trained.shift), None
    step: Linear | Renumbering | None
    if trained.categories is not None:
        step = _renumbering(own, trained, f"{name} of {source}")
        notice = f"The categories of {name} have other codes, and were matched by name."
    else:
        step = between_units(own.units, trained.units, f"In {source}, {name}")
        notice = f"The values of {name} were converted from {own.units} to {trained.units}."
    return step, notice if step else None


def _recoding(
    own: Band, trained: Band, like: Imagery, layer: str
) -> tuple[Recoding | None, str | None]:
    """The step from a layer's codes to those of a model of variables, and perhaps a notice."""
    named, known = own.categories or (), trained.categories or ()
    pairs, notice = match_categories(
        named, known, layer, is_layer=True, trained_on_layer=not like.is_of_table
    )
    if pairs == {code: code for code, _ in known}:
        return None, notice
    old = tuple(sorted(pairs))
    return Recoding(old, tuple(map(pairs.__getitem__, old)), min(known)[0]), notice


def _renumbering(own: Band, trained: Band, layer: str) -> Renumbering | None:
    names = {code: name.casefold() for code, name in own.categories or () if name}
    trained_names = {code: name.casefold() for code, name in trained.categories or () if name}
    if not names or not trained_names:
        return None
    codes = {name: code for code, name in trained_names.items()}
    if not codes.keys() & names.values():
        raise InputError(
            f"The categories in {layer} ({listed(names.values())}) are none of the model's "
            f"({listed(codes)}). Give a layer with the legend of training, or train on this one."
        )
    lowest = min(code for code, _ in (*(trained.categories or ()), *(own.categories or ())))
    changes = {}
    for place, (code, name) in enumerate(sorted(names.items()), 1):
        if trained_names.get(code) != name and (name in codes or code in trained_names):
            changes[code] = codes.get(name, lowest - place)  # or a code that means nothing
    return Renumbering(tuple(changes), tuple(changes.values())) if changes else None


def check_some_category_is_known(values: np.ndarray, like: Imagery, source: str) -> None:
    """Refuse converted (bands, samples) values if a layer has several codes, and none of them is
    the model's. The layer has another legend then, and the map would lack that variable."""
    for band, codes in zip(like.bands, values, strict=True):
        if band.categories:
            held = np.unique(codes[np.isfinite(codes)])
            if len(held) > 1 and not np.isin(held, [code for code, _ in band.categories]).any():
                known = listed(name or code for code, name in band.categories)
                raise InputError(
                    f"In {source}, none of the {len(held):,} codes of {band.name or 'a layer'} is "
                    f"a category of the model ({known}). Give a layer with the legend of training, "
                    "or name its codes in a raster attribute table, or train without it."
                )


def unseen_categories(values: np.ndarray, like: Imagery) -> list[str]:
    """Notices on the codes among (bands, samples) converted values that training did not have."""
    notices = []
    for at, band in enumerate(like.bands):
        if band.categories is not None:
            codes = values[at][np.isfinite(values[at])]
            unseen = codes[~np.isin(codes, [code for code, _ in band.categories])]
            if len(unseen):
                notice = (
                    f"{band.name or f'Band {at + 1}'} has {count(len(np.unique(unseen)), 'code')} "
                    f"that training did not, on about {percent(len(unseen) / len(codes))} of the "
                    "input. There it is predicted without a category."
                )
                notices.append(warning(notice) if 2 * len(unseen) > len(codes) else notice)
    return notices
