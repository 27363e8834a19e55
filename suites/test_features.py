"""Any two features work together, and the end state does not depend on the way there."""

from itertools import combinations

import pytest

from gpu_conformance.suite import claims, needs, provisional, requirements, topology

pytestmark = [needs("simulated-nodes"), topology("preinstalled")]

OPERANDS = (
    *("driver", "toolkit", "device-plugin"),
    *("feature-discovery", "metrics-exporter", "mig-manager"),
)
SETTINGS = {
    "extras": (False, True),
    "auto_upgrade": (False, True),
    "service_monitor": (False, True),
    "vm_workloads": (False, True),
    "mig_strategy": ("single", "mixed"),
    "tolerations": ([], [{"key": "team", "operator": "Exists"}]),
    "pod_labels": ({"team": "research"}, {"site": "north"}),
}
ROWS = 7
# A covering array: by feature, the rows in which it is on. Any two such sets meet, neither holds
# the other, and none has row 0. So any two features are tried in all four of their states.
ON_IN = dict(zip((*OPERANDS, *SETTINGS), combinations(range(1, ROWS), 4), strict=False))


@pytest.fixture
def settings_of(context, operator):
    is_offered = {
        "service_monitor": operator.promises("optional-monitoring"),
        "vm_workloads": "vm-workloads" in context.target.offers(),
    }

    def settings(row):
        on = {name for name, rows in ON_IN.items() if row % ROWS in rows}
        return {
            "enabled": [each for each in OPERANDS if each in on],
            "disabled": [each for each in OPERANDS if each not in on],
            **{k: values[k in on] for k, values in SETTINGS.items() if is_offered.get(k, True)},
        }

    return settings


@pytest.mark.parametrize("row", range(ROWS))
@requirements("FEAT-001", "FEAT-002", "FEAT-003")
def test_features_are_switched_and_switched_back(settings_of, sweep, operator, expect, row):
    running = claims.operands_are_running(if_any=True)
    operator.install(**settings_of(row))
    expect.eventually("FEAT-001", running, within="startup")
    expect.given(running, claims.no_upgrade_under_way())
    fresh = sweep.fresh_install()

    operator.configure(**settings_of(row + 1))
    expect.eventually("FEAT-001", running, within="startup")
    fresh.restore_spec()
    expect.eventually("FEAT-001", running, within="startup")

    fresh.compare()
    expect.now("FEAT-002", provisional.has_all_that_a_fresh_install_has())
    expect.now("FEAT-003", provisional.has_no_more_than_a_fresh_install())
