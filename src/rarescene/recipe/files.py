"""Finding a recipe by name or path, and changing its settings."""

from collections.abc import Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from rarescene.augmentation.views import Viewer
from rarescene.decide import Decider
from rarescene.decide.fusion import Fuser
from rarescene.errors import RecipeError, suggest
from rarescene.outputs import PathLike
from rarescene.recipe.schema import FAMILIES, Recipe
from rarescene.recipe.text import parse_value, parse_yaml

RecipeLike = Recipe | PathLike | Mapping[str, Any]
Overrides = Mapping[str, Any] | Iterable[str]  # {"decide.favour_rare": 1}, or "KEY=VALUE" texts

CONTROL = "no-remedy"
BUILT_IN = {path.stem: path for path in sorted(Path(__file__).with_name("builtin").glob("*.yaml"))}
_SHARED_SETTINGS = {key for stage in (Viewer, Fuser, Decider) for key in stage.model_fields}
_MOST_BYTES = 1_000_000
_MOST_EXTENDS = 10


def load_recipe(recipe: RecipeLike = "auto", settings: Overrides = ()) -> Recipe:
    """Load a recipe from a built-in name, a method's name, a YAML file or a mapping, and apply
    `settings` to it."""
    origin = "The recipe" if isinstance(recipe, Recipe | Mapping) else f"Recipe {recipe}"
    tree = _settings_tree(recipe, Path(), _MOST_EXTENDS)
    for key, value in key_value_pairs(settings):
        change = reduce(lambda inner, part: {part: inner}, reversed(key.split(".")), value)
        tree = _merged(tree, change)
    try:
        return Recipe.model_validate(tree)
    except ValidationError as error:
        raise RecipeError(f"{origin}: {_describe_error(error)}") from None


def self_trained(recipe: Recipe) -> Recipe:
    """The recipe with self-training turned on, as --unlabelled asks."""
    return load_recipe(recipe, {} if recipe.does("unlabelled") else {"unlabelled": "self-training"})


def file_of(recipe: RecipeLike) -> PathLike | None:
    """The path of a user's recipe file, which no output may replace. None for other recipes."""
    if isinstance(recipe, Recipe | Mapping) or recipe in BUILT_IN or recipe in method_recipes():
        return None
    return recipe


def method_recipes() -> dict[str, dict[str, Any]]:
    """A recipe for each method's name: the control recipe with that one method in its stage."""
    found = {}
    for family in FAMILIES:
        for name in family.table.keys() - {"auto", "none"}:
            change = (
                {"classify": {"loss": name}} if family.stage == "loss" else {family.stage: name}
            )
            found[name] = {"extends": CONTROL, "description": f"{CONTROL} with {name}.", **change}
    return found


def _settings_tree(recipe: RecipeLike, folder: Path, extends_left: int) -> dict[str, Any]:
    """The recipe as nested mappings, merged over the recipes that it extends."""
    if isinstance(recipe, Recipe):
        return recipe.model_dump()
    if isinstance(recipe, Mapping):
        tree = dict(recipe)
    elif recipe not in BUILT_IN and recipe in method_recipes():
        tree = method_recipes()[str(recipe)]
    else:
        path = (
            BUILT_IN[recipe] if isinstance(recipe, str) and recipe in BUILT_IN else folder / recipe
        )
        tree, folder = _read(path), path.parent
    parent = tree.pop("extends", "auto" if recipe != "auto" else None)
    if parent is None:
        return tree
    if not isinstance(parent, str) or not extends_left:
        raise RecipeError(
            f"Recipe {recipe}: `extends` must name one other recipe, not in a circle."
        )
    return _merged(_settings_tree(parent, folder, extends_left - 1) | {"description": ""}, tree)


def _read(path: Path) -> dict[str, Any]:
    if not path.is_file():
        if path.suffix or len(path.parts) > 1:
            raise RecipeError(f"There is no recipe file {path}.")
        hint = suggest(path.name, [*BUILT_IN, *sorted(method_recipes())])
        raise RecipeError(f"There is no recipe '{path}'. {hint}")
    if path.stat().st_size > _MOST_BYTES:
        raise RecipeError(f"{path} is over {_MOST_BYTES:,} bytes, too large for a recipe.")
    tree = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(tree, dict):
        raise RecipeError(f"{path} is not a recipe. `rarescene recipes auto` prints one to edit.")
    return tree


def key_value_pairs(settings: Overrides) -> list[tuple[str, Any]]:
    if isinstance(settings, Mapping):
        return list(settings.items())
    pairs = []
    for setting in [settings] if isinstance(settings, str) else settings:
        key, equals, value = setting.partition("=")
        if not equals:
            raise RecipeError(f"'{setting}' is not KEY=VALUE, as in decide.favour_rare=0.5.")
        pairs.append((key.strip(), parse_value(value, f"The value of {key}")))
    return pairs


def _merged(base: Any, change: Any) -> Any:
    """Merge `change` over `base`. If it names another method, the old method's settings are
    dropped, except those that all methods of the stage share."""
    if isinstance(change, str) and isinstance(base, Mapping) and "method" in base:
        change = {"method": change}
    if not isinstance(change, Mapping) or base is None:
        return change
    if isinstance(base, list) and "method" not in change:
        places = [str(index) for index in range(len(base))]
        if not set(change) <= set(places):
            key = next(iter(change))
            raise RecipeError(f"This stage has several methods. Say which, as in encode.0.{key}.")
        return [_merged(item, change.get(at, {})) for at, item in zip(places, base, strict=True)]
    if isinstance(base, str):
        base = {"method": base}
    if not isinstance(base, Mapping):
        return change
    if change.get("method") not in (None, base.get("method")):
        base = {key: value for key, value in base.items() if key in _SHARED_SETTINGS}
    return {**base, **{key: _merged(base.get(key), value) for key, value in change.items()}}


def _describe_error(error: ValidationError) -> str:
    """The first validation error, with the key as a user would write it."""
    errors = error.errors(include_input=False)
    place = _key_of(errors[0]["loc"])
    # A value that fits no side of a union has an error for each side.
    alike = [each for each in errors[1:] if _key_of(each["loc"]) == place]
    messages = [
        errors[0]["msg"],
        *(each["msg"] for each in alike if each["type"] != "too_short"),
    ]
    text = ", or ".join(messages).replace("Value error, ", "").replace("Input should", "should")
    text = text.replace("Field required", f"is required. Give it with --set {place}=...")
    return f"{place}: {text}" if place else text


def _key_of(location: tuple[int | str, ...]) -> str:
    """A pydantic error location as a dotted recipe key."""
    kinds = ("constrained-", "literal[", "dict[", "tuple[", "function-")
    parts = [part for part in location if isinstance(part, str) and not part.startswith(kinds)]
    return ".".join(part for part in parts if part not in ("float", "int", "str"))
