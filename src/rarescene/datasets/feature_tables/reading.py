"""Reading the rows of a table of features for a model, whether or not they have labels."""

from functools import partial

from rarescene.datasets.feature_tables.columns import ColumnReader, find_heading
from rarescene.datasets.feature_tables.places import read_places
from rarescene.datasets.feature_tables.roles import find_roles
from rarescene.datasets.feature_tables.rows import FeatureRows
from rarescene.datasets.feature_tables.variables import match_headings, name_row, values_like
from rarescene.errors import InputError
from rarescene.formatting import listing
from rarescene.imagery import Imagery
from rarescene.io.bands.choosing import listed
from rarescene.io.column_tables import ColumnTable
from rarescene.io.findings import Findings
from rarescene.io.options import DataOptions
from rarescene.io.table_formats import read_column_table
from rarescene.io.value_checks import rows_in_units_of
from rarescene.outputs import PathLike


def read_feature_rows(
    path: PathLike, options: DataOptions, like: Imagery, findings: Findings
) -> tuple[FeatureRows, ColumnTable]:
    """Every row of a table in the file's order, with a model's bands. Also the table itself."""
    reader = open_for_model(path, options, like)
    return rows_for_model(reader, options, like, findings)[0], reader.table


def open_for_model(path: PathLike, options: DataOptions, like: Imagery) -> ColumnReader:
    """Read the table, sheet or layer that has a model's columns."""
    if not like.tabular:
        raise InputError(
            f"{path} is a table of features, and the model was trained on imagery. Give data like "
            "that of its training, or train a model on such a table."
        )
    names = [name for name in like.band_names if name]
    chosen = {find_heading(name, names) for name in listed(options.get("features") or ())}
    if chosen and chosen != set(names):
        raise InputError(f"The model fixes the features: {listing(names)}. Leave out --features.")
    return ColumnReader(read_column_table(path, options.get("layer"), names))


def rows_for_model(
    reader: ColumnReader, options: DataOptions, like: Imagery, findings: Findings
) -> tuple[FeatureRows, list[str]]:
    """The rows with the bands of a model, and the headings of the columns that those are."""
    table, nodata = reader.table, options.get("nodata")
    headings = match_headings(table, like.bands, findings)
    values = values_like(reader, headings, like.bands, nodata, findings, not like.is_of_table)
    values, notices = rows_in_units_of(like, values, table.source)
    findings.notices += notices
    label = find_roles(table, options, headings).label
    places = read_places(reader, [*headings, *filter(None, [label])], nodata)
    name = partial(name_row, table.source, table.row_name)
    rows = FeatureRows(like.bands, values, name, places.coordinates, places.crs, places.in_degrees)
    return rows, headings
