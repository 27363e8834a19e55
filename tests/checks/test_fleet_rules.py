"""The rules about the fleet, on literal histories: what breaks each, and what excuses that."""

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.rules import RULES
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.fleet.model import WORKLOAD_LABELS
from gpu_conformance.history import actions, notes
from gpu_conformance.kube.objects import merged
from gpu_conformance.suite import claims
from gpu_conformance.vendors.nvidia import keys
from support_histories import Story, driver_pod, driver_set, obj, policy, take_down, up
from support_runs import run

INPUTS = {"deployment": "operator", "reaction": 1, "status": 2, "startup": 10}
TAINT = {"key": "team", "value": "", "effect": "NoSchedule"}
WORKLOAD = obj("Pod", "job", WORKLOAD_LABELS, "default", spec={"nodeName": "a", "containers": []})
OWNER = {"kind": "ReplicaSet", "name": "operator-5d8f", "controller": True}
OPERATOR = merged(
    obj("Pod", "operator-1", spec={}, status={"conditions": [{"type": "Ready", "status": "True"}]}),
    {"metadata": {"ownerReferences": [OWNER]}},
)
H100 = "NVIDIA-H100-80GB-HBM3"


def asking(version="old", state="ready", **more):
    upgrades = {"autoUpgrade": True, "maxUnavailable": 1}
    on = {block: {} for block in ("toolkit", "validator", "devicePlugin") if more.pop(block, None)}
    return policy(state, driver={"version": version, "upgradePolicy": upgrades}, **on, **more)


def drivers(*counts):
    made = driver_set(
        counts=counts or (2, 2, 0), containers=[{"name": "main", "image": "driver:old"}]
    )
    return merged(made, {"status": {"updatedNumberScheduled": (counts or (2,))[0]}})


@pytest.fixture(autouse=True)
def only_the_driver_is_waited_for(monkeypatch):
    """These histories have no other operand."""
    monkeypatch.setattr("gpu_conformance.vendors.nvidia.Nvidia.prerequisites", ("driver",))


def installed(**inputs):
    """Two nodes with their drivers, under a status that has turned ready."""
    story = Story().note(notes.PHASE, "present").note(notes.RULE_INPUTS, INPUTS | inputs)
    story.see(OPERATOR, asking(state="notReady"), up("a"), up("b"), drivers())
    return story.see(driver_pod("a"), driver_pod("b"), asking()).wait(1)


def upgrading(story=None):
    return (story or installed()).see(asking("new"), asking("new", "notReady")).wait(2)


def replace_driver(story, name):
    return take_down(story, name).see(driver_pod(name, "new"), up(name))


def with_workload(evicted):
    story = upgrading(installed().do(actions.RunWorkload("a")).see(WORKLOAD))
    return replace_driver(story.see(WORKLOAD, gone=evicted), "a")


def with_discovery(*states):
    story = installed().see(asking(gfd={}))
    return story.see(*(up("a", {"mig.config.state": s, "gpu.product": p}) for s, p in states))


def with_plugin(gpus):
    labels = {"app": keys.OPERANDS["device-plugin"].app}
    pod = merged(driver_pod("a", owner="plugin") | {"metadata": {}}, obj("Pod", "plugin", labels))
    return installed().see(pod, up("a", resources={"gpu": gpus}))


def cordoned_by_hand(stays):
    story = installed().do(actions.Cordon("a")).see(up("a", unschedulable=True))
    return story.see(up("a", unschedulable=stays))


def deleted(story, times):
    for _ in range(times):
        story.see(drivers(), gone=True).see(drivers())
    return story


def after_a_fresh(*daemon_sets, nodes=("a", "b"), is_at_rest=True):
    operands = [{"object": each, "nodes": list(nodes)} for each in daemon_sets]
    return installed().note(notes.FRESH_OPERANDS, {"operands": operands, "is_at_rest": is_at_rest})


CASES = {
    "RULE-001": lambda ok: take_down((replace_driver if ok else take_down)(upgrading(), "a"), "b"),
    "RULE-002": with_workload,
    "RULE-003": lambda ok: with_discovery(
        ("success", H100), ("pending", H100 * ok), ("success", H100)
    ),
    "RULE-004": lambda ok: deleted(installed(), 2 if ok else 3),
    "RULE-005": lambda ok: installed().see(driver_pod("a", ready=ok)),
    "RULE-006": lambda ok: installed().see(driver_pod("a"), gone=not ok),
    "RULE-007": lambda ok: installed().see(policy(driver={"enabled": ok})),
    "RULE-008": lambda ok: installed().see(asking("old" if ok else "new")),
    "RULE-009": lambda ok: installed().see(up("a", unschedulable=not ok)),
    "RULE-010": lambda ok: with_plugin(int(ok)),
    "RULE-011": cordoned_by_hand,
    "RULE-012": lambda ok: installed().see(asking(state="ready" if ok else "notReady")),
    "RULE-013": lambda ok: installed().see(
        driver_set(containers=[{"name": "main", "command": ["sleep", "1"] if ok else ["sleep 1"]}])
    ),
    "RULE-014": lambda ok: after_a_fresh(drivers() if ok else driver_set(hostPID=True)),
}


