import unicodedata

import openpyxl
import pytest

from rarescene.classes import Classes
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.io import tables
from rarescene.spreadsheets import csv_rows
from tests.labelled_files import by_file, said, write_photos

CLEAN = "path,label\nimg/a.png,NA\nimg/b.png,None\nimg/c.png,prés\n"
EXPECTED = {"a.png": "NA", "b.png": "None", "c.png": "prés"}


@pytest.fixture
def folder(tmp_path):
    return write_photos(tmp_path, *(f"img/{name}.png" for name in "abcd"))


def load(folder, text, encoding="utf-8", **options):
    (folder / "table.csv").write_bytes(text.encode(encoding))
    return load_dataset([folder / "table.csv"], options)


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "table.xlsx")
    return [folder / "table.xlsx"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "Image,\nSurvey of May; by hand\n\n" + CLEAN.replace("\n", "\n,\n"),
        CLEAN.replace("path,label", "Path,Class"),
        CLEAN.replace("path,label", "File name,cover"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("img/c", "path,label\nimg/c"),
        ',label,path,notes\n0,prés,img/c.png,"a, b"\n1,None,img/b.png\n2,NA,img/a.png,\n',
    ],
)
def test_tables_as_people_save_them(folder, text):
    dataset = load(folder, text)
    assert list(by_file(dataset.samples).items()) == list(EXPECTED.items())
    assert dataset.samples.classes.names == ("NA", "None", "prés")
    assert folder / "table.csv" in dataset.files


def test_workbooks_and_their_sheets(folder):
    rows = [["Survey"], [], [None, "filename", "class"], [None, "img\\a.png", 7.0]]
    rows += [[None, "img/b.png", "3"], [None, "img/c.png", "#N/A"]]
    dataset = load_dataset(workbook(folder, Notes=[["Hello"]], May=rows), {})
    assert dataset.samples.classes == Classes(names=("3", "7"), codes=(3, 7))
    assert dataset.findings.dropped == {"no label": {"(none)": 1}}

    both = workbook(folder, May=rows, June=[line.split(",") for line in CLEAN.split()])
    with pytest.raises(InputError, match=r"May, June.*--layer"):
        load_dataset(both, {})
    assert by_file(load_dataset(both, {"layer": "June"}).samples) == EXPECTED


def test_spellings_are_one_class(folder):
    text = "path,label\nimg/a.png,FOREST\nimg/b.png,Forest\nimg/c.png,forest. \nimg/d.png,sea\n"
    dataset = load(folder, text)
    assert dataset.samples.classes.names == ("Forest", "sea")
    assert dataset.samples.counts.tolist() == [3, 1]
    assert "one class, 'Forest'" in said(dataset)


def test_our_own_escaping_is_undone(folder):
    with csv_rows(folder / "out.csv", ["path", "label"]) as write:
        write(["img/a.png", "=1+1"])
        write(["img/b.png", "'tis"])
    assert load_dataset([folder / "out.csv"], {}).samples.classes.names == ("'tis", "=1+1")


def test_group_and_split_columns(folder):
    text = "path,label,group,split\nimg/a.png,x,Farm,train\nimg/b.png,y,,\n"
    text += "img/c.png,x,farm,train\nimg/d.png,y,,Test\n"
    dataset = load(folder, text)
    assert dataset.samples.groups.tolist() == [0, 1, 0]
    assert by_file(dataset.test) == {"d.png": "y"}


def test_a_row_listed_twice_with_two_labels_is_a_conflict(folder):
    dataset = load(folder, CLEAN + "img/a.png,None\n")
    assert [sorted(conflict.values()) for conflict in dataset.findings.conflicts] == [
        ["NA", "None"]
    ]


def test_labels_that_are_only_codes_are_matched_by_code(folder):
    imagery = load(folder, CLEAN).samples.imagery
    (folder / "codes.csv").write_text("path,label\nimg/a.png,40\nimg/b.png,0.0\nimg/c.png,1\n")
    classes = Classes(names=("sea", "land"), codes=(0, 40))
    dataset = load_dataset([folder / "codes.csv"], {}, like=imagery, classes=classes)
    assert by_file(dataset.samples) == {"a.png": "land", "b.png": "sea", "c.png": "1"}
    assert dataset.samples.classes.codes == (0, 40, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no header row"),
        ("img/a.png,x\nimg/b.png,y\n", "no header row"),
        ("path,label\n", "no rows"),
        ("path\nimg/a.png\n", "no field that holds classes"),
        (CLEAN + "img/d.png,trees, mixed\n", "row 5: there are more cells"),
        ('path,label,notes\nimg/a.png,x,"wet\nimg/b.png,y,\n', "row 2: a quotation mark"),
        ("path,label,label\nimg/a.png,x,y\n", "two columns called 'label'"),
        ("path,label,class\nimg/a.png,x,p\nimg/b.png,y,p\n", "label, class.*--class-field"),
        (CLEAN.replace("img/", "elsewhere/"), "relative to the table"),
        (CLEAN + "img/gone.png,NA\n", "gone.png"),
    ],
)
def test_faulty_tables_are_explained(folder, text, message):
    with pytest.raises(InputError, match=message):
        load(folder, text)


def test_text_that_is_not_unicode_is_refused_with_the_fix(folder):
    with pytest.raises(InputError, match=r"not UTF-8 text.*--encoding"):
        load(folder, CLEAN, "cp1252")


def test_a_misspelt_class_field_gets_a_suggestion(folder):
    with pytest.raises(InputError, match="Did you mean 'label'"):
        load(folder, CLEAN, class_field="lable")


def test_limits_are_checked_before_any_image_is_opened(tmp_path, monkeypatch):
    text = "path,label\n" + "".join(f"absent{n}.png,class{n}\n" for n in range(1001))
    with pytest.raises(InputError, match="more than 1,000 different labels"):
        load(tmp_path, text)
    monkeypatch.setattr(tables, "MAX_LABEL_FEATURES", 1000)
    with pytest.raises(InputError, match="more than 1,000 rows"):
        load(tmp_path, text)


@pytest.mark.parametrize(("stored", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_in_paths_match_however_they_are_composed(tmp_path, stored, typed):
    write_photos(tmp_path, *(unicodedata.normalize(stored, f"pré/{n}.png") for n in "ab"))
    text = unicodedata.normalize(typed, "path,label\npré/a.png,wood\npré/b.png,lake")
    (tmp_path / "l.csv").write_text(text, encoding="utf-8")
    samples = load_dataset([tmp_path / "l.csv"], {}).samples
    assert by_file(samples) == {"a.png": "wood", "b.png": "lake"}
