"""A baseline covers what its report failed and nothing new, and `compare` agrees with it."""

import json
import subprocess

import pytest

from gpu_conformance.report.known_failures import load_known_failures, reason_for
from gpu_conformance.scenario.chart import NAMESPACE as CHOSEN
from support_reports import DATA
from support_runs import COMMAND

ONE_OPERAND = "after 8 s: nvidia-dcgm-exporter has desired 1, ready 1; t4-2 has 0 pods [a]"


def report(folder, name, *cases, id_="SCHED-001", release="0.3.0", claim="A claim."):
    failed = [{"scenario": where, "verdict": "fail", "message": text} for where, text in cases]
    result = {"id": id_, "verdict": "fail" if cases else "pass", "modelled": False, "claim": claim}
    results = [result | {"cases": failed}, result | {"id": "OTHER", "verdict": "pass"}]
    (folder / name).mkdir()
    run = {"harness_version": release, "namespace": "own"}
    document = {"schema": 1, "run": run, "results": results}
    (folder / name / "report.json").write_text(json.dumps(document))
    return folder / name


def call(*arguments):
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True)
    return done.returncode, done.stdout


@pytest.mark.parametrize(
    ("id_", "scenario", "message", "is_new"),
    [
        ("SCHED-001", "a", ONE_OPERAND.replace("8", "9").replace("t4-2", "t4-1"), False),
        ("SCHED-001", "b", ONE_OPERAND, True),
        ("SCHED-001", "a", ONE_OPERAND.replace("dcgm-exporter", "device-plugin"), True),
        ("SCHED-001", "a", f"{ONE_OPERAND}\ndriver has no DaemonSet", True),
        ("RULE-006", "b", ONE_OPERAND, False),
    ],
    ids=["the same", "another case", "another operand", "a further line", "a rule elsewhere"],
)
def test_a_new_case_or_cause_is_red_in_both(tmp_path, id_, scenario, message, is_new):
    before = report(tmp_path, "before", ("a", ONE_OPERAND), id_=id_)
    after = report(tmp_path, "after", (scenario, message), id_=id_)
    (tmp_path / "known.yaml").write_text(call("baseline", before)[1])

    known = load_known_failures(tmp_path / "known.yaml")

    assert list(known) == [id_]
    assert bool(reason_for(known[id_], scenario, message, set(), "own")) != is_new
    assert call("compare", before, after)[0] == is_new


@pytest.mark.parametrize(
    ("first", "then", "is_new"),
    [("own", CHOSEN, False), (CHOSEN, "own", False), ("default", CHOSEN, True)],
)
def test_a_rules_breach_is_the_same_wherever_a_scenario_installs(tmp_path, first, then, is_new):
    was, now = (f"the API server forbade it to patch events in {each}" for each in (first, then))
    before = report(tmp_path, "before", ("a", was), id_="RBAC-002")
    after = report(tmp_path, "after", ("b", now), id_="RBAC-002")
    (tmp_path / "known.yaml").write_text(call("baseline", before)[1])

    known = load_known_failures(tmp_path / "known.yaml")["RBAC-002"]

    assert bool(reason_for(known, "b", now, set(), "own")) != is_new
    assert call("compare", before, after)[0] == is_new


def test_another_releases_wording_is_no_regression(tmp_path):
    before = report(tmp_path, "before", ("a", "old words"), release="0.2.0")

    assert call("compare", before, report(tmp_path, "after", ("a", "new words")))[0] == 0


def test_the_baseline_of_a_bundle_covers_each_of_its_failures(tmp_path):
    (tmp_path / "known.yaml").write_text(call("baseline", DATA / "failing.zip")[1])

    assert "UPG-002" in load_known_failures(tmp_path / "known.yaml")


def test_a_matrix_has_a_column_for_each_report_and_the_status_of_the_last_two(tmp_path):
    first, last = report(tmp_path, "v1"), report(tmp_path, "<v3>", claim="<b>|")
    reports = (first, report(tmp_path, "v2", ("a", "wrong")), last)

    status, text = call("compare", *reports)

    assert (status, text.splitlines()[:3]) == (
        0,
        ["requirement  v1    v2    <v3>", "SCHED-001    pass  fail  pass", ""],
    )
    assert (
        r"| OTHER | pass | pass | pass | \<b\>\| |"
        in call("compare", *reports, "--all", "--format=markdown")[1]
    )
    page = call("compare", *reports, "--format=html")[1]
    assert ("&lt;v3&gt;" in page, "<b>" in page) == (True, False)
