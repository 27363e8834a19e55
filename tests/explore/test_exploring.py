"""`explore`, as a user runs it."""

import json

import pytest

from support_runs import command, run


def explore(folder, *arguments):
    ran = command("explore", *arguments, report_dir=folder / "report", cwd=folder)
    report = ran.folder / "report.json"
    return ran, json.loads(report.read_text()) if report.exists() else None


def test_a_short_search_of_the_reference_operator_finds_nothing_and_fills_a_corpus(tmp_path):
    ran, report = explore(tmp_path, "--minutes=0.05", "--seed=1", "-n1", "--corpus=corpus")

    explored = report["run"]["exploration"]
    assert (ran.status, report["findings"], explored["troubles"]) == (0, [], {}), ran.output
    assert explored["steps"]["operator.install"] == explored["rules"]["CRASH-001"] >= 1
    assert "Explored: " in ran.output
    assert list((tmp_path / "corpus").glob("sequence_*.json"))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--backend=existing"], "not --backend existing"),
        (["--minutes=nan"], "expected more than 0"),
        (["--suite=rules"], "leave out --suite"),
        (["--defect=stale-demonset"], "try stale-daemonset"),
    ],
)
def test_what_cannot_be_explored_is_refused_at_once(tmp_path, arguments, said):
    ran, report = explore(tmp_path, *arguments)

    assert (ran.status, report) == (4, None)
    assert said in ran.output


@pytest.mark.slow
def test_a_finding_is_a_test_that_fails_until_its_cause_is_listed(tmp_path):
    planted = "--defect=hook-loses-its-arguments"

    ran, report = explore(tmp_path, planted, "--minutes=0.01", "--seed=1", "-n0")

    [finding] = report["findings"]
    assert (ran.status, finding["rule"], finding["confirmed"]) == (1, "RULE-013", True), ran.output
    assert finding["steps"] == ["operator.install()"]
    assert finding["test"] in (ran.folder / "report.html").read_text()
    entries = finding["known_failures"].replace("\n", "\n  ")
    (tmp_path / "known.yaml").write_text(f"failures:\n  {entries}")
    (again := tmp_path / "again").mkdir()
    test = ran.folder / finding["test"]
    assert run(again, planted, test).status == 1
    listed = run(again, planted, test, f"--known-failures={tmp_path / 'known.yaml'}")
    assert listed.results["RULE-013"]["known_failure"] == "why"


@pytest.mark.slow
@pytest.mark.parametrize("defect", ["stale-daemonset", "readiness-flap", "product-label-lost"])
def test_it_finds_a_field_report_unaided_and_shrinks_it(tmp_path, defect):
    ran, report = explore(tmp_path, f"--defect={defect}", "--minutes=5", "--seed=1")

    assert ran.status == 1, ran.output
    assert min(len(each["steps"]) for each in report["findings"] if each["confirmed"]) <= 5


NAMESAKES = """
from gpu_conformance.suite import requirements, topology

@requirements("RULE-006")
@topology("pair")
def test_daemon_sets_are_made_anew_while_a_node_is_off(cluster, operator, faults):
    operator.install()
    operator.await_ready()
    cluster.gpu_nodes()[0].power("off")
    faults.delete_daemon_sets()
    faults.settle()
    cluster.gpu_nodes()[0].power("on")
"""


@pytest.mark.slow
def test_a_lapse_of_the_daemon_set_controller_is_not_held_against_the_operator(tmp_path):
    (tmp_path / "test_site.py").write_text(NAMESAKES)

    assert run(tmp_path, "test_site.py").rules["RULE-006"] == "pass"
