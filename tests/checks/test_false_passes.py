"""Histories that release 0.2.0 passed, judged from files in its format."""

import json
from dataclasses import asdict

import pytest

from gpu_conformance.checks.plan import Plan, PlannedScenario
from gpu_conformance.checks.verdicts import judge_evidence
from gpu_conformance.history import notes
from gpu_conformance.history.audit import AUDIT_POLICY, AuditTail
from gpu_conformance.history.files import entry_line
from gpu_conformance.kube.objects import merged
from gpu_conformance.suite import claims, provisional
from gpu_conformance.vendors.nvidia import keys
from support_histories import LOG_RULES, Story, driver_pod, driver_set, node, obj, policy, up

NOW = 2e9
INPUTS = {"deployment": "operator", "namespaces": [], "reaction": 1, "there_before": []}
OPT_OUT = keys.DEPLOY + "operands"
POOLS = policy(driver={"useNvidiaDriverCRD": True})


def drivers(image="driver:old", name="driver", **more):
    return driver_set(name, (1, 1, 0), containers=[{"name": "main", "image": image}], **more)


def settled(*more):
    return Story(policy(), up("a"), drivers(), driver_pod("a"), *more)


@pytest.fixture
def judged(tmp_path):
    def judged(story, expected, mode="eventually", served=True):
        """By requirement, its result."""
        story.note(notes.RULE_INPUTS, INPUTS).wait(7)
        for id_, claim in expected.items():
            story.wait(0.5).expect(mode if claim.is_about_state else "throughout", claim, id_)
        story.add("end", trouble=None)
        scenario = PlannedScenario(
            name="suite.story", requirements=list(expected) if served else []
        )
        header = json.dumps(asdict(story.history.header) | {"schema": 1}).encode() + b"\n"
        lines = [header, *map(entry_line, story.history.entries)]
        scenario.path(tmp_path).write_bytes(b"".join(lines))
        Plan(scenarios=[scenario]).write(tmp_path)
        return {each.requirement.id: each for each in judge_evidence(tmp_path)}

    return judged


@pytest.mark.parametrize("log_once_worked", [False, True])
def test_writes_that_the_audit_log_lacks_leave_its_claims_inconclusive(judged, log_once_worked):
    story = settled().request("update", "leases", times=int(log_once_worked))
    story.start = story.add("mark").n
    story.see(*(drivers(f"driver:{number}") for number in range(50)))
    invariants = {id_: claim for id_, claim in LOG_RULES.items() if id_ != "CRASH-001"}
    others = {
        "LOAD-002": provisional.nothing_is_written(),
        "LOAD-003": provisional.nodes_are_not_written(["a"]),
    }

    for expected, served in ((invariants, False), (others, True)):
        results = judged(story, expected, served=served)
        assert {results[id_].verdict for id_ in expected} == {"inconclusive"}


def test_an_operator_in_kube_system_is_audited_and_the_controllers_there_are_not(tmp_path):
    tail = AuditTail(tmp_path / "log")
    event = {"kind": "Event", "verb": "update", "requestURI": "/"}
    agents = {"gpu-operator": "gpu-operator/v1", "job-controller": "kube-controller-manager/v1"}
    events = (
        event | {"user": {"username": f"system:serviceaccount:kube-system:{name}"}, "userAgent": a}
        for name, a in agents.items()
    )
    (tmp_path / "log").write_text("".join(json.dumps(e, separators=",:") + "\n" for e in events))

    assert AUDIT_POLICY["rules"][0] == {
        "level": "Metadata",
        "userGroups": ["system:serviceaccounts"],
    }
    assert [each["user"].rpartition(":")[2] for each in tail.read()] == ["gpu-operator"]


def test_an_opt_out_that_the_operator_writes_back_excuses_nothing(judged):
    opted_out, note = node("b", labels={OPT_OUT: "false"}), notes.users_labels("b")
    story = Story(policy(), node("a", labels={"on": "1"}), driver_pod("a"), opted_out)
    story.see(drivers(nodeSelector={"on": "1"})).note(note, {OPT_OUT: "false"})
    story.add("action", text=f"label b {OPT_OUT}-")
    story.note(note, {OPT_OUT: "false"}).see(node("b"), opted_out)

    assert judged(story, {"SCHED-005": claims.counts_are_right()})["SCHED-005"].verdict == "fail"


