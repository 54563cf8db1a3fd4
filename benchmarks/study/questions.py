"""What the study asks: for each question, the recipes that are compared and the data sets."""

from dataclasses import dataclass
from typing import Any

from rarescene.generate import GENERATORS
from rarescene.recipe.files import load_recipe
from rarescene.recipe.schema import FAMILIES, Recipe
from rarescene.select import SELECTORS


@dataclass(frozen=True)
class DataSet:
    """Paths within DATA. Without a test table, the set is scored on spatial folds."""

    files: str
    test: str | None = None
    labels: str | None = None
    class_field: str | None = None


@dataclass(frozen=True)
class Question:
    """Recipes by their names in the tables. The first is the control."""

    recipes: dict[str, Recipe]
    sets: tuple[str, ...]


SETS = {
    "EuroSAT IR 100": DataSet("eurosat/train-ir100-a.csv", "eurosat/test.csv"),
    "EuroSAT IR 9": DataSet("eurosat/train-ir9.csv", "eurosat/test.csv"),
    "EuroSAT, 204 chips": DataSet("eurosat/train-tiny.csv", "eurosat/test.csv"),
    "UC Merced IR 10": DataSet("ucmerced/train-ir10.csv", "ucmerced/test-50.csv"),
    "UC Merced 50%": DataSet("ucmerced/train-50.csv", "ucmerced/test-50.csv"),
    "North Carolina": DataSet(
        "north-carolina/landsat_multiband.tif", labels="north-carolina/landsat96_points.shp"
    ),
    "Dubai": DataSet("dubai/scene-1/scene.tif", labels="dubai/scene-1/points.geojson"),
    "Mato Grosso": DataSet("series/mato-grosso/train-ir20-a.csv", "series/mato-grosso/test.csv"),
    "Ebergötzen": DataSet("ebergoetzen/train.csv", "ebergoetzen/test.csv", class_field="soil"),
}
LONG_TAIL, FEW_CHIPS = ("EuroSAT IR 100",), ("EuroSAT, 204 chips",)
SCENES = (*LONG_TAIL, "UC Merced IR 10")
OTHER_KINDS = ("North Carolina", "Dubai", "Mato Grosso", "Ebergötzen")


def named(*names: str, settings: dict[str, Any] | None = None) -> dict[str, Recipe]:
    return {f"`{name}`": load_recipe(name, settings or {}) for name in names}


def variants(recipe: str | Recipe, changes: dict[str, dict[str, Any]]) -> dict[str, Recipe]:
    return {name: load_recipe(recipe, settings) for name, settings in changes.items()}


def ablation(recipe: str, changes: dict[str, dict[str, Any]]) -> Question:
    """A recipe beside variants that each change one thing."""
    return Question(named(recipe) | variants(recipe, changes), FEW_CHIPS)


def both_networks(**settings: Any) -> dict[str, Any]:
    return {f"encode.{at}.{key}": value for at in (0, 1) for key, value in settings.items()}


def methods_of(*stages: str) -> list[str]:
    """The names of all registered methods of these stages, so that none is left out."""
    families = (family for family in FAMILIES if family.stage in stages)
    return [name for family in families for name in family.table if name not in ("auto", "none")]


USUAL = named(
    *("auto", "no-remedy", "class-weights", "focal", "logit-adjusted", "ldam"),
    *("random-over", "smote", "random-under", "smote-enn", "pr-thresholds"),
    "balanced-random-forest",
) | variants("random-forest", {"`random-forest` with `smote`": {"resample": "smote"}})

# Missing a class of train-tiny.csv costs in inverse proportion to its number of chips.
COSTS = {"Industrial": 1, "PermanentCrop": 1.3, "HerbaceousVegetation": 1.7, "Residential": 2.2}
COSTS |= {"Highway": 2.8, "Pasture": 3.6, "SeaLake": 4.5, "AnnualCrop": 6, "River": 8, "Forest": 10}
NEEDED_SETTINGS = {
    "cost-sensitive": {"classify.loss.costs": COSTS},
    "least-cost": {"decide.costs": COSTS},
    "class-aware": {"augment.target": 100},
    "repeat": {"augment.target": 100},
}
# The first three are no-remedy itself. The others need series, or a trained or a second network.
NOT_ALONE = {"logistic", "cross-entropy", "as-trained", "other-years", "network-head"}
NOT_ALONE |= {"weighted-sum", "mkl"}
EVERY_REMEDY = named("no-remedy", "auto") | {
    f"`{name}`": load_recipe(name, NEEDED_SETTINGS.get(name, {}))
    for name in methods_of("augment", "views", "resample", "classify", "loss", "decide")
    if name not in NOT_ALONE
}

