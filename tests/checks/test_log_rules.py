import json
from types import SimpleNamespace

import pytest

from gpu_conformance.checks.catalogue import catalogue
from gpu_conformance.checks.plan import PlannedScenario
from gpu_conformance.checks.verdicts import judge_scenario
from gpu_conformance.fleet.model import WORKLOAD_LABELS
from gpu_conformance.history import notes
from gpu_conformance.history.audit import AuditTail
from gpu_conformance.history.entries import Header
from gpu_conformance.history.recorder import Recorder
from gpu_conformance.node.surroundings import IDLE_USER_AGENT
from gpu_conformance.scenario.operator_monitor import OperatorMonitor, crash_report
from gpu_conformance.vendors.nvidia import keys
from support_histories import LOG_RULES, Story, driver_pod, driver_set, node, obj, policy
from support_runs import INVARIANTS_PASS, run

WORKLOAD = obj("Pod", "job", WORKLOAD_LABELS, "default", spec={"nodeName": "a", "containers": []})


def drivers(version, **labels):
    made = driver_set(containers=[{"image": f"driver:{version}"}])
    made["spec"]["template"]["metadata"] = {"labels": labels}
    return made


def operator_pod(restarts, name="operator-1"):
    pod = obj("Pod", name, namespace="operator", spec={"nodeName": "system"})
    pod["metadata"]["ownerReferences"] = [
        {"kind": "ReplicaSet", "name": "operator-5d8f", "controller": True}
    ]
    return pod | {"status": {"containerStatuses": [{"restartCount": restarts}]}}


OPERATOR = operator_pod(0)


def booted(boot):
    return node("system", gpu=False) | {"status": {"nodeInfo": {"bootID": boot}}}


class Life(Story):
    """A settled installation on one node, with a workload."""

    def __init__(self, state="ready", present=(OPERATOR, WORKLOAD)):
        gpu_node = node("a", labels={keys.PRESENT: "true"})
        super().__init__(gpu_node, policy(state), drivers("old"), driver_pod("a"), *present)
        self.enter("present").request("update", "leases")

    def enter(self, phase):
        return self.note(notes.PHASE, phase)

    def end(self, **more):
        before = [["clusterroles", "", "view"], ["nodes", "", "a"], ["namespaces", "", "operator"]]
        setting = {"deployment": "operator", "namespaces": ["operator"], "reaction": 1}
        return self.note(notes.RULE_INPUTS, setting | {"there_before": before} | more).wait(0.5)

    def cases(self, **setting):
        """As a scenario that serves none of the invariants records them."""
        self.end(**setting)
        for id_, claim in LOG_RULES.items():
            self.wait(0.5).expect("throughout", claim, id_, hold=0)
        self.add("end", trouble=None)
        planned = PlannedScenario(name="suite.story", requirements=[])
        return {c.requirement: c for c in judge_scenario(planned, self.history, catalogue())}

    def verdicts(self):
        self.end()
        return {id_: self.judge("throughout", c, hold=0).verdict for id_, c in LOG_RULES.items()}


def evict(life):
    return life.request("create", "pods/eviction", "job", "default")


def write(life, times=1):
    return life.request("update", "roles", times=times)


HARMLESS = {
    "a killed operator": lambda s: s.see(operator_pod(0), gone=True).see(operator_pod(0, "next")),
    "a node's reboot": lambda s: s.see(booted("1"), operator_pod(0), operator_pod(1), booted("2")),
    "an older release's crash": lambda s: s.enter("older").see(operator_pod(1)).enter("present"),
    "a denial in the uninstall": lambda s: s.enter("leaving").request("list", "pods", code=403),
    "lease renewals": lambda s: s.request("update", "leases", times=50).wait(3),
    "a queue that is worked off at once": lambda s: write(s, 50).wait(3),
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
    ("CRASH-001", lambda s: s.see(booted("1"), operator_pod(0), booted("2"), operator_pod(2))),
    ("CRASH-001", lambda s: s.note(notes.CRASH_REPORTS, ["panic: nil"])),
    ("RBAC-001", lambda s: s.request("list", "secrets", code=403).enter("leaving")),
    ("RBAC-002", lambda s: s.request("patch", "events", code=403)),
    ("OWN-001", lambda s: s.request("update", "clusterroles", "view")),
    ("OWN-001", lambda s: s.see(WORKLOAD).request("patch", "pods", "job", "default")),
    (
        "OWN-001",
        lambda s: (
            s.note(notes.FOREIGN_OBJECTS, [["services", "", "it"]])
            .enter("leaving")
            .request("delete", "services")
        ),
    ),
    ("LOAD-001", lambda s: write(write(s, 6).wait(2), 6)),
    ("DISR-001", lambda s: evict(s.see(WORKLOAD)).act().see(drivers("new"))),
    ("LOAD-001", lambda s: write(write(write(s.wait(2)).wait(2)).wait(2))),
    ("DISR-001", lambda s: evict(s.see(WORKLOAD, drivers("old", team="new")))),
]


