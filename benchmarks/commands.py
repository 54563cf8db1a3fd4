"""Every command and its Python function, on a small input and on one ten times as large.

Each run is a new process with an empty feature cache. A command is timed as a whole process. A
function is timed from its call, and its memory is that of its process. `label` is stopped as soon
as it serves its page. Models are those of the small input, at both sizes.

A peer of `commands_peers.py` starts from a finished map. Where a job makes that map itself, the
peer's time includes that of `predict` without options. Run this on an idle machine.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from commands_inputs import INPUTS
from measuring import Usage, run

HERE = Path(__file__).parent
GROWTH = 10
CALL = """
import json, os, signal, sys, time, rarescene
def report(*_):
    print(json.dumps([time.perf_counter() - wall, time.process_time() - cpu]), flush=True)
    os._exit(0)
signal.signal(signal.SIGUSR1, report)
name, arguments, options = json.loads(sys.argv[1])
function = getattr(rarescene, name)
wall, cpu = time.perf_counter(), time.process_time()
function(*arguments, **options)
report()
"""


@dataclass(frozen=True)
class Job:
    """A call of a function. A word that names an input, or a job's output, stands for its path."""

    function: str
    arguments: tuple
    options: dict = field(default_factory=dict)
    peer: tuple[str, ...] = ()  # its name, its map, and any further argument


class Scaled(int):
    """An option that grows with the size of the input."""


def job(function: str, *arguments: object, peer: tuple[str, ...] = (), **options: object) -> Job:
    return Job(function, arguments, options, peer)


def on_points(function: str, *arguments: object, kind: str, **options: object) -> Job:
    """A job on a raster and its labelled points. A model gets points that it has not seen."""
    raster = "series" if kind == "series" else f"{kind}.tif"
    labels = f"{kind}-{'test' if arguments else 'points'}.gpkg"
    return job(function, *arguments, raster, labels=labels, **options)


def on_specks(**options: object) -> Job:
    """A map by a model of single pixels, which is quick and leaves many specks."""
    return job("predict", "speckled.model", "speckled.tif", **options)


