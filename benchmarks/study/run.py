"""The study of docs/results.md: one comparison per question and data set, against `auto`.

Finished comparisons are kept, so the same command goes on where it stopped.
"""

import argparse
from pathlib import Path

import rarescene

HERE = Path(__file__).parent
# The data, its test table if there is one, and its labels if it is a raster.
SETS = {
    "EuroSAT IR 100": ("eurosat/train-ir100-a.csv", "eurosat/test.csv", None),
    "EuroSAT IR 9": ("eurosat/train-ir9.csv", "eurosat/test.csv", None),
    "UC Merced IR 10": ("ucmerced/train-ir10.csv", "ucmerced/test-50.csv", None),
    "UC Merced 50%": ("ucmerced/train-50.csv", "ucmerced/test-50.csv", None),
    "North Carolina": ("north-carolina/landsat_multiband.tif", None, "landsat96_points.shp"),
    "Indian Pines": ("indian-pines/cube.tif", None, "labels.tif"),
    "Zion": ("zion/landsat_b*.tif", None, "nlcd.tif"),
}
REMEDIES = [
    "no-remedy",
    *("class-weights", "focal", "logit-adjusted", "ldam"),
    *("random-over", "smote", "borderline-smote"),
    *("random-under", "tomek", "smote-enn"),
    *("balanced-random-forest", HERE / "forest-smote.yaml"),
    "pr-thresholds",
]
MORE_REMEDIES = [
    HERE / "full-favour.yaml",
    *("effective-number", "classifier-retraining"),
    *("adasyn", "safe-level-smote", "within-class", "smotified-gan"),
    *("cluster-centroids", "enn"),
    *("easy-ensemble", "roc-thresholds"),
]
PAPERS = [HERE / "balanced-augment-short.yaml", "fusion-quick", "gm-smo-quick", "hfras-quick"]
DEFAULTS = [HERE / "without-borrowing.yaml", HERE / "without-cascade.yaml", "fast", "best"]
# A question's recipes, and the sets that they run on.
QUESTIONS = {
    "remedies": (REMEDIES, list(SETS)),
    "more-remedies": (MORE_REMEDIES, ["EuroSAT IR 100", "North Carolina", "Zion"]),
    "defaults": (DEFAULTS, ["EuroSAT IR 100", "UC Merced IR 10", "UC Merced 50%"]),
    "papers": (PAPERS, ["EuroSAT IR 100", "EuroSAT IR 9"]),
}


def result_file(folder: Path, question: str, name: str) -> Path:
    return folder / f"{question} {name}.json"


def run(data: Path, folder: Path, question: str, name: str) -> None:
    pattern, test, labels = SETS[name]
    files = sorted(data.glob(pattern))
    options = {"labels": files[0].with_name(labels)} if labels else {"test": data / test}
    result = result_file(folder, question, name)
    recipes = ["auto", *QUESTIONS[question][0]]
    comparison = rarescene.compare(
        *files, recipes=recipes, control="auto", output=result.with_suffix(""), **options
    )
    result.write_text(comparison.model_dump_json())
    print(f"{question}, {name}", *comparison.lines(), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--questions", nargs="+", choices=QUESTIONS, default=QUESTIONS)
    parser.add_argument("--sets", nargs="+", choices=SETS, help="by default, each question's own")
    arguments = parser.parse_args()
    arguments.output.mkdir(exist_ok=True)
    for question in arguments.questions:
        for name in arguments.sets or QUESTIONS[question][1]:
            if not result_file(arguments.output, question, name).exists():
                run(arguments.data, arguments.output, question, name)
