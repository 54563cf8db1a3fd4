"""The columns of labelled tables that could be features, and the errors if none can."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rarescene.datasets.feature_tables.columns import (
    Column,
    Words,
    concatenated,
    find_heading,
    named_headings,
)
from rarescene.datasets.feature_tables.feature_choice import NamedColumns, describe_left_out
from rarescene.datasets.feature_tables.labelled_table import LabelledTable, names_image
from rarescene.datasets.feature_tables.roles import imagery_advice
from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.io.bands.choosing import listed as listed_names
from rarescene.io.column_tables import ColumnTable
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions
from rarescene.notices import warning

_CELLS_SAMPLED = 20


def named_columns(table: ColumnTable, options: DataOptions) -> NamedColumns:
    """The headings that --features and --categorical name."""
    features, categorical = (
        named_headings(listed_names(names or ()), table.columns, table.source, option)
        for option, names in (
            ("--features", options.get("features")),
            ("--categorical", options.get("categorical")),
        )
    )
    if features and (unused := [name for name in categorical if name not in features]):
        raise InputError(
            f"--categorical names '{unused[0]}', which is not among --features. Add it there, or "
            "leave it out."
        )
    return NamedColumns(features, categorical)


def common_columns(
    tables: Sequence[LabelledTable], named: NamedColumns, findings: Findings
) -> dict[str, Column]:
    """The columns without a role that every table has, with the rows of all tables."""
    first = tables[0]
    for option, names in (("--features", named.features), ("--categorical", named.categorical)):
        for name in (name for name in names if name not in first.columns):
            role = first.roles.of(name) or "the class"
            remedy = "Leave it out" + ("" if role == "the class" else ", or rename the column")
            raise InputError(
                f"{option} names '{name}', which is {role} in {first.source} and never a feature. "
                f"{remedy}."
            )
    columns, unshared = {}, [dict.fromkeys(table.columns) for table in tables]
    for name in named.features or first.columns:
        own = [find_heading(name, table.columns) for table in tables]
        if len(found := [each for each in own if each]) == len(tables):
            parts = [table.columns[each] for table, each in zip(tables, found, strict=True)]
            columns[name] = concatenated(parts)
            for rest, each in zip(unshared, found, strict=True):
                rest.pop(each, None)
    lacking = dict.fromkeys(name for rest in unshared for name in rest)
    if lacking and not named.features:
        findings.notices.append(
            warning(
                f"Left out of the features, as not every table has them: {listed(lacking)}. To "
                "use one, give it the same heading in all tables."
            )
        )
    return columns


def check_has_features(
    table: LabelledTable,
    columns: Mapping[str, Column],
    chosen: Sequence[str],
    left_out: Mapping[str, Sequence[str]],
    named: NamedColumns,
) -> None:
    """Refuse a table of bare points, and a table of images whose column of paths has an unusual
    heading."""
    source = table.source
    for heading, column in ({} if named.features else columns).items():
        files = _image_names(column)
        if files and (not chosen or any(_lies_beside(source, name) for name in files)):
            raise InputError(
                f"{source}: '{heading}' names images. To classify those, call that column path. "
                "To train on the other columns, list them with --features."
            )
    if chosen:
        return
    others = f" Left out: {describe_left_out(left_out)}." if left_out else ""
    raise InputError(
        f"{source} has labels, but no column of features, and it comes without imagery.{others} "
        f"{imagery_advice(source)} For a table of features, add a column for each variable, or "
        "list them with --features."
    )


def _image_names(column: Column) -> list[str]:
    cells = column.cells[:_CELLS_SAMPLED] if isinstance(column, Words) else ()
    return [cell for cell in cells if names_image(cell)]


def _lies_beside(source: str, name: str) -> bool:
    try:
        return (Path(source).parent / name.replace("\\", "/")).is_file()
    except OSError:  # the name is too long for a file
        return False
