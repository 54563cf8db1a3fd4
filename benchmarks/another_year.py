"""Train on one year of a cloudy series and map another: whole, in crops, and with changes planted.

Usage: python benchmarks/another_year.py FOLDER [--train 2017] [--map 2016]

FOLDER has YEAR/ with a GeoTIFF per date, YEAR-clouds/ with their masks, parcels.gpkg (field
`label`) and truth.tif, as eo-learn's Slovenia example gives them.
"""

import argparse
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from scipy.ndimage import uniform_filter

import rarescene

Change = Callable[[np.ndarray], np.ndarray]
_CROP = 36  # pixels a side


def write_copy(folder: Path, year: str, out: Path, change: Change, move: Affine) -> None:
    """Copy a year and its masks, with other pixels and in another place."""
    for name in (year, f"{year}-clouds"):
        (out / name).mkdir(parents=True, exist_ok=True)
        for path in sorted((folder / name).glob("*.tif")):
            with rasterio.open(path) as source:
                values = change(source.read(1))
                size = dict(zip(("height", "width"), values.shape, strict=True))
                profile = source.profile | size | {"transform": source.transform @ move}
                with rasterio.open(out / name / path.name, "w", **profile) as target:
                    target.write(values, 1)
                    target.descriptions = source.descriptions


def cases(truth: np.ndarray, common: int, second: int) -> dict[str, tuple[Change, Affine]]:
    """How each case changes a raster, the truth too, and where it then lies."""

    def crop(share: np.ndarray) -> tuple[Change, Affine]:
        half = _CROP // 2
        inner = uniform_filter(share.astype(float), _CROP)[half:-half, half:-half]
        row, column = map(int, np.unravel_index(inner.argmax(), inner.shape))
        window = np.s_[row : row + _CROP, column : column + _CROP]
        return (lambda values: values[window]), Affine.translation(column, row)

    def replaced(share: float) -> Change:
        """The last rows of the commonest class get the series of the second commonest."""
        places, donors = np.flatnonzero(truth == common), np.flatnonzero(truth == second)
        places = places[-int(share * len(places)) :]

        def change(values: np.ndarray) -> np.ndarray:
            changed = values.copy()
            changed.flat[places] = values.flat[np.resize(donors, len(places))]
            return changed

        return change

    same = Affine.identity()
    return {
        "whole": (np.asarray, same),
        "crop of the commonest class": crop(truth == common),
        "crop of the other classes": crop(truth != common),
        "a tenth of the commonest replaced": (replaced(0.1), same),
        "two thirds of it replaced": (replaced(2 / 3), same),
        "other ground in its place": (np.fliplr, same),
        "another region": (np.asarray, Affine.translation(5000, 0)),
    }


def scores(found: np.ndarray, truth: np.ndarray, larger: np.ndarray, changed: np.ndarray) -> str:
    """Overall accuracy, balanced accuracy over the larger classes, and accuracy where changed."""
    right = found == truth
    balanced = np.mean([right[truth == code].mean() for code in larger if code in truth])
    planted = f"{100 * right[changed].mean():5.1f}" if changed.any() else "     "
    return f"{100 * right[truth > 0].mean():5.1f} {100 * balanced:5.1f} {planted}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--train", default="2017")
    parser.add_argument("--map", default="2016")
    parser.add_argument("--keep", type=Path, help="a folder for the model and the maps")
    arguments = parser.parse_args()
    folder, year = arguments.folder, arguments.map
    with rasterio.open(folder / "truth.tif") as source:
        truth = source.read(1)
    codes, counts = np.unique(truth[truth > 0], return_counts=True)
    larger = codes[np.argsort(-counts)][:4]

    with nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as work:
        model = Path(work) / "model"
        if not model.exists():
            mask, labels = folder / f"{arguments.train}-clouds", folder / "parcels.gpkg"
            data = folder / arguments.train
            rarescene.train(data, mask=mask, labels=labels, class_field="label", output=model)
        print(f"{'Overall, balanced, where replaced':36}{'Default':20}{'--no-adapt':20}Mapped")
        for name, (change, move) in cases(truth, *larger[:2]).items():
            case, own = Path(work) / name.replace(" ", "-"), change(truth)
            write_copy(folder, year, case, change, move)
            changed = own != truth if "replaced" in name else np.zeros(own.shape, bool)
            line = f"{name:36}"
            for no_adapt in (False, True):
                path, mask = case / f"map-{no_adapt:d}.tif", case / f"{year}-clouds"
                summary = rarescene.predict(
                    model, case / year, mask=mask, output=path, no_adapt=no_adapt, overwrite=True
                )
                with rasterio.open(path) as source:
                    line += f"{scores(source.read(1), own, larger, changed):20}"
            print(f"{line}{summary.total / own.size:.0%}", flush=True)


if __name__ == "__main__":
    main()
