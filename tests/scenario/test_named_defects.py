"""The five field reports, each reproduced in its own scenario."""

import re

import pytest

from support_runs import command, run

REPORTS = {
    "misscheduled-driver": (
        "under_a_tolerated_taint",
        {
            "SCHED-007": "desired 1, ready 1, misscheduled 1.*"
            "a100-2 is excluded by the untolerated taint team"
        },
    ),
    "stale-daemonset": (
        "narrowed_selector_and_widened",
        {"STALE-001": "ubuntu22.04.* is still there .*pods on jammy-1, jammy-2"},
    ),
    "readiness-flap": (
        "version-and-labels",
        {
            "UPG-002": "went ready, notReady, ready, notReady",
            "UPG-004": "says ready in mid-upgrade",
        },
    ),
    "product-label-lost": (
        "reboot_while_pending",
        {"MIG-003": r"lost nvidia.com/gpu.product \(partitioning pending", "MIG-004": "no suffix"},
    ),
    "namespace-missing": (
        "helm-template",
        {
            "TMPL-005": "(?s)landed in default.*forbade .*default:gpu-operator to list daemonsets",
            "RBAC-001": "forbade .*default:gpu-operator to list daemonsets",
        },
    ),
}


@pytest.mark.parametrize("defect", REPORTS)
def test_the_failure_shows_the_reports_symptom_also_when_judged_again(tmp_path, defect):
    scenario, symptoms = REPORTS[defect]

    ran = run(tmp_path, "--defect", defect, "-k", scenario)

    assert (ran.status, ran.having("fail"), ran.having("inconclusive")) == (1, set(symptoms), set())
    for id_, symptom in symptoms.items():
        assert re.search(symptom, ran.results[id_]["message"])
    again = command("judge", ran.folder / "evidence", report_dir=tmp_path / "again")
    assert (again.status, again.results) == (1, ran.results)
