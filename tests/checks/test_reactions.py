"""The times in a target file cannot talk a run into a pass."""

import json
from dataclasses import replace

import pytest
import yaml

from gpu_conformance.checks import claims
from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.checks.reactions import slowest_reaction
from gpu_conformance.checks.verdicts import judge_evidence
from gpu_conformance.history.files import entry_line, header_line
from gpu_conformance.history.notes import GAVE_UP, PHASE
from gpu_conformance.paths import bundled
from gpu_conformance.scenario.timeouts import Timeouts
from gpu_conformance.target.file import Timing
from support_histories import Story, driver_pod, driver_set, obj, policy
from support_runs import command, run

ACCOUNT = "system:serviceaccount:operator:main"
OPERATOR = obj("Pod", "operator-1", namespace="operator", spec={"serviceAccountName": "main"})
OPERATOR["metadata"]["ownerReferences"] = [
    {"kind": "ReplicaSet", "name": "o-1", "controller": True}
]
DRIVERS = driver_set()
DRIVERS["metadata"]["ownerReferences"][0]["kind"] = "ClusterPolicy"
NEW_SPEC = {"driver": {"version": "new"}}


def at_work():
    """The operator has started, and has acted once."""
    story = Story(policy("notReady"))
    story.add("note", name=PHASE, value="present")
    return story.see(OPERATOR).wait(20).see(DRIVERS)


def request(story, code=200, user=ACCOUNT):
    story.add("audit", user=user, verb="update", resource="roles", namespace="", name="", code=code)
    return story


def seconds(story):
    return round(slowest_reaction(story.history).seconds)


LATE = {
    "a status": lambda s: s.wait(3).see(policy("ready")),
    "a deletion": lambda s: s.wait(3).see(DRIVERS, gone=True),
    "a pass that begins with idle writes": lambda s: request(s.wait(3)).see(policy("ready")),
}
NOT_LATE = {
    "a slow kubelet": lambda s: s.wait(3).see(driver_pod("a")),
    "a slow cluster": lambda s: s.wait(3, canary_takes=3),
    "a new process's election": lambda s: s.see(OPERATOR).wait(3),
    "a back-off": lambda s: request(s, code=429).wait(3),
    "what the scenario did": lambda s: s.wait(3).act(),
    "an agent's write": lambda s: request(s.wait(3), user="agent"),
    "the garbage collector": lambda s: (
        s.see(policy("notReady"), gone=True).wait(3).see(DRIVERS, gone=True)
    ),
}


@pytest.mark.parametrize("course", LATE.values(), ids=LATE)
def test_a_reaction_is_timed_from_the_last_event_before_it(course):
    assert seconds(course(at_work())) == 3


@pytest.mark.parametrize("course", NOT_LATE.values(), ids=NOT_LATE)
def test_no_other_wait_is_taken_for_the_operators(course):
    story = at_work().see(policy("ready"), policy("notReady"))

    assert seconds(course(story).see(policy("ready"))) == 0


def test_on_someone_elses_cluster_only_the_answer_to_a_new_spec_is_timed():
    story = at_work().see(policy("notReady", **NEW_SPEC)).wait(2).see(policy("ready", **NEW_SPEC))
    story.wait(5).see(policy("notReady", **NEW_SPEC))
    story.history.header = replace(story.history.header, ordered=False)

    assert seconds(story) == 2


def judged(folder, *stories):
    """By requirement, its verdict and message."""
    scenarios = []
    for number, story in enumerate(stories):
        story.add("end", trouble=None)
        ids = [each.requirement for each in story.history.expectations()]
        scenarios.append(PlannedScenario(name=f"s.{number}", requirements=ids))
        header = header_line(replace(story.history.header, scenario=f"s.{number}"))
        lines = [header, *map(entry_line, story.history.entries)]
        scenarios[-1].path(folder).write_bytes(b"".join(lines))
    Plan(scenarios=scenarios).write(folder)
    return {each.requirement.id: (each.verdict, each.message) for each in judge_evidence(folder)}


def test_a_late_reaction_in_any_scenario_voids_the_passes_that_rest_on_a_shorter_hold(tmp_path):
    late = at_work().wait(3).see(policy("ready")).wait(0.5)
    late.expect("once", claims.says_ready(), "SCHED-001", hold=0)
    other = Story(policy("ready")).act().wait(6)
    other.expect("throughout", claims.says_ready(), "SCHED-002", hold=1)
    other.wait(0.5).expect("throughout", claims.says_ready(), "SCHED-003", hold=4)
    other.wait(0.5).expect("throughout", claims.says_not_ready(), "SCHED-004", hold=1)

    results = judged(tmp_path, late, other)

    assert [each[0] for each in results.values()] == ["pass", "inconclusive", "pass", "fail"]
    assert "3.00 s to write the status of ClusterPolicy policy" in results["SCHED-002"][1]
    assert "raise `timing.reaction_seconds`" in results["SCHED-002"][1]


@pytest.mark.parametrize(("state", "right"), [("ready", "inconclusive"), ("notReady", "fail")])
def test_a_rollout_that_outran_its_deadline_passes_nothing(tmp_path, state, right):
    story = Story(policy(state)).act()
    story.add("note", name=GAVE_UP, value="after 1 s: the upgrade has stalled")
    story.wait(2).expect("throughout", claims.says_ready())

    assert judged(tmp_path, story)["SCHED-001"][0] == right


def test_no_target_gets_a_hold_below_the_floor():
    assert Timeouts.of(Timing(reaction_seconds=0.001), scale=2, slowness=1).reaction == 1


def test_evidence_with_a_hold_below_the_floor_does_not_pass():
    story = Story(policy("ready")).act()
    story.now += 0.05
    story.add("beat", began=story.now)

    assert story.judge("throughout", claims.says_ready(), hold=0.001).verdict == "inconclusive"


def hasty_run(folder, *defects):
    """OFF-004, by a target that declares next to no reaction time, whatever its defects say."""
    target = yaml.safe_load(bundled("fixtures", "targets", "reference.yaml").read_text())
    known = yaml.safe_load(bundled("operator", "defects", "defects.yaml").read_text())
    del target["older"], known["defects"]["slow"]["timing"]
    target |= {"chart": str(bundled("operator", "chart")), "driver_versions": ["580.1", "580.2"]}
    target |= {"python_path": [str(bundled("operator"))], "defects": "defects.yaml"}
    target["timing"]["reaction_seconds"] = 0.001
    (folder / "target.yaml").write_text(json.dumps(target))
    (folder / "defects.yaml").write_text(json.dumps(known))
    planted = (f"--defect={name}" for name in defects)
    return run(folder, "--target=target.yaml", "--requirement=OFF-004", *planted)


@pytest.mark.parametrize("manner", [(), pytest.param(("slow",), marks=pytest.mark.slow)])
def test_a_tiny_reaction_time_hides_no_defect(tmp_path, manner):
    ran = hasty_run(tmp_path, "resource-deploys-anyway", *manner)

    assert (ran.status, ran.having("fail")) == (1, {"OFF-004"}), ran.output


@pytest.mark.slow
def test_an_operator_that_is_slower_than_declared_gets_no_pass_also_when_judged_again(tmp_path):
    ran = hasty_run(tmp_path, "slow")

    assert (ran.status, ran.having("inconclusive")) == (7, {"OFF-004"}), ran.output
    assert "raise `timing.reaction_seconds`" in ran.results["OFF-004"]["message"]
    assert command("judge", ran.folder, report_dir=tmp_path / "again").results == ran.results
