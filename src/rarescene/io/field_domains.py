"""Fields of codes whose names the file keeps in a list, which GIS programs call a domain."""

from collections import defaultdict
from xml.etree import ElementTree

from rarescene.io.stored_features import query

Domains = dict[str, dict[str, str]]  # field → code → name

_CODED_VALUES = """
    SELECT table_name, column_name, value, list.description
    FROM gpkg_data_columns JOIN gpkg_data_column_constraints AS list USING (constraint_name)
    WHERE constraint_type = 'enum'"""
_TABLES = """
    SELECT name FROM sqlite_master
    WHERE name IN ('gpkg_data_columns', 'gpkg_data_column_constraints')"""


def read_domains(path: str, layer: str, driver: str) -> Domains:
    """The domains of a layer in a GeoPackage or a file geodatabase. pyogrio does not give them."""
    if driver == "GPKG":
        return _of_geopackage(path, layer)
    return _of_geodatabase(path, layer) if driver == "OpenFileGDB" else {}


def with_names(columns: dict[str, list[str]], domains: Domains) -> dict[str, list[str]]:
    """The columns with names in place of codes. A code that has no name stays. Whole-number codes
    are kept in a further column, such as `label (code)`, unless two of them share a name."""
    by_field = {field.casefold(): names for field, names in domains.items()}
    named = {}
    for field, cells in columns.items():
        named[field] = cells
        if names := by_field.get(field.casefold()):
            names = {_as_code(code): name for code, name in names.items()}
            codes = [_as_code(cell) for cell in cells]
            named[field] = [names.get(code) or code for code in codes]
            whole = all(code.lstrip("-").isdecimal() for code in codes if code)
            if whole and named[field] != codes and len(set(codes)) == len(set(named[field])):
                named[f"{field} (code)"] = codes
    return named


def _as_code(text: str) -> str:
    """Whole numbers are read as floats from a field with nulls."""
    return text.removesuffix(".0")


def _of_geopackage(path: str, layer: str) -> Domains:
    domains: Domains = defaultdict(dict)
    if len(query(path, _TABLES)) == 2:
        for table, field, code, name in query(path, _CODED_VALUES):
            if table.casefold() == layer.casefold():
                domains[field][code] = name
    return domains


def _of_geodatabase(path: str, layer: str) -> Domains:
    rows = query(path, "SELECT Definition FROM GDB_Items", LIST_ALL_TABLES="YES")
    items = [ElementTree.fromstring(definition) for (definition,) in rows if definition]
    lists = {
        item.findtext("DomainName"): {
            value.findtext("Code", ""): value.findtext("Name", "").strip()
            for value in item.iter("CodedValue")
        }
        for item in items
        if item.find("CodedValues") is not None
    }
    return {
        field.findtext("Name", ""): lists[domain]
        for item in items
        if item.findtext("Name") == layer
        for field in item.iter("GPFieldInfoEx")
        if (domain := field.findtext("DomainName")) in lists
    }