PLAIN_MAP, MIN_AREA = "speckled-map.tif", 0.2
JOBS = {
    "inspect-images": job("inspect", "images.csv", output="images-summary"),
    "inspect-photos": job("inspect", "photos"),
    "inspect-series": on_points("inspect", kind="series"),
    "inspect-table": job("inspect", "features.csv", output="features-summary"),
    "train-table": job("train", "features.csv", output="table.model"),
    "train-images": job("train", "images.csv", output="images.model"),
    "train-series-table": job("train", "series.csv", output="series-table.model"),
    "train-series": on_points("train", kind="series", output="series.model"),
    "train-photos": job("train", "photos", recipe="fast", output="photos.model"),
    "train-scenes": on_points(
        "train", kind="scenes", unit="scene", chip_size=64, output="scenes.model"
    ),
    "train-coarse": on_points("train", kind="coarse", output="coarse.model"),
    "train-fine": on_points("train", kind="fine", output="fine.model"),
    "evaluate-images": job("evaluate", "images.model", "images-test.csv"),
    "evaluate-coarse": on_points("evaluate", "coarse.model", kind="coarse", output="report"),
    "evaluate-table": job("evaluate", "table.model", "features-test.csv"),
    "predict-table": job("predict", "table.model", "features-test.csv", output="features-out.csv"),
    "predict-images": job("predict", "images.model", "images-test.csv", output="images-out.csv"),
    "predict-series-table": job(
        "predict", "series-table.model", "series-test.csv", coverage=0.9, output="series-out.csv"
    ),
    "predict-series": job("predict", "series.model", "series", output="series-map.tif"),
    "predict-photos": job("predict", "photos.model", "photos", output="photos.gpkg"),
    "predict-scenes": job("predict", "scenes.model", "scenes.tif", output="scenes.gpkg"),
    "predict-coarse": job("predict", "coarse.model", "coarse.tif", output="coarse-map.tif"),
    "predict-fine": job("predict", "fine.model", "fine.tif", output="fine-map.tif"),
    "predict-speckled": on_specks(output=PLAIN_MAP),
    "predict-zones": on_specks(
        zones="parcels.gpkg", output="zones.csv", peer=("zonal_counts", PLAIN_MAP, "parcels.gpkg")
    ),
    "predict-min-area": on_specks(
        min_area=MIN_AREA, output="sieved.tif", peer=("sieve", PLAIN_MAP, str(MIN_AREA))
    ),
    "predict-dissolve": on_specks(
        dissolve=True, output="patches.gpkg", peer=("polygonize", PLAIN_MAP)
    ),
    "predict-aoi": on_specks(aoi="district.gpkg", output="district.tif"),
    "predict-coverage": on_specks(coverage=0.9, output="sets.tif"),
    "compare-series-table": job(
        "compare", "series.csv", recipes=["auto", "no-remedy"], output="comparison"
    ),
    "explain-table": job("explain", "table.model", "features-test.csv", output="why-0"),
    "explain-images": job("explain", "images.model", "images-few.csv", cells=4, output="why-1"),
    "explain-series": job(
        "explain", "series.model", "series", at="series-places.gpkg", output="why-2"
    ),
    "explain-fine": job(
        "explain", "fine.model", "fine.tif", at="fine-places.gpkg", cells=3, output="why-3"
    ),
    "sample": job("sample", "map.tif", output="sample.gpkg", peer=("stratified_sample", "map.tif")),
    "areas": job("areas", "map.tif", peer=("class_counts", "map.tif")),
    "areas-reference": job("areas", "map.tif", reference="map-points.gpkg", output="areas"),
    "augment-images": job("augment", "images.csv", target=Scaled(20), output="augmented"),
    "fuse-series-table": job(
        "fuse", ["series-table.model", "plain.model"], "series-test.csv", output="fused"
    ),
    "label-fine": job("label", "fine.tif", browser=False, output="labels.gpkg"),
    "label-photos": job("label", "photos", browser=False, output="labels.csv"),
}
# Models that other jobs need, and whose training is not timed.
UNTIMED = [
    on_points("train", kind="speckled", recipe="no-remedy", chip_size=1, output="speckled.model"),
    job("train", "series.csv", recipe="no-remedy", output="plain.model"),
]
MAKERS = {each.options.get("output"): each for each in [*JOBS.values(), *UNTIMED]}


@dataclass
class Bench:
    """Runs jobs in a folder, and makes what they need on first use."""

    folder: Path
    seed: int
    small: float
    commands: dict[tuple[str, float], Usage] = field(default_factory=dict)  # by job and size

    def command(self, job: Job, size: float) -> Usage:
        """Run the job's command, unless another job has had it run already."""
        if (key := (repr(job), size)) not in self.commands:
            arguments, options = self._resolved(job, size, self._folder_of(size))
            words = command_line(job.function, arguments, options)
            self.commands[key] = self._timed(job, "-m", "rarescene", *words)
        return self.commands[key]

    def call(self, job: Job, size: float) -> Usage:
        with tempfile.TemporaryDirectory(dir=self.folder) as outputs:
            call = [job.function, *self._resolved(job, size, Path(outputs))]
            usage = self._timed(job, "-c", CALL, json.dumps(call))
        seconds, cpu_seconds = json.loads(usage.output.splitlines()[-1])
        return replace(usage, seconds=seconds, cpu_seconds=cpu_seconds)

    def peer(self, job: Job, size: float) -> Usage:
        name, map_name, *others = job.peer
        with tempfile.TemporaryDirectory(dir=self.folder) as outputs:
            words = self._path([map_name, f"{outputs}/peer", *others], size)
            usage = run(sys.executable, HERE / "commands_peers.py", name, *words)
        if map_name in INPUTS:
            return usage
        plain = self.command(MAKERS[map_name], size)
        return Usage(
            usage.seconds + plain.seconds,
            max(usage.gigabytes, plain.gigabytes),
            usage.output,
            usage.cpu_seconds + plain.cpu_seconds,
        )

    def _timed(self, job: Job, *words: str) -> Usage:
        until = "Label at" if job.function == "label" else None
        return run(sys.executable, *words, cold=True, until=until)

    def _folder_of(self, size: float) -> Path:
        folder = self.folder / f"seed-{self.seed}-size-{size:g}"
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def _resolved(self, job: Job, size: float, outputs: Path) -> tuple[list, dict]:
        options = {
            key: str(outputs / value) if key == "output" else self._path(value, size)
            for key, value in job.options.items()
        }
        if "output" in options and job.function != "label":
            options["overwrite"] = True
        return self._path(list(job.arguments), size), options

    def _path(self, word: object, size: float) -> object:
        """The path of the input or output that a word names, or else its value."""
        if isinstance(word, list):
            return [self._path(each, size) for each in word]
        if isinstance(word, Scaled):
            return round(word * size)
        if word not in INPUTS and word not in MAKERS:
            return word
        size = self.small if word.endswith(".model") else size
        path = self._folder_of(size) / word
        if not path.exists() and word in INPUTS:
            # In a process of its own, since a child's peak memory starts from its parent's.
            run(sys.executable, HERE / "commands_inputs.py", path, str(size), str(self.seed))
        elif not path.exists():
            self.command(MAKERS[word], size)
        return str(path)