def judged(id_, story, seconds=6):
    return story.wait(seconds).judge(RULES[id_].mode, RULES[id_].claim, hold=1, deadline=5)


def test_every_rule_about_the_fleet_has_a_case():
    assert list(CASES) == [id_ for id_, rule in RULES.items() if not rule.log]


@pytest.mark.parametrize("id_", CASES)
def test_it_passes_a_sound_history_fails_a_faulty_one_and_never_passes_an_empty_one(id_):
    sound, faulty = (judged(id_, CASES[id_](ok)) for ok in (True, False))

    assert (sound.verdict, faulty.verdict) == ("pass", "fail"), (sound.message, faulty.message)
    assert judged(id_, Story()).verdict == "inconclusive"


@pytest.mark.parametrize("id_", [each for each in CASES if each != "RULE-003"])
def test_it_has_no_case_where_others_act_too(id_):
    story = CASES[id_](False).note(notes.RULE_INPUTS, INPUTS | {"is_shared": True})

    assert "only the scenario acts" in judged(id_, story).no_subject


@pytest.mark.parametrize(
    ("begin", "end"),
    [
        (actions.ArmHold("it", "start", "a", {}, False), actions.ReleaseHold("it")),
        (actions.Stop(), actions.Start()),
        (actions.SetEvictions("forbid"), actions.SetEvictions("allow")),
        (actions.EditDaemonSets("x"), actions.DeleteDaemonSets()),
        (actions.Power("a", "off"), actions.Power("a", "on")),
        (actions.SetDevices("a", "hidden"), actions.SetDevices("a", "visible")),
    ],
    ids=lambda each: each.verb,
)
def test_a_disturbance_excuses_only_while_it_lasts(begin, end):
    story = CASES["RULE-006"](False).do(begin)
    assert judged("RULE-006", story).verdict != "fail"

    assert judged("RULE-006", story.do(end)).verdict == "fail"


def test_the_installs_own_spec_is_no_disturbance_and_any_other_is():
    def verdict(restores):
        write = actions.WriteSpec("main", "a spec", {}, False, restores)
        return judged("RULE-006", CASES["RULE-006"](False).do(write)).verdict

    assert (verdict(True), verdict(False)) == ("fail", "inconclusive")


def test_a_disturbance_of_one_node_excuses_no_other():
    assert judged("RULE-006", CASES["RULE-006"](False).do(actions.Power("b", "off"))).verdict == (
        "fail"
    )


def test_a_pod_may_stay_under_the_scenarios_taint():
    story = installed().do(actions.Taint("a", **TAINT)).see(up("a", taints=[TAINT]))

    assert judged("RULE-006", story.see(drivers(1, 1, 1))).verdict == "pass"


def test_a_daemon_set_with_the_wrong_owner_is_named_with_it():
    pools = policy(driver={"useNvidiaDriverCRD": True})
    system = {keys.OS_ID: "ubuntu", keys.OS_VERSION: "24.04"}
    story = installed().see(pools, obj("NVIDIADriver", "pools"), driver_set(nodeSelector=system))

    assert judged("RULE-006", story).message.endswith(
        "DaemonSet driver is owned by ClusterPolicy policy, not by NVIDIADriver pools"
    )


def test_ready_is_not_demanded_while_the_drivers_are_of_another_build():
    refused = policy("notReady", driver={"version": "old", "usePrecompiled": True})
    on_a_kernel = merged(up("a"), {"metadata": {"labels": {keys.KERNEL: "6.8.0"}}})

    assert judged("RULE-012", installed().see(refused, on_a_kernel)).no_subject


def test_a_status_may_lag_but_not_for_long():
    story = installed().see(driver_pod("a", ready=False))

    assert judged("RULE-005", story.wait(2).see(asking(state="notReady"))).verdict == "pass"


def test_a_status_is_not_held_against_an_operator_that_is_away():
    story = CASES["RULE-005"](False).see(OPERATOR, gone=True)
    assert judged("RULE-005", story, 20).verdict == "pass"
    assert judged("RULE-005", story.see(OPERATOR), 9).verdict == "pass"

    assert judged("RULE-005", story).verdict == "fail"


def test_a_moment_of_ready_in_mid_upgrade_is_untrue():
    story = replace_driver(upgrading(), "a").see(asking("new"), asking("new", "notReady"))

    assert "turned ready while b still had its old driver" in judged("RULE-005", story).message


def test_a_policy_answers_for_the_upgrade_of_a_driver_resource():
    pools = policy(driver={"useNvidiaDriverCRD": True, "upgradePolicy": {"autoUpgrade": True}})
    resource = obj("NVIDIADriver", "pools", spec={"version": "new"}, status={"state": "notReady"})
    waiting = up("a", {"gpu-driver-upgrade-state": "upgrade-required"})

    message = judged("RULE-005", installed().see(pools, resource, waiting)).message

    assert "ClusterPolicy policy says ready, although a is still to be upgraded" in message


