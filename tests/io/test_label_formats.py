"""Tables of geometry, KML, GPX, shapefiles and field domains give the labels that were planted."""

import csv
import json
import sqlite3
import zipfile
from contextlib import closing

import geopandas
import pyproj
import pytest
import shapely
from rasterio import Affine
from rasterio.crs import CRS

from rarescene.classes import Classes
from rarescene.errors import InputError
from rarescene.io import field_domains
from rarescene.io.areas_of_interest import read_area
from rarescene.io.encoding import text_encoding
from rarescene.io.findings import Findings
from rarescene.io.grid import Grid
from rarescene.io.reprojection import shapes_on
from rarescene.io.vectors import read_all_shapes, read_layer
from rarescene.postprocess.zone_files import read_zones
from tests.labelled_files import (
    GRID,
    UTM,
    block,
    by_pixel,
    load_ground,
    point,
    said,
    write_features,
    write_ruler,
)

PLANTED = {(9 * n + 5, 7 * n + 5): ("forêt", "wet land")[n % 2] for n in range(8)}
SCENE = Grid(CRS.from_string(UTM), GRID, 100, 100)
LABELS = list(PLANTED.values())
TO_DEGREES = pyproj.Transformer.from_crs(UTM, 4326, always_xy=True).transform


def in_degrees(shape):
    return shapely.transform(shape, TO_DEGREES, interleaved=False)


METRES = [point(*pixel) for pixel in PLANTED]
DEGREES = list(map(in_degrees, METRES))
SQUARE = block(10, 10, 20, 30)


@pytest.fixture(scope="module")
def ruler(tmp_path_factory):
    return write_ruler(tmp_path_factory.mktemp("formats") / "scene.tif")


@pytest.fixture
def read(ruler):
    def planted(path, **options):
        with text_encoding(options.pop("encoding", None), [path]):
            return by_pixel(load_ground(ruler, path, **options).samples)

    return planted


def write_table(path, columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


def typed(value, sides):
    minutes, seconds = divmod(abs(value) * 3600, 60)
    return f"{minutes // 60:.0f}°{minutes % 60:.0f}'{seconds:.3f}\"{sides[value < 0]}"


def test_columns_of_degrees_minutes_and_seconds(read, tmp_path):
    x, y = [typed(p.x, "EW") for p in DEGREES], [typed(p.y, "NS") for p in DEGREES]
    assert read(write_table(tmp_path / "l.csv", {"lon": x, "lat": y, "label": LABELS})) == PLANTED
    assert read(write_table(tmp_path / "l.csv", {"x": x, "y": y, "label": LABELS})) == PLANTED
    with pytest.raises(InputError, match=r"row 2.*other column"):
        read(write_table(tmp_path / "l.csv", {"lon": y, "lat": x, "label": LABELS}))


@pytest.mark.parametrize("marks", [",.", ".,", " ,", "\u00a0.", "'."])
def test_metres_with_separators_of_thousands(read, tmp_path, marks):
    spelling = str.maketrans(",.", marks)
    x, y = ([f"{getattr(p, axis):,.2f}".translate(spelling) for p in METRES] for axis in "xy")
    assert read(write_table(tmp_path / "l.csv", {"x": x, "y": y, "label": LABELS})) == PLANTED


def test_an_area_says_that_it_lacks_a_shape(tmp_path):
    findings = Findings()
    path = write_features(tmp_path / "a.geojson", [(SQUARE, "a"), (None, "b")])
    read_all_shapes(path, CRS.from_string(UTM), findings)
    assert "without a shape were left out (1)" in findings.notices[0]


def earth_engine(shape, crs):
    return json.dumps(shape.__geo_interface__ | {"crs": {"properties": {"name": crs}}})


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("WKT", [p.wkt for p in DEGREES]),
        ("wkt_geom", [shapely.force_3d(p).wkt.title() for p in METRES]),
        ("geom", [f"SRID=32617;{p.wkt}" for p in METRES]),
        ("the_geom", shapely.to_wkb(shapely.set_srid(DEGREES, 4326), True, include_srid=True)),
        (".geo", shapely.to_geojson(DEGREES)),
        (".geo", [earth_engine(p, UTM) for p in METRES]),
        ("Coordinates", [f"{typed(p.y, 'NS')} {typed(p.x, 'EW')}" for p in DEGREES]),
    ],
)
def test_a_column_of_geometry(read, tmp_path, heading, cells):
    columns = {"system:index": [f"0_{n // 2}" for n in range(8)], "cover": LABELS, heading: cells}
    assert read(write_table(tmp_path / "l.csv", columns)) == PLANTED


