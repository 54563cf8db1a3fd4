import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.warp import reproject
from rasterio.warp import transform as reproject_points
from rasterio.windows import Window

from rarescene.errors import InputError
from rarescene.io.aligned_rasters import AlignedRaster
from rarescene.io.source import open_source
from tests.pixel_files import NORTH, UTM, WEST, noise, north_up, said, trained_on, whole, write

DEGREES = "EPSG:4326"
ROWS, COLUMNS = np.mgrid[:150, :200] + 0.5
LOCAL = 'LOCAL_CS["{}",UNIT["metre",1]]'


def bent(columns, rows):
    return WEST + 10 * columns + 0.02 * (rows - 75) ** 2, NORTH - 10 * rows + 30 * np.sin(
        columns / 50
    )


def straight(columns, rows):
    return north_up() @ Affine.rotation(10) @ (columns, rows)


def swath(path, place, nodes, errors=0):
    """A file whose values are its pixels' own x and y, less the origin."""
    ground = np.array(place(COLUMNS, ROWS)) - np.array([WEST, NORTH])[:, None, None]
    stated = np.column_stack(place(*nodes.T)) + errors
    points = map(GroundControlPoint, nodes[:, 1], nodes[:, 0], *stated.T)
    return write(path, ground.astype("float32"), gcps=list(points), transform=None)


def metres_off(path):
    pixels, raster = whole(path)
    rows, columns = np.mgrid[: raster.height, : raster.width] + 0.5
    x, y = raster.transform @ (columns, rows)
    return np.nanmean(np.hypot(pixels[0] + WEST - x, pixels[1] + NORTH - y))


def lattice(side):
    axes = np.meshgrid(np.linspace(0, 200, side), np.linspace(0, 150, side))
    return np.stack(axes, axis=-1).reshape(-1, 2)


def on_imagery(labels, imagery):
    with open_source(imagery, {}) as raster, rasterio.open(labels) as file:
        aligned = AlignedRaster(file, "labels.tif", raster)
        window = Window(0, 0, raster.width, raster.height)
        return aligned.read(window, lambda own: file.read(1, window=own).astype(float)), aligned


SCATTERED = np.random.default_rng(0).uniform(0, (200, 150), (80, 2))


@pytest.mark.parametrize("nodes", [lattice(8), lattice(33), SCATTERED], ids=len)
def test_the_warp_follows_exact_control_points(tmp_path, nodes):
    assert metres_off(swath(tmp_path / "a.tif", bent, nodes)) < 2


@pytest.mark.parametrize("count", [6, 12])
def test_the_warp_evens_out_hand_placed_points(tmp_path, count):
    nodes = np.vstack([SCATTERED[:count], SCATTERED[0] + 1])
    errors = np.random.default_rng(1).normal(0, 15, nodes.shape)
    off = metres_off(swath(tmp_path / "a.tif", straight, nodes, errors))
    assert off < np.hypot(*errors.T).mean()


def test_control_points_on_one_line_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"a\.tif cannot be placed .* one line"):
        whole(swath(tmp_path / "a.tif", straight, np.array([(0, 0), (50, 50), (99, 99)])))


def test_an_older_model_gets_gdals_own_warp(tmp_path):
    path = swath(tmp_path / "a.tif", bent, lattice(6))
    older = {"as_stored": True, "pixel_size": None, "pixel_aspect": None}
    pixels, raster = whole(path, trained_on(path).model_copy(update=older))
    expected = np.full_like(pixels, np.nan)
    with rasterio.open(path) as file:
        places = {"gcps": file.gcps[0], "src_crs": UTM, "dst_transform": raster.transform}
        reproject(file.read(), expected, dst_crs=UTM, dst_nodata=np.nan, resampling=1, **places)
    assert np.nanmean(abs(pixels - expected)) < 0.5


