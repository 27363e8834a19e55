import gzip
import shutil
import stat
import tarfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.target.image_layers import zstd
from gpu_conformance.target.images import Image, resolve_image
from support_artifacts import (
    config,
    digest,
    docker_archive,
    entry,
    files,
    hardlink,
    oci_archive,
    symlink,
    tar,
)

LAYER = tar(entry("app", b"one", mode=0o755))


@pytest.fixture
def resolve(tmp_path, monkeypatch):
    monkeypatch.setenv("GPU_CONFORMANCE_CACHE", str(tmp_path / "cache"))

    def from_bytes(archive):
        (tmp_path / "an image.tar").write_bytes(archive)
        return resolve_image(str(tmp_path / "an image.tar"))

    return from_bytes


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/kept").write_bytes(b"kept")
    yield tmp_path / "outside"
    assert files(tmp_path / "outside") == {"kept": b"kept"}
    assert (tmp_path / "outside/kept").stat().st_nlink == 1


@pytest.mark.parametrize("compress", [bytes, gzip.compress, zstd.compress])
@pytest.mark.parametrize("form", [docker_archive, oci_archive])
def test_every_form_of_archive_gives_the_same_image(resolve, form, compress):
    image = resolve(compress(form(LAYER)))
    settings = ({"A": "b=c"}, ("/app",), ("-v",), "/work")
    assert image == Image(image.reference, image.rootfs, digest(config([LAYER])), *settings)
    assert files(image.rootfs) == {"app": b"one"}


def in_frames(data):
    """As pzstd writes it: several frames, with a skippable one before each."""
    skippable = b"\x50\x2a\x4d\x18\x04\0\0\0size"
    return b"".join(skippable + zstd.compress(part) for part in (data[:700], data[700:]))


@pytest.mark.parametrize("compress", [zstd.compress, in_frames])
def test_zstd_layers_read_like_their_gzip_twins(resolve, compress):
    layers = (LAYER, tar(entry(".wh.app"), entry("lib", b"two")))

    image = resolve(oci_archive(*layers, compression="zstd", compress=compress))
    twin = resolve(oci_archive(*layers))

    assert image.rootfs != twin.rootfs
    assert (image.digest, files(image.rootfs)) == (twin.digest, {"lib": b"two"})


def test_upper_layers_replace_and_hide_only_lower_ones(resolve):
    lower = [entry(name, b"old") for name in ("a", "gone/x", "opq/x", "opq/sub/x", "dir/x", "file")]
    upper = [
        entry("a", b"new"),
        entry(".wh.a"),
        entry(".wh.gone"),
        entry("opq/sub/y", b"new"),
        entry("opq/.wh..wh..opq"),
        entry("dir", b"new"),
        entry("file", type=tarfile.DIRTYPE),
        entry("file/y", b"new"),
    ]
    image = resolve(docker_archive(tar(*lower, hardlink("twin", "a")), tar(*upper)))
    assert files(image.rootfs) == {
        **dict.fromkeys(("a", "opq/sub/y", "dir", "file/y"), b"new"),
        "twin": b"old",
    }


def test_modes_are_safe_and_devices_are_skipped(resolve):
    layer = tar(
        entry("locked", type=tarfile.DIRTYPE, mode=0o555),
        entry("locked/su", mode=0o6777),
        entry("locked/shadow", mode=0),
        entry("locked/null", type=tarfile.CHRTYPE),
        entry("locked/pipe", type=tarfile.FIFOTYPE),
    )
    rootfs = resolve(docker_archive(layer)).rootfs
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in rootfs.rglob("*")}
    assert modes == {"locked": 0o755, "su": 0o755, "shadow": 0o600}


def test_links_and_absolute_names_stay_in_the_image(resolve, outside):
    climb = "../" * 30 + str(outside)
    links = tar(symlink("abs", outside), symlink("rel", climb), symlink("f", outside / "kept"))
    writes = tar(
        *(entry(name, b"new") for name in ("abs/a", "rel/b", f"{outside}/c", "f")),
        entry("abs/.wh.kept"),
        entry("rel/.wh..wh..opq"),
    )
    found = files(resolve(docker_archive(links, writes)).rootfs)
    within = outside.relative_to("/")
    assert {name for name in found if found[name] == b"new"} == {
        "f",
        *(f"{within}/{name}" for name in "abc"),
    }
    assert found["abs"] == str(outside)


def test_entries_that_reach_outside_are_refused(resolve, outside):
    for entries, reason in [
        ([entry("../../../../outside/kept", b"new")], "points outside"),
        ([hardlink("a", outside / "kept")], "hard link to no file"),
        ([symlink("a", outside), hardlink("b", "a/kept")], "hard link to no file"),
        ([entry(".wh...")], "names no entry"),
        ([symlink("a", "a"), entry("a/b")], "loop"),
        ([entry("a"), entry("a/b")], "below a file"),
    ]:
        with pytest.raises(InputError, match=reason):
            resolve(docker_archive(tar(*entries)))


@pytest.mark.parametrize(
    ("archive", "reason"),
    [
        (b"text", "not a tar archive"),
        (gzip.compress(docker_archive(LAYER))[:-20], "damaged"),
        (zstd.compress(docker_archive(LAYER))[:-20], "damaged"),
        (oci_archive(LAYER, compress=lambda data: zstd.compress(data)[:4] + data), "damaged"),
        (docker_archive(LAYER).replace(b"one\0", b"two\0"), "another hash"),
        (LAYER, "docker save"),
        (tar(entry("manifest.json", b"[{}]")), "malformed"),
        (docker_archive(LAYER, architecture="riscv64"), "found: linux/riscv64"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_explained_and_not_cached(resolve, tmp_path, archive, reason):
    with pytest.raises(InputError, match=f"an image.tar: .*{reason}"):
        resolve(archive)
    assert not list(tmp_path.glob("cache/images/*/"))


def test_workers_share_one_copy_and_mend_a_damaged_one(resolve):
    image = resolve(docker_archive(LAYER))
    (image.rootfs / "app").write_bytes(b"")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(resolve_image, [image.reference] * 4)) == [image] * 4
    assert files(image.rootfs) == {"app": b"one"}


def test_a_folder_is_used_in_place_and_known_by_its_content(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/app").write_text("one")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    first = resolve_image(str(tmp_path / "a"))
    assert first.rootfs == tmp_path / "a"
    assert resolve_image(str(tmp_path / "b")).digest == first.digest
    (tmp_path / "b/app").write_text("two")
    assert resolve_image(str(tmp_path / "b")).digest != first.digest


def test_a_mistyped_path_is_not_sent_to_a_registry(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        resolve_image(str(tmp_path / "absent.tar"))
