import numpy as np
import pytest
from PIL import Image

from rarescene.datasets.load import load_dataset
from rarescene.datasets.rasters import label_overlay
from rarescene.errors import InputError
from tests.labelled_files import by_pixel, said, shifted, write_raster

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

# Alone, the first tile would be a binary mask, and the second mostly 0.
CODES = np.kron(
    [[0, 255, 0, 0], [0, 255, 0, 1], [1, 2, 2, 2], [1, 1, 2, 3]], np.ones((5, 5))
).astype("uint8")
PLANTED = {(r, c): str(CODES[r, c]) for r, c in np.argwhere(CODES != 255).tolist()}
CORNERS = [(0, 0), (0, 10), (10, 0), (10, 10)]


def cut(pixels, row, column):
    return np.ascontiguousarray(pixels[..., row : row + 10, column : column + 10])


@pytest.fixture
def masks(tmp_path):
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    ruler = np.indices((20, 20)).astype("uint16")
    for row, column in CORNERS:
        path = tmp_path / "images" / f"image_{row}_{column}.tif"
        write_raster(path, cut(ruler, row, column), shifted(row, column))
    return tmp_path / "masks"


def load(masks, labels):
    return load_dataset([masks.parent / "images"], {"labels": labels, "chip_size": 1})


@pytest.mark.parametrize("as_folder", [True, False])
@pytest.mark.parametrize("name", ["{}_{}.tif", "image_{}_{}.png", "Mask-{}-{}.png"])
def test_tiles_are_one_label_raster(masks, monkeypatch, name, as_folder):
    monkeypatch.setattr(label_overlay, "_MOST_OPEN", 2)
    paths = [masks / name.format(*corner) for corner in CORNERS]
    for path, corner in zip(paths, CORNERS, strict=True):
        if path.suffix == ".tif":
            write_raster(path, cut(CODES, *corner), shifted(*corner))
        else:
            Image.fromarray(cut(CODES, *corner)).save(path)
    dataset = load(masks, masks if as_folder else paths)
    assert by_pixel(dataset.samples) == PLANTED
    assert set(paths) <= set(dataset.files)


def test_tiles_of_other_ground_are_left_out_and_named(masks):
    write_raster(masks / "far.tif", CODES, shifted(500, 0))
    with pytest.raises(InputError, match=r"far\.tif"):
        load(masks, masks)
    Image.fromarray(CODES).save(masks / "other.png")
    Image.fromarray(cut(CODES, 10, 0)).save(masks / "image_10_0.png")
    dataset = load(masks, masks)
    assert by_pixel(dataset.samples) == {
        (row, column): code for (row, column), code in PLANTED.items() if row >= 10 > column
    }
    assert "far.tif, other.png" in said(dataset)


def test_a_mask_of_another_size_than_its_image_is_refused(masks):
    Image.fromarray(CODES[:7]).save(masks / "image_0_0.png")
    with pytest.raises(InputError, match=r"20 × 7 pixels and its image .*image_0_0.tif is 10 × 10"):
        load(masks, masks)
