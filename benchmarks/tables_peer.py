"""A table of features in pandas and scikit-learn, as the peer that `tables.py` times."""

import argparse
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

PLACE = ["x", "y", "label"]


def train(table: Path, model: Path) -> None:
    rows = pd.read_csv(table)
    values = rows.drop(columns=PLACE)
    forest = RandomForestClassifier(100, n_jobs=-1, random_state=0).fit(values, rows["label"])
    model.write_bytes(pickle.dumps(forest))


def predict(table: Path, model: Path, output: Path) -> None:
    forest, rows = pickle.loads(model.read_bytes()), pd.read_csv(table)
    probabilities = forest.predict_proba(rows[forest.feature_names_in_])
    rows["predicted"] = forest.classes_[probabilities.argmax(axis=1)]
    rows[[f"p_{name}" for name in forest.classes_]] = np.round(probabilities, 4)
    rows.to_csv(output, index=False)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("--output", type=Path, help="predict into this file, instead of training")
    options = parser.parse_args()
    if options.output:
        predict(options.table, options.model, options.output)
    else:
        train(options.table, options.model)
