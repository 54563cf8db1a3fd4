"""Features without a field for their class, which are all of one class."""

from dataclasses import replace
from pathlib import PurePath

from rarescene.datasets.labels.fields import could_be_class, has_field
from rarescene.io import headings
from rarescene.io.findings import Findings
from rarescene.io.memory.stand_ins import frame_at
from rarescene.io.vectors import Layer
from rarescene.urls import name_of

NO_FIELD = "none"  # as --class-field, it says that no field holds the class
_OF_A_FRAME = "target"  # the class of a data frame, which has no name
_FEWEST_NAMES = 10  # so many values of which none recurs are names of places, and no classes


def lacks_class_field(layer: Layer, class_field: str | None) -> bool:
    """Whether no field could hold the class, or the user says that none does."""
    if class_field is not None:
        return class_field.casefold() == NO_FIELD and not has_field(layer.columns, class_field)
    fields = [field for field in layer.columns if field not in layer.incidental]
    if headings.find(fields, headings.CLASS + headings.CODE):
        return False
    candidates = (field for field in fields if could_be_class(field, layer.columns[field]))
    filled = ([cell for cell in layer.columns[field] if cell] for field in candidates)
    return all(not cells or len(set(cells)) == len(cells) >= _FEWEST_NAMES for cells in filled)


def as_one_class(layer: Layer, name: str | None, findings: Findings) -> Layer:
    """The layer with one class for all features, which is called as the file unless it has a
    `name`."""
    in_memory = frame_at(layer.source) is not None
    name = name or (_OF_A_FRAME if in_memory else PurePath(name_of(layer.source)).stem)
    findings.notices.append(
        f"No field of {layer.source} gives a class, so all its features are '{name}'."
    )
    columns = {**layer.columns, headings.CLASS[0]: [name] * len(layer.names)}
    others = frozenset(columns) - {headings.CLASS[0]}
    return replace(layer, columns=columns, incidental=others)
