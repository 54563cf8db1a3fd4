import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import rarescene
from rarescene.errors import ModelError
from rarescene.explanation.explainer import Explainer
from rarescene.explanation.model_input import ModelInput
from rarescene.pipeline.examples import choose_examples
from tests.explanation.planted import model_of
from tests.fits import pixels_of
from tests.mapping.planted import write_photo
from tests.synthetic import ArraySource, make_samples

SAMPLES = make_samples((40, 12, 3))
MEANS = [pixels_of(SAMPLES).mean(axis=(2, 3))]


@pytest.fixture(scope="module")
def model():
    return model_of(SAMPLES)


def test_rare_classes_are_kept_whole_within_the_bound():
    examples = choose_examples(SAMPLES, MEANS, 0, most=19)
    assert examples.targets.sum(axis=0).tolist() == [8, 8, 3]
    assert choose_examples(SAMPLES, MEANS, 0, most=19).names == examples.names
    assert choose_examples(SAMPLES, MEANS, 0, most=0) is None


def test_a_chip_of_several_labels_counts_for_its_rarest():
    targets = SAMPLES.targets.copy()
    targets[:, 0] = True
    examples = choose_examples(replace(SAMPLES, targets=targets), MEANS, 0, most=9)
    assert examples.targets.sum(axis=0).tolist() == [9, 3, 3]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("/home/me/data/class{label}/{index}.png", "class0/0.png"),
        ("C:\\Users\\me\\{index}.png", "0.png"),
        ("/home/me/caf\udce9{index}.png", "caf?0.png"),
        ("x 5.5, y {index}", "x 5.5, y 0"),
    ],
)
def test_names_do_not_tell_where_the_data_is_kept(monkeypatch, pattern, expected):
    def name(_, index):
        return pattern.format(index=index, label=SAMPLES.labels[index])

    monkeypatch.setattr(ArraySource, "name", name)
    assert choose_examples(SAMPLES, MEANS, 0).names[0] == expected


def test_a_stored_model_finds_a_training_chip_itself_and_shows_its_picture(model, tmp_path):
    rarescene.save(model, tmp_path / "model")
    loaded, chip = rarescene.load(tmp_path / "model"), pixels_of(SAMPLES)[54]
    first, *others = Explainer(loaded, (), 2).explain("chip", ModelInput(chip)).similar
    assert (first.name, first.labels, first.similarity) == ("chip 54", ["class2"], 1)
    assert {each.name for each in others[:2]} == {"chip 52", "chip 53"}
    colour = np.asarray(loaded.record.examples.thumbnail(first.example)).mean(axis=(0, 1))
    np.testing.assert_allclose(colour, chip.mean(axis=(1, 2)), atol=2)


def test_the_nearest_chip_of_a_class_asked_for_is_shown_too(model):
    similar = (
        Explainer(model, ["class2"], 2).explain("chip", ModelInput(pixels_of(SAMPLES)[0])).similar
    )
    assert [each.labels for each in similar] == [["class0"]] * 6 + [["class2"]]


def test_examples_that_do_not_fit_together_are_refused(model):
    examples = model.record.examples
    with pytest.raises(ValueError, match="do not fit together"):
        type(examples)(**dict(examples) | {"names": examples.names[1:]})


def with_examples(model, change):
    examples = model.record.examples.model_copy(update=change)
    return model.with_record(model.record.model_copy(update={"examples": examples}))


def every_thumbnail(content):
    offsets = np.arange(len(SAMPLES) + 1) * len(content)
    return {"thumbnails": np.frombuffer(content * len(SAMPLES), np.uint8), "offsets": offsets}


def png_of(side):
    stream = io.BytesIO()
    Image.new("RGB", (side, side)).save(stream, "png")
    return stream.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        every_thumbnail(b"<svg><script>alert(1)</script></svg>"),
        every_thumbnail(png_of(500)),
        every_thumbnail(png_of(50)[:50]),
        {"targets": np.ones((len(SAMPLES), 7), np.uint8)},
        {"axes": np.ones((2, 2), np.float32)},
    ],
)
def test_damaged_examples_are_a_model_error_and_leave_no_output(model, tmp_path, change):
    damaged = with_examples(model, change)
    photo = write_photo(tmp_path / "a.png", 0, side=32)
    with pytest.raises(ModelError, match="damaged"):
        rarescene.explain(damaged, photo, output=tmp_path / "why", cells=2)
    assert not (tmp_path / "why").exists()


def test_the_names_of_examples_stay_text(model, tmp_path):
    names = ('"><script>alert(1)<\\script>',) * len(SAMPLES)
    odd = with_examples(model, {"names": names})
    rarescene.explain(odd, write_photo(tmp_path / "a.png", 0, side=32), output=tmp_path / "why")
    page = (tmp_path / "why/report.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
