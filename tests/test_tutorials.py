"""The tutorials' commands as they are printed, and the docs' links, options, settings and names."""

import itertools
import pkgutil
import re
import shlex
from pathlib import Path

import pytest
from PIL import Image
from typer.main import get_command
from typer.testing import CliRunner

import rarescene
from rarescene.cli.app import app
from rarescene.downloading import catalogs
from rarescene.encode.weights import load_body
from rarescene.recipe.files import load_recipe
from rarescene.recipe.text import parse_yaml
from tests.downloading import district
from tests.downloading.stac_server import serving
from tests.files import write_photos

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").rglob("*.md"))]
RESULTS = [ROOT / "docs/results.md", ROOT / "docs/study.md"]  # which also name benchmarks' options
MANUAL = [page for page in PAGES if page.name != "CHANGELOG.md"]  # which also names what is gone


@pytest.fixture
def a_users_folder(tmp_path, monkeypatch):
    """With photos, and a tiny network in the place of each download."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RARESCENE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "rarescene.encode.weights.load_body",
        lambda _name, _weights, bands, size, *_: load_body(
            "test_convnext", "untrained", bands, size
        ),
    )
    write_photos(tmp_path / "photos", (24, 14, 10))
    write_photos(tmp_path / "other-field", seed=1)
    (tmp_path / "new-photos").mkdir()
    Image.open(tmp_path / "photos/class0/0.png").save(tmp_path / "new-photos/IMG_0500.jpg")


@pytest.fixture
def a_district(tmp_path_factory, monkeypatch):
    """Its files in the user's folder, and its scenes in a mock that stands for every catalogue."""
    with serving(tmp_path_factory.mktemp("stac")) as server:
        for name in catalogs.ADDRESSES:
            monkeypatch.setitem(catalogs.ADDRESSES, name, server.catalog)
        server.offer(district.season(server))
        district.write_files(Path())
        yield


@pytest.mark.usefixtures("a_users_folder")
@pytest.mark.parametrize(
    "page", sorted((ROOT / "docs/tutorials").glob("*.md")), ids=lambda p: p.stem
)
def test_a_tutorial_runs_from_top_to_bottom(page, request):
    if "rarescene download" in page.read_text(encoding="utf-8"):
        request.getfixturevalue("a_district")
    blocks = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for line in code.splitlines():
            command, _, redirected = line.partition(" > ")
            program, *words = shlex.split(command)
            if "--reference" in words:  # the reader labels the sample first
                district.label_points("points.gpkg", "reference.gpkg")
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert (program, result.exit_code) == ("rarescene", 0), line
            assert "Failed:" not in result.stdout, line
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists(), line
            if redirected:
                Path(redirected).write_text(result.stdout, encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_to_a_page_and_heading(page):
    for link in re.findall(r"\]\((?!http)([^)\s]+)\)", page.read_text(encoding="utf-8")):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in [*anchors, *documented_objects(target)], link


def documented_objects(page):
    """The objects whose docstrings the site puts on a page, each under its name as an anchor."""
    return re.findall(r"^::: (\S+)", page.read_text(encoding="utf-8"), re.MULTILINE)


def test_the_api_page_has_every_public_name():
    page, public = ROOT / "docs/api.md", sorted(f"rarescene.{name}" for name in rarescene.__all__)
    assert sorted(documented_objects(page)) == public
    assert sorted(re.findall(r"\]\(#(\S+?)\)", page.read_text(encoding="utf-8"))) == public


def code_in(page):
    """Each line of the page's shell blocks, and each piece of its text in backticks."""
    text = page.read_text(encoding="utf-8")
    shell = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
    prose = re.sub(r"```.*?```", "", text, flags=re.DOTALL)
    return [*shell.splitlines(), *re.findall(r"`([^`]+)`", prose)]


def test_the_manual_names_only_options_that_exist():
    options = {
        name: {"--help", *(o for each in command.params for o in each.opts + each.secondary_opts)}
        for name, command in get_command(app).commands.items()
    }
    benchmarks = "".join(each.read_text("utf-8") for each in (ROOT / "benchmarks").rglob("*.py"))
    of_benchmarks = set(re.findall(r'"(--[a-z-]+)"', benchmarks))
    for page in MANUAL:
        of_any_command = set().union(*options.values(), of_benchmarks if page in RESULTS else ())
        for code in code_in(page):
            first = code.removeprefix("rarescene ").partition(" ")[0]
            if first in options or first.startswith("--"):
                unknown = set(re.findall(r"--[a-z-]+", code)) - options.get(first, of_any_command)
                assert not unknown, f"{page.name}: {code}"


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: page.stem)
def test_recipes_settings_and_python_names_exist(page):
    text = page.read_text(encoding="utf-8")
    for recipe in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        load_recipe(parse_yaml(recipe, page.name))
    for name in set(re.findall(r"(?<![\w./\"])rarescene(?:\.\w+)+", text)):
        pkgutil.resolve_name(name)
    for command in filter(lambda code: code.startswith("rarescene "), code_in(page)):
        words = shlex.split(command, comments=True)
        recipes, settings = (
            [value for key, value in itertools.pairwise(words) if key == option]
            for option in ("--recipe", "--set")
        )
        for recipe in recipes or ["auto"]:
            if not recipe.endswith(".yaml"):
                load_recipe(recipe, settings)
