import pytest

from gpu_conformance.checks import claims
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.checks.verdicts import judge_evidence
from gpu_conformance.cli.selftest import Trial, never_broken
from gpu_conformance.history.entries import Header
from gpu_conformance.history.files import entry_line, header_line
from gpu_conformance.target.defects import load_defects
from gpu_conformance.target.file import load_target
from support_histories import Story, policy


def story(state="ready", expects=True, **ending):
    told = Story(policy(state)).act().wait(1.5)
    if expects:
        told.expect("throughout", claims.says_ready())
    if ending:
        told.add("end", **ending)
    return told


def verdict(folder, *stories, damage=lambda lines: lines):
    scenarios = [
        PlannedScenario(name=f"s.{n}", requirements=["SCHED-001"]) for n in range(len(stories))
    ]
    Plan(scenarios=scenarios).write(folder)
    for scenario, told in zip(scenarios, stories, strict=True):
        if told:
            lines = [header_line(Header(scenario.name, "nvidia", 0))]
            lines += map(entry_line, told.history.entries)
            lines = [line.decode() for line in lines]
            scenario.path(folder).write_text("".join(damage(lines)))
    [result] = judge_evidence(folder)
    return result.verdict


PASS, FAIL = story(trouble=None), story("notReady", trouble=None)
SKIP = story(expects=False, skipped="needs reboot")


@pytest.mark.parametrize(
    ("stories", "right"),
    [
        ([PASS, SKIP], "pass"),
        ([SKIP], "skip"),
        ([PASS, FAIL, None], "fail"),
        ([PASS, None], "inconclusive"),
        ([story()], "inconclusive"),
        ([story(trouble="etcd died")], "inconclusive"),
        ([story("notReady", trouble="etcd died")], "fail"),
        ([story(expects=False, trouble=None)], "inconclusive"),
        ([story(skipped="a write was refused midway")], "skip"),
    ],
)
def test_only_scenarios_played_to_their_end_add_up_to_a_pass(tmp_path, stories, right):
    assert verdict(tmp_path, *stories) == right


@pytest.mark.parametrize(
    "damage",
    [
        lambda lines: lines[:3] + lines[4:],
        lambda lines: lines[:-1],
        lambda lines: ["{", *lines],
        lambda _: [],
    ],
)
def test_a_damaged_history_never_passes(tmp_path, damage):
    assert verdict(tmp_path, PASS, damage=damage) == "inconclusive"


def test_every_requirement_has_a_planted_defect():
    assert never_broken(load_defects(*load_target("reference"))) == []


def test_selftest_objects_to_a_missed_defect_and_to_a_false_alarm():
    verdicts = {"A-1": "inconclusive", "A-3": "fail", "B-1": "pass", "B-2": "inconclusive"}
    assert list(Trial(["x"], {"A-1", "A-2"}, ["B-*"]).surprises(verdicts)) == [
        "A-1 is inconclusive, not fail",
        "A-2 is not judged, not fail",
        "A-3 is fail, not pass",
        "B-1 is pass, not inconclusive",
    ]
