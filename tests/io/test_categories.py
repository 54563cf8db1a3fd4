from pathlib import Path

import numpy as np
import pytest
import rasterio
from numpy.testing import assert_array_equal

from rarescene.errors import InputError
from tests.pixel_files import WEST, noise, north_up, said, trained_on, whole, write

HEIGHT = noise(1, dtype="float32")
CODES = np.random.default_rng(0).choice(np.array([0, 2, 3], "uint8"), (1, 40, 50))
ROCKS = ("loess", "chalk", "sand", "clay")
COLOURS = {0: (9, 0, 0), 1: (0, 9, 0), 2: (0, 0, 9), 3: (9, 9, 0)}


def with_sidecar(path, xml):
    band = f'<PAMRasterBand band="1">{xml}</PAMRasterBand>'
    Path(f"{path}.aux.xml").write_text(f"<PAMDataset>{band}</PAMDataset>")
    return path


def named(path, names=ROCKS, **profile):
    listed = "".join(f"<Category>{name}</Category>" for name in names)
    return with_sidecar(write(path, CODES, **profile), f"<CategoryNames>{listed}</CategoryNames>")


def coloured(path, colours=COLOURS, **profile):
    with rasterio.open(write(path, CODES, photometric="palette", **profile), "r+") as dataset:
        dataset.write_colormap(1, colours)
    return path


@pytest.fixture
def height(tmp_path):
    return write(tmp_path / "height.tif", HEIGHT)


def test_category_names_make_a_layer_categorical(tmp_path, height):
    files = [named(tmp_path / "geology.tif"), height]
    like = trained_on(files)
    assert [band.categories for band in like.bands] == [
        ((0, "loess"), (2, "sand"), (3, "clay")),
        None,
    ]
    assert like.rgb == (1, 1, 1) and said(whole(files)[1], "not amounts: geology (3 codes)")


@pytest.mark.parametrize(("kind", "expected"), [(2, ((0, None), (2, "7"), (3, None))), (0, None)])
def test_an_attribute_table_does_if_it_has_text(tmp_path, kind, expected):
    fields = "".join(
        f'<FieldDefn index="{at}"><Name>{name}</Name><Type>{own}</Type><Usage>0</Usage></FieldDefn>'
        for at, (name, own) in enumerate([("Value", 0), ("Count", kind)])
    )
    rows = '<Row index="0"><F>2</F><F>7</F></Row>'
    table = f"<GDALRasterAttributeTable>{fields}{rows}</GDALRasterAttributeTable>"
    path = with_sidecar(write(tmp_path / "a.tif", CODES), table)
    assert trained_on(path).bands[0].categories == expected


def test_a_colour_table_is_categories_in_a_stack_and_a_picture_alone(tmp_path, height):
    geology = coloured(tmp_path / "geology.tif")
    like = trained_on([height, geology])
    assert like.bands[1].categories == ((0, None), (2, None), (3, None))
    assert_array_equal(whole([geology, height], like)[0], np.concatenate([HEIGHT, CODES]))
    east = coloured(tmp_path / "east.tif", transform=north_up(west=WEST + 500))
    assert trained_on(geology).band_names == trained_on([geology, east]).band_names
    assert trained_on(geology).band_names == ("red", "green", "blue")
    assert_array_equal(whole(geology, trained_on(geology, categorical=["geology"]))[0], CODES)


def test_a_ramp_of_greys_is_amounts(tmp_path, height):
    grey = coloured(tmp_path / "nir.tif", {value: (value,) * 3 for value in range(256)})
    assert [band.categories for band in trained_on([height, grey]).bands] == [None, None]


def test_a_model_of_an_expanded_colour_table_still_gets_that(tmp_path, height):
    colours = np.array(list(COLOURS.values()), "uint8").T[:, CODES[0]]
    like = trained_on([height, write(tmp_path / "rgb.tif", colours)])
    like = like.model_copy(update={"as_stored": True})
    pixels, _ = whole([height, coloured(tmp_path / "geology.tif")], like)
    assert_array_equal(pixels[1:], colours)


def test_the_model_decides_what_is_categorical(tmp_path, height):
    files = [height, write(tmp_path / "geology.tif", CODES)]
    amounts, codes = trained_on(files), trained_on(files, categorical=[2])
    assert whole(files, codes)[1].bands[1].categories is not None
    named(files[1])
    assert whole(files, amounts)[1].bands[1].categories is None


def test_every_code_is_found_however_rare(tmp_path):
    codes = np.ones((1, 2100, 2100), "int16")
    codes[0, 2099, 2098], codes[0, 5] = 311, -1
    path = write(tmp_path / "a.tif", codes, nodata=-1)
    assert trained_on(path, categorical=[1]).bands[0].categories == ((1, None), (311, None))


def test_tiles_whose_codes_conflict_are_refused(tmp_path):
    east = named(tmp_path / "east.tif", ROCKS[::-1], transform=north_up(west=WEST + 500))
    with pytest.raises(InputError, match="code 0 for 'clay'"):
        whole([named(tmp_path / "west.tif"), east])


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (HEIGHT + 0.5, {"categorical": ["layer"]}, "Codes are whole numbers"),
        (np.arange(2000, dtype="int16").reshape(1, 40, 50), {"categorical": [2]}, "over 1,000"),
        (CODES, {"categorical": ["layr"]}, "Did you mean 'layer'"),
        (CODES, {"categorical": [2], "bands": [1]}, "which --bands leaves out"),
        (CODES, {"categorical": [2], "rgb": [1, 1, 2]}, "--rgb names a band of categories"),
    ],
)
def test_what_cannot_be_categorical(tmp_path, height, values, options, message):
    with pytest.raises(InputError, match=message):
        trained_on([height, write(tmp_path / "layer.tif", values)], **options)
