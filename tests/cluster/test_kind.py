"""Runs on kind. KIND_NODE_IMAGE and PYTHON_BASE_IMAGE name local images in place of the public."""

import json
import os
import subprocess
import sys
import time

import pytest
import yaml

from gpu_conformance.cluster.kind import prerequisites, records
from gpu_conformance.paths import bundled
from gpu_conformance.target import docker_images
from gpu_conformance.tools.docker import docker, engine_id, ensure_image
from support_runs import COMMAND, run

pytestmark = pytest.mark.slow

BASE_IMAGE = os.environ.get("PYTHON_BASE_IMAGE", "python:3.11-slim")
NODE_IMAGE = os.environ.get("KIND_NODE_IMAGE") or prerequisites.node_image(None)
KIND = ("--backend=kind", f"--kind-image={NODE_IMAGE}", f"--base-image={BASE_IMAGE}")
CLUSTER_LABEL = "io.x-k8s.kind.cluster"


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    """The folder of this test's clusters."""
    if lacks := prerequisites.lacks():
        pytest.skip(lacks[0].what)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    yield tmp_path / "state/gpu-conformance/kind"
    for folder in tmp_path.glob("state/gpu-conformance/kind/*"):
        records.Record(folder.name).remove()


def clusters():
    return set(docker("ps", "--all", f'--format={{{{.Label "{CLUSTER_LABEL}"}}}}').split())


def entries(ran):
    for history in sorted((ran.folder / "evidence").rglob("*.jsonl")):
        yield from map(json.loads, history.read_text().splitlines()[1:])


def runtimes(ran):
    """What ran each container, by its name."""
    found = {}
    for entry in entries(ran):
        pod = entry["data"].get("object", {})
        for status in pod.get("status", {}).get("containerStatuses", ()):
            if "containerID" in status and pod["metadata"]["namespace"] != "kube-system":
                found.setdefault(status["name"], set()).add(status["containerID"].split(":")[0])
    return found


def cluster_note(ran):
    notes = (entry["data"] for entry in entries(ran))
    return next(note["value"] for note in notes if note.get("name") == "cluster")


def test_real_containers_obey_holds_reboot_and_show_their_defects(tmp_path, state):
    kubeconfig = tmp_path / "users-kubeconfig"
    kubeconfig.write_text("# mine\n")
    before = clusters(), docker("image", "ls", "--format={{.Repository}}", "gpu-conformance*/*")
    chosen = (f"--requirement={id_}" for id_ in ("MIG-004", "SCHED-002", "UPG-004"))
    defects = ("--defect=product-label-lost", "--defect=readiness-flap")

    ran = run(tmp_path, *KIND, *chosen, *defects, env=os.environ | {"KUBECONFIG": str(kubeconfig)})

    assert ran.having("fail") == {"MIG-003", "MIG-004", "UPG-002", "UPG-004"}, ran.output
    assert ran.having("pass") == ran.verdicts.keys() - ran.having("fail"), ran.output
    assert {"MIG-005", "SCHED-002", "SCHED-003", "UPG-009"} <= ran.having("pass")
    assert {"gpu-operator", "nvidia-mig-manager", "workload"} <= runtimes(ran).keys()
    assert set().union(*runtimes(ran).values()) == {"containerd"}
    assert kubeconfig.read_text() == "# mine\n"
    assert {each.name for each in tmp_path.iterdir()} == {"report", "state", kubeconfig.name}
    assert not list(state.iterdir())
    after = clusters(), docker("image", "ls", "--format={{.Repository}}", "gpu-conformance*/*")
    assert after == before


@pytest.fixture
def foreign_image():
    """The reference operator, as an image that the harness is only handed."""
    ensure_image(BASE_IMAGE, "PYTHON_BASE_IMAGE")
    record = records.Record.new(engine_id())
    # It yields, because the record is locked only while something refers to it.
    yield docker_images.build(bundled("operator", "Dockerfile"), BASE_IMAGE, [], record)[0]
    record.remove()


