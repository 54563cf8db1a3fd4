"""The default recipe on tables of time series, beside a random forest, TempCNN and MiniRocket.

Each is trained on the long tails a, b and c and scored on test.csv: with every date, with 40% of
the test table's rows removed at random, and with that share removed from the training table too.
All methods get the same series, with gaps filled linearly. TempCNN needs PyTorch.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from imblearn.over_sampling import SMOTE
from measuring import run
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, f1_score

import rarescene
from rarescene.datasets.load import load_dataset
from rarescene.samples import Samples

PEER = Path(__file__).with_name("minirocket_peer.py")
REMOVED = 0.4
EPOCHS, BATCH = 100, 32

# From training series (n, bands, steps), their labels and test series, to the test's labels.
Baseline = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def forest(series: np.ndarray, labels: np.ndarray, test: np.ndarray, smote: bool) -> np.ndarray:
    rows = series.reshape(len(series), -1)
    if smote:
        neighbours = min(5, np.bincount(labels).min() - 1)
        rows, labels = SMOTE(k_neighbors=neighbours, random_state=0).fit_resample(rows, labels)
    model = RandomForestClassifier(100, random_state=0).fit(rows, labels)
    return model.predict(test.reshape(len(test), -1))


def tempcnn(series: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Our own implementation of TempCNN (Pelletier, Webb and Petitjean, 2019)."""
    import torch
    from torch import nn

    def block(layer: nn.Module, width: int) -> nn.Module:
        return nn.Sequential(layer, nn.BatchNorm1d(width), nn.ReLU(), nn.Dropout(0.5))

    torch.manual_seed(0)
    _, bands, steps = series.shape
    network = nn.Sequential(
        *(block(nn.Conv1d(inputs, 64, 5, padding=2), 64) for inputs in (bands, 64, 64)),
        nn.Flatten(),
        block(nn.Linear(64 * steps, 256), 256),
        nn.Linear(256, labels.max() + 1),
    )
    optimiser = torch.optim.Adam(network.parameters(), weight_decay=1e-6)
    inputs, targets = torch.tensor(series), torch.tensor(labels)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(inputs)).tensor_split(len(inputs) // BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), targets[rows]).backward()
            optimiser.step()
    with torch.no_grad():
        return network.eval()(torch.tensor(test)).argmax(dim=1).numpy()


def minirocket(series: np.ndarray, labels: np.ndarray, test: np.ndarray, peer: Path) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(arrays := Path(folder, "series.npz"), series=series, labels=labels, test=test)
        return np.array(run(peer, PEER, arrays).output.split(), int)


def thinned(table: Path, folder: Path, seed: int) -> Path:
    """A copy of a table without a random share of its rows."""
    header, *rows = table.read_text().splitlines(keepends=True)
    kept = np.random.default_rng(seed).random(len(rows)) >= REMOVED
    copy = folder / table.name
    copy.write_text("".join([header, *np.array(rows)[kept]]))
    return copy


def series_of(samples: Samples) -> np.ndarray:
    """(n, bands, steps), with each band's usual range scaled to 0..1."""
    imagery = samples.imagery
    shape = (imagery.season.steps, len(imagery.dated_bands))
    low, high = (np.reshape(each, shape) for each in (imagery.scaling.low, imagery.scaling.high))
    values = samples.read(range(len(samples))).reshape(-1, *shape)
    scaled = (values - low.min(axis=0)) / (high.max(axis=0) - low.min(axis=0))
    return np.ascontiguousarray(scaled.swapaxes(1, 2), np.float32)


def scores(
    training: Path, tests: list[Path], baselines: dict[str, Baseline], settings: list[str]
) -> dict[str, list[tuple[float, float]]]:
    """Each method's balanced accuracy and macro F1 on each of the test tables."""
    model = rarescene.train(training, settings=settings)
    trained, *tested = (
        load_dataset([table], {}, like=model.imagery, classes=model.classes).samples
        for table in (training, *tests)
    )
    chips = np.concatenate([each.read(range(len(each))) for each in tested])
    answers = {"rarescene": model.classify(chips).labels}
    test = np.concatenate([series_of(each) for each in tested])
    for name, baseline in baselines.items():
        answers[name] = baseline(series_of(trained), trained.labels, test)
    ends = np.cumsum([len(each) for each in tested])[:-1]
    return {
        name: [
            (balanced_accuracy_score(each.labels, own), f1_score(each.labels, own, average="macro"))
            for each, own in zip(tested, np.split(labels, ends), strict=True)
        ]
        for name, labels in answers.items()
    }


def report(folder: Path, baselines: dict[str, Baseline], settings: list[str]) -> None:
    figures, test = defaultdict(list), folder / "test.csv"
    for number, draw in enumerate("abc"):
        with tempfile.TemporaryDirectory() as scratch:
            training = folder / f"train-ir20-{draw}.csv"
            thin_test = thinned(test, Path(scratch), number)
            thin_training = thinned(training, Path(scratch), 10 + number)
            whole = scores(training, [test, thin_test], baselines, settings)
            both = scores(thin_training, [thin_test], baselines, settings)
        for name in whole:
            figures[name].append([*whole[name][0], whole[name][1][0], both[name][0][0]])
    print(f"{folder.name:24}  balanced  macro F1  thinned test  both thinned")
    for name, draws in figures.items():
        balanced, f1, thin, both_thin = 100 * np.mean(draws, axis=0)
        print(f"{name:24}  {balanced:8.1f}  {f1:8.1f}  {thin:12.1f}  {both_thin:12.1f}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", type=Path, help="a Python that has aeon, for MiniRocket")
    parser.add_argument("--alone", action="store_true", help="leave out the other methods")
    parser.add_argument("--set", action="append", default=[], help="a setting of the recipe")
    arguments = parser.parse_args()
    others: dict[str, Baseline] = {
        "random forest": partial(forest, smote=False),
        "random forest with SMOTE": partial(forest, smote=True),
        "TempCNN": tempcnn,
    }
    if arguments.peer:
        others["MiniRocket"] = partial(minirocket, peer=arguments.peer)
    for name in ("mato-grosso", "rondonia"):
        report(arguments.data / "series" / name, {} if arguments.alone else others, arguments.set)