@pytest.mark.parametrize("is_deleted", [True, False])
def test_an_edited_daemon_set_must_get_its_own_image_back(judged, is_deleted):
    story = (
        settled(drivers(name="other")).see(drivers("edited")).see(drivers("third"), gone=is_deleted)
    )

    results = judged(story, {"CONV-008": provisional.edit_is_undone("edited")})

    assert results["CONV-008"].verdict == "fail"


def test_ready_is_not_borne_out_by_nodes_that_are_all_down(judged):
    story = Story(policy(), up("a", ready=False), driver_set())

    results = judged(story, {"LIVE-001": provisional.ready_is_true(NOW)})

    assert results["LIVE-001"].verdict == "inconclusive"


@pytest.mark.parametrize(("asked", "right"), [("RollingUpdate", "fail"), ("OnDelete", "pass")])
def test_a_rolling_setting_does_not_arrive_on_a_daemon_set_that_does_not_roll(judged, asked, right):
    spec = {"updateStrategy": {"type": "OnDelete"}}
    exporter = obj(
        "DaemonSet", "exporter", {"app": "nvidia-dcgm-exporter"}, None, "policy", spec=spec
    )
    setting = {"setting": "maxUnavailable", "aspect": "update strategy", "value": 7, "pods": {}}
    story = Story(policy(daemonsets={"updateStrategy": asked}), exporter)

    results = judged(story, {"SET-004": provisional.settings_arrived([setting])})

    assert results["SET-004"].verdict == right


@pytest.mark.parametrize(
    ("id_", "cause", "config"),
    [
        ("STALE-006", "orphaned", POOLS),
        ("STALE-007", "disabled", policy(driver={"enabled": False})),
    ],
)
def test_a_daemon_set_with_no_owner_may_be_a_leftover(judged, id_, cause, config):
    story = Story(config, up("a"), drivers(owner=None), driver_pod("a"))

    assert (
        judged(story, {id_: provisional.no_daemon_set_is_left(cause)})[id_].verdict
        == "inconclusive"
    )


def test_without_a_workload_evictions_have_no_case(judged):
    story = settled().request("update", "leases")

    result = judged(story, {"DISR-001": LOG_RULES["DISR-001"]}, served=False)["DISR-001"]

    assert (result.verdict, result.cases) == ("skip", [])
    assert result.message == "needs a GPU workload, and there is none"


@pytest.mark.parametrize(
    ("image", "right"),
    [("driver:580", "fail"), ("driver@sha256:0a1b", "pass"), ("driver:580-ubuntu{}", "pass")],
)
def test_one_image_with_no_suffix_does_not_suit_two_systems(judged, image, right):
    story = Story(POOLS, obj("NVIDIADriver", "pools", spec={}))
    for name, version in (("a", "22.04"), ("b", "24.04")):
        own, selector = image.format(version), {keys.OS_ID: "ubuntu", keys.OS_VERSION: version}
        pod = merged(driver_pod(name, owner=name), {"spec": {"containers": [{"image": own}]}})
        story.see(
            node(name, os=version), drivers(own, name, owner="pools", nodeSelector=selector), pod
        )

    assert (
        judged(story, {"NODE-001": claims.drivers_suit_their_nodes()})["NODE-001"].verdict == right
    )


def test_a_driver_that_is_deleted_for_good_has_not_kept_its_image(judged):
    story = settled().see(drivers(), driver_pod("a"), gone=True)

    results = judged(story, {"DISR-003": provisional.driver_images_kept()}, "throughout")

    assert results["DISR-003"].verdict == "fail"


def test_an_operator_that_never_had_a_pod_does_not_pass_for_one_that_never_crashed(judged):
    results = judged(settled(), {"CRASH-001": LOG_RULES["CRASH-001"]}, served=False)

    assert results["CRASH-001"].verdict == "inconclusive"
