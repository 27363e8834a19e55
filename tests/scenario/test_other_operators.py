"""Operators that the harness knows only from a target file."""

import shutil

import pytest

from gpu_conformance.paths import bundled
from gpu_conformance.report.facts import RunFacts
from gpu_conformance.target.prepared import Target, TargetOptions
from support_runs import INVARIANTS_PASS, run

ACME = """
name: acme
dialect: nvidia
chart: acme chart
namespace: acme-system
features: [driver-pools, mig]
driver_versions: [570.10, 580.10]
timing: {reaction_seconds: 0.5, deadline_seconds: 4}
python_path: [.]
operator: {deployment: acme-controller, python: "acme.main:main"}
containers:
"""
MODELS = """
  - {name: gpu-feature-discovery, model: "nvidia.devices:discovery"}
  - {name: nvidia-device-plugin, model: "nvidia.devices:plugin"}
  - {name: nvidia-mig-manager, model: "nvidia.mig_manager:run"}
"""
AGENTS = """
  - {name: gpu-feature-discovery, coroutine: "acme.agents.discovery:run"}
"""


def rewrite(folder, pattern, old, new):
    files = [path for path in folder.rglob(pattern) if old in path.read_text()]
    assert files, old
    for path in files:
        path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def acme(tmp_path):
    shutil.copytree(bundled("operator", "reference_operator"), tmp_path / "acme")
    shutil.copytree(bundled("operator", "chart"), tmp_path / "acme chart")
    rewrite(tmp_path / "acme", "*.py", "reference_operator", "acme")
    rewrite(tmp_path / "acme chart", "*.yaml", "gpu-operator", "acme-controller")
    return tmp_path


def test_a_defect_that_nobody_declared_is_found_and_can_be_listed_as_known(acme):
    rewrite(
        acme / "acme",
        "daemon_sets.py",
        "and not frozen",
        "and not frozen and 'ubuntu22' not in name_of(present)",
    )
    (acme / "acme.yaml").write_text(ACME + AGENTS)
    (acme / "known.yaml").write_text("failures:\n  STALE-001: not yet\n  STALE-002: long ago\n")

    ran = run(acme, "--target=acme.yaml", "--known-failures=known.yaml", "--requirement=STALE-001")

    own = {"STALE-001": "fail", "STALE-002": "pass", "STALE-009": "pass"}
    assert ran.verdicts == own | INVARIANTS_PASS
    assert ran.status == 0
    assert "STALE-002 now passes" in ran.output


def test_a_verdict_on_a_model_is_marked_and_leaves_the_exit_status_alone(acme):
    (acme / "acme.yaml").write_text(ACME + MODELS)

    ran = run(
        acme, "--target=acme.yaml", "-k", "reboot_while_pending or single or rendered_objects"
    )

    modelled = {id_ for id_, result in ran.results.items() if result["modelled"]}
    assert modelled == {"RULE-003", "RULE-010", *(i for i in ran.results if i.startswith("MIG-"))}
    # Upstream's feature discovery withdraws its labels whenever it is paused.
    assert ran.having("fail") == {"MIG-001", "MIG-003", "MIG-004"}
    assert {"MIG-005", "MIG-007", "MIG-009"} <= ran.having("pass")
    assert ran.status == 0


def test_hooks_and_subcharts_are_rendered_and_scope_comes_from_the_charts_crds(acme):
    chart = acme / "acme chart"
    (chart / "charts/extra/templates").mkdir(parents=True)
    (chart / "charts/extra/Chart.yaml").write_text("{apiVersion: v2, name: extra, version: 1.0.0}")
    (chart / "charts/extra/templates/all.yaml").write_text(
        """
apiVersion: v1
kind: ServiceAccount
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: deliberate, namespace: kube-system}
---
apiVersion: acme.example/v1
kind: Widget
metadata: {name: gear}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.acme.example}
spec:
  group: acme.example
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
"""
    )
    (acme / "acme.yaml").write_text(ACME + AGENTS)

    ran = run(acme, "--target=acme.yaml", "--requirement=TMPL-001")

    at_fault = [
        line.partition(" has no")[0] for line in ran.results["TMPL-001"]["message"].splitlines()
    ]
    assert (ran.status, sorted(at_fault)) == (
        1,
        ["ServiceAccount migrate (a pre-upgrade hook)", "Widget gear"],
    )


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--target=nvidia"], "has no chart of its own: give --chart"),
        (["--defect=stale-daemonsets"], "try stale-daemonset"),
        (["--requirement=SCHED-1"], "no requirement 'SCHED-1'; try SCHED-001"),
        (["--values=absent.yaml"], "absent.yaml"),
        (["--operator-mount=a:/b"], "--operator-mount needs an image"),
    ],
)
def test_a_mistake_is_named_before_any_cluster_starts(tmp_path, arguments, complaint):
    ran = run(tmp_path, *arguments)
    assert (ran.status, complaint in ran.output, "Traceback" in ran.output) == (4, True, False)


@pytest.mark.parametrize(
    ("backend", "named"), [("embedded", "reference_operator.main:main"), ("kind", None)]
)
def test_a_local_program_is_reported_only_where_it_is_what_runs(tmp_path, backend, named):
    target = Target(TargetOptions(), tmp_path)
    facts = RunFacts.of(
        target, None, command="", backend=backend, timeout_scale=1, known_failures={}
    )
    assert facts.local_program == named
