"""Suites that write any object and claim any field, as the examples do."""

import re

import pytest

from gpu_conformance.paths import bundled
from support_runs import run

EXAMPLES = bundled("examples")
DEFECTS = ("configuration-read-once", "adopts-runtime-class", "helpers-without-resources")
SUITE = """
from kubernetes.client import CoreV1Api
from gpu_conformance.suite import Requirement, claims, requirements, topology

OWN = Requirement("OWN-1", "own", "MUST", "It holds.", "We say so.")

@requirements(OWN)
@topology("one-h100")
def test_it(cluster, operator, objects, expect):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
    objects.apply(secret | {"stringData": {"password": "correct-horse"}})
    expect.now("OWN-1", claims.object_count("Secret", "login", 1))
    objects.delete("Secret", "login")
    expect.eventually("OWN-1", claims.object_count("Secret", "login", 0))
    operator.install()
    operator.await_ready()
    cluster.gpu_nodes()[0].run_workload()
    objects.add_budget(min_available=1)
    closed = claims.field_is("PodDisruptionBudget", "*", ".status.currentHealthy", 1, "default")
    expect.eventually("OWN-1", closed)
    CoreV1Api(objects.client()).patch_node("h100-1", {"metadata": {"labels": {"row": "r12"}}})
    expect.eventually("OWN-1", claims.field_has("Node", "h100-*", ".metadata.labels.row", "r1"))

@requirements(Requirement("OWN-2", "own", "MUST", "It holds.", "We say so."))
def test_misspelt(expect):
    expect.now("OWN-2", claims.object_count("Configmap", "*", 0))
"""


def own(ran):
    return {id_: verdict for id_, verdict in ran.verdicts.items() if id_.startswith("MY-")}


def test_a_suite_writes_objects_and_uses_a_client_and_no_secret_is_kept(tmp_path):
    (tmp_path / "test_own.py").write_text(SUITE)

    ran = run(tmp_path, "test_own.py")

    assert (ran.verdicts["OWN-1"], ran.verdicts["OWN-2"]) == ("pass", "inconclusive"), ran.output
    assert "no kind Configmap; try ConfigMap" in ran.output
    stored = "".join(each.read_text() for each in ran.folder.rglob("*") if each.is_file())
    assert not re.search("correct-horse|Y29ycmVjdC1ob3Jz", stored)


@pytest.mark.slow
def test_the_examples_pass_on_the_reference_operator(tmp_path):
    ran = run(tmp_path, EXAMPLES)

    assert (ran.status, set(own(ran).values())) == (0, {"pass"}), ran.output


@pytest.mark.slow
def test_each_example_fails_on_its_defect(tmp_path):
    ran = run(tmp_path, EXAMPLES, *(f"--defect={each}" for each in DEFECTS))

    assert own(ran) == dict.fromkeys(("MY-001", "MY-002", "MY-003"), "fail"), ran.output


def test_the_examples_import_only_the_documented_module():
    imports = {
        found
        for each in EXAMPLES.glob("*.py")
        for found in re.findall(r"(?m)^(?:from|import) (\S+)", each.read_text())
    }

    assert imports == {"gpu_conformance.suite"}
