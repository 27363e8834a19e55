import bz2
import hashlib
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpu_conformance.errors import InputError
from gpu_conformance.tools import available, cached, download, pins, program
from gpu_conformance.tools.commands import CommandFailed, local_env, run
from support_artifacts import QuietHandler, entry, serving, tar

SCRIPT = b"#!/bin/sh\necho pinned\n"
PACKAGE = bz2.compress(tar(entry("bin/helm", SCRIPT, mode=0o755)))


class Mirror:
    """What the channel answers: `body`, announced as `length` bytes, once `open` is set."""

    def __init__(self):
        self.body, self.length, self.requests = PACKAGE, len(PACKAGE), 0
        self.open = threading.Event()
        self.open.set()


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    state = Mirror()

    class Handler(QuietHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(200)
            self.send_header("Content-Length", str(state.length))
            self.end_headers()
            state.open.wait()
            self.wfile.write(state.body)

    sha256 = hashlib.sha256(PACKAGE).hexdigest()
    package = pins.Package(pins.host_subdir(), "helm-1-0.tar.bz2", sha256, len(PACKAGE))
    monkeypatch.setattr(pins, "PINS", [pins.Pin(("helm",), (package,))])
    monkeypatch.setenv("GPU_CONFORMANCE_CACHE", str(tmp_path / "a cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.delenv("GPU_CONFORMANCE_BIN", raising=False)
    with serving(tmp_path, Handler) as host:
        monkeypatch.setenv("GPU_CONFORMANCE_CHANNEL", f"http://me:made-up@{host}")
        yield state
        state.open.set()


def test_first_runs_at_once_share_one_download(mirror, capsys):
    assert (available("helm"), cached("helm"), mirror.requests) == (True, False, 0)
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(program, ["helm"] * 4))
    assert (run([path]), cached("helm"), mirror.requests) == ("pinned\n", True, 1)
    assert capsys.readouterr().err.count("Downloading helm-1-0") == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: path.unlink(),
        lambda path: path.write_bytes(SCRIPT[:5]),
        lambda path: path.write_bytes(SCRIPT.upper()),
        lambda path: path.chmod(0o644),
        lambda path: (path.parent.parent / "manifest.json").write_text('{"bin'),
        lambda path: path.parent.parent.rename(f"{path.parent.parent}.partial"),
    ],
    ids=["missing", "cut short", "overwritten", "not executable", "manifest", "half-written"],
)
def test_a_damaged_cache_is_noticed_and_filled_again(mirror, damage):
    damage(program("helm"))
    assert not cached("helm")
    assert run([program("helm")]) == "pinned\n"


def test_a_copied_cache_is_used_without_being_written(mirror, tmp_path):
    path = program("helm")
    os.utime(path)
    for lock in tmp_path.rglob("*.lock"):
        lock.unlink()
    before = {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")}
    assert (program("helm"), mirror.requests) == (path, 1)
    assert {each: each.stat().st_mtime_ns for each in tmp_path.rglob("*")} == before


@pytest.mark.parametrize(
    ("body", "reason"), [(PACKAGE[:20], "Cannot download"), (PACKAGE[::-1], "but the pin is")]
)
def test_a_bad_download_is_explained_and_not_kept(mirror, tmp_path, body, reason):
    mirror.body = body
    with pytest.raises(InputError, match=reason) as caught:
        program("helm")
    assert "made-up" not in str(caught.value)
    assert not list(tmp_path.glob("a cache/tools/*/"))


def test_a_stalled_download_ends(mirror, monkeypatch):
    monkeypatch.setattr(download, "STALL_SECONDS", 0.2)
    mirror.body = b""
    mirror.open.clear()
    with pytest.raises(InputError, match=r"no data for 0\.2 s.*GPU_CONFORMANCE_CHANNEL"):
        program("helm")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_is_named(mirror, monkeypatch):
    real = download.download

    def onto_a_full_disk(package, destination):
        destination.symlink_to("/dev/full")
        real(package, destination)

    monkeypatch.setattr(download, "download", onto_a_full_disk)
    with pytest.raises(InputError, match=r"No space left on device\. Free some disk space"):
        program("helm")


def test_the_users_folder_wins_and_path_serves_only_without_a_pin(mirror, tmp_path, monkeypatch):
    for name in ("helm", "etcd"):
        (tmp_path / name).write_bytes(SCRIPT)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert program("etcd") == tmp_path / "etcd"
    assert not cached("helm")
    assert not available("kind")
    with pytest.raises(InputError, match=r"kind has no pinned build .* not on PATH"):
        program("kind")
    monkeypatch.setenv("GPU_CONFORMANCE_BIN", str(tmp_path))
    assert (program("helm"), mirror.requests) == (tmp_path / "helm", 0)


def test_the_control_plane_follows_the_kubernetes_version(monkeypatch):
    monkeypatch.setattr(pins, "host_subdir", lambda: "linux-64")
    chosen = [pins.pin_for("kube-scheduler", v).kubernetes for v in (None, "v1.34.3", "1.30")]
    assert chosen == ["1.34.3", "1.34.3", "1.30.3"]
    for version in ("1.3", "1.34.0"):
        with pytest.raises(InputError, match=r"not pinned.*1\.34 \(1\.34\.3\)"):
            pins.pin_for("kube-scheduler", version)


def test_a_command_gives_its_output_or_its_complaint():
    assert run(["cat"], input="text") == "text"
    with pytest.raises(CommandFailed, match="sh exited with status 3: why") as failed:
        run(["sh", "-c", "echo out; echo why >&2; exit 3"])
    assert (failed.value.output, failed.value.timed_out) == ("why", False)
    with pytest.raises(CommandFailed, match="sleep did not end") as late:
        run(["sleep", "60"], timeout=0.05)
    assert late.value.timed_out


def test_the_local_environment_points_at_no_other_cluster(monkeypatch):
    mine = {"KUBECONFIG": "a", "HELM_NAMESPACE": "b", "HOME": "c", "no_proxy": "corp,localhost"}
    monkeypatch.setattr(os, "environ", mine)
    direct = "corp,localhost,127.0.0.1,::1"
    expected = {"HOME": "c", "KUBECONFIG": "ours", "NO_PROXY": direct, "no_proxy": direct}
    assert local_env(KUBECONFIG="ours") == expected
