"""For any legal values, a GitOps tool can apply what the chart renders, and then sees no drift."""

import pytest

from gpu_conformance.suite import needs, requirements

pytestmark = needs("node-lifecycle")

SWEEPS = {
    "CHART-001": "bases",
    "CHART-002": "booleans",
    "CHART-003": "digits",
    "CHART-004": "names",
    "CHART-005": "needs",
    "CHART-006": "hooks",
    "CHART-007": "repeated",
    "CHART-008": "numbers",
    "CHART-009": "defaults",
    "CHART-010": "fields",
}


@pytest.mark.parametrize(
    "requirement",
    [pytest.param(id_, marks=requirements(id_), id=name) for id_, name in SWEEPS.items()],
)
def test_sweep(sweep, expect, requirement):
    claim = getattr(sweep.chart, SWEEPS[requirement])()

    expect.now(requirement, claim)


@requirements("CHART-011")
def test_every_value_is_emptied_and_removed(sweep, expect):
    expect.now("CHART-011", sweep.values.taken_away())
