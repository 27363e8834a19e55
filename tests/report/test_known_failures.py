"""Known failures by requirement, by case and by cause, and the findings that they cover."""

import pytest

from gpu_conformance.report.known_failures import load_known_failures, reason_for, symptoms_of
from support_reports import FLAP, RENDERING, UPGRADE, Stored

LISTED = """
schema: 2
failures:
  UPG-002: 1.10
  UPG-004:
    - {reason: one case, cases: ["a.test[1]"]}
  RULE-009:
    - {reason: a cause, symptoms: ["* is still cordoned"], after: [operator.kill]}
"""
CORDONED = "after 15 s: east-1 is still cordoned\nwest-2 is still cordoned\nand 3 more"


@pytest.mark.parametrize(
    ("id_", "scenario", "message", "tags", "reason"),
    [
        ("UPG-002", "any", "anything", [], "1.10"),
        ("UPG-004", "a.test[1]", "anything", [], "one case"),
        ("UPG-004", "a.test[2]", "anything", [], ""),
        ("RULE-009", "any", CORDONED, ["operator.kill", "node.label"], "a cause"),
        ("RULE-009", "any", CORDONED, ["node.label"], ""),
        ("RULE-009", "any", f"{CORDONED}\neast-1 is still in an upgrade", ["operator.kill"], ""),
    ],
)
def test_an_entry_covers_only_what_it_names(tmp_path, id_, scenario, message, tags, reason):
    (tmp_path / "known.yaml").write_text(LISTED)

    known = load_known_failures(tmp_path / "known.yaml")

    assert reason_for(known[id_], scenario, message, set(tags), "own") == reason


def test_a_symptom_has_no_name_number_or_time():
    message = "from 3.20 s: DaemonSet a-7f is there (desired 3), on east-1, west-1"

    assert symptoms_of(message) == {"DaemonSet * is there (desired *), on *"}


def test_a_new_case_of_a_known_requirement_still_counts(tmp_path):
    failing = Stored("failing", tmp_path)

    def is_known(case):
        failing.set_facts(known_cases={"UPG-002": [{"reason": "later", "cases": [case]}]})
        [result] = (each for each in failing.write().results if each.id == "UPG-002")
        return not result.counts_against

    assert (is_known(FLAP), is_known(UPGRADE)) == (True, False)


@pytest.mark.parametrize(
    ("evidence", "scenario", "is_confirmed", "status"),
    [("failing", FLAP, True, 1), ("passing", RENDERING, False, 0)],
)
def test_a_finding_is_confirmed_by_its_history_alone(
    tmp_path, evidence, scenario, is_confirmed, status
):
    stored = Stored(evidence, tmp_path)
    suspicion = {"rule": "UPG-002", "message": "<b>", "steps": ["a()"], "is_shrunk": True}
    suspicion |= {"found_after": 1, "test": "findings/test_a.py", "scenario": scenario}
    stored.set_facts(exploration={"seed": 1, "sequences": 1, "suspicions": [suspicion]})

    outcome = stored.write()

    [finding] = outcome.report.findings
    assert (finding.confirmed, outcome.exit_status()) == (is_confirmed, status)
    assert "findings/test_a.py" in stored.text("report.html")
    assert "<b>" not in stored.text("report.html")


def test_a_test_that_shows_only_another_findings_symptom_is_not_confirmed(tmp_path):
    stored = Stored("failing", tmp_path)
    suspicion = {"message": "wrong", "steps": ["a()"], "is_shrunk": True, "found_after": 1}
    suspicion |= {"test": "findings/test_a.py", "scenario": FLAP}
    suspicions = [suspicion | {"rule": each} for each in ("UPG-002", "RULE-001")]
    stored.set_facts(exploration={"seed": 1, "sequences": 2, "suspicions": suspicions})

    found = [(each.rule, each.confirmed) for each in stored.write().report.findings]

    assert found == [("UPG-002", True), ("RULE-001", False)]
