"""The names that the manual gives to programs and plug-ins stay where they are."""

import os
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import rarescene
from tests.files import run, write_photos

COMMANDS = (
    *("areas", "augment", "cache", "compare", "demo", "download", "evaluate", "explain"),
    *("fuse", "inspect", "label", "predict", "recipes", "sample", "train"),
)
STAGES = {
    "search:Search": "search",
    "generate:Generator": "generate",
    "augmentation:Augmenter": "augment",
    "augmentation.views:Viewer": "views",
    "encode:EncodeMethod": "encode",
    "select:Selector": "select",
    "resample:Sampler": "resample",
    "classify:Classifier": "classify",
    "training.losses:Loss": "loss",
    "decide.fusion:Fuser": "fuse",
    "decide:Decider": "decide",
}


@pytest.mark.parametrize("name", [*COMMANDS, "load", "save", "Model", "RaresceneError"])
def test_no_module_hides_a_public_name(name):
    assert getattr(rarescene, name).__name__ == name
    with pytest.raises(ImportError):
        resolve_name(f"rarescene.{name}:__file__")


@pytest.mark.parametrize(("base", "group"), STAGES.items())
def test_each_stage_has_its_base_class_and_entry_point_group(base, group):
    module, name = base.split(":")
    names = vars(resolve_name(f"rarescene.{module}:"))
    (family,) = (each for each in names.values() if getattr(each, "stage", None) == group)
    assert issubclass(family[next(iter(family.table))], names[name])


@pytest.mark.parametrize("name", ["method:Context", "samples:Features", "model.heads:Dense"])
def test_the_types_of_extensions(name):
    assert isinstance(resolve_name(f"rarescene.{name}"), type)


def test_the_manuals_example_works_as_a_plug_in(tmp_path):
    page = (Path(__file__).parents[1] / "docs/extending.md").read_text(encoding="utf-8")
    (tmp_path / "my_package.py").write_text(re.search("```python\n(.*?)```", page, re.DOTALL)[1])
    (installed := tmp_path / "my_package-1.dist-info").mkdir()
    (installed / "METADATA").write_text("Name: my_package\nVersion: 1\n")
    (installed / "entry_points.txt").write_text(
        "[rarescene.resample]\ncapped = my_package:Capped\n"
    )
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    settings = ["--recipe", "capped", "--set", "resample.most=5", "--set", "encode=spectral"]
    photos, model = write_photos(tmp_path / "photos"), tmp_path / "model"
    done = run("train", photos, *settings, "-o", model, env=os.environ | {"PYTHONPATH": paths})
    assert done.returncode == 0, done.stderr
    assert rarescene.load(model).members[0].head.mix == pytest.approx([1 / 3] * 3)
