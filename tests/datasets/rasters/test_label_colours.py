import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from rarescene.errors import InputError
from rarescene.palette import class_colours
from tests.labelled_files import by_pixel, load_ground, said, write_raster, write_ruler

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

SIDE = 60
NAMES = ("blue #0000ff", "dark green #008000", "red #ff0000", "yellow #ffff00")
COLOURS = np.array([(0, 0, 255), (0, 128, 0), (255, 0, 0), (255, 255, 0)], "uint8")


def plan(side=SIDE):
    """Three bands of ground, and a disc on them."""
    rows, columns = np.indices((side, side)) / side
    return np.where(np.hypot(rows - 0.5, columns - 0.5) < 0.25, 3, (rows * 3).astype(int))


@pytest.fixture
def load(tmp_path):
    ruler = write_ruler(tmp_path / "ruler.tif", SIDE)

    def load(picture, name="l.png", **options):
        if name.endswith(".tif"):
            write_raster(tmp_path / name, picture.transpose(2, 0, 1), **options)
        else:
            Image.fromarray(picture).save(tmp_path / name, **options)
        return load_ground(ruler, tmp_path / name)

    return load


def agreement(dataset, truth):
    found = by_pixel(dataset.samples)
    return np.mean([name == NAMES[truth[pixel]] for pixel, name in found.items()]), len(found)


def test_each_colour_is_a_class_and_keeps_its_colour(load):
    truth = plan()
    truth[truth == 3], truth[5] = 1, 3  # a line of one pixel is a class too
    dataset = load(COLOURS[truth])
    assert dataset.samples.classes.names == NAMES
    assert agreement(dataset, truth) == (1, SIDE**2)
    assert class_colours(dataset.samples.classes) == list(map(tuple, COLOURS.tolist()))


@pytest.mark.parametrize("mark", ["alpha", "nodata"])
def test_transparent_ground_is_unlabelled(load, mark):
    picture = COLOURS[plan()]
    picture[:10] = 0
    if mark == "alpha":
        dataset = load(np.dstack([picture, picture.any(axis=2) * np.uint8(120)]))
    else:
        dataset = load(picture, "l.tif", nodata=0)
    assert agreement(dataset, plan()) == (1, SIDE * (SIDE - 10))


@pytest.mark.parametrize("blur", ["BOX", "LANCZOS", "JPEG", "JPEG saved as PNG"])
def test_blended_colours_make_no_classes(load, tmp_path, blur):
    if blur.startswith("JPEG"):
        dataset = load(COLOURS[plan()], "l.jpg", quality=85)
        if blur != "JPEG":
            dataset = load(np.asarray(Image.open(tmp_path / "l.jpg")))
    else:
        large = Image.fromarray(COLOURS[plan(2 * SIDE)])
        dataset = load(np.asarray(large.resize((SIDE, SIDE), Image.Resampling[blur])))
    assert [name.split(" #")[0] for name in dataset.samples.classes.names] == [
        name.split(" #")[0] for name in NAMES
    ]
    if blur != "JPEG saved as PNG":
        right, labelled = agreement(dataset, plan())
        assert right > 0.995 and labelled > 0.7 * SIDE**2
    assert "blended colours" in said(dataset)


def test_codes_saved_as_greys_stay_codes(load):
    codes = np.array([0, 1, 2, 255], "uint8")[plan()]
    assert load(np.dstack([codes] * 3)).samples.classes.codes == (0, 1, 2)
    binary = (plan() == 3) * np.uint8(255)
    assert load(binary, "l.jpg").samples.classes.codes == (0, 255)


def test_a_black_background_is_as_ambiguous_as_zero(load):
    picture = COLOURS[plan()]
    picture[:, :40] = 0
    with pytest.raises(InputError, match=r"is black.*--nodata 0"):
        load(picture)


@pytest.mark.parametrize("name", ["l.png", "l.jpg"])
def test_a_photo_is_refused(load, name):
    field = gaussian_filter(np.random.default_rng(0).normal(size=(SIDE, SIDE, 3)), (4, 4, 0))
    photo = (120 + 40 * field / field.std()).clip(0, 255).astype("uint8")
    photo[:, :35] = 0
    with pytest.raises(InputError, match="looks like a photo"):
        load(photo, name)
