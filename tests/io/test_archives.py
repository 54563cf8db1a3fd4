"""Unpacking archives: what comes out, what is refused, and that nothing stays behind."""

import io
import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from rarescene.errors import InputError
from rarescene.io.archives import unpacking
from rarescene.io.archives.paths import on_disk, removing_copies, stored_in, user_path
from tests.files import contents

NOISE = np.random.default_rng(0).bytes(3000)
FILES = {"forêt/a.jpg": NOISE, "water/b.jpg": NOISE[::-1]}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    monkeypatch.chdir(tmp_path)
    with removing_copies():
        yield tmp_path / "scratch"
    assert not any((tmp_path / "scratch").iterdir())


def pack(name, files=FILES, links=None):
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        return Path(name)
    compression = {"tar": "", "tgz": "gz"}.get(ending := name.rpartition(".")[2], ending)
    with tarfile.open(name, f"w:{compression}") as archive:
        for member, content in files.items():
            info = tarfile.TarInfo(member)
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
        for member, target in (links or {}).items():
            info = tarfile.TarInfo(member)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
    return Path(name)


@pytest.mark.parametrize("ending", ["zip", "ZIP", "tar", "tgz", "tar.gz", "tar.bz2", "tar.xz"])
def test_paths_lead_into_an_archive_and_back(ending):
    archive = pack(f"photos.{ending}")
    assert contents(on_disk(archive)) == FILES
    copy = on_disk(archive / "water/b.jpg")
    assert copy.read_bytes() == FILES["water/b.jpg"]
    assert (user_path(copy), stored_in(copy)) == (archive / "water/b.jpg", archive)


def test_a_folder_named_like_an_archive_stays_a_folder():
    Path("photos.zip").mkdir()
    assert on_disk(Path("photos.zip/a.jpg")) == Path("photos.zip/a.jpg")


def test_names_as_windows_macos_and_tar_write_them():
    assert contents(on_disk(pack("a.zip", {"water\\a.jpg": b"1"}))) == {"water/a.jpg": b"1"}
    assert contents(on_disk(pack("a.tar", {"./a": b"1", "/b": b"2"}))) == {"a": b"1", "b": b"2"}
    unmarked = pack("b.zip", {"forXXt/a.jpg": b"1"})
    plain = unmarked.read_bytes()
    unmarked.write_bytes(plain.replace(b"XX", "ê".encode()))
    assert contents(on_disk(unmarked)) == {"forêt/a.jpg": b"1"}
    Path("c.zip").write_bytes(plain.replace(b"XX", "êê".encode("cp850")))
    with pytest.raises(InputError, match=r"names in c\.zip are not UTF-8"):
        on_disk(Path("c.zip"))


@pytest.mark.parametrize("archive", ["a.zip", "a.tar"])
@pytest.mark.parametrize("name", ["../../../b.jpg", "a/../../b.jpg", "..\\b.jpg", "C:/b.jpg"])
def test_no_member_lands_outside(archive, name, tmp_path):
    with pytest.raises(InputError, match="outside its folder"):
        on_disk(pack(archive, {"a.jpg": b"1", name: b"2"}))
    assert not list(tmp_path.rglob("*.jpg"))


def test_links_are_followed_only_within_the_archive(tmp_path):
    found = contents(on_disk(pack("a.tar", links={"water/c.jpg": "../forêt/a.jpg"})))
    assert found == FILES | {"water/c.jpg": NOISE}
    (tmp_path / "own.jpg").write_bytes(b"1")
    with pytest.raises(InputError, match=r"b\.tar/c\.jpg is a link to"):
        on_disk(pack("b.tar", links={"c.jpg": str(tmp_path / "own.jpg")}))


@pytest.mark.parametrize("archive", ["a.zip", "a.tgz"])
@pytest.mark.parametrize("limit", ["MAX_ARCHIVE_FILES", "MAX_ARCHIVE_BYTES", "disk"])
def test_too_much_is_refused_before_anything_is_written(archive, limit, monkeypatch, scratch):
    if limit == "disk":
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10_000))
    else:
        monkeypatch.setattr(unpacking, limit, 1)
    with pytest.raises(InputError, match="TMPDIR" if limit == "disk" else "past the limit"):
        on_disk(pack(archive))
    assert not list(scratch.rglob("*.jpg"))


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tgz", "a.tar.bz2", "a.tar.xz"])
@pytest.mark.parametrize("share", [0, 0.3, 0.6])
def test_an_archive_that_is_cut_short_is_refused(name, share):
    whole = pack(name).read_bytes().rstrip(b"\0")
    Path(name).write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=f"{name} is damaged or cut short"):
        on_disk(Path(name))


def test_a_tar_that_ends_between_two_files_is_refused():
    archive = pack("a.tar")
    with tarfile.open(archive) as opened:
        second = opened.getmembers()[1].offset
    archive.write_bytes(archive.read_bytes()[:second])
    with pytest.raises(InputError, match="its end is missing"):
        on_disk(archive)


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_a_changed_byte_is_noticed(name):
    content = bytearray(pack(name).read_bytes())
    content[1500] ^= 1
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        on_disk(Path(name))


def test_an_encrypted_zip_is_refused():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.jpg", b"1")
        archive.infolist()[0].flag_bits |= 1
    with pytest.raises(InputError, match=r"a\.zip is encrypted"):
        on_disk(Path("a.zip"))


def test_the_copy_of_a_killed_run_is_removed_and_one_in_use_is_kept(scratch):
    in_use = on_disk(pack("a.zip"))
    (scratch / "rarescene-archive-killed/files").mkdir(parents=True)
    on_disk(pack("b.zip"))
    assert contents(in_use) == FILES and not (scratch / "rarescene-archive-killed").exists()
