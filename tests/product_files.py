"""Tiny Landsat and Sentinel-2 products and STAC items, laid out as their providers do."""

import json
import shutil

import numpy as np

from tests.pixel_files import UTM, north_up, write

LANDSAT = "LC08_L2SP_195026_20230715_20230720_02_T1"
SENTINEL = "S2A_MSIL2A_20230715T101031_N0509_R022_T33UUP_20230715T170000"
SIDE = 36  # pixels of a Landsat band, and of a 10 m band
CLEAR, CLOUD, SHADOW = 21824, 22280, 23888  # QA_PIXEL; the shadow has the "clear" bit too
METRES = {
    **dict.fromkeys(["B02", "B03", "B04", "B08"], 10),
    **dict.fromkeys(["B05", "B06", "B07", "B8A", "B11", "B12"], 20),
    **dict.fromkeys(["B01", "B09", "B10"], 60),
}
ORDER = ["B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12"]


def counts(band, side=SIDE):
    """Reflectance × 10,000 that differs by band and pixel. The visible bands are dark."""
    base = 200 + 100 * ORDER.index(band) + 1500 * (ORDER.index(band) > 4)
    return (base + np.random.default_rng(ORDER.index(band)).integers(0, 90, (side, side))).astype(
        "uint16"
    )


def reflectance(band):
    """A Sentinel-2 band on the 10 m grid."""
    times = METRES[band] // 10
    return counts(band, SIDE // times).repeat(times, 0).repeat(times, 1) / 10_000


def landsat_numbers(number):
    return (8000 + 1000 * number + np.arange(SIDE**2).reshape(SIDE, SIDE) % 97).astype("uint16")


def landsat(folder, name=LANDSAT, mtl="txt", numbers=range(1, 8), west=500_000, crs=UTM, added=0):
    """Rows 0 and 1 are cloud, row 2 is shadow, and the last column is fill."""
    folder.mkdir(parents=True, exist_ok=True)
    grid = {"transform": north_up(30, west), "crs": crs}
    level_2 = "_L2" in name
    thermal = 10 if name[3] in "89" else 6
    layers = {f"{'SR_' * level_2}B{number}": landsat_numbers(number) + added for number in numbers}
    layers[f"{'ST_' * level_2}B{thermal}"] = np.full((SIDE, SIDE), 44000, "uint16")
    for layer, values in layers.items():
        values[:, -1] = 0
        write(folder / f"{name}_{layer}.TIF", values[None], nodata=0, **grid)
    flags = np.full((1, SIDE, SIDE), CLEAR, "uint16")
    flags[:, :2], flags[:, 2], flags[..., -1] = CLOUD, SHADOW, 1
    write(folder / f"{name}_QA_PIXEL.TIF", flags, **grid)
    write(folder / f"{name}_QA_RADSAT.TIF", flags * 0, **grid)

    def rescaling(quantity, scale, offset):
        parts = {"MULT": scale, "ADD": offset}.items()
        return {f"{quantity}_{part}_BAND_{n}": str(x) for n in range(1, 12) for part, x in parts}

    groups = {"IMAGE_ATTRIBUTES": {"SUN_ELEVATION": "30.0"}}
    if level_2:
        groups["LEVEL2_SURFACE_REFLECTANCE_PARAMETERS"] = rescaling("REFLECTANCE", 2.75e-05, -0.2)
    level_1 = rescaling("REFLECTANCE", 2e-05, -0.1) | rescaling("RADIANCE", 0.0003, 0.1)
    groups["LEVEL1_RADIOMETRIC_RESCALING"] = level_1
    if mtl:
        (folder / f"{name}_MTL.{mtl}").write_text(_mtl(groups, mtl))
    return folder


def _mtl(groups, form):
    tree = {"LANDSAT_METADATA_FILE": groups}

    def text(node, group, value):
        return "".join(
            group.format(key, text(own, group, value))
            if isinstance(own, dict)
            else value.format(key, own)
            for key, own in node.items()
        )

    return {
        "json": json.dumps(tree),
        "xml": text(tree, "<{0}>{1}</{0}>", "<{0}>{1}</{0}>"),
        "txt": text(tree, "GROUP = {0}\n{1}END_GROUP = {0}\n", "  {} = {}\n"),
    }[form]


def layer(path, values, metres, west=500_000, crs=UTM):
    path.parent.mkdir(parents=True, exist_ok=True)
    lossless = {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}
    profile = lossless if path.suffix == ".jp2" else {}
    pixels = values.reshape(-1, *values.shape[-2:])
    return write(path, pixels, transform=north_up(metres, west), crs=crs, **profile)


def scene_classes():
    """An SCL whose first two rows, which are four at 10 m, are cloud and shadow. Snow follows."""
    classes = np.full((SIDE // 2, SIDE // 2), 4, "uint8")
    classes[0], classes[1], classes[2] = 9, 3, 11
    return classes


def band_folder(
    folder, name="{}.tif", added=0, bands=("B02", "B04", "B08", "B11"), scl=True, **place
):
    """Sentinel-2's bands in one folder, without metadata."""
    for band in bands:
        values = counts(band, SIDE * 10 // METRES[band]) + added
        layer(folder / name.format(band), values, METRES[band], **place)
    if scl:
        layer(folder / name.format("SCL"), scene_classes(), 20, **place)
    return folder


def safe(folder, name=SENTINEL, bands=("B02", "B04", "B08", "B11"), suffix=".jp2", **place):
    """A SAFE, whose level and baseline follow from its name."""
    _, level, start, baseline, _, tile, _ = name.split("_")
    root, has_offset, is_2a = folder / f"{name}.SAFE", baseline >= "N0400", level == "MSIL2A"
    images = root / "GRANULE" / f"{level[3:]}_{tile}_A042_{start}" / "IMG_DATA"

    def path(band, metres):
        stem = f"R{metres}m/{tile}_{start}_{band}_{metres}m" if is_2a else f"{tile}_{start}_{band}"
        return images / (stem + suffix)

    for band in bands:
        values = counts(band, SIDE * 10 // METRES[band]) + 1000 * has_offset
        layer(path(band, METRES[band]), values, METRES[band], **place)
    layer(path("TCI", 10), np.full((3, SIDE, SIDE), 90, "uint8"), 10, **place)
    if is_2a:
        layer(path("B02", 20), np.full((SIDE // 2,) * 2, 7777, "uint16"), 20, **place)
        layer(path("SCL", 20), scene_classes(), 20, **place)
        layer(path("SCL", 60), np.full((SIDE // 6,) * 2, 4, "uint8"), 60, **place)
    kind, prefix = ("BOA", "BOA_") if is_2a else ("RADIO", "")
    offsets = [f'<{kind}_ADD_OFFSET band_id="{n}">-1000</{kind}_ADD_OFFSET>' for n in range(13)]
    (root / f"MTD_{level}.xml").write_text(
        '<n1:Product xmlns:n1="https://example.org/psd">'
        f"<PRODUCT_START_TIME>{start[:4]}-{start[4:6]}-{start[6:8]}T10:10:31Z</PRODUCT_START_TIME>"
        f"<PRODUCT_URI>{name}.SAFE</PRODUCT_URI>"
        f"<PROCESSING_BASELINE>{baseline[1:3]}.{baseline[3:]}</PROCESSING_BASELINE>"
        f"<{prefix}QUANTIFICATION_VALUE>10000</{prefix}QUANTIFICATION_VALUE>"
        f"{''.join(offsets) * has_offset}</n1:Product>"
    )
    (root / "manifest.safe").write_text("<manifest/>")
    return root


def packed(folder, kind, inside=False):
    """An archive beside a folder, with the folder in it or only what is `inside` it."""
    roots = (folder, ".") if inside else (folder.parent, folder.name)
    return folder.parent / shutil.make_archive(str(folder.parent / "packed"), kind, *roots)


def item(identifier, assets, **properties):
    return {
        "type": "Feature",
        "stac_version": "1.0.0",
        "id": identifier,
        "properties": {"datetime": "2023-07-15T10:10:31Z", **properties},
        "assets": {
            key: {"type": "image/tiff; application=geotiff", **a} for key, a in assets.items()
        },
    }


def sentinel_item(identifier, base="", offset=None, **properties):
    """An item for the files of `band_folder`. With an `offset`, it declares that and the scale."""
    tags = {} if offset is None else {"raster:bands": [{"scale": 1e-4, "offset": offset}]}
    keys = {"nir": "B08", "blue": "B02", "red": "B04", "swir16": "B11"}
    assets = {key: {"href": f"{base}{band}.tif", **tags} for key, band in keys.items()}
    assets["scl"] = {"href": f"{base}SCL.tif", "roles": ["data", "reflectance"]}
    assets["aot"] = {"href": f"{base}AOT.tif", "roles": ["data", "reflectance"]}
    assets["visual"] = {"href": f"{base}TCI.tif", "roles": ["visual"]}
    return item(identifier, assets, platform="sentinel-2a", **properties)


def saved(path, content):
    path.write_text(json.dumps(content))
    return path
