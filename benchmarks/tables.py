"""The default on tables of features, beside forests and boosting. See docs/results.md.

`soil` is the Ebergötzen survey, `others` are further small tables to set beside it, and `large`
times 200,000 rows of 50 columns. Run `large` on an idle machine.
"""

import argparse
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from imblearn.over_sampling import SMOTE
from measuring import rarescene as command
from measuring import run
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score, f1_score
from sklearn.model_selection import train_test_split

import rarescene

PEERS = ("forest", "forest with SMOTE", "boosting")
MOST_TRAINING, MOST_TESTED = 1000, 4000


def scores(truth: pd.Series, predicted: np.ndarray) -> np.ndarray:
    """Overall accuracy, balanced accuracy and macro F1, in per cent."""
    macro_f1 = f1_score(truth, predicted, average="macro", labels=np.unique(truth))
    overall, balanced = accuracy_score(truth, predicted), balanced_accuracy_score(truth, predicted)
    return 100 * np.array([overall, balanced, macro_f1])


def peer_labels(peer: str, training: pd.DataFrame, test: pd.DataFrame, seed: int) -> np.ndarray:
    """Categories are one-hot, and gaps get the training median."""
    labels = training["label"]
    values = pd.get_dummies(
        training.drop(columns=["label", "x", "y"], errors="ignore"), dtype=float
    )
    unseen = pd.get_dummies(test, dtype=float).reindex(columns=values.columns, fill_value=0)
    values, unseen = values.fillna(values.median()), unseen.fillna(values.median())
    if peer == "forest with SMOTE":
        neighbours = min(5, labels.value_counts().min() - 1)
        values, labels = SMOTE(k_neighbors=neighbours, random_state=seed).fit_resample(
            values, labels
        )
    model = RandomForestClassifier(100, n_jobs=-1, random_state=seed)
    if peer == "boosting":
        model = HistGradientBoostingClassifier(class_weight="balanced", random_state=seed)
    return model.fit(values, labels).predict(unseen)


def soil(options: argparse.Namespace) -> None:
    folder = options.data / "ebergoetzen"
    training, test = (
        pd.read_csv(folder / name).rename(columns={"soil": "label"})
        for name in ("train.csv", "test.csv")
    )
    found = {name: [] for name in ("rarescene", *PEERS)}
    for seed in range(options.seeds):
        model = rarescene.train(folder / "train.csv", class_field="soil", seed=seed)
        labels = rarescene.predict(model, test.drop(columns="label"))["label"]
        found["rarescene"].append(scores(test["label"], labels.to_numpy(str)))
        print(f"  seed {seed}: {found['rarescene'][-1].round(1)}", flush=True)
        for peer in PEERS:
            found[peer].append(scores(test["label"], peer_labels(peer, training, test, seed)))
    print("Ebergötzen: overall, balanced, macro F1")
    for name, each in found.items():
        print(f"  {name:18} {np.mean(each, axis=0).round(1)} ± {np.std(each, axis=0).round(1)}")


