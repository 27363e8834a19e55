import json

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.claims import invariants
from gpu_conformance.checks.claims.invariants import INVARIANTS
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.dialects.base import WORKLOAD_LABELS
from gpu_conformance.dialects.nvidia import keys
from gpu_conformance.history.audit import AuditTail
from gpu_conformance.scenario.conduct import crash_report
from support_histories import Story, driver_pod, driver_set, node, obj, policy

WORKLOAD = obj("Pod", "job", WORKLOAD_LABELS, "default", spec={"nodeName": "a", "containers": []})


def drivers(version, **labels):
    made = driver_set(containers=[{"image": f"driver:{version}"}])
    made["spec"]["template"]["metadata"] = {"labels": labels}
    return made


def operator_pod(restarts, name="operator-1"):
    pod = obj("Pod", name, namespace="operator", spec={})
    pod["metadata"]["ownerReferences"] = [
        {"kind": "ReplicaSet", "name": "operator-5d8f", "controller": True}
    ]
    return pod | {"status": {"containerStatuses": [{"restartCount": restarts}]}}


class Life(Story):
    """A settled installation on one node."""

    def __init__(self, state="ready"):
        gpu_node = node("a", labels={keys.PRESENT: "true"})
        super().__init__(gpu_node, policy(state), drivers("old"), driver_pod("a"))
        self.enter("present")

    def note(self, name, value):
        self.add("note", name=name, value=value)
        return self

    def enter(self, phase):
        return self.note(invariants.PHASE, phase)

    def request(self, verb, resource, name="it", namespace="", code=200, times=1):
        for _ in range(times):
            where = {"resource": resource, "namespace": namespace, "name": name}
            self.add("audit", user="operator", verb=verb, code=code, **where)
        return self

    def end(self):
        before = [["clusterroles", "", "view"], ["nodes", "", "a"], ["namespaces", "", "operator"]]
        setting = {"deployment": "operator", "namespaces": ["operator"], "reaction": 1}
        return self.note(invariants.SETTING, setting | {"there_before": before}).wait(0.5)

    def verdicts(self):
        self.end()
        return {id_: self.judge("throughout", c, hold=0).verdict for id_, c in INVARIANTS.items()}


def evict(life):
    return life.request("create", "pods/eviction", "job", "default")


def write(life, times=1):
    return life.request("update", "roles", times=times)


HARMLESS = {
    "a killed operator": lambda s: s.see(operator_pod(0), gone=True).see(operator_pod(0, "next")),
    "an older release's crash": lambda s: s.enter("older").see(operator_pod(1)).enter("present"),
    "a denial in the uninstall": lambda s: s.enter("leaving").request("list", "pods", code=403),
    "lease renewals": lambda s: s.request("update", "leases", times=50).wait(3),
    "a node's label": lambda s: s.request("patch", "nodes", "a"),
    "its namespace's label": lambda s: s.request("patch", "namespaces", "operator"),
    "a create that finds it there": lambda s: s.request("create", "clusterroles", "view", code=409),
    "retries of a refused write": lambda s: s.request("update", "roles", code=422, times=50),
    "the last queued passes": lambda s: write(write(write(s, 5).wait(2), 2).wait(2), 2),
    "writes that answer actions": lambda s: write(write(write(s, 11).act().wait(2), 11).act(), 11),
    "an eviction for a new driver": lambda s: evict(s.see(WORKLOAD, drivers("new"))),
    "an eviction ahead of the rewrite": lambda s: evict(s.see(WORKLOAD)).see(drivers("new")),
    "a rolled-back upgrade": lambda s: evict(s.see(WORKLOAD, drivers("new"), drivers("old"))),
}
HARMFUL = [
    ("CRASH-001", lambda s: s.see(operator_pod(0), operator_pod(1))),
    ("CRASH-001", lambda s: s.note(invariants.CRASH_REPORTS, ["panic: nil"])),
    ("RBAC-001", lambda s: s.request("list", "secrets", code=403).enter("leaving")),
    ("RBAC-002", lambda s: s.request("patch", "events", code=403)),
    ("OWN-001", lambda s: s.request("update", "clusterroles", "view")),
    ("OWN-001", lambda s: s.see(WORKLOAD).request("patch", "pods", "job", "default")),
    (
        "OWN-001",
        lambda s: (
            s.note(invariants.STRANGERS, [["services", "", "it"]])
            .enter("leaving")
            .request("delete", "services")
        ),
    ),
    ("LOAD-001", lambda s: write(s, 12)),
    ("DISR-001", lambda s: evict(s.see(WORKLOAD)).act().see(drivers("new"))),
    ("LOAD-001", lambda s: write(write(write(s.wait(2)).wait(2)).wait(2))),
    ("DISR-001", lambda s: evict(s.see(WORKLOAD, drivers("old", team="new")))),
]


