import numpy as np
import pytest
import rasterio.shutil

from rarescene.datasets.images.folders import list_images
from rarescene.datasets.input_kinds import find_rasters, georeferenced_shape
from rarescene.datasets.load import load_dataset
from rarescene.errors import InputError
from rarescene.outputs import new_folder
from rarescene.report.inspection import write_inspection
from rarescene.writers.maps import map_files
from tests.labelled_files import (
    point,
    said,
    write_features,
    write_photos,
    write_raster,
    write_ruler,
)


@pytest.mark.parametrize("as_folder", [True, False])
def test_labels_and_mask_among_the_band_files_are_not_bands(tmp_path, as_folder):
    rows, columns = np.indices((20, 20)).astype(np.uint16)
    write_raster(tmp_path / "B02.tif", rows)
    write_raster(tmp_path / "B03.tif", columns)
    options = {
        "labels": write_raster(tmp_path / "truth.tif", rows // 10 + 1),
        "mask": write_raster(tmp_path / "cloud.tif", columns // 15),
    }
    dataset = load_dataset([tmp_path] if as_folder else sorted(tmp_path.iterdir()), options)
    assert dataset.samples.imagery.band_names == ("B2", "B3")
    assert len(dataset.samples) == 20 * 15
    assert "Left out of the imagery" in said(dataset)


def test_photos_with_polygons_as_labels_are_told_what_to_type(tmp_path):
    write_photos(tmp_path, "a.png", "b.png")
    with pytest.raises(InputError, match="Photos take their labels from a folder per class"):
        load_dataset([tmp_path], {"labels": tmp_path / "labels.gpkg"})


def test_our_outputs_beside_the_data_are_not_data(tmp_path):
    write_photos(tmp_path, "crop/a.png", "wood/b.png")
    with new_folder(tmp_path / "findings", "inspection", overwrite=False) as folder:
        write_inspection(load_dataset([tmp_path], {}), folder)
    for path in map_files(tmp_path / "map.tif"):
        path.touch()
    assert [path.name for path in list_images([tmp_path])] == ["a.png", "b.png"]


def test_polygons_in_place_of_a_raster_are_not_called_damaged(tmp_path):
    plots = write_features(tmp_path / "plots.geojson", [(point(1, 1), "crop")])
    with pytest.raises(InputError, match="go with --labels"):
        load_dataset([plots], {"labels": write_ruler(tmp_path / "scene.tif")})


def test_an_odd_file_in_training_is_compared_with_the_others_and_not_a_model(tmp_path):
    write_photos(tmp_path, "crop/a.png", "wood/b.png")
    write_ruler(tmp_path / "wood" / "c.tif", size=8)
    with pytest.raises(InputError, match="but the usual image has 3 bands"):
        load_dataset([tmp_path], {})


def test_a_folder_of_netcdf_tiles_is_a_raster(tmp_path):
    tiles = [tmp_path / "tiles" / f"{index}.nc" for index in range(2)]
    tiles[0].parent.mkdir()
    for tile in tiles:  # each band becomes a variable
        rasterio.shutil.copy(write_ruler(tmp_path / "ruler.tif", 10), tile, driver="netCDF")
    assert find_rasters([tmp_path / "tiles"], [], "") == (tiles, [])
    assert georeferenced_shape(tiles[0]) == (10, 10)


def test_a_folder_of_label_tiles_inside_the_imagery_is_left_out(tmp_path):
    (tmp_path / "masks").mkdir()
    scene, _ = (write_ruler(tmp_path / name, 10) for name in ("scene.tif", "masks/a.tif"))
    rasters, (notice,) = find_rasters([tmp_path], [tmp_path / "masks"], "")
    assert rasters == [scene] and "a.tif" in notice
