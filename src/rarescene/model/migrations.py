"""Bringing the model.json of an earlier format up to date, before it is validated."""

from collections.abc import Callable

from rarescene.model.manifests import Manifest, checksum_of

FORMAT_VERSION = 3


def _from_format_1(manifest: Manifest) -> Manifest:
    """Format 2 added fields that a model may lack."""
    return {"coverage": None, "examples": None} | manifest


def _from_format_2(manifest: Manifest) -> Manifest:
    """Format 3 has band records, a unit and a checksum, and keeps what it knows of training chips
    in the training record."""
    manifest["bands"] = [{"name": name} for name in manifest["bands"]]
    manifest["as_stored"] = True
    is_pixel = manifest["chip_size"] < 32 and "thresholds" not in manifest["rule"]
    manifest["unit"] = "pixel" if is_pixel else "scene"
    record = {key: manifest.pop(key) for key in ("examples", "fingerprints") if key in manifest}
    manifest["record_id"] = checksum_of(manifest)[:32]
    manifest["record"] = record | {"id": manifest["record_id"], "complete": False}
    return manifest | {"checksum": checksum_of(manifest)}


MIGRATIONS: dict[int, Callable[[Manifest], Manifest]] = {1: _from_format_1, 2: _from_format_2}


def migrate(manifest: Manifest) -> Manifest:
    """The manifest in today's format."""
    if manifest["format_version"] < 3 and "checksum" in manifest:
        raise ValueError("its format_version was changed")
    for version in range(manifest["format_version"], FORMAT_VERSION):
        manifest = MIGRATIONS[version](manifest | {"format_version": version + 1})
    return manifest