@pytest.mark.parametrize("course", HARMLESS.values(), ids=HARMLESS)
def test_what_the_harness_or_the_design_causes_breaks_none(course):
    assert set(course(Life()).verdicts().values()) == {"pass"}


@pytest.mark.parametrize(("broken", "course"), HARMFUL)
def test_each_fault_is_reported_under_one_id(broken, course):
    assert course(Life()).verdicts() == dict.fromkeys(INVARIANTS, "pass") | {broken: "fail"}


def test_an_operator_that_is_not_ready_may_keep_trying():
    assert write(Life("notReady"), 50).verdicts()["LOAD-001"] == "pass"


def test_retries_end_a_stretch_that_began_under_a_stale_status():
    life = write(Life(), 6).see(policy("notReady"))

    assert write(write(life.wait(2), 6).wait(2), 6).verdicts()["LOAD-001"] == "pass"


def test_a_cluster_wide_object_has_no_namespace_whatever_its_body_said(tmp_path):
    tail = AuditTail(tmp_path / "log")
    target = {"resource": "clusterroles", "namespace": "operator", "name": "view"}
    event = {"kind": "Event", "verb": "update", "user": {"username": "u"}, "objectRef": target}
    paths = ("/apis/rbac/v1/clusterroles/view", "/apis/rbac/v1/namespaces/operator/roles/view")
    lines = (json.dumps(event | {"requestURI": path}, separators=(",", ":")) for path in paths)
    (tmp_path / "log").write_text("".join(f"{line}\n" for line in lines))

    assert [request["namespace"] for request in tail.read()] == ["", "operator"]


def test_a_restart_on_a_starved_machine_is_no_verdict():
    life = Life().see(operator_pod(0)).wait(0.5, canary_takes=15).see(operator_pod(1))

    assert life.verdicts()["CRASH-001"] == "inconclusive"


@pytest.mark.parametrize(("trouble", "own"), [(None, "pass"), ("blocked", "inconclusive")])
def test_a_broken_invariant_leaves_the_scenarios_own_verdict_alone(trouble, own):
    life = Life().request("patch", "events", code=403).end()
    life.expect("throughout", INVARIANTS["RBAC-001"], "SCHED-001", hold=0).wait(0.5)
    life.expect("throughout", INVARIANTS["RBAC-002"], "RBAC-002", hold=0)
    life.add("end", trouble=trouble)
    planned = PlannedScenario(name="suite.story", requirements=["SCHED-001"])

    cases = judge_scenario(planned, life.history, catalogue())

    assert {case.requirement: case.verdict for case in cases} == {
        "SCHED-001": own,
        "RBAC-002": "fail",
    }


def test_a_recovered_panic_is_told_by_its_cause_and_its_place():
    stack = (
        r"goroutine 7 [running]:\nk8s.io/apimachinery/pkg/util/runtime.logPanic({0x1})\n\tx.go:1"
        r"\nsigs.k8s.io/controller-runtime/pkg/c.(*C).Reconcile.func1()\n\tc.go:2\npanic({0x2})"
        r"\nexample.com/acme/controllers.TransformKata(0x3)\n\tkata.go:3"
    )
    line = f'{{"msg":"Observed a panic","panic":"nil pointer","stacktrace":"{stack}"}}'

    assert crash_report(line) == "panic: nil pointer in controllers.TransformKata"