def test_coordinates_are_used_beside_earth_engines_empty_geometry(read, tmp_path):
    columns = {"longitude": [p.x for p in DEGREES], "latitude": [p.y for p in DEGREES]}
    columns |= {"label": LABELS, ".geo": ['{"type":"MultiPoint","coordinates":[]}'] * 8}
    assert read(write_table(tmp_path / "l.csv", columns)) == PLANTED


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("POLYGON ((1 2, 3", "row 3: cannot read"),
        ('{"type": "Point"', "row 3: cannot read"),
        ("36.1, -80.9", "row 3: cannot read"),
        ("SRID=4326;POINT (1 2)", "different coordinate systems"),
    ],
)
def test_faulty_geometry_is_explained(read, tmp_path, cell, message):
    with pytest.raises(InputError, match=message):
        read(write_table(tmp_path / "l.csv", {"WKT": ["POINT (1 2)", cell], "label": "ab"}))


def coordinates(shape):
    vertices = shapely.get_coordinates(in_degrees(shape)).tolist()
    return f"<coordinates>{' '.join(f'{x}, {y},0' for x, y in vertices)}</coordinates>"


def polygon(outer, inner=None):
    rings = [("outer", outer), *([("inner", inner)] if inner else [])]
    return "<Polygon>{}</Polygon>".format(
        "".join(
            f"<{side}BoundaryIs><LinearRing>{coordinates(ring)}</LinearRing></{side}BoundaryIs>"
            for side, ring in rings
        )
    )


def write_kml(path, body):
    """With a prefix that is never bound, as ArcGIS writes it."""
    head = '<kml xmlns="http://www.opengis.net/kml/2.2"><Document xsi:schemaLocation="x">'
    text = f"{head}<name>My Places</name>{body}</Document></kml>"
    if path.suffix == ".kml":
        path.write_text(text, encoding="utf-8")
    else:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("doc.kml", text)
    return path


