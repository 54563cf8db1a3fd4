"""Label Studio's exports, in the shapes that its converter writes, as labels for photos."""

import csv
import json

import pytest

from rarescene.datasets.images.image_lists import listed_paths
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from tests.labelled_files import by_file, said, write_photos

NAMES = ["a.jpg", "b (1).jpg", "c.jpg", "d.jpg", "e.jpg", "f.jpg"]
UPLOADS = [f"/data/upload/3/8f2a1c9b-{name}".replace(" (1)", "_1") for name in NAMES]
FORMS = ["json", "min", "csv", "python csv"]
BOX = {"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["car"]}


def annotation(*choices, question="choice", **members):
    value = choices[0] if choices and isinstance(choices[0], dict) else {"choices": list(choices)}
    result = [{"from_name": question, "to_name": "image", "value": value}] if choices else []
    return {"id": 7, "result": result, "was_cancelled": False, "ground_truth": False} | members


def flat_records(task):
    """A record for each annotation that was not skipped, or one for a task without any."""
    for each in task["annotations"] or [{"id": None, "result": [], "was_cancelled": False}]:
        record = task["data"] | {"id": task["id"]}
        for result in each["result"]:
            chosen = result["value"].get("choices")
            record[result["from_name"]] = (
                [result["value"]] if not chosen else result["value"] if chosen[1:] else chosen[0]
            )
        if not each["was_cancelled"]:
            yield record | {"annotator": 1, "annotation_id": each["id"], "lead_time": 2.5}


def write_export(folder, form, annotations, images=UPLOADS, key="image", **data):
    tasks = [
        {"id": n, "annotations": own, "predictions": [annotation("sand")]}
        | {"data": {key: image} | {name: cells[n] for name, cells in data.items()}}
        for n, (image, own) in enumerate(zip(images, annotations, strict=False))
    ]
    records = [record for task in tasks for record in flat_records(task)]
    if "csv" not in form:
        (folder / "export.json").write_text(json.dumps(tasks if form == "json" else records))
        return folder / "export.json"
    spell = json.dumps if form == "csv" else repr
    with (folder / "export.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({name for record in records for name in record}))
        writer.writeheader()
        for record in records:
            writer.writerow(
                {k: spell(v) if isinstance(v, list | dict) else v for k, v in record.items()}
            )
    return folder / "export.csv"


@pytest.fixture
def photos(tmp_path):
    return write_photos(tmp_path / "photos", *NAMES)


def load(photos, export, **options):
    return load_dataset([photos], {"labels": export, **options})


SIMPLE = [[annotation("wood")], [annotation("lake")]]


@pytest.mark.parametrize("form", FORMS)
def test_choices_are_labels_and_the_majority_decides(photos, form):
    annotations = [
        *SIMPLE,
        [annotation("lake"), annotation("wood"), annotation("wood")],
        [annotation("lake"), annotation("wood")],
        [annotation("lake", was_cancelled=True)],
        [],
    ]
    export = write_export(photos.parent, form, annotations, label=["old", "older"] * 3)
    for dataset in (load(photos, export), load_dataset([export], {})):
        assert by_file(dataset.samples) == {"a.jpg": "wood", "b (1).jpg": "lake", "c.jpg": "wood"}
        assert "disagree on c.jpg, d.jpg" in said(dataset)
    assert [path.name for path in listed_paths(export)][:4] == NAMES[:4]


def test_ground_truth_outweighs_other_annotations(photos):
    truth = [annotation("wood"), annotation("wood"), annotation("lake", ground_truth=True)]
    export = write_export(photos.parent, "json", [*SIMPLE, truth])
    assert by_file(load(photos, export).samples)["c.jpg"] == "lake"


@pytest.mark.parametrize("form", FORMS)
def test_several_choices_are_several_labels(photos, form):
    annotations = [*SIMPLE, [annotation("wood", "lake")], [annotation()], []]
    samples = load(photos, write_export(photos.parent, form, annotations)).samples
    assert samples.classes.names == ("lake", "wood")
    assert samples.targets.astype(int).tolist() == [[0, 1], [1, 0], [1, 1], [0, 0]]


@pytest.mark.parametrize("form", FORMS)
def test_a_taxonomy_gives_its_last_level_under_any_names(photos, form):
    annotations = [
        [annotation({"taxonomy": [["land", name]]}, question="cover")] for name in ("wood", "lake")
    ]
    export = write_export(photos.parent, form, annotations, key="$undefined$")
    assert by_file(load(photos, export).samples) == {"a.jpg": "wood", "b (1).jpg": "lake"}


@pytest.mark.parametrize(
    "start",
    [
        "/data/local-files/?d=home/photos/",
        "https://example.org/photos/",
        "/data/upload/1/0a1b2c3d-",
    ],
)
def test_images_are_found_behind_their_addresses(photos, start):
    export = write_export(photos.parent, "json", SIMPLE, [f"{start}a.jpg", f"{start}b%20(1).jpg"])
    assert by_file(load(photos, export).samples) == {"a.jpg": "wood", "b (1).jpg": "lake"}


def test_a_namesake_in_another_folder_does_not_label_an_image(photos):
    images = [f"/data/local-files/?d={name}" for name in ("photos/a.jpg", "x/c.jpg", "old/a.jpg")]
    export = write_export(photos.parent, "json", [*SIMPLE, [annotation("lake")]], images)
    assert by_file(load(photos, export).samples) == {"a.jpg": "wood", "c.jpg": "lake"}
    export.write_text(export.read_text().replace("photos/", "new/"))
    with pytest.raises(InputError, match=r"could be any of new/a\.jpg, old/a\.jpg"):
        load(photos, export)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("region", [BOX, {"points": [[1, 2]]}, {"rle": [0], "brushlabels": ["a"]}])
def test_regions_alone_are_refused(photos, form, region):
    annotations = [[annotation(region, question="label")]] * 4
    export = write_export(photos.parent, form, annotations, site="xyxy")
    for class_field in (None, "label"):
        with pytest.raises(InputError, match=r"boxes, outlines or brush strokes \(label\)"):
            load(photos, export, class_field=class_field)


@pytest.mark.parametrize("form", FORMS)
def test_choices_are_used_beside_regions(photos, form):
    box = annotation(BOX, question="label")["result"]
    annotations = [[own | {"result": own["result"] + box}] for (own,) in SIMPLE]
    dataset = load(photos, write_export(photos.parent, form, annotations))
    assert by_file(dataset.samples) == {"a.jpg": "wood", "b (1).jpg": "lake"}
    assert "are not used" in said(dataset)


def test_predictions_are_not_labels(photos):
    with pytest.raises(InputError, match=r"Predictions.*are not labels"):
        load(photos, write_export(photos.parent, "json", [[], []]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"data": {"image": "a.jpg"}, "annotations": [', "not valid JSON"),
        ('[{"data": {"image": "a.jpg"}, "annotations": [3]}]', "not as Label Studio exports"),
        ('[{"data": {"text": "hello"}, "annotations": []}]', "one image"),
        ("[1, 2]", "not a list of records"),
    ],
)
def test_faulty_exports_are_explained(photos, text, message):
    (photos.parent / "export.json").write_text(text)
    with pytest.raises(InputError, match=message):
        load(photos, photos.parent / "export.json")


def test_a_question_that_was_renamed_is_warned_of(photos):
    export = write_export(photos.parent, "json", [*SIMPLE, [annotation("wood", question="cover")]])
    assert "Warning: export.json: annotations that answer only 'cover'" in said(
        load(photos, export)
    )


def test_labels_of_images_that_are_missing_are_counted(photos):
    (photos / "c.jpg").unlink()
    export = write_export(photos.parent, "json", [*SIMPLE, [annotation("wood")]])
    assert "Warning: export.json names 1 image that the data lack" in said(load(photos, export))


def test_an_export_without_its_bookkeeping_is_known_by_its_addresses(photos):
    records = [{"image": UPLOADS[n], "id": n, "choice": "ab"[n]} for n in range(2)]
    (photos.parent / "export.json").write_text(json.dumps(records))
    found = by_file(load(photos, photos.parent / "export.json").samples)
    assert found == {"a.jpg": "a", "b (1).jpg": "b"}
