"""DataArrays of class codes, as a notebook draws them."""

import dask.array
import numpy as np
import pytest
import xarray
from rasterio.crs import CRS

from rarescene.classes import Classes
from rarescene.display.maps import array_as_html
from rarescene.displayed import MAP_CLASSES, shown_as_map
from rarescene.palette import as_hex, class_colours
from tests.display.shown import parsed, pictures_of, swatches_of
from tests.report.pages import ODD_NAMES

CLASSES = Classes(names=("forest", "water", ODD_NAMES[0]), codes=(0, 7, 300))
FOREST, WATER, ODD = map(as_hex, class_colours(CLASSES))
NODATA = 65535


def a_map(cells=None, classes=CLASSES, **coords):
    """By default forest, with water in the north-west, the third class in the south-east and a
    gap."""
    if cells is None:
        cells = np.zeros((20, 40), np.uint16)
        cells[:5, :10], cells[15:, 36:], cells[8:12, 18:22] = 7, 300, NODATA
    coords |= {"y": 900 - 10.0 * np.arange(cells.shape[-2]), "x": 10.0 * np.arange(cells.shape[-1])}
    array = xarray.DataArray(cells, coords, list(coords), attrs={"_FillValue": NODATA})
    array.coords["spatial_ref"] = ((), 0, {"crs_wkt": CRS.from_epsg(32617).to_wkt()})
    return shown_as_map(array, classes)


def drawn(array):
    return parsed(array_as_html(array).partition("<details><summary>The DataArray")[0])


def test_a_map_has_its_colours_counts_and_xarrays_own_view():
    page = drawn(a_map())
    (picture,) = pictures_of(page)
    assert picture.shape == (260, 520)
    corners = [picture[0, 0], picture[0, -1], picture[-1, -1], picture[130, 260]]
    assert corners == [WATER, FOREST, ODD, ""]
    assert swatches_of(page) == [FOREST, WATER, ODD]
    assert f"forest 0 714 91.1% water 7 50 6.4% {ODD_NAMES[0]} 300 20 2.6%" in page.text
    assert "xarray.DataArray" in array_as_html(a_map())


@pytest.mark.parametrize(
    "change",
    [
        lambda array: array[::-1, ::-1],
        lambda array: array.T,
        lambda array: array.chunk(7).compute(),
        lambda array: array.expand_dims("band"),
        lambda array: array.rename(x="longitude", y="latitude").T,
    ],
)
def test_a_map_is_drawn_north_up_in_any_layout(change):
    (picture,), (expected,) = (pictures_of(drawn(each)) for each in (change(a_map()), a_map()))
    assert (picture == expected).all()


def test_a_slice_has_its_own_counts():
    assert "water 7 50 50.0%" in drawn(a_map()[:10, :10]).text
    assert "forest 0 0 –" in drawn(a_map()[8:12, 18:22]).text
    assert "water 7 1 100%" in drawn(a_map()[:1, :1]).text


def test_what_is_no_longer_a_map_is_left_to_xarray():
    array = a_map()
    assert type(array) is xarray.DataArray
    for derived in (array + 1, array == 7, array.where(array != NODATA), array.max()):
        assert MAP_CLASSES not in derived.encoding
    halved = array.copy(data=array.values // 2)
    assert all(array_as_html(each) is None for each in (array[0], array[0, 0], array[:0], halved))


def test_a_lazy_map_is_not_computed():
    def refuse(block):
        raise AssertionError("computed")

    lazy = dask.array.zeros((20, 40), dtype=np.uint16).map_blocks(refuse, meta=np.uint16([]))
    html = array_as_html(a_map(lazy))
    assert "has not been computed" in html and WATER in html and "<img" not in html


def test_several_labels_get_a_map_each_in_whatever_order():
    classes = Classes(names=("forest", "water"), codes=(1, 2), several=True)
    cells = np.zeros((2, 20, 40), np.uint16)
    cells[0, :15], cells[1, 10:] = 1, 1
    array = a_map(cells, classes, label=list(classes.names))
    for each in (array, array.sel(label=["water", "forest"])):
        page = drawn(each)
        forest, water = pictures_of(page)
        assert forest[0, 0] == FOREST != forest[-1, 0] and water[-1, 0] == WATER != water[0, 0]
        assert "forest 600 75.0% water 400 50.0%" in page.text
    (water,) = pictures_of(drawn(array.sel(label="water")))
    assert water[-1, 0] == WATER


def test_a_large_map_of_many_classes_stays_small():
    classes = Classes.numbered(f"class {number}" for number in range(200))
    cells = (np.indices((2500, 2000)).sum(axis=0) // 25 % 200 + 1).astype(np.uint16)
    array = a_map(cells, classes)
    page = drawn(array)
    assert {*pictures_of(page)[0].ravel()} <= {*map(as_hex, class_colours(classes))}
    assert "and 150 more" in page.text and len(array_as_html(array)) < 100_000