@pytest.mark.parametrize(("own", "is_told_once"), [("SCHED-001", True), ("SCHED-008", False)])
def test_a_failed_must_takes_in_what_the_rules_find_and_a_should_does_not(own, is_told_once):
    story = CASES["RULE-006"](False).wait(6).expect("eventually", claims.counts_are_right(), own)
    story.wait(0.5).expect("at rest", RULES["RULE-006"].claim, "RULE-006").add("end", trouble=None)
    planned = PlannedScenario(name="suite.story", requirements=[own])

    first, *others = judge_scenario(planned, story.history, catalogue())

    assert ("RULE-006 is broken too: " in first.message) == is_told_once
    assert [each.verdict for each in others] == ["skip" if is_told_once else "fail"]


@pytest.mark.parametrize(
    ("story", "verdict"),
    [
        (lambda: after_a_fresh(drivers(), nodes=["a"]), "fail"),
        (lambda: after_a_fresh(drivers(), nodes=["a"], is_at_rest=False), "pass"),
        (lambda: after_a_fresh(), "fail"),
        (lambda: after_a_fresh().do(actions.WriteSpec("main", "any", {}, True)), "fail"),
        (installed, "inconclusive"),
    ],
    ids=["other nodes", "only just ready", "one more", "a raw spec", "nothing to compare with"],
)
def test_the_end_state_is_held_to_a_fresh_install(story, verdict):
    assert judged("RULE-014", story()).verdict == verdict


def test_a_pod_may_outlive_its_daemon_set_on_a_node_that_is_down():
    story = installed().see(policy(driver={"enabled": False})).see(drivers(), gone=True)
    story.see(driver_pod("b"), gone=True)
    down = merged(up("a"), {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})

    assert judged("RULE-007", story).verdict == "fail"
    assert judged("RULE-007", story.see(down)).verdict == "pass"


def test_a_status_may_say_ready_while_a_ready_pod_is_slow_to_end():
    assert judged("RULE-005", installed().see(driver_pod("a", ending=True))).verdict == "pass"


def test_the_partition_manager_is_not_due_where_discovery_waits_for_a_driver():
    def story(has_driver):
        spec = policy(gfd={}, migManager={}, driver={"enabled": has_driver})
        return installed().see(spec, up("a", {"mig.capable": "true"}))

    with_one, without = (judged("RULE-006", story(each)).message for each in (True, False))

    assert ("mig-manager" in with_one, "mig-manager" in without) == (True, False)


def test_a_users_cordon_must_outlast_the_operator():
    story = cordoned_by_hand(stays=False).note(notes.PHASE, "leaving")

    assert "a was cordoned by hand" in judged("RULE-011", story).message


WITHOUT_EXPECTATIONS = """
import pytest

@pytest.fixture(autouse=True)
def expect_nothing(monkeypatch):
    for call in ("eventually", "throughout", "from_now_on", "now"):
        monkeypatch.setattr(f"gpu_conformance.suite.Expect.{call}", lambda *_, **__: None)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("defect", "served", "rule"),
    [
        ("misscheduled-driver", "SCHED-007", "RULE-006"),
        ("stale-daemonset", "STALE-003", "RULE-007"),
        ("readiness-flap", "UPG-002", "RULE-005"),
        ("product-label-lost", "MIG-003", "RULE-003"),
        ("namespace-missing", "TMPL-005", "RBAC-001"),
    ],
)
def test_the_rules_alone_catch_the_five_reports(tmp_path, monkeypatch, defect, served, rule):
    (tmp_path / "no_expectations.py").write_text(WITHOUT_EXPECTATIONS)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    ran = run(tmp_path, "-p", "no_expectations", f"--defect={defect}", f"--requirement={served}")

    assert ran.results[served]["verdict"] == "inconclusive", ran.output
    assert (ran.status, ran.results[rule]["verdict"]) == (1, "fail"), ran.output


@pytest.mark.parametrize(("late", "verdict"), [(1, "pass"), (3, "fail")])
def test_a_failed_upgrade_frees_its_place_if_that_is_told_in_time(late, verdict):
    failed = up("a", {"gpu-driver-upgrade-state": "upgrade-failed"}, unschedulable=True)

    assert judged("RULE-001", CASES["RULE-001"](False).wait(late).see(failed)).verdict == verdict


@pytest.mark.parametrize(("is_taken", "verdict"), [(True, "pass"), (False, "fail")])
def test_a_workload_may_keep_a_driver_that_the_scenario_took_from_loading(is_taken, verdict):
    failing = {"initContainerStatuses": [{"name": "manager", "restartCount": 2}]}
    story = installed().do(actions.RunWorkload("a")).see(WORKLOAD)
    story = story.do(actions.DeleteDaemonSets()) if is_taken else story
    story.see(merged(driver_pod("a", ready=False), {"status": failing}))

    assert judged("RULE-006", story).verdict == verdict


def test_a_taint_that_lags_behind_a_ready_node_excuses_nothing():
    lagging = {"key": "node.kubernetes.io/not-ready", "effect": "NoExecute"}
    story = installed().see(up("a", taints=[lagging], unschedulable=True))

    assert judged("RULE-009", story).verdict == "fail"
