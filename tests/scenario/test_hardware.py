"""The `hardware` suite, with the real probe and pynvml on the stand-in library."""

import os
from dataclasses import replace

import pytest

from gpu_conformance.kube.kinds import NODE, POD
from gpu_conformance.kube.objects import is_ready
from gpu_conformance.node.probe import RUN_NAMESPACE
from support_nvml import stand_in
from support_runs import PASSING_INVARIANTS, run
from support_site import ADMIN, machines, reference, site

ALL = {"HW-001", "HW-002", "HW-003", "HW-004"}


def test_a_workstations_gpus_are_one_real_node(tmp_path):
    with stand_in("h100 2 7 none") as env:
        ran = run(tmp_path, "--suite=hardware", env=os.environ | env)

    assert (ran.status, ran.having("pass")) == (0, {*ALL, *PASSING_INVARIANTS}), ran.output
    assert [id_ for id_, result in ran.results.items() if result["modelled"]] == ["HW-004"]
    assert "real: workstation" in (ran.folder / "report.html").read_text()
    assert (
        "H100-80GB-HBM3-MIG-1g.10gb"
        in next(ran.folder.glob("evidence/hardware*.jsonl")).read_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "cause"), [("init", "not loaded"), ("lost", "is lost")])
def test_real_with_no_usable_gpu_is_an_error(tmp_path, fault, cause):
    with stand_in(f"t4 1 off {fault}") as env:
        ran = run(tmp_path, "--gpus=real", env=os.environ | env)
    assert (ran.status, cause in ran.output) == (4, True), ran.output


@pytest.fixture
def two_t4s(monkeypatch):
    with stand_in("t4 2 off none") as env:
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("two_t4s")
def test_probes_catch_a_label_that_lies_and_spare_a_full_node(tmp_path):
    nodes = machines("three-gpus", real=True, gpu_count=2)
    nodes[2] = replace(nodes[2], real=False)
    arguments = ("--allow-probes", "--suite=hardware")
    with site(tmp_path, nodes) as cluster:
        container = {"name": "main", "image": "any", "resources": {"limits": {"nvidia.com/gpu": 2}}}
        spec = {"nodeName": "t4-2", "containers": [container]}
        cluster.do(cluster.api.create(POD, reference("training", "default") | {"spec": spec}))
        cluster.until(lambda: all(map(is_ready, cluster.all(POD, "default"))))
        before = cluster.snapshot()
        honest = cluster.run(*arguments, account=ADMIN)
        passed, page = honest.having("pass"), (honest.folder / "report.html").read_text()
        writes, after = cluster.writes(ADMIN), cluster.snapshot()

        lie = {"nvidia.com/cuda.driver-version.full": "570.1"}
        cluster.patch(NODE, "t4-1", {"metadata": {"labels": lie}})
        lying = cluster.run(cluster.impatient(), *arguments, account=ADMIN)

    assert (honest.status, passed) == (0, ALL), honest.output
    assert "real: t4-1, t4-2; fake: t4-3" in page
    assert "t4-2: it has no free GPU" in page
    assert all(RUN_NAMESPACE in (namespace, name) for _, _, namespace, name in writes)
    assert [write[:2] for write in writes].count(("create", "pods")) == 2
    assert after == before
    assert (lying.status, lying.having("fail")) == (1, {"HW-002"}), lying.output
    assert "is 570.1, but by its GPUs it is 580.95.05" in lying.results["HW-002"]["message"]
