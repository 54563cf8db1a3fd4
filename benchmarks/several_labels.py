"""Several labels per scene on UC Merced's halves. With --choose, only the training half is read."""

import argparse
from pathlib import Path

import rarescene
from rarescene.cli.printing import metric_lines

ADJUSTED = {"method": "logistic", "loss": "logit-adjusted"}
VARIANTS = {
    "auto": {},
    "class weights": {"classify.loss": "class-weights"},
    "focal loss": {"classify.loss": "focal"},
    "lda": {"classify": "lda"},
    "logistic and lda": {"classify": [ADJUSTED, "lda"]},
    "pr-thresholds": {"decide": "pr-thresholds"},
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--choose", action="store_true", help="cross-validate some variants")
    arguments = parser.parse_args()
    folder = arguments.data / "ucmerced"
    training, labels = folder / "train-50.csv", folder / "LandUse_Multilabeled.txt"
    if arguments.choose:
        for name, settings in VARIANTS.items():
            found = rarescene.train(training, labels=labels, settings=settings).metrics
            keys = ("mean_average_precision", "macro_f1", "micro_f1")
            print(f"{name:<18}", *(f"{key} {found[key]:.4f}" for key in keys), flush=True)
    else:
        model = rarescene.train(training, labels=labels)
        metrics = rarescene.evaluate(model, folder / "test-50.csv", labels=labels)
        print("\n".join(metric_lines(metrics.model_dump())))