def test_a_foreign_operator_is_a_real_pod_and_each_xdist_worker_has_a_cluster(
    tmp_path, foreign_image
):
    docker("save", f"--output={tmp_path / 'image.tar'}", foreign_image)
    before = clusters()
    chosen = ("--requirement=STALE-001", "--requirement=TMPL-006")

    ran = run(tmp_path, *KIND, *chosen, "--operator-image=image.tar", "-n2", "--keep-cluster")

    # These scenarios run no workload, so the rule about evictions has nothing to examine.
    assert ran.verdicts == dict.fromkeys(ran.verdicts, "pass") | {"DISR-001": "skip"}, ran.output
    assert ran.status == 0
    assert runtimes(ran)["gpu-operator"] == {"containerd"}
    assert runtimes(ran)["nvidia-driver-ctr"] == {"coroutine"}
    assert "gpu-conformance/system" in (ran.folder / "report.html").read_text()
    kept = clusters() - before
    assert len(kept) == 2
    assert cluster_note(ran)["kind cluster"] in kept
    assert all(f"kind delete cluster --name {name}" in ran.output for name in kept)
    assert records.leftovers() == []


def test_an_operator_that_lands_on_a_simulated_node_is_inconclusive(tmp_path, foreign_image):
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    target |= {
        "chart": str(bundled("operator", "chart")),
        "python_path": [str(bundled("operator"))],
        "kind": {"pin": ["unread"]},
    }
    del target["defects"], target["older"]
    (tmp_path / "unpinned.yaml").write_text(json.dumps(target))
    options = ("--target=unpinned.yaml", f"--operator-image={foreign_image}")

    ran = run(tmp_path, *KIND, *options, "--requirement=STALE-003")

    assert (ran.status, ran.verdicts["STALE-003"]) == (7, "inconclusive"), ran.output
    assert "landed on the simulated node" in ran.results["STALE-003"]["message"]


def test_only_the_clusters_of_our_dead_runs_are_removed(state):
    """To kind, a cluster is the containers that bear its label."""
    ensure_image(BASE_IMAGE, "PYTHON_BASE_IMAGE")
    program = f"import os, {records.__name__} as m; r = m.Record.new(m.engine_id()); print(r.name)"
    dead = subprocess.run(
        [sys.executable, "-uc", f"{program}; os._exit(9)"], capture_output=True, text=True
    )
    alive, strangers = records.Record.new(engine_id()), f"gpu-conformance-{os.urandom(4).hex()}"
    names = (dead.stdout.strip(), alive.name, strangers)
    for name in names:
        docker("create", f"--name={name}", f"--label={CLUSTER_LABEL}={name}", BASE_IMAGE)
    try:
        removed, left = records.remove_leftovers(), clusters() & {*names}
    finally:
        docker("rm", strangers)

    assert (removed, left) == ([names[0]], {alive.name, strangers})
    assert [each.name for each in state.iterdir()] == [alive.name]


def test_a_run_that_is_ended_while_kind_is_at_work_leaves_no_cluster(tmp_path, state):
    before = clusters()
    argv = [*COMMAND, "run", *KIND, "--requirement=STALE-003"]
    with subprocess.Popen(argv, cwd=tmp_path) as process:
        while clusters() == before and process.poll() is None:
            time.sleep(0.5)
        process.terminate()

    assert process.returncode == pytest.ExitCode.INTERRUPTED
    assert clusters() == before
    assert not list(state.iterdir())


def test_an_absent_image_is_named_with_the_option_that_replaces_it(tmp_path):
    ran = run(tmp_path, *KIND, "--base-image=Not A Name")

    assert ran.status == pytest.ExitCode.USAGE_ERROR
    assert "Docker has no image Not A Name" in ran.output
    assert "--base-image" in ran.output


def test_a_mount_is_laid_over_a_foreign_image_and_its_settings_stay(tmp_path, foreign_image):
    (tmp_path / "own.txt").write_text("mine")
    record = records.Record.new(engine_id())

    [image] = docker_images.adopt(foreign_image, {'/app/a "$b" c': tmp_path / "own.txt"}, record)

    settings = "--format={{.Config.User}} {{.Config.Entrypoint}}"
    assert docker("inspect", settings, image) == docker("inspect", settings, foreign_image)
    assert docker("run", "--rm", "--entrypoint=cat", image, '/app/a "$b" c') == "mine"
    assert records.leftovers() == []
