"""No requirement about a chart's optional parts passes unless some were turned on."""

import json
import shutil

import pytest
import yaml

from gpu_conformance.checks import claims
from gpu_conformance.paths import bundled
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.optional_parts import OptionalParts
from gpu_conformance.target.values import Values
from gpu_conformance.tools import DEFAULT_KUBERNETES_VERSION
from support_histories import Story
from support_runs import run


def part(name, condition):
    config_map = f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}"
    return f"{{{{ if {condition} }}}}\n---\n{config_map}\n{{{{ end }}}}\n"


def write_chart(folder, values, *templates, **metadata):
    (folder / "templates").mkdir(parents=True)
    chart = {"apiVersion": "v2", "name": folder.name, "version": "1.0.0", **metadata}
    (folder / "Chart.yaml").write_text(json.dumps(chart))
    (folder / "values.yaml").write_text(values)
    (folder / "templates/all.yaml").write_text(part("always", "true") + "".join(templates))


def find(folder, declared=None, settings=()):
    helm = Helm(folder / "chart", "release", folder, Values(settings=settings))
    return OptionalParts(helm, declared or {}, "chosen", DEFAULT_KUBERNETES_VERSION)


def test_parts_are_found_behind_every_sort_of_switch(tmp_path):
    conditions = {
        "plain": "and .Values.a.enabled (not .Values.a.inner.enabled)",
        "nested": "and .Values.a.enabled .Values.a.inner.enabled",
        "two": "and .Values.left .Values.right",
        "inverse": "not .Values.disableIt",
        "filled": "and .Values.config.create .Values.config.name .Values.config.data",
        "unlisted": ".Values.enabled",
    }
    write_chart(
        tmp_path / "chart",
        "{a: {enabled: false, inner: {enabled: false}}, left: false, right: false, disableIt: true,"
        " config: {create: false, name: '', data: {}}, sub: {enabled: false}, refused: false}",
        *(part(name, condition) for name, condition in conditions.items()),
        '{{ if .Values.refused }}{{ fail "no" }}{{ end }}',
        dependencies=[{"name": "sub", "version": "1.0.0", "condition": "sub.enabled"}],
    )
    write_chart(tmp_path / "chart/charts/sub", "extra: false", part("deep", ".Values.extra"))

    parts = find(tmp_path)

    names = {obj["metadata"]["name"] for each in parts.variations.values() for obj in each}
    assert names == {"always", "deep", *conditions}
    assert (parts.exist, parts.values["a"]["enabled"]) == (True, True)


def test_values_that_only_rename_an_object_turn_nothing_on(tmp_path):
    write_chart(tmp_path / "chart", "{name: a, idle: false}", part('"{{ .Values.name }}"', "true"))

    assert not find(tmp_path, {"name": "b", "idle": True}).exist


def test_parts_that_the_users_values_turn_on_count(tmp_path):
    write_chart(tmp_path / "chart", "extra: false", part("extra", ".Values.extra"))

    assert find(tmp_path, settings=("extra=true",)).exist


def summary(kind, name, namespace="chosen", accounts=()):
    subjects = [{"namespace": where, "name": account} for where, account in accounts]
    place = {"namespace": namespace, "namespaced": True}
    return {"kind": kind, "name": name, "hook": "", "accounts": subjects, **place}


def rendering(*variations):
    story, own = Story(), [summary("ServiceAccount", "own")]
    found = [{"name": f"s{n}", "objects": [*own, obj]} for n, obj in enumerate(variations)]
    note = {"namespace": "chosen", "objects": own, "accounts_in_cluster": [], "variations": found}
    story.add("note", name="parts", value=note)
    return story


def test_an_object_without_a_namespace_is_told_once_with_its_switch():
    stray = summary("Secret", "stray", "")

    found = rendering(stray, stray).problems(claims.objects_name_their_namespace("parts"))

    assert found == [
        "Secret stray has no namespace, so it lands in default, not chosen (with s0 switched)"
    ]


def test_a_part_that_was_found_may_bind_anothers_account_but_not_misplace_its_own():
    accounts = [("monitoring", "prometheus"), ("chosen", "later"), ("fixed", "own"), ("", "typo")]
    story = rendering(
        summary("RoleBinding", "b", accounts=accounts), summary("ServiceAccount", "later")
    )

    assert story.problems(claims.bindings_find_their_accounts("parts")) == [
        "RoleBinding b names ServiceAccount fixed/own, which is made in chosen (with s0 switched)",
        "RoleBinding b names ServiceAccount chosen/typo, which nothing makes (with s0 switched)",
    ]


def target_with(folder, optional_values):
    shutil.copytree(bundled("operator", "chart"), folder / "chart")
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    del target["older"], target["optional_values"]
    target |= {
        "chart": "chart",
        "python_path": [str(bundled("operator"))],
        "defects": str(bundled("operator", "defects", "defects.yaml")),
    }
    if optional_values:
        target["optional_values"] = optional_values
    (folder / "target.yaml").write_text(json.dumps(target))
    return "--target=target.yaml"


@pytest.mark.parametrize(
    "declared",
    [
        None,
        pytest.param({"networkPolicy": {"enabled": False}}, marks=pytest.mark.slow),
        pytest.param({"driver": {"nvidiaDriverCRD": {"enabled": True}}}, marks=pytest.mark.slow),
    ],
    ids=["none", "nothing on", "another part"],
)
def test_a_defect_in_an_optional_part_is_found_whatever_the_target_declares(tmp_path, declared):
    defect = "--defect=optional-part-lacks-namespace"

    ran = run(tmp_path, target_with(tmp_path, declared), defect, "--requirement=TMPL-002")

    assert ran.having("fail") == {"TMPL-002"}
    assert "with networkPolicy.enabled switched" in ran.results["TMPL-002"]["message"]


@pytest.mark.slow
def test_the_charts_sweeps_cover_the_parts_that_were_found(tmp_path):
    target = target_with(tmp_path, None)
    policy = tmp_path / "chart/templates/network-policy.yaml"
    policy.write_text(policy.read_text().replace("spec:", "spec:\n  nonce: {{ randAlpha 8 }}"))

    ran = run(tmp_path, target, *(f"--requirement=CHART-00{n}" for n in (1, 5, 6, 7)))

    assert ran.having("fail") == {"CHART-001", "CHART-007"}
    assert ran.having("pass") >= {"CHART-005", "CHART-006"}


@pytest.mark.slow
def test_a_chart_without_optional_parts_skips_their_requirements_by_name(tmp_path):
    target = target_with(tmp_path, {"operator": {"cleanupCRD": True}})
    for name in ("network-policy", "plugin-config", "default-driver"):
        (tmp_path / f"chart/templates/{name}.yaml").unlink()

    ran = run(tmp_path, target, "--requirement=TMPL-002", "--requirement=CHART-001")

    assert ran.having("skip") == {"TMPL-002", "CHART-001"}
    assert ran.having("pass") >= {"TMPL-001", "TMPL-003"}
    assert "needs optional parts" in ran.results["TMPL-002"]["message"]
