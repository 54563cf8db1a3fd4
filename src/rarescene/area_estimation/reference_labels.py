"""Matching what people typed at reference points to the classes of a map."""

import difflib
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rarescene.area_estimation.class_map import NO_CLASS, ClassMap
from rarescene.area_estimation.estimators import ReferenceSample
from rarescene.datasets.labels.legend import check_class_count, label_key, whole_number
from rarescene.errors import InputError
from rarescene.formatting import listing

_TYPO_SIMILARITY = 0.8  # from here on, an unknown name is more probably a typo than a class
_SYNONYM_POINTS = 10  # that must agree before a new name is taken for a class of the map


def is_blank(label: str) -> bool:
    """Whether a label has no letter or digit, such as "", "?" or "-"."""
    return not any(letter.isalnum() for letter in label)


def known_classes(class_map: ClassMap) -> dict[str, int]:
    """The index of each map class, keyed by the `identity` of its name and by its codes."""
    codes = zip(class_map.codes.tolist(), class_map.class_of_code.tolist(), strict=True)
    known = {str(code): index for code, index in codes}
    return known | {label_key(name): index for index, name in enumerate(class_map.names)}


def match_labels(
    source: str,
    labels: Sequence[str],
    codes: Sequence[str],
    class_map: ClassMap,
    notices: list[str],
) -> tuple[list[str], np.ndarray]:
    """Match labels to the map's classes. `codes` come from a second field beside the labels.

    Returns the class names (the map's, then those that only the points have), and each label's
    index among them, or NO_CLASS. On a map of one class, any other label counts as the rest.
    """
    names, known = list(class_map.names), known_classes(class_map)
    uses = Counter(pair for pair in zip(labels, codes, strict=True) if not is_blank(pair[0]))
    check_class_count(source, len({label_key(label) for label, _ in uses}))
    in_legend = {label_key(name) for name in class_map.legend.values()}
    index, unmatched, as_rest = {}, 0, list[str]()
    for (label, code), count in uses.most_common():
        name = _as_map_name(label, code, class_map)
        if label_key(name) not in known:
            if label_key(name) not in in_legend:
                _refuse_typo(source, name, class_map)
            known[label_key(name)] = names.index(class_map.rest) if class_map.rest else len(names)
            (as_rest if class_map.rest else names).append(name)
        index[label, code] = known[label_key(name)]
        unmatched += count * (index[label, code] >= len(class_map.names))
    if unmatched > uses.total() / 2:
        raise InputError(
            f"{source}: most labels ({listing(names[len(class_map.names) :])}) are not classes of "
            f"{class_map.source}, which has {listing(class_map.names, 20)}. Label the points with "
            "those names or their codes, or name the right field with --class-field."
        )
    if as_rest:
        _refuse_without_class(source, as_rest, {*index.values()}, class_map)
        notices.append(f"These labels count as '{class_map.rest}': {listing(as_rest, 12)}.")
    found = [index.get(pair, NO_CLASS) for pair in zip(labels, codes, strict=True)]
    return names, np.array(found, int)


def refuse_synonyms(
    source: str, names: list[str], sample: ReferenceSample, class_map: ClassMap
) -> None:
    """Refuse labels that call a map class by another name: for example, no point is "forest", and
    most points on the map's forest are "woodland"."""
    for index in np.setdiff1d(sample.mapped, sample.truth):
        found = np.bincount(sample.truth[sample.mapped == index])
        other = found.argmax()
        if other >= len(class_map.names) and found[other] >= _SYNONYM_POINTS:
            raise InputError(
                f"{source} never uses the label '{names[index]}', and mostly says '{names[other]}' "
                f"where {class_map.source} has it. Give the class the map's name."
            )


def _refuse_without_class(
    source: str, as_rest: Sequence[str], found: set[int], class_map: ClassMap
) -> None:
    """Refuse labels that never name the one class of a map, and may call it something else."""
    if len(found) == 1:
        sought = listing(name for name in class_map.names if name != class_map.rest)
        raise InputError(
            f"{source} never uses the label '{sought}', only {listing(as_rest)}. Give the class "
            f"the map's name or, if no point is of it, label them all '{class_map.rest}'."
        )


def _as_map_name(label: str, code: str, class_map: ClassMap) -> str:
    if not class_map.legend and code:  # the map has only codes to match
        label = code
    number = whole_number(label)
    if number is None:
        return " ".join(label.split())
    return (
        str(number) if str(number) in class_map.names else class_map.legend.get(number, str(number))
    )


def _refuse_typo(source: str, name: str, class_map: ClassMap) -> None:
    """Refuse a label that is nearly a class name. A misspelt class would count as a mistake of the
    map, and take hectares from the real class."""
    digits = re.findall(r"\d", name)
    similar = {
        label_key(each): each for each in class_map.names if re.findall(r"\d", each) == digits
    }
    for nearest in difflib.get_close_matches(
        label_key(name), similar, n=1, cutoff=_TYPO_SIMILARITY
    ):
        raise InputError(
            f"{source}: the label '{name}' is not a class of {class_map.source}. Did you mean "
            f"'{similar[nearest]}'? Correct it or, if it is a class of its own, name it less alike."
        )