def command_line(function: str, arguments: list, options: dict) -> list[str]:
    """The words of the command that does what a call does."""
    if function == "fuse":
        models, data = arguments
        arguments, options = models, options | {"data": data}
    words = [function, *arguments]
    for key, value in options.items():
        flag = "recipe" if key == "recipes" else key.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}={each}" for each in (value if type(value) is list else [value])]
    return words


def row(name: str, way: str, usages: list[Usage], ratio: str = "") -> str:
    small, large = usages
    cells = [f"{u.seconds:.1f} | {u.cpu_seconds:.1f} | {u.gigabytes:.2f}" for u in usages]
    growth = f"{large.seconds / small.seconds:.1f} | {large.gigabytes / small.gigabytes:.1f}"
    return f"| {name} | {way} | {' | '.join(cells)} | {growth} | {ratio} |"


def rows_of(name: str, bench: Bench, sizes: list[float], with_python: bool) -> Iterator[str]:
    chosen = JOBS[name]
    commands = [bench.command(chosen, size) for size in sizes]
    yield row(name, "command", commands)
    if with_python:
        yield row("", "Python", [bench.call(chosen, size) for size in sizes])
    if chosen.peer:
        peers = [bench.peer(chosen, size) for size in sizes]
        pairs = zip(commands, peers, strict=True)
        ratios = ", ".join(f"{ours.seconds / peer.seconds:.2f}" for ours, peer in pairs)
        yield row("", f"peer `{chosen.peer[0]}`", peers, ratios)


def main(arguments: argparse.Namespace, folder: Path) -> None:
    names = [name for name in JOBS if any(fnmatch(name, each) for each in arguments.jobs)]
    if not names:
        sys.exit(f"No job has such a name. The jobs are {', '.join(JOBS)}.")
    bench = Bench(folder, arguments.seed, arguments.size)
    sizes = [arguments.size, GROWTH * arguments.size]
    print(
        "| Job | Through | 1×: s | CPU s | GB | 10×: s | CPU s | GB | Growth: time | Memory "
        "| Command's time over the peer's, 1× and 10× |"
    )
    print(f"|---|---|{'--:|' * 9}")
    failures = []
    for name in names:
        try:
            for line in rows_of(name, bench, sizes, not arguments.no_python):
                print(line, flush=True)
        except SystemExit as failure:  # the other jobs are still worth their time
            print(f"| {name} | failed |", flush=True)
            failures.append(str(failure))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=["*"], help="names, or patterns as 'train-*'")
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other inputs")
    parser.add_argument("--size", type=float, default=1, help="multiplies both inputs")
    parser.add_argument("--no-python", action="store_true", help="time only the commands")
    parser.add_argument("--keep", type=Path, help="a folder that keeps inputs and models for reuse")
    parsed = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(parsed, (parsed.keep or Path(scratch)).resolve())
