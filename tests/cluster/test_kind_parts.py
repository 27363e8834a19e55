"""The parts of the kind backend that need no Docker."""

import os
import subprocess
import sys

import pytest

from gpu_conformance.cluster.kind import logs, prerequisites
from gpu_conformance.cluster.kind.records import Record
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.host_files import FolderFiles
from gpu_conformance.paths import bundled
from gpu_conformance.sim.config import RealNodes
from gpu_conformance.sim.real_node import check_image_is_there
from gpu_conformance.target.docker_images import write_context
from gpu_conformance.tools import KUBERNETES_VERSIONS
from gpu_conformance.tools.docker import full_name
from support_runs import run

REAL = RealNodes(system="plane", workers={"worker": {}}, operator_image="op:1", stand_in_images=[])


@pytest.mark.parametrize(
    ("written", "kept_as"),
    [
        ("python", "docker.io/library/python:latest"),
        ("op:1", "docker.io/library/op:1"),
        ("team/op:1", "docker.io/team/op:1"),
        ("docker.io/op:1", "docker.io/library/op:1"),
        ("localhost/op", "localhost/op:latest"),
        ("example.com:5000/a/b:1-ubuntu24.04", "example.com:5000/a/b:1-ubuntu24.04"),
        ("example.com/op:1@sha256:00", "example.com/op@sha256:00"),
    ],
)
def test_an_image_gets_the_name_that_containerd_looks_for(written, kept_as):
    assert full_name(written) == kept_as


def test_every_version_of_the_embedded_backend_has_a_node_image():
    for version in KUBERNETES_VERSIONS:
        assert prerequisites.node_image(version).startswith(f"kindest/node:v{version}.")


@pytest.mark.parametrize("version", ["1", "1.3", "1.34.99", "newest"])
def test_an_unpinned_version_is_refused_with_the_choices(version):
    with pytest.raises(InputError, match=r"1\.34\.3.*--kind-image"):
        prerequisites.node_image(version)


def test_the_build_context_holds_all_that_the_programs_import(tmp_path):
    write_context(bundled("operator"), tmp_path)
    path = [str(tmp_path / part) for part in ("conformance", "operator", "libraries")]
    modules = [
        "gpu_conformance.node.in_pod",
        "gpu_conformance.node.nvml",
        "pynvml",
        "reference_operator.main",
        *(f"defects.{each.stem}" for each in bundled("operator", "defects").glob("[a-z]*.py")),
    ]
    program = f"import sys; sys.path += {path}; import {', '.join(modules)}"

    done = subprocess.run([sys.executable, "-IS", "-c", program], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")
    assert not [each for each in tmp_path.rglob("*") if each.suffix in (".so", ".dylib")]


def test_a_cluster_is_left_over_only_when_its_run_died_without_keeping_it(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    alive, kept = Record.new("ours"), Record.new("ours")
    kept.keep()
    program = f"import os, {Record.__module__} as m; print(m.Record.new('ours').name); os._exit(9)"
    dead = subprocess.run([sys.executable, "-uc", program], capture_output=True, text=True)

    names = (alive.name, kept.name, dead.stdout.strip())

    assert [Record(name).is_left_over("ours", names) for name in names] == [False, False, True]
    assert [Record(name).is_left_over("ours", ()) for name in names] == [False, True, True]
    assert not any(Record(name).is_left_over("another engine", ()) for name in names)


def test_without_docker_the_run_names_the_remedy_and_starts_nothing(tmp_path):
    (tmp_path / "empty").mkdir()
    env = os.environ | {"PATH": str(tmp_path / "empty"), "XDG_STATE_HOME": str(tmp_path / "state")}

    ran = run(tmp_path, "--backend=kind", env=env)

    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "docker is not on PATH. Install Docker" in ran.output
    assert not (tmp_path / "state").exists()


@pytest.mark.parametrize(
    ("complaint", "remedy"),
    [("Cannot connect to the daemon", "Start Docker"), ("Permission denied", "group `docker`")],
)
def test_a_docker_that_refuses_is_quoted(tmp_path, monkeypatch, complaint, remedy):
    (tmp_path / "docker").write_text(f"#!/bin/sh\necho {complaint} >&2\nexit 1\n")
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    lack = prerequisites.lacks()[0]

    assert complaint in lack.what
    assert remedy in lack.remedy


def unpulled(node, image):
    status = {"image": image, "state": {"waiting": {"reason": "ErrImagePull"}}}
    return {
        "metadata": {"name": "pod", "namespace": "gpu-operator"},
        "spec": {"nodeName": node},
        "status": {"containerStatuses": [status]},
    }


def test_an_image_that_we_did_not_bring_is_our_failure():
    for node, image in (("worker", "driver:2"), ("plane", "op:1")):
        with pytest.raises(HarnessError, match=f"cannot get the image {image} on {node}"):
            check_image_is_there(unpulled(node, image), REAL)
    # A hold may fail a simulated pod so, and a DaemonSet may tolerate its way to the system node.
    check_image_is_there(unpulled("simulated", "driver:2"), REAL)
    check_image_is_there(unpulled("plane", "exporter:1"), REAL)


def test_a_kubelets_log_files_become_timed_lines():
    printed = (
        "==> gpu-operator_driver-x_1f-2e/main/1.log <==\n"
        "cut off in the middle\n"
        "2026-01-01T00:00:01.250000001Z stderr F ==> it broke\n"
    )

    assert list(logs.convert(printed)) == ["1767225601.250 driver-x/main ==> it broke\n"]


def test_containers_share_host_files_of_any_name(tmp_path):
    writer, reader = FolderFiles(tmp_path, Changes()), FolderFiles(tmp_path, Changes())

    writer.update({"../a/b.c": "1", "gone": "2"})
    del writer["gone"]

    assert dict(reader) == {"../a/b.c": "1"}
    assert reader.pop("gone", None) is None
