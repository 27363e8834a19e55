"""R5: however the chart gets into the cluster, it lands in the namespace that was asked for."""

import pytest

from gpu_conformance.suite import claims, needs, requirements, topology

pytestmark = [pytest.mark.quick, needs("install-operator")]


@requirements("TMPL-001", "TMPL-002", "TMPL-003")
def test_rendered_objects(chart, expect):
    default = chart.render()
    expect.now("TMPL-001", claims.objects_name_their_namespace(default))
    expect.now("TMPL-003", claims.bindings_find_their_accounts(default))

    if chart.has_optional_parts_for("TMPL-002"):
        everything = chart.render(optional_parts=True)
        expect.now("TMPL-002", claims.objects_name_their_namespace(everything))
        expect.now("TMPL-003", claims.bindings_find_their_accounts(everything))


@pytest.mark.parametrize(
    ("route", "requirement"),
    [
        pytest.param("helm install", "TMPL-004", marks=requirements("TMPL-004"), id="helm-install"),
        pytest.param(
            "helm template", "TMPL-005", marks=requirements("TMPL-005"), id="helm-template"
        ),
        pytest.param("kustomize", "TMPL-006", marks=requirements("TMPL-006"), id="kustomize"),
    ],
)
@topology("small-pools")
def test_installation_route(chart, expect, route, requirement):
    chart.install_by(route)
    landed = claims.installed_in(chart.namespace, chart.deployment)
    running = (claims.operands_are_running(), claims.says_ready())
    expect.eventually(requirement, landed, *running, within="startup")

    chart.inspect_default_namespace()
    expect.now(requirement, claims.nothing_in_default())