@pytest.mark.parametrize("course", HARMLESS.values(), ids=HARMLESS)
def test_what_the_harness_or_the_design_causes_breaks_none(course):
    assert set(course(Life()).verdicts().values()) == {"pass"}


@pytest.mark.parametrize(("broken", "course"), HARMFUL)
def test_each_fault_is_reported_under_one_id(broken, course):
    assert course(Life()).verdicts() == dict.fromkeys(LOG_RULES, "pass") | {broken: "fail"}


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


def test_what_an_idle_container_is_denied_is_not_the_operators_fault(tmp_path):
    tail = AuditTail(tmp_path / "log")
    event = {"kind": "Event", "verb": "list", "requestURI": "/", "responseStatus": {"code": 403}}
    events = (event | {"user": {"username": a}, "userAgent": a} for a in (IDLE_USER_AGENT, "other"))
    lines = (json.dumps(each, separators=(",", ":")) for each in events)
    (tmp_path / "log").write_text("".join(f"{line}\n" for line in lines))

    assert [request["user"] for request in tail.read()] == ["other"]


def test_restarts_from_before_the_run_do_not_count():
    life = Life().see(operator_pod(3))
    life.start = life.add("mark").n

    assert life.see(operator_pod(3)).verdicts()["CRASH-001"] == "pass"


def test_without_its_log_an_invariant_is_skipped_by_name_unless_it_is_seen_broken():
    quiet = Life().see(operator_pod(0)).cases(logs_read=[])
    restarted = Life().see(operator_pod(0), operator_pod(1)).cases(logs_read=[])

    assert {id_: case.verdict for id_, case in quiet.items()} == dict.fromkeys(LOG_RULES, "skip")
    assert "needs the operator's log" in quiet["CRASH-001"].message
    assert "needs the audit log" in quiet["RBAC-001"].message
    assert restarted["CRASH-001"].verdict == "fail"


def test_a_fetched_log_is_read_from_the_install_on_and_each_line_once(tmp_path):
    log = ["1.0 operator-1/main panic: in the last scenario\n"]
    backend = SimpleNamespace(live_log=None, fetch_log=lambda: log)
    recorder = Recorder(tmp_path / "history", Header("suite.story", "nvidia", 0), None)
    monitor = OperatorMonitor(recorder, backend, "operator")

    monitor.enter("present")
    log += ["2.0 operator-2/main panic: now\n", "2.0 stranger/main panic: elsewhere\n"]
    monitor.read_log()
    monitor.read_log()
    recorder.close()

    assert monitor.crashes == ["panic: now"]


ENDS_EARLY = """
import pytest
from gpu_conformance.suite import requirements, topology

@requirements("SCHED-001")
@topology("two-gpus")
def test_skips(operator):
    operator.install()
    operator.await_ready()
    pytest.skip("nothing to do here")
"""


@pytest.mark.slow
def test_invariants_alone_make_no_run_a_pass(tmp_path):
    (tmp_path / "test_early.py").write_text(ENDS_EARLY)

    ran = run(tmp_path, "test_early.py")

    assert (ran.status, ran.verdicts) == (7, {"SCHED-001": "skip"} | INVARIANTS_PASS), ran.output


def test_a_quick_run_fails_an_operator_that_asks_for_secrets(tmp_path):
    ran = run(tmp_path, "-m", "quick", "--requirement=UPG-010", "--defect=asks-for-secrets")

    assert (ran.status, ran.having("fail")) == (1, {"RBAC-001"}), ran.output
    assert "to list secrets" in ran.results["RBAC-001"]["message"]


@pytest.mark.slow
def test_a_quick_run_fails_an_operator_that_crashes_after_each_upgraded_node(tmp_path):
    ran = run(tmp_path, "-m", "quick", "--requirement=UPG-010", "--defect=crashes-after-upgrades")

    assert (ran.status, ran.having("fail")) == (1, {"CRASH-001"}), ran.output
    assert "Traceback" in ran.results["CRASH-001"]["message"]


def test_a_restart_on_a_starved_machine_is_no_verdict():
    life = Life().see(operator_pod(0)).wait(0.5, canary_takes=15).see(operator_pod(1))

    assert life.verdicts()["CRASH-001"] == "inconclusive"


@pytest.mark.parametrize(("trouble", "own"), [(None, "pass"), ("blocked", "inconclusive")])
def test_a_broken_invariant_leaves_the_scenarios_own_verdict_alone(trouble, own):
    life = Life().request("patch", "events", code=403).end()
    life.expect("throughout", LOG_RULES["RBAC-001"], "SCHED-001", hold=0).wait(0.5)
    life.expect("throughout", LOG_RULES["RBAC-002"], "RBAC-002", hold=0)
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