def placemarks(path, folders, tags):
    """The planted points. In the templates, n counts them and day is 1 or 2."""
    body = ""
    for n, (shape, label) in enumerate(zip(METRES, LABELS, strict=True)):
        words = {"label": label, "n": n, "day": n // 4 + 1, "side": ("North", "South")[n // 4]}
        shown = f"<visibility>{int(n % 3 > 0)}</visibility>{tags.format(**words)}"
        mark = f"<Placemark>{shown}<Point>{coordinates(shape)}</Point></Placemark>"
        for folder in reversed(folders):
            mark = f"<Folder><name>{folder.format(**words)}</name>{mark}</Folder>"
        body += mark
    return write_kml(path, body)


DATA = '<ExtendedData><Data name="{}"><value>{{label}}</value></Data></ExtendedData>'
SCHEMA = '<ExtendedData><SchemaData><SimpleData name="kind">{label}</SimpleData></SchemaData>'


@pytest.mark.parametrize("name", ["l.kml", "l.kmz"])
@pytest.mark.parametrize(
    ("folders", "tags"),
    [
        ([], "<name>{label} {n}</name>"),
        ([], "<name>{n}. {label}</name>"),
        ([], "<name>P{n}</name><description>&lt;p>{label}&lt;/p></description>"),
        (["Day {day}"], "<name>{label}_0{n}</name>"),
        (["{label}"], "<name>Untitled Placemark</name>"),
        (["{label}"], "<name>{n}</name><description>seen at 10:0{n}</description>"),
        (["Survey", "{label}"], "<name>{label}{n}</name>"),
        (["Site {day}", "{label}"], ""),
        (["{label}", "Visit {day}"], "<name>Point {n}</name>"),
        (["{side}"], DATA.format("class")),
        (["Layer"], "<name>plot {n}</name>" + SCHEMA + "</ExtendedData>"),
    ],
)
def test_the_class_of_a_placemark_is_found(read, tmp_path, name, folders, tags):
    assert read(placemarks(tmp_path / name, folders, tags)) == PLANTED


def test_folders_and_names_that_could_both_be_classes_are_listed(read, tmp_path):
    path = placemarks(tmp_path / "l.kml", ["{side}"], "<name>{label} {n}</name>")
    with pytest.raises(InputError, match=r"folder, Name.*--class-field"):
        read(path)
    assert read(path, class_field="name") == PLANTED
    assert read(path, class_field="full name")[5, 5] == "forêt 0"
    assert set(read(path, class_field="folder").values()) == {"North", "South"}
    assert read(path, layer="North") == dict(list(PLANTED.items())[:4])
    with pytest.raises(InputError, match="Did you mean 'North'"):
        read(path, layer="Nort")


@pytest.mark.parametrize(
    ("folders", "tags"), [([], "<name>Class {day}</name>"), (["Class {day}"], "<name>{n}</name>")]
)
def test_numbers_that_are_part_of_the_class_stay(read, tmp_path, folders, tags):
    classes = read(placemarks(tmp_path / "l.kml", folders, tags)).values()
    assert list(classes) == ["Class 1"] * 4 + ["Class 2"] * 4


def test_folders_called_train_and_test_are_a_split(tmp_path):
    path = placemarks(tmp_path / "l.kml", ["{side}", "{label}"], "")
    path.write_bytes(path.read_bytes().replace(b"North", b"train").replace(b"South", b"test"))
    columns = read_layer(path, None, None, Findings()).columns
    assert columns == {"split": ["train"] * 4 + ["test"] * 4, "folder": LABELS}


def test_placemarks_that_tell_no_class_are_one_class(ruler, tmp_path):
    dataset = load_ground(ruler, placemarks(tmp_path / "l.kml", [], "<name>{n}</name>"))
    assert dataset.samples.classes.names == ("My Places", "other")


@pytest.mark.parametrize(("folder", "name"), [("{0}", "Untitled Placemark"), ("Survey", "{0} {1}")])
def test_a_kml_file_per_class(ruler, tmp_path, folder, name):
    for start, label in enumerate(LABELS[:2]):
        marks = "".join(
            f"<Placemark><name>{name.format(label, n)}</name><Point>{coordinates(shape)}</Point>"
            "</Placemark>"
            for n, shape in enumerate(METRES[start::2])
        )
        body = f"<Folder><name>{folder.format(label)}</name>{marks}</Folder>"
        write_kml(tmp_path / f"{start}.kmz", body)
    assert by_pixel(load_ground(ruler, list(tmp_path.iterdir())).samples) == PLANTED


@pytest.mark.parametrize("content", [b"<kml><Placemark>", b"PK\3\4", b""])
def test_broken_kml_is_explained(read, tmp_path, content):
    (tmp_path / "l.kmz").write_bytes(content)
    with pytest.raises(InputError, match="cannot be read as KML"):
        read(tmp_path / "l.kmz")


def test_a_kml_polygon_keeps_its_hole_and_loses_the_point_of_its_name(tmp_path):
    hole = block(12, 12, 14, 14)
    parts = f"<Point>{coordinates(point(50, 50))}</Point>{polygon(SQUARE, hole)}"
    body = f"<Placemark><MultiGeometry>{parts}</MultiGeometry></Placemark>"
    layer = read_layer(write_kml(tmp_path / "l.kml", body), None, None, Findings())
    (shape,) = shapes_on(layer, SCENE, "scene.tif")
    assert shape.geom_type == "MultiPolygon"
    assert shape.symmetric_difference(SQUARE.difference(hole)).area < 0.01


@pytest.mark.parametrize(
    "tags",
    [
        "<name>{n:03}</name><cmt>{label}</cmt><sym>Flag {odd}</sym>",
        "<name>WPT{n}</name><cmt>12-JUN-21 10:0{n}:00</cmt><desc>{label}</desc>",
        "<name>{n}</name><sym>Flag</sym><type>{label}</type>",
        "<name>{n}</name><sym>{label}</sym><type>user</type>",
        "<name>{label}{n}</name><sym>{side}</sym><fix>{odd}d</fix><sat>{odd}</sat>",
    ],
)
def test_the_class_of_a_waypoint_is_found(read, tmp_path, tags):
    body = ""
    for n, (place, label) in enumerate(zip(DEGREES, LABELS, strict=True)):
        own = tags.format(n=n, label=label, odd=2 + n // 4, side=("Pin", "Flag")[n // 4])
        body += f'<wpt lat="{place.y}" lon="{place.x}"><ele>{n % 3}</ele>{own}</wpt>'
    body += '<trk><name>Day 1</name><trkseg><trkpt lat="1" lon="1"/></trkseg></trk>'
    path = tmp_path / "l.gpx"
    path.write_text(f'<?xml version="1.0"?><gpx version="1.1">{body}</gpx>', encoding="utf-8")
    assert read(path) == PLANTED
    if "<desc>" in tags:
        assert read(path, class_field="description") == PLANTED


def write_shapefile(folder, encoding="UTF-8", cpg=None, code_page=0, labels=LABELS, shapes=METRES):
    path = folder / "l.shp"
    field = "catégorie" if labels is LABELS else "label"
    geopandas.GeoDataFrame({field: labels}, geometry=shapes, crs=UTM).to_file(
        path, encoding=encoding
    )
    path.with_suffix(".cpg").unlink()
    if cpg:
        path.with_suffix(".cpg").write_text(cpg)
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = code_page
    path.with_suffix(".dbf").write_bytes(table)
    return path


def zipped(path, folder):
    with zipfile.ZipFile(path.with_name("all.zip"), "w") as archive:
        for file in path.parent.glob("l.*"):
            archive.write(file, folder + file.name)
            archive.writestr(f"__MACOSX/{folder}._{file.name}", "")
    return path.with_name("all.zip")


@pytest.mark.parametrize("folder", [None, "", "survey/2024/"])
@pytest.mark.parametrize(
    ("encoding", "cpg", "code_page", "stated"),
    [
        ("UTF-8", None, 0, None),
        ("UTF-8", None, 87, "cp1252"),
        ("cp1252", None, 87, None),
        ("cp850", None, 87, "cp850"),
        ("cp1252", "UTF-8", 0, "cp1252"),
        ("cp850", "OEM 850", 0, "cp1251"),
    ],
)
def test_the_text_of_a_shapefile(read, tmp_path, encoding, cpg, code_page, stated, folder):
    path = write_shapefile(tmp_path, encoding, cpg, code_page)
    path = path if folder is None else zipped(path, folder)
    assert read(path, encoding=stated, class_field="catégorie") == PLANTED


@pytest.mark.parametrize("cpg", [None, "UTF-8"])
def test_a_shapefile_in_an_unknown_encoding_is_refused(read, tmp_path, cpg):
    with pytest.raises(InputError, match=r"not UTF-8.*--encoding"):
        read(write_shapefile(tmp_path, "cp1252", cpg))


@pytest.mark.parametrize(("encoding", "stated"), [("utf-16", None), ("cp1252", "cp1252")])
def test_geojson_in_another_encoding(read, tmp_path, encoding, stated):
    path = write_features(tmp_path / "l.geojson", zip(METRES, LABELS, strict=True))
    path.write_text(json.dumps(json.loads(path.read_text()), ensure_ascii=False), encoding)
    assert read(path, encoding=stated) == PLANTED


def without_prj(folder, shapes):
    path = write_shapefile(folder, labels=LABELS[: len(shapes)], shapes=shapes)
    path.with_suffix(".prj").unlink()
    return path


@pytest.mark.parametrize(("shapes", "notice"), [(DEGREES, "WGS 84"), (METRES, "the same one")])
def test_a_shapefile_without_prj_is_placed_where_it_fits(ruler, tmp_path, shapes, notice):
    for path in (without_prj(tmp_path, shapes), zipped(tmp_path / "l.shp", "")):
        dataset = load_ground(ruler, path)
        assert by_pixel(dataset.samples) == PLANTED
        assert notice in said(dataset) and ".prj" in said(dataset)


def test_small_coordinates_that_lie_on_the_imagery_are_not_degrees(tmp_path):
    raster = write_ruler(tmp_path / "plot.tif", transform=Affine(0.5, 0, 0, 0, -0.5, 50))
    shapes = [shapely.Point(column / 2 + 0.25, 49.75 - row / 2) for row, column in PLANTED]
    assert by_pixel(load_ground(raster, without_prj(tmp_path, shapes)).samples) == PLANTED


def test_a_missing_prj_is_named_if_nothing_fits(read, tmp_path):
    with pytest.raises(InputError, match=r"no \.prj file"):
        read(without_prj(tmp_path, [shapely.Point(1e6, 1e6 + n) for n in range(8)]))


@pytest.mark.parametrize("kind", ["table", "kmz", "shapefile"])
def test_areas_and_zones_come_in_the_same_formats(tmp_path, kind):
    outline = shapely.segmentize(in_degrees(SQUARE), 1e-6)  # a cell of over 131,072 characters
    if kind == "table":
        path = write_table(tmp_path / "a.csv", {"Name": ["field 7"], "WKT": [outline.wkt]})
    elif kind == "kmz":
        mark = f"<Placemark><name>field 7</name>{polygon(SQUARE)}</Placemark>"
        path = write_kml(tmp_path / "a.kmz", f"<Folder/><Folder>{mark}</Folder>")
    else:
        path = without_prj(tmp_path, [outline])
    crs = CRS.from_string(UTM)
    assert read_area(path, SCENE, "scene.tif", []).symmetric_difference(SQUARE).area < 1
    zones = read_zones(path, None, crs, Findings())
    assert shapes_on(zones.layer, SCENE, "scene.tif")[0].symmetric_difference(SQUARE).area < 1
    assert next(iter(zones.fields.values()))[0] == ("forêt" if kind == "shapefile" else "field 7")


def write_coded(path, codes, names):
    frame = geopandas.GeoDataFrame({"cover": codes * 4}, geometry=METRES, crs=UTM)
    frame.to_file(path, layer="plots")
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            """
            CREATE TABLE gpkg_data_columns (table_name, column_name, constraint_name, name,
                mime_type, description);
            CREATE TABLE gpkg_data_column_constraints (constraint_name TEXT, constraint_type TEXT,
                value TEXT, description TEXT, min, min_is_inclusive, max, max_is_inclusive);
            INSERT INTO gpkg_data_columns VALUES ('plots', 'cover', 'list', NULL, NULL, NULL);
            """
        )
        rows = [("list", "enum", *pair, *[None] * 4) for pair in names.items()]
        database.executemany(
            "INSERT INTO gpkg_data_column_constraints VALUES (?,?,?,?,?,?,?,?)", rows
        )
    return path


@pytest.mark.parametrize("class_field", [None, "cover"])
@pytest.mark.parametrize(
    ("codes", "names", "expected"),
    [
        ([0, 20], {0: "wood", 20: "lake", 30: "unused"}, {"wood": 0, "lake": 20}),
        ([10, 20], {10: "wood", 20: None}, {"wood": 10, "20": 20}),
        (["W", "L"], {"W": "wood", "L": "lake"}, {"lake": 1, "wood": 2}),
    ],
)
def test_coded_values_have_their_names(ruler, tmp_path, codes, names, expected, class_field):
    path = write_coded(tmp_path / "l.gpkg", codes, names)
    classes = load_ground(ruler, path, class_field=class_field).samples.classes
    assert classes == Classes(names=tuple(expected), codes=tuple(expected.values()))


def test_the_domains_of_a_geodatabase(read, tmp_path, monkeypatch):
    frame = geopandas.GeoDataFrame({"cover": [1, 2] * 4}, geometry=METRES, crs=UTM)
    frame.astype({"cover": "int32"}).to_file(
        tmp_path / "l.gdb", layer="plots", driver="OpenFileGDB"
    )
    assert set(read(tmp_path / "l.gdb").values()) == {"1", "2"}

    # pyogrio writes no domains, so one is added to the definitions that it reads.
    real, tag = field_domains.query, "<DomainName>list</DomainName>"
    values = "".join(
        f"<CodedValue><Name>{name}</Name><Code>{code}</Code></CodedValue>"
        for code, name in enumerate(LABELS[:2], 1)
    )
    domain = f"<GPCodedValueDomain2>{tag}<CodedValues>{values}</CodedValues></GPCodedValueDomain2>"

    def with_domain(*arguments, **options):
        rows = [*real(*arguments, **options), (domain,)]
        return [(row.replace("<Name>cover</Name>", f"<Name>cover</Name>{tag}"),) for (row,) in rows]

    monkeypatch.setattr(field_domains, "query", with_domain)
    assert read(tmp_path / "l.gdb") == PLANTED


ARCGIS = (
    "<name>{side}</name><description><![CDATA[<html><body><table><tr><td>{side}</td></tr><tr><td>"
    '<table>\n<tr>\n<td>FID</td>\n<td>{n}</td>\n</tr>\n<tr bgcolor="#D4E4F3"><td>Classname</td>'
    "<td>{label}</td></tr><tr><td>Remark</td><td>&lt;Null&gt;</td></tr></table></td></tr></table>"
    "</body></html>]]></description>"
)


def test_the_table_in_a_description_from_arcgis_gives_fields(read, tmp_path):
    path = placemarks(tmp_path / "l.kmz", [], ARCGIS)
    assert read(path) == PLANTED
    assert not any(read_layer(path, None, None, Findings()).columns["Remark"])


def test_a_notice_shows_that_names_lose_their_numbers(ruler, tmp_path):
    path = placemarks(tmp_path / "l.kml", [], "<name>{label} {n}</name>")
    assert "'forêt 0' is 'forêt'. To keep them" in said(load_ground(ruler, path))


def test_links_to_other_kml_files_are_reported(tmp_path):
    link = "<NetworkLink><name>sand</name><Link><href>files/b%20c.kml</href></Link></NetworkLink>"
    with pytest.raises(InputError, match=r"links to other files \(sand\)"):
        read_layer(write_kml(tmp_path / "l.kml", link), None, None, Findings())
    body = f"{link}<Placemark><Point><coordinates/></Point></Placemark>"
    path, findings = write_kml(tmp_path / "l.kmz", body), Findings()
    assert read_layer(path, None, SCENE.crs, findings).shapes.tolist() == [None]
    assert findings.notices[0].startswith("Warning: ")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("./files/b c.kml", "<kml><Placemark/></kml>")
    assert len(read_layer(path, None, SCENE.crs, findings := Findings()).shapes) == 2
    assert not findings.notices


@pytest.mark.parametrize("name", ["l.kml", "l.kmz"])
def test_oversized_kml_is_refused(read, tmp_path, monkeypatch, name):
    monkeypatch.setattr("rarescene.io.kml.MAX_KML_BYTES", 100)
    with pytest.raises(InputError, match="of KML, which is the limit"):
        read(placemarks(tmp_path / name, [], "<name>{label}</name>"))


def test_garmin_categories_may_hold_the_class(read, tmp_path):
    body = "".join(
        f'<wpt lat="{place.y}" lon="{place.x}"><name>{n}</name><type>user</type><extensions>'
        f"<gpxx:WaypointExtension><gpxx:Categories><gpxx:Category>{label}</gpxx:Category>"
        "</gpxx:Categories></gpxx:WaypointExtension></extensions></wpt>"
        for n, (place, label) in enumerate(zip(DEGREES, LABELS, strict=True))
    )
    text = f'<?xml version="1.0"?><gpx version="1.1" xmlns:gpxx="x">{body}</gpx>'
    (tmp_path / "l.gpx").write_text(text, encoding="utf-8")
    assert read(tmp_path / "l.gpx") == PLANTED


@pytest.mark.parametrize("folder", ["./", "survey\\"])
def test_names_in_a_zip_may_be_spelt_oddly(read, tmp_path, folder):
    write_shapefile(tmp_path, "cp1252", "1252")
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        for file in tmp_path.glob("l.*"):
            archive.writestr(folder + file.name, file.read_bytes())
    assert read(tmp_path / "all.zip") == PLANTED


@pytest.mark.parametrize("word", [b"wet land", b"UTF-8"])
def test_a_damaged_zip_of_a_shapefile_is_refused(read, tmp_path, word):
    path = zipped(write_shapefile(tmp_path, cpg="UTF-8"), "")
    path.write_bytes(path.read_bytes().replace(word, b"X" + word[1:], 1))
    with pytest.raises(InputError, match="is damaged"):
        read(path)


@pytest.mark.parametrize("cpg", ["hex", "\ufeffUTF-8"])
def test_a_wrong_cpg_file_loses_no_letter(read, tmp_path, cpg):
    path = write_shapefile(tmp_path, "cp1252")
    path.with_suffix(".cpg").write_bytes(cpg.encode())
    with pytest.raises(InputError, match="--encoding"):
        read(path)


def test_missing_files_are_named(read, tmp_path):
    with pytest.raises(InputError, match=r"l\.shp does not exist"):
        read(tmp_path / "l.shp")
    write_shapefile(tmp_path).with_suffix(".shx").unlink()
    with pytest.raises(InputError, match=r"without its \.shx file"):
        read(tmp_path / "l.shp")


@pytest.mark.parametrize("heading", ["GPS{}", "_gps_{}", "{} [deg]"])
def test_headings_of_cameras_and_survey_apps(read, tmp_path, heading):
    x, y = shapely.get_coordinates(DEGREES).T
    columns = {heading.format("Longitude"): x, heading.format("Latitude"): y, "label": LABELS}
    assert read(write_table(tmp_path / "l.csv", columns)) == PLANTED


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("SRID=999999;POINT (1 2)", "is not known"), ('{"a":' * 100_000, "as a geometry")],
    ids=["unknown system", "nested"],
)
def test_unusable_geometry_is_explained(read, tmp_path, cell, cause):
    with pytest.raises(InputError, match=cause):
        read(write_table(tmp_path / "l.csv", {"geom": [cell], "label": ["a"]}))


def test_a_closed_line_in_an_area_of_interest_is_reported(tmp_path):
    line = shapely.LineString(block(50, 50, 60, 60).exterior.coords)
    path, notices = write_features(tmp_path / "a.geojson", [(SQUARE, ""), (line, "")]), []
    assert read_area(path, SCENE, "scene.tif", notices).area == pytest.approx(SQUARE.area)
    assert "closed lines are no part of the area (1)" in notices[0]
