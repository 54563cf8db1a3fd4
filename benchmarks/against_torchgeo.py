"""rarescene and TorchGeo side by side: training on a long tail, then a map. See docs/results.md.

Whole processes are timed. Run it on an idle machine. `--only mapping limit` times maps alone, and
does not train the peer.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from measuring import rarescene, run
from mosaics import chip_raster

from rarescene import load
from rarescene.model.runtime import session
from rarescene.threads import thread_count

PEER = Path(__file__).with_name("torchgeo_peer.py")
RECIPES = ("auto", "fast")
SKILLED_RATES = (1e-3, 3e-4)  # the better on dev.csv counts
BARE_CHIPS, BARE_BATCH = 32_768, 8  # larger batches fall out of the cache, and are slower


def peer_training(options: argparse.Namespace, work: Path, *settings: str) -> dict:
    folder = options.data / "eurosat"
    tables = ["--score", folder / "dev.csv", folder / "test.csv"]
    weights = work / f"peer{''.join(settings)}.pt"
    usage = run(options.peer, PEER, "train", options.table, weights, *settings, *tables)
    found = json.loads(usage.output)
    print(
        f"TorchGeo {' '.join(settings) or 'by default'}: {found['seconds']:.0f} s, "
        f"{usage.gigabytes:.2f} GB; balanced accuracy {np.mean(found['test.csv']):.1%}, worst "
        f"class {min(found['test.csv']):.1%}; on dev.csv {np.mean(found['dev.csv']):.1%}"
    )
    return found


def training(options: argparse.Namespace, work: Path) -> None:
    peer = peer_training(options, work)
    for recipe in RECIPES:
        settings = ["--recipe", recipe, "--overwrite"]
        usage = rarescene("train", options.table, *settings, "-o", work / recipe, cold=True)
        test = options.data / "eurosat" / "test.csv"
        metrics = json.loads(rarescene("evaluate", work / recipe, test, "--json").output)
        print(
            f"{recipe}: {usage}, {usage.seconds / peer['seconds']:.3f} of TorchGeo's time; "
            f"balanced accuracy {metrics['balanced_accuracy']:.1%}, worst class "
            f"{min(found['recall'] for found in metrics['classes'].values()):.1%}"
        )


def skilled(options: argparse.Namespace, work: Path) -> None:
    for rate in SKILLED_RATES:
        peer_training(options, work, "--skilled", f"--rate={rate}")


def model_of(recipe: str, options: argparse.Namespace, work: Path) -> Path:
    """The model that the part `training` left, or else a new one."""
    if not (work / recipe).exists():
        rarescene("train", options.table, "--recipe", recipe, "-o", work / recipe)
    return work / recipe


def mapping(options: argparse.Namespace, work: Path) -> None:
    raster, output = work / "chips.tif", work / "map.tif"
    cells = chip_raster(options.data, raster, options.cells)
    if not (work / "peer.pt").exists():
        run(options.peer, PEER, "untrained", work / "peer.pt")
    peer = run(options.peer, PEER, "map", work / "peer.pt", raster, work / "peer.tif")
    print(f"TorchGeo maps {cells:,} cells: {cells / peer.seconds:,.0f} a second; {peer}")
    for recipe in RECIPES:
        model = model_of(recipe, options, work)
        usage = rarescene("predict", model, raster, "-o", output, "--overwrite")
        print(
            f"{recipe}: {cells / usage.seconds:,.0f} a second, "
            f"{peer.seconds / usage.seconds:.1f} times TorchGeo's; {usage}"
        )


def limit(options: argparse.Namespace, work: Path) -> None:
    """Starting a process takes seconds, so the share of the limit grows with the raster."""
    raster, output = work / "larger.tif", work / "map.tif"
    model = model_of("fast", options, work)
    for count, compress in [(1, "deflate"), (5, "deflate"), (5, "none")]:
        cells = chip_raster(options.data, raster, count * options.cells, compress)
        os.sync()
        before = bare_rate(model)
        usage = rarescene("predict", model, raster, "-o", output, "--overwrite")
        rate, bare = cells / usage.seconds, (before + bare_rate(model)) / 2
        print(
            f"fast, {cells:,} cells, compression {compress}: {rate:,.0f} a second, "
            f"{rate / bare:.0%} of the bare network's {bare:,.0f} before and after; {usage}"
        )
    raster.unlink()


def bare_rate(model: Path) -> float:
    """On all cores, from prepared chips in memory, in batches as small as mapping's own."""
    network = load(model).encoders[0]
    running = session(network.graph)
    chips = np.random.default_rng(0).random((1024, 3, network.size, network.size), np.float32)
    batches = np.split(chips, len(chips) // BARE_BATCH) * (BARE_CHIPS // len(chips))
    with ThreadPoolExecutor(thread_count()) as pool:
        start = time.perf_counter()
        list(pool.map(lambda batch: running.run(None, {"chips": batch}), batches))
    return BARE_CHIPS / (time.perf_counter() - start)


PARTS = {part.__name__: part for part in (training, mapping, limit, skilled)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer", required=True, help="a Python that has torchgeo and requests")
    parser.add_argument("--cells", type=int, default=20_000)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--keep", type=Path, help="a folder for the models, to use them again")
    arguments = parser.parse_args()
    arguments.table = arguments.data / "eurosat" / "train-ir100-a.csv"
    with tempfile.TemporaryDirectory() as scratch:
        for name in arguments.only:
            PARTS[name](arguments, arguments.keep or Path(scratch))