@pytest.mark.parametrize("longitude", [9, 180])
@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
def test_rpcs_place_a_scene_and_its_plain_mask_and_labels(tmp_path, longitude):
    one, east, north, up = np.eye(20)[:4]
    rpcs = RPC(
        height_off=900,
        height_scale=500,
        lat_off=48,
        lat_scale=0.002,
        long_off=longitude,
        long_scale=0.005,
        line_off=19.5,
        line_scale=20,
        samp_off=24.5,
        samp_scale=25,
        line_den_coeff=[*one],
        samp_den_coeff=[*one],
        line_num_coeff=[*north],
        samp_num_coeff=[*(east + up / 5)],  # south is up
    )
    plain = {"crs": None, "transform": None}
    scene = write(tmp_path / "a.tif", noise(), rpcs=rpcs, **plain)
    pixels, raster = whole(scene)
    assert said(raster, "relief is not corrected") and raster.crs == DEGREES
    expected = Affine(0.0002, 0, longitude - 0.005, 0, -0.0001, 48.002)
    assert_allclose(raster.transform[:6], expected[:6], atol=1e-7)
    assert_allclose(pixels, noise()[:, ::-1], atol=0.1)

    flags = write(tmp_path / "flags.tif", noise(1) // 200, **plain)
    assert_array_equal(np.isnan(whole(scene, mask=flags)[0][0]), noise(1)[0, ::-1] // 200)
    assert_array_equal(on_imagery(flags, [scene])[0], noise(1)[0, ::-1] // 200)


def in_degrees(path, pixels, west, size=0.001):
    return write(path, pixels, crs=DEGREES, transform=Affine(size, 0, west, 0, -size, -16.8))


@pytest.mark.parametrize("step", [1, -1])
def test_tiles_a_mask_and_labels_on_both_sides_of_the_antimeridian(tmp_path, step):
    tiles = [in_degrees(tmp_path / "w.tif", noise()[..., :20], 179.98)]
    tiles += [in_degrees(tmp_path / "e.tif", noise()[..., 20:], -180)]
    pixels, raster = whole(tiles[::step])
    assert_array_equal(pixels, noise())
    assert raster.transform.c == pytest.approx(179.98)
    flags = in_degrees(tmp_path / "flags.tif", noise(1) // 200, -180.02)
    assert_array_equal(np.isnan(whole(tiles, mask=flags)[0][0]), noise(1)[0] // 200)
    assert_array_equal(on_imagery(flags, tiles)[0], noise(1)[0] // 200)


@pytest.mark.parametrize("crs", ["EPSG:32760", "EPSG:32701", "EPSG:3857"])
def test_a_projected_raster_and_one_in_degrees_meet_across_the_antimeridian(tmp_path, crs):
    (x,), (y,) = reproject_points(DEGREES, crs, [179.9999999], [-16.82])
    sides = np.broadcast_to(np.repeat(np.uint8([1, 2]), 25), (1, 40, 50))
    projected = write(
        tmp_path / "p.tif", sides, crs=crs, transform=north_up(100, x - 2500, y + 2000)
    )
    degrees = in_degrees(tmp_path / "d.tif", sides, 179.975)
    for labels, imagery in [(projected, degrees), (degrees, projected)]:
        assert_array_equal(on_imagery(labels, [imagery])[0][4:-4, 4:-4], sides[0, 4:-4, 4:-4])


def test_global_labels_are_read_across_their_seam(tmp_path):
    longitudes = np.tile(np.arange(360, dtype="int16"), (1, 5, 1))
    labels = in_degrees(tmp_path / "labels.tif", longitudes, 0, size=1)
    codes, _ = on_imagery(labels, [in_degrees(tmp_path / "a.tif", noise(), -0.02)])
    assert_array_equal(codes[0], [359] * 20 + [0] * 30)


def test_a_grid_far_larger_than_its_files_is_refused(tmp_path):
    near = write(tmp_path / "a.tif", noise())
    far = write(tmp_path / "b.tif", noise(), transform=north_up(west=0, north=0))
    with pytest.raises(InputError, match="mosaic of 50,050 × 500,040 pixels"):
        whole([near, far])
    with pytest.raises(InputError, match="at the model's 10 m"):
        whole(write(far, noise(), transform=north_up(20_000, west=0)), trained_on(near))


def test_each_axis_is_resampled_to_the_models_pixels(tmp_path):
    def ramps(across, down):
        rows, columns = np.mgrid[: 400 // down, : 400 // across] + 0.5
        pixels = np.float32([columns * across, rows * down])
        place = Affine(across, 0, WEST, 0, -down, NORTH)
        return write(tmp_path / f"{across}.tif", pixels, transform=place)

    square, oblong = ramps(10, 10), ramps(5, 20)
    for trained, given in [(square, oblong), (oblong, square)]:
        pixels, raster = whole(given, trained_on(trained))
        assert_allclose(pixels[:, 2:-2, 2:-2], whole(trained)[0][:, 2:-2, 2:-2], atol=0.01)
        assert said(raster, "5 × 20 m")
    older = trained_on(oblong).model_copy(update={"pixel_aspect": None})
    assert_array_equal(whole(oblong, older)[0], whole(oblong)[0])


def test_a_local_system_with_a_real_name_is_taken_for_it(tmp_path):
    named = LOCAL.format("WGS 84 / UTM zone 33N")
    _, raster = whole(write(tmp_path / "local.tif", noise(), crs=named))
    assert raster.crs == UTM and said(raster, "EPSG:32633")
    scene = write(tmp_path / "a.tif", noise())
    flags = write(tmp_path / "flags.tif", noise(1) // 200, crs=named)
    pixels, raster = whole(scene, mask=flags)
    assert_array_equal(np.isnan(pixels[0]), noise(1)[0] // 200)
    assert said(raster, "flags.tif has a local")
    assert_array_equal(on_imagery(flags, [scene])[0], noise(1)[0] // 200)


def test_the_file_on_a_site_grid_is_blamed(tmp_path):
    site = write(tmp_path / "site.tif", noise(1), crs=LOCAL.format("Quarry"))
    scene = write(tmp_path / "a.tif", noise(1))
    for paths, mask in [([site, scene], None), ([scene, site], None), (site, scene), (scene, site)]:
        with pytest.raises(InputError, match=r"site\.tif is in the coordinate system 'Quarry'"):
            whole(paths, mask=mask)


def clear(path, height, width, **place):
    return write(path, np.zeros((1, height, width), "uint8"), **place)


def test_a_mask_of_part_of_the_raster_is_refused_unless_that_part_is_all_that_is_needed(tmp_path):
    scene, mask = write(tmp_path / "a.tif", noise()), clear(tmp_path / "part.tif", 40, 15)
    with pytest.raises(InputError, match=r"part\.tif covers only 30% of the raster"):
        whole(scene, mask=mask)
    western = noise() * (np.arange(50) < 15)
    assert whole(write(tmp_path / "b.tif", western, nodata=0), mask=mask)[0].shape == (3, 40, 50)

    def area(metres):
        outline = shapely.box(WEST, NORTH - 300, WEST + metres, NORTH)
        (tmp_path / "aoi.csv").write_text(f'name,wkt\nfarm,"{outline.wkt}"\n')
        return tmp_path / "aoi.csv"

    assert_array_equal(whole(scene, mask=mask, aoi=area(140))[0], noise())
    with pytest.raises(InputError, match="covers only 50% of the area"):
        whole(scene, mask=mask, aoi=area(300))


def test_a_mask_may_lack_a_rim(tmp_path):
    scene = write(tmp_path / "a.tif", noise(3, 100, 100))
    (west,), (north,) = reproject_points(UTM, DEGREES, [WEST + 10], [NORTH - 10])
    for mask in [
        clear(tmp_path / "b.tif", 96, 96, transform=north_up(10, WEST + 20, NORTH - 20)),
        clear(tmp_path / "c.tif", 16, 16, transform=north_up(60)),
        clear(tmp_path / "d.tif", 88, 125, crs=DEGREES, transform=north_up(1e-4, west, north)),
    ]:
        assert_array_equal(whole(scene, mask=mask)[0], noise(3, 100, 100))
    with pytest.raises(InputError, match="covers only 94%"):
        whole(scene, mask=clear(tmp_path / "e.tif", 94, 100))
