"""An upgrade starts with the older release's CRDs, and gets the newer only as a user would."""

import json
import shutil

import pytest
import yaml

from gpu_conformance.kube.objects import name_of
from gpu_conformance.paths import bundled
from gpu_conformance.scenario import crd_upgrade
from gpu_conformance.target.prepared import Target, TargetOptions
from support_runs import run

CHART = bundled("operator", "chart")
OWN = ["clusterpolicies.nvidia.com", "nvidiadrivers.nvidia.com"]
CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.example}
spec:
  group: acme.example
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
WIDGET = "{apiVersion: acme.example/v1, kind: Widget, metadata: {name: gear}}"
LATE_WIDGET = WIDGET.replace("gear", "gear, annotations: {helm.sh/hook: post-upgrade}")
HOOK = """
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: crds, annotations: {helm.sh/hook: pre-upgrade, helm.sh/hook-weight: "-1"}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: default, namespace: gpu-operator}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: crds, annotations: {helm.sh/hook: pre-upgrade}}
spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: crds, image: kubectl}]}}}
"""
HOOK_PROGRAM = f"""
from gpu_conformance.kube.kinds import CRD

async def run(container):
    await container.api.create(CRD, {yaml.safe_load(CRD)})
"""
UPGRADE = "operator_is_upgraded and policy"


def release(folder, files, containers=(), **older):
    """A target whose chart is the reference operator's with more files."""
    shutil.copytree(CHART, folder / "chart")
    for name, text in files.items():
        (folder / "chart" / name).write_text(text)
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    target |= {"chart": "chart", "python_path": [str(bundled("operator")), "."]}
    target["older"] |= {"chart": str(CHART), **older}
    target["containers"] += containers
    (folder / "target.yaml").write_text(json.dumps(target))
    return str(folder / "target.yaml")


def test_only_the_crds_that_helm_manages_are_marked_as_the_releases(tmp_path):
    file = release(tmp_path, {"templates/widgets.yaml": CRD})
    target = Target(TargetOptions(file), tmp_path / "scratch")

    marked = [name_of(crd) for crd in target.crds() if "labels" in crd["metadata"]]

    assert marked == ["widgets.acme.example"]
    assert sorted(map(name_of, target.older.crds)) == OWN


@pytest.mark.parametrize(
    ("older", "settings", "applied"),
    [
        ({}, [], []),
        ({"apply_crds": ["*.acme.example"]}, [], ["widgets.acme.example"]),
        ({"apply_crds": ["*"], "apply_crds_unless": "driver.enabled"}, [], []),
        (
            {"apply_crds": ["*.nvidia.com"], "apply_crds_unless": "driver.enabled"},
            ["driver.enabled=false"],
            OWN,
        ),
    ],
)
def test_a_user_applies_only_the_crds_that_the_target_declares(tmp_path, older, settings, applied):
    file = release(tmp_path, {"crds/widgets.yaml": CRD}, **older)
    target = Target(TargetOptions(file, settings=settings), tmp_path / "scratch")

    assert sorted(map(name_of, crd_upgrade.to_apply_by_hand(target))) == applied


@pytest.mark.slow
def test_an_object_of_a_new_crd_fails_the_upgrade_and_the_next_scenario_has_the_crd(tmp_path):
    file = release(tmp_path, {"crds/widgets.yaml": CRD, "templates/widget.yaml": WIDGET})

    ran = run(tmp_path, f"--target={file}", "-k", f"({UPGRADE}) or tainted_node_does or scheduler")

    assert [ran.verdicts[f"SAFE-00{n}"] for n in (4, 6, 7)] == ["pass", "fail", "pass"]
    assert 'no matches for kind "Widget"' in ran.results["SAFE-006"]["message"]


@pytest.mark.slow
def test_a_declared_step_brings_the_new_crd(tmp_path):
    files = {"crds/widgets.yaml": CRD, "templates/widget.yaml": WIDGET}
    file = release(tmp_path, files, apply_crds=["*"])

    ran = run(tmp_path, f"--target={file}", "-k", UPGRADE)

    assert (ran.status, ran.verdicts["SAFE-006"]) == (0, "pass"), ran.output


@pytest.mark.slow
def test_a_hook_brings_the_new_crd(tmp_path):
    files = {"crds/widgets.yaml": CRD, "templates/hooks.yaml": f"{HOOK}---\n{LATE_WIDGET}"}
    file = release(tmp_path, files, [{"name": "crds", "coroutine": "hook:run"}])
    (tmp_path / "hook.py").write_text(HOOK_PROGRAM)

    ran = run(tmp_path, f"--target={file}", "-k", UPGRADE)

    assert (ran.status, ran.verdicts["SAFE-006"]) == (0, "pass"), ran.output


@pytest.mark.slow
def test_a_hook_that_cannot_run_here_is_not_held_against_the_chart(tmp_path):
    files = {"crds/widgets.yaml": CRD, "templates/hooks.yaml": f"{HOOK}---\n{LATE_WIDGET}"}

    ran = run(tmp_path, f"--target={release(tmp_path, files)}", "-k", UPGRADE)

    result = ran.results["SAFE-006"]
    assert (result["verdict"], "older.apply_crds" in result["message"]) == ("inconclusive", True)


@pytest.mark.slow
def test_a_crd_that_moves_into_the_templates_fails_the_upgrade(tmp_path):
    file = release(tmp_path, {})
    (tmp_path / "chart/crds/nvidia-driver.yaml").rename(tmp_path / "chart/templates/crd.yaml")

    ran = run(tmp_path, f"--target={file}", "-k", UPGRADE)

    assert ran.verdicts["SAFE-006"] == "fail"
    assert "invalid ownership metadata" in ran.results["SAFE-006"]["message"]


@pytest.mark.slow
def test_an_older_release_need_not_have_driver_resources(tmp_path):
    shutil.copytree(CHART, tmp_path / "older")
    (tmp_path / "older/crds/nvidia-driver.yaml").unlink()
    file = release(tmp_path, {}, chart="older", apply_crds=["*"])

    ran = run(tmp_path, f"--target={file}", "--requirement=SAFE-006")

    assert (ran.status, ran.verdicts["SAFE-006"]) == (0, "pass"), ran.output
    assert "judged without" in ran.results["SAFE-006"]["message"]


LINGERING = """
from gpu_conformance.suite import claims, needs, requirements, topology

@requirements("SAFE-006")
@needs("operator-upgrade")
@topology("one-h100")
def test_upgrade(helm_release, faults, operator, expect):
    helm_release.install_older()
    operator.await_ready()
    expect.from_now_on("SAFE-006", claims.drivers_kept())
    helm_release.upgrade()
    # The API server ends a changed CRD's watches after 5 s.
    faults.rest(reactions=16)
"""


@pytest.mark.slow
def test_a_changed_crd_leaves_no_gap_in_the_history(tmp_path):
    crd = yaml.safe_load((CHART / "crds/cluster-policy.yaml").read_text())
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["description"] = "Newer."
    file = release(tmp_path, {"crds/cluster-policy.yaml": json.dumps(crd)}, apply_crds=["*"])
    (tmp_path / "test_lingering.py").write_text(LINGERING)

    ran = run(tmp_path, f"--target={file}", "test_lingering.py")

    assert (ran.status, ran.verdicts["SAFE-006"]) == (0, "pass"), ran.output