def frame_of(values: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    columns = [f"v{number}" for number in range(values.shape[1])]
    return pd.DataFrame(values, columns=columns).assign(label=[f"c{each}" for each in labels])


def clusters(rows: int, classes: int, seed: int) -> pd.DataFrame:
    """Gaussian clusters in 15 of 50 columns. Each class is half the size of the one before."""
    shares = 0.5 ** np.arange(classes)
    values, labels = make_classification(
        rows,
        50,
        n_informative=15,
        n_redundant=10,
        n_classes=classes,
        weights=list(shares / shares.sum()),
        class_sep=1.3,
        random_state=seed,
    )
    return frame_of(values.round(4), labels)


def thresholds(rows: int, seed: int) -> pd.DataFrame:
    """Rules on a few of 50 columns, as trees like them, with some wrong labels."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, 50))
    a, b, c, d, e = values.T[:5]
    rules = [(a > 1) & (b < 0), (c > 1.2) & (d > 0.3), np.abs(e) < 0.05, (a < -2) & (e > 0)]
    labels = np.select(rules, [1, 2, 3, 4])
    labels = np.where(rng.random(rows) < 0.02, rng.permutation(labels), labels)
    return frame_of(values.round(4), labels)


def other_tables(options: argparse.Namespace) -> Iterator[tuple[str, pd.DataFrame]]:
    folder = options.data / "north-carolina"
    with rasterio.open(folder / "landsat_multiband.tif") as scene:
        pixels = scene.read(masked=True)
    with rasterio.open(folder / "strata.tif") as strata:
        truth = strata.read(1, masked=True)
    valid = ~(np.ma.getmaskarray(pixels).any(axis=0) | np.ma.getmaskarray(truth))
    yield (
        "North Carolina's pixels",
        frame_of(pixels.data[:, valid].T, truth.data[valid].astype(int)),
    )
    rows = pd.read_csv(options.data / "series/mato-grosso/pool.csv").sort_values(["id", "date"])
    values = rows.drop(columns=["id", "longitude", "latitude"]).select_dtypes("number")
    labels = rows.groupby("id")["label"].first()
    yield (
        "Mato Grosso, a column a date",
        frame_of(values.to_numpy().reshape(len(labels), -1), labels),
    )
    digits = frame_of(*load_digits(return_X_y=True))
    keeps = 15 ** -(digits["label"].str[1:].astype(int) / 9)
    yield "digits, long tail", digits[np.random.default_rng(0).random(len(digits)) < keeps]
    yield "clusters", clusters(8000, 5, seed=11)
    yield "thresholds", thresholds(8000, seed=11)
    for path in options.csv:
        table = pd.read_csv(path)
        words = table.drop(columns="label").select_dtypes(exclude="number").columns
        yield path.stem, table.astype(dict.fromkeys(words, "category"))


def others(options: argparse.Namespace) -> None:
    print(
        "Overall, balanced, macro F1: rarescene, the forest with SMOTE, and the difference's error"
    )
    for name, table in other_tables(options):
        table = table[table.groupby("label")["label"].transform("size") >= 8]
        found = []
        for seed in range(options.seeds):
            size = min(MOST_TRAINING, len(table) // 2)
            training, test = train_test_split(
                table, train_size=size, stratify=table["label"], random_state=seed
            )
            training = training[training.groupby("label")["label"].transform("size") > 1]
            test = test[test["label"].isin(training["label"])][:MOST_TESTED]
            ours = rarescene.RareSceneClassifier(random_state=seed)
            ours.fit(training.drop(columns="label"), training["label"])
            theirs = peer_labels("forest with SMOTE", training, test, seed)
            both = ours.predict(test.drop(columns="label")), theirs
            found.append([scores(test["label"], labels) for labels in both])
        ours, theirs = np.mean(found, axis=0).round(1)
        error = np.diff(found, axis=1)[:, 0].std(axis=0, ddof=1) / len(found) ** 0.5
        print(f"  {name:30} {ours} {theirs} ± {error.round(1)}", flush=True)


def write_large(name: str, work: Path) -> None:
    table = clusters(400_000, 6, seed=31) if name == "clusters" else thresholds(400_000, seed=31)
    table[["x", "y"]] = np.random.default_rng(1).uniform(4e5, 5e5, (len(table), 2)).round(1)
    table[:200_000].to_csv(work / "train.csv", index=False)
    table[200_000:].to_csv(work / "test.csv", index=False)


def predict_in_memory(work: Path, with_forest: bool) -> str:
    test = pd.read_csv(work / "test.csv")
    values = test.drop(columns=["label", "x", "y"])
    path = work / ("forest" if with_forest else "model")
    model = pickle.loads(path.read_bytes()) if with_forest else rarescene.load(path)
    start = time.perf_counter()
    labels = model.predict(values) if with_forest else rarescene.predict(model, values)["label"]
    seconds = time.perf_counter() - start
    return f"{seconds:.1f} s in memory, {scores(test['label'], np.asarray(labels, str)).round(1)}"


def large(options: argparse.Namespace) -> None:
    peer = [sys.executable, Path(__file__).with_name("tables_peer.py")]
    for name in ("clusters", "thresholds"):
        # Tables are held in another process, since a command's memory starts at its parent's.
        with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as other:
            work = Path(folder)
            training, test = work / "train.csv", work / "test.csv"
            other.submit(write_large, name, work).result()
            print(f"{name}, 200,000 rows of 50 columns: overall, balanced, macro F1")
            print("  train:", command("train", training, "-o", work / "model"), flush=True)
            ours = command("predict", work / "model", test, "-o", work / "ours.csv")
            in_memory = other.submit(predict_in_memory, work, False).result()
            print(f"  predict: {ours.seconds:.1f} s, {in_memory}", flush=True)
            if options.no_forest:
                continue
            print("  forest, train:", run(*peer, training, work / "forest"))
            theirs = run(*peer, test, work / "forest", "--output", work / "theirs.csv")
            in_memory = other.submit(predict_in_memory, work, True).result()
            print(f"  forest, predict: {theirs.seconds:.1f} s, {in_memory}", flush=True)


if __name__ == "__main__":
    parts = {"soil": soil, "others": others, "large": large}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--csv", type=Path, nargs="*", default=[], help="with a column `label`")
    parser.add_argument("--no-forest", action="store_true", help="it takes minutes on `large`")
    options = parser.parse_args()
    for name in [options.only] if options.only else parts:
        parts[name](options)
