"""Matching the categories of a column or a layer to those of a model of variables.

A layer stores codes, and may name them. A column holds either whole numbers, which are codes
without names, or text, whose codes only count its categories and mean nothing elsewhere.
"""

import re
from collections.abc import Sequence

from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.imagery import Categories
from rarescene.io.label_keys import TRUTH_VALUES, label_key, whole_number
from rarescene.notices import warning

Match = tuple[dict[int, int], str | None]  # the model's code for each code, and perhaps a notice

_PREFIXED = re.compile(r"(\D*[^\W\d]\D*)(\d{1,9})")


def codes_in_names(names: Sequence[str]) -> dict[str, int] | None:
    """The code that each name stands for, or None if the names do not tell.

    Whole numbers are codes, and other names among them have none. False is 0 and true is 1. Names
    such as G6 or class_12 tell only if all of them are one prefix and a number.
    """
    if whole := {name: code for name in names if (code := whole_number(name)) is not None}:
        return whole
    keys = {name: name.strip().casefold() for name in names}
    if keys and TRUTH_VALUES.keys() >= set(keys.values()):
        return {name: TRUTH_VALUES[key] for name, key in keys.items()}
    parts = {name: found for name, key in keys.items() if (found := _PREFIXED.fullmatch(key))}
    if len(parts) < len(keys) or len({found[1] for found in parts.values()}) != 1:
        return None
    return {name: int(found[2]) for name, found in parts.items()}


def match_categories(
    own: Categories,
    trained: Categories,
    where: str,
    *,
    is_layer: bool = False,
    trained_on_layer: bool = False,
) -> Match:
    """Find the model's code for each of the input's `own` codes that training had.

    `where` names the column or layer in messages. Of a layer, `own` need hold only the codes that
    have names. Raises InputError if one side has only codes and the other only names.
    """
    names, trained_names = _names(own), _names(trained)
    if names and trained_names:
        by_key = {label_key(name): code for code, name in trained_names.items()}
        keys = {code: label_key(name) for code, name in names.items()}
        pairs = {code: by_key[key] for code, key in keys.items() if key in by_key}
        if pairs or not is_layer:
            unnamed = {code: code for code, name in trained if not name and code not in names}
            return (unnamed if is_layer else {}) | pairs, None
        if trained_on_layer or all(whole_number(name) is None for name in trained_names.values()):
            raise InputError(
                f"The categories in {where} ({listed(names.values())}) are none of the model's "
                f"({listed(trained_names.values())}). Give a layer with the legend of training, or "
                "train on this one."
            )
    if trained_names and not trained_on_layer:
        if (codes := codes_in_names(list(trained_names.values()))) is None:
            raise _without_names(where, list(trained_names.values()), is_layer)
        pairs = {codes[name]: code for code, name in trained_names.items() if name in codes}
        if lost := [name for code, name in trained_names.items() if code not in pairs.values()]:
            return pairs, warning(
                f"In {where}, no code stands for the model's {listed(lost)}. Name the categories "
                "as in training."
            )
        return pairs, _prefix_notice(where, codes)
    known = {code: code for code, _ in trained}
    if not names or is_layer:
        return known, None
    if (codes := codes_in_names(list(names.values()))) is None:
        raise InputError(
            f"The categories in {where} are names ({listed(names.values())}), but the model knows "
            f"only their codes ({listed(known)}). Write the codes in that column, or train again "
            "on data with the names."
        )
    pairs = {code: codes[name] for code, name in names.items() if codes.get(name) in known}
    return pairs, _prefix_notice(where, codes)


def _names(categories: Categories) -> dict[int, str]:
    return {code: name for code, name in categories if name}


def _prefix_notice(where: str, codes: dict[str, int]) -> str | None:
    name, code = next(iter(codes.items()))
    if whole_number(name) is not None:
        return None
    return f"In {where}, categories were matched to codes by number: {name} is {code}."


def _without_names(where: str, names: Sequence[str], is_layer: bool) -> InputError:
    fix = "Write the names in that column"
    if is_layer:
        fix = (
            "Name the layer's codes, in a raster attribute table or with gdal_edit -mo "
            f"""'classes={{"1": "{names[0]}", ...}}'"""
        )
    return InputError(
        f"The model knows the categories of {where} by name ({listed(names)}), but there they are "
        f"codes without names. {fix}. Or train on a table of the codes, with --categorical."
    )
