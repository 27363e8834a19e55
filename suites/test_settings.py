"""Every setting reaches every container that it is for: at install, when changed, and no longer."""

import pytest

from gpu_conformance.suite import needs, provisional, requirements, topology

pytestmark = needs("simulated-nodes")

ASPECTS = {
    "SET-001": ("image", "every image", "pull policy", "pull secret", "driver's image"),
    "SET-002": ("env", "args", "flag", "driver's args"),
    "SET-003": ("resources", "own resources"),
    "SET-004": (
        *("label", "annotation", "toleration", "priority class", "update strategy"),
        *("host network", "security context"),
    ),
    "SET-005": ("mention", "probe"),
}


@requirements(*ASPECTS, "SET-006")
@topology("one-h100")
def test_every_setting_of_the_policy(sweep, expect):
    settings = sweep.settings("containers")

    for marks in settings:
        for requirement, aspects in ASPECTS.items():
            # A chart's values may lack a sort of setting that its CRD has.
            if own := [mark for mark in marks if mark["aspect"] in aspects]:
                expect.eventually(requirement, provisional.settings_arrived(own))

    expect.eventually("SET-006", provisional.settings_withdrawn(settings.remove()))


@pytest.mark.parametrize(
    ("area", "requirement"),
    [
        pytest.param("pools", "SET-007", marks=[requirements("SET-007"), topology("one-h100")]),
        pytest.param("vms", "SET-008", marks=[requirements("SET-008"), topology("vm-hosts")]),
    ],
    ids=["driver-resource", "vm-operands"],
)
def test_every_setting_of_a_feature(sweep, expect, area, requirement):
    settings = sweep.settings(area)

    for marks in settings:
        expect.eventually(requirement, provisional.settings_arrived(marks))

    expect.eventually(requirement, provisional.settings_withdrawn(settings.remove()))


@requirements("SET-009", "SET-010")
def test_every_value_of_the_chart(sweep, expect):
    expect.now("SET-009", sweep.chart.settings())
    expect.now("SET-010", sweep.chart.placement())


@requirements("SET-011")
def test_every_value_is_changed(sweep, expect):
    expect.now("SET-011", sweep.values.changed())


@pytest.mark.parametrize(
    "areas",
    [
        pytest.param(["containers", "vms"], id="policy"),
        pytest.param(["pools"], marks=needs("driver-pools", "one-policy"), id="driver-resource"),
    ],
)
@requirements("SET-012")
@topology("tainted")
def test_every_other_field_is_given(sweep, expect, areas):
    expect.now("SET-012", sweep.fields(*areas))