ONE_FIT_ON_MOBILENET = {"encode.small": True, "validation.holdout": 0.1}
TOP_UP = named("no-remedy", "smote", *methods_of(GENERATORS.stage), settings=ONE_FIT_ON_MOBILENET)
TOP_UP["`dcgan`"] = load_recipe(TOP_UP["`dcgan`"], {"generate.steps": 250})
TOP_UP |= named("class-aware", settings=ONE_FIT_ON_MOBILENET | {"augment.target": 500})

SHORTER = {"augment.target": 300, "encode.epochs": 5}
UNSELECTED = load_recipe("gm-smo-quick", ["generate=none", "select=none"])
SELECTED = {f"`{name}`": {"select": name} for name in ("none", *methods_of(SELECTORS.stage))}

FROZEN = {"method": "backbone", "size": 128, "pool": "last", "drop_stages": 0}
FUSION = {
    "Without random crops": {"views": "none"},
    "Without fine-tuning": {
        "encode": [
            FROZEN | {"backbone": net.backbone} for net in load_recipe("fusion-quick").encode
        ]
    },
    "ResNet-18 alone": {"encode": load_recipe("fusion-quick").model_dump()["encode"][1:]},
    "At 64 pixels": both_networks(size=64),
    "At 64 pixels, all layers trained at rate 0.01": both_networks(size=64, mode="full", rate=0.01),
    "With a penalty of 100": {"classify.penalty": 100},
    "With `decide: favour-rare`": {"decide": "favour-rare"},
}
GM_SMO = {
    "Without the DCGAN": {"generate": "none"},
    "With the DCGAN filling every class up to the largest": {"generate.target": None},
    "Without selection": {"select": "none"},
    "With logistic regression for the LSTM": {"classify": {"method": "logistic", "penalty": 1}},
    "At 64 pixels": both_networks(size=64),
    "With steps of 256 features, for 20 epochs": {
        "classify.step_length": 256,
        "classify.epochs": 20,
    },
    "With `decide: favour-rare`": {"decide": "favour-rare"},
}
SEARCH = load_recipe("hfras-quick").search.model_dump()
HFRAS = {
    "With `random-search`": {"search": SEARCH | {"method": "random-search"}},
    "Without a search, by the policy of `balanced-augment`": {
        "search": "none",
        "augment": load_recipe("balanced-augment", SHORTER).model_dump()["augment"],
    },
    "Without a search, on unaltered copies": {"search": "none"},
    "Without copies": {"search": "none", "augment": "none", "encode.epochs": 100},
    "Without whitening": {"encode.whiten": False},
    "With patches of 8 pixels": {"encode.patch": 8},
}

CONVNEXT, DINO, MOBILENET = load_recipe("fusion-frozen").model_dump()["encode"]
UNFUSED = load_recipe("fusion-frozen", {"views": "none", "fuse.members": "joined"})
MODES = {
    "ConvNeXt-T alone": {"encode": CONVNEXT},
    "DINOv2-S alone": {"encode": DINO},
    "MobileNetV2 alone": {"encode": MOBILENET},
    "MobileNetV2, its last stage alone": {"encode": MOBILENET | {"pool": "last"}},
    **{
        f"Front: MobileNetV2 with `{views}`": {"encode": MOBILENET, "views": views}
        for views in ("random-crop", "multi-scale", "channels")
    },
    "Middle: joined": {},
    "Middle: `weighted-sum`": {"classify": {"method": "weighted-sum", "penalty": 10}},
    "Middle: `mkl`": {"classify": "mkl"},
    **{
        f"Back: `{method}`": {"fuse": {"method": method, "members": "each"}}
        for method in methods_of("fuse")
    },
}
WITHOUT = {
    "Without the cascade": {"cascade": "none"},
    "Also without borrowed covariance": {"cascade": "none", "classify.borrow": 0},
}

QUESTIONS = {
    "remedies": Question(USUAL, SCENES + OTHER_KINDS),
    "every-remedy": Question(EVERY_REMEDY, FEW_CHIPS),
    "generators": Question(TOP_UP, LONG_TAIL),
    "default": Question(named("auto") | variants("auto", WITHOUT), SCENES),
    "papers": Question(
        named("no-remedy", "fusion-quick", "gm-smo-quick", "hfras-quick"), LONG_TAIL
    ),
    "augmentation": Question(
        named("balanced-augment-control", "balanced-augment", settings=SHORTER),
        (*LONG_TAIL, "EuroSAT IR 9"),
    ),
    "fusion": ablation("fusion-quick", FUSION),
    "fusion-modes": Question(variants(UNFUSED, MODES) | named("fusion-frozen"), ("UC Merced 50%",)),
    "gm-smo": ablation("gm-smo-quick", GM_SMO),
    "selectors": Question(variants(UNSELECTED, SELECTED), LONG_TAIL),
    "hfras": ablation("hfras-quick", HFRAS),
}
