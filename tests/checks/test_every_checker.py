"""Each checker on three literal histories: one that passes, one that fails, and an empty one."""

import pytest

from gpu_conformance.checks.claim import CHECKERS, Claim, Problem, State, checker
from gpu_conformance.checks.rules import RULES
from gpu_conformance.fleet.model import DAEMON_LABELS, WORKLOAD_LABELS
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import merged
from gpu_conformance.suite import claims, provisional
from gpu_conformance.vendors.nvidia import keys
from support_histories import (
    Story,
    asking,
    driver_pod,
    driver_set,
    machine,
    node,
    obj,
    policy,
    replace_drivers,
    take_down,
    up,
    upgrade_begun,
)

NOW = 2e9
H100 = "NVIDIA-H100-80GB-HBM3"
TAINT = {"key": "team", "value": "x", "effect": "NoSchedule"}
POOLS = policy(driver={"useNvidiaDriverCRD": True})
WITH_MIG = policy(gfd={}, migManager={}, mig={"strategy": "single"})
WORKLOAD = obj("Pod", "job", WORKLOAD_LABELS, "default", spec={"nodeName": "a", "containers": []})
INPUTS = {"deployment": "operator", "namespaces": [], "reaction": 1, "there_before": []}
GPU = {"name": "NVIDIA H100 80GB HBM3", "memory_mib": 81559, "compute": [9, 0]}
GPU |= {"mig_capable": True, "mig": False, "profiles": {}, "instances": []}
SHARED = {"gpu.product": f"{H100}-SHARED", "gpu.count": "1", "gpu.replicas": "4"}
SHARED["gpu.sharing-strategy"] = "time-slicing"
PLACEMENT = {"nodeSelector": {"pool": "control"}, "tolerations": []}
# It says only whether a situation arose, so its bad history is inconclusive.
NEVER_FAILS = "was_held_with_mixed_drivers"


def drivers(image="driver:old", counts=(1, 1, 0), **more):
    made = driver_set(counts=counts, containers=[{"name": "main", "image": image}], **more)
    return merged(made, {"status": {"updatedNumberScheduled": counts[0]}})


def settled(*more, state="ready"):
    """One node with its driver."""
    marked = up("a", {"gpu.present": "true"})
    return Story(policy(state), marked, drivers(), driver_pod("a"), *more)


def on_record(*nodes):
    return Story(*nodes).note(notes.recorded("Node"), {})


def without(ok, story, *objects):
    return story if ok else story.see(*objects, gone=True)


def changed(ok, story, *objects):
    return story if ok else story.see(*objects)


def rebooted(times):
    def booted(number):
        return merged(
            up("a", unschedulable=True), {"status": {"nodeInfo": {"bootID": str(number)}}}
        )

    return settled(booted(0)).see(*map(booted, range(1, times + 1)))


def says(is_ready):
    return settled(state="ready" if is_ready else "notReady")


def resource(state="ready", **spec):
    return obj("NVIDIADriver", "pools", spec=spec, status={"state": state})


def pool(selected):
    own = drivers(owner="pools", nodeSelector={keys.OS_ID: "ubuntu", keys.OS_VERSION: "24.04"})
    selector = {} if selected else {"zone": "elsewhere"}
    return Story(POOLS, resource(nodeSelector=selector), up("a"), own, driver_pod("a"))


def operator_pod(restarts):
    owner = {"kind": "ReplicaSet", "name": "operator-5d8f", "controller": True}
    pod = obj(
        "Pod", "operator-1", spec={}, status={"containerStatuses": [{"restartCount": restarts}]}
    )
    return merged(pod, {"metadata": {"ownerReferences": [owner]}})


def audited(*more, **inputs):
    story = settled(*more).note(notes.PHASE, "present").request("update", "leases")
    return story.note(notes.RULE_INPUTS, INPUTS | inputs)


def labelled(labels, resources=None):
    return Story(WITH_MIG, machine("a"), up("a", labels, resources=resources))


def probed(labels=None, gpus=1, seen=1):
    story = labelled(
        {"gpu.product": H100, "gpu.count": "1", "gpu.memory": "81559"} | (labels or {}),
        {"gpu": gpus},
    )
    story.note(notes.gpu_inventory("a"), {"gpus": [GPU]})
    allocation = {"asked for": keys.GPU, "reading": {"gpus": [GPU] * seen}}
    return story.note(notes.gpu_allocation("a"), allocation)


def upgraded(flaps=False, **spec):
    story = replace_drivers(upgrade_begun(**spec).see(asking("new", "notReady")), "ab")
    story.see(*[asking("new", "ready"), asking("new", "notReady")] * flaps)
    return replace_drivers(story, "c").see(asking("new", "ready"))


def switched_back(objects):
    fresh = {"Service a": {"port": 1}}
    return Story().note(notes.FRESH_INSTALL, fresh).note(notes.AFTER_CHANGES, objects)


def two_values(second):
    """Both are given at once, and the first shows."""
    before, after = ({"kind": "Job", "metadata": {"name": "x"}, "spec": s} for s in ("", second))
    trial = {"settings": {"a": "71", "b": "72"}, "objects": [1], "bases": [[0], [0]]}
    return rendered(before, after).note("sweep", [trial])


def operators_spec(replicas):
    template = {"spec": {"serviceAccountName": "leaderless"}}
    return {"replicas": replicas, "strategy": {"type": "Recreate"}, "template": template}


def daemon(uid):
    pod = obj("Pod", "daemon", DAEMON_LABELS, "default", spec={"nodeName": "a"})
    return merged(pod, {"metadata": {"uid": uid}})


def summarised(kind, namespace="chosen", accounts=()):
    one = {"kind": kind, "name": "x", "namespace": namespace, "namespaced": True, "hook": ""}
    note = {"namespace": "chosen", "accounts_in_cluster": [["chosen", "there"]]}
    subjects = [{"name": name, "namespace": "chosen"} for name in accounts]
    return Story().note("rendering", note | {"objects": [one | {"accounts": subjects}]})


def rendered(*objects, answer=None, **case):
    story = Story()
    for number, each in enumerate(objects):
        story.note(notes.rendered(number), {"object": each, **(answer or {})})
    rendering = {"refusal": "", "crash": "", "objects": list(range(len(objects)))}
    return story.note("sweep", {"defaults": rendering | case})


def job(hook=None, **pod):
    metadata = {"name": "x", "annotations": {"helm.sh/hook": hook} if hook else {}}
    spec = {"containers": [{"image": "operator:1"}], **pod}
    return {"kind": "Job", "metadata": metadata, "spec": {"template": {"spec": spec}}}


ACCOUNT = {"kind": "ServiceAccount", "metadata": {"name": "x"}}
SETTING = {"setting": "driver.image", "aspect": "mention", "value": "old", "pods": {}}
MOUNTED = {"volumes": [{"name": "v", "configMap": {"name": "repos"}}]}
CRASHED = merged(driver_pod("a"), {"status": {"containerStatuses": [{"restartCount": 2}]}})
FOR_A = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
REQUIRED = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [FOR_A]}}
UNBOUND = merged(
    driver_pod("a"), {"spec": {"nodeName": "", "affinity": {"nodeAffinity": REQUIRED}}}
)
SLICED = {"gpu.product": f"{H100}-MIG-1g.10gb", "gpu.count": "7", "mig.config": "all-1g.10gb"}
DONE, PENDING = {"mig.config.state": "success"}, {"mig.config.state": "pending"}
WHOLE = {"gpu.product": H100, "gpu.count": "1"}


def with_repositories(folder):
    made = drivers(**MOUNTED)
    made["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = [
        {"name": "v", "mountPath": folder}
    ]
    return settled(made)


# Each claim, with a function that gives a history in which it is true (`ok`) or false.
CASES = [
    # Placement.
    (claims.counts_are_right(), lambda ok: without(ok, settled(), driver_pod("a"))),
    (claims.operands_are_running(), lambda ok: settled(driver_pod("a", ready=ok))),
    (claims.gpu_nodes_are_noticed(), lambda ok: changed(ok, settled(), up("b"))),
    (claims.driver_is_misscheduled(), lambda ok: settled(drivers(counts=(1, 1, int(ok))))),
    (
        provisional.taints_keep_no_operand_away(),
        lambda ok: changed(ok, settled(), up("a", taints=[TAINT])),
    ),
    (provisional.operands_belong_to_the_policy(), lambda ok: without(ok, settled(), policy())),
    (
        provisional.daemon_sets_do_not_churn(),
        lambda ok: without(ok, settled(), drivers(), drivers()),
    ),
    (provisional.edit_is_undone("edited"), lambda ok: changed(ok, settled(), drivers("edited"))),
    # Drivers.
    (
        claims.drivers_suit_their_nodes(),
        lambda ok: Story(policy(), up("a"), driver_pod("a", "1-ubuntu24.04" if ok else "1-rhel9")),
    ),
    (
        provisional.repositories_suit_their_nodes("repos"),
        lambda ok: with_repositories("/etc/apt/sources.list.d" if ok else "/etc/yum.repos.d"),
    ),
    (claims.driver_keeps_crashing(), lambda ok: changed(not ok, settled(), CRASHED)),
    (provisional.a_driver_awaits_the_scheduler(), lambda ok: changed(not ok, settled(), UNBOUND)),
    # Cleanup.
    (claims.pools_match_selector("pools"), pool),
    (provisional.no_daemon_set_is_left("deselected"), pool),
    (
        claims.operand_is_gone("driver"),
        lambda ok: without(not ok, settled(), drivers(), driver_pod("a")),
    ),
    (
        provisional.has_no_effect("pools"),
        lambda ok: settled(resource("notReady" if ok else "ready")),
    ),
    (
        provisional.no_node_claims_what_is_off(),
        lambda ok: changed(ok, settled(), up("a", {"gpu-driver-upgrade-state": "drain-required"})),
    ),
    (provisional.no_steering_label_is_left(), lambda ok: changed(not ok, settled(), up("a"))),
    (
        provisional.no_object_is_left("listing"),
        lambda ok: Story().note(
            "listing", {"kinds": ["all"], "present": ["Service x"], "may_stay": ["Service x"] * ok}
        ),
    ),
    # Disruption.
    (claims.daemon_sets_kept(["driver"]), lambda ok: without(ok, settled(), drivers())),
    (claims.daemon_sets_untouched(["driver"]), lambda ok: changed(ok, settled(), drivers("other"))),
    (claims.drivers_kept(), lambda ok: without(ok, settled(), driver_pod("a"))),
    (claims.old_driver_kept(0), lambda ok: changed(ok, settled(), driver_pod("a", ending=True))),
    (provisional.driver_images_kept(), lambda ok: changed(ok, settled(), drivers("other"))),
    (
        claims.users_marks_kept(),
        lambda ok: Story(node("a", labels={"team": "x"} if ok else {})).note(
            notes.users_labels("a"), {"team": "x"}
        ),
    ),
    (
        provisional.foreign_objects_untouched(),
        lambda ok: Story().note(
            notes.FOREIGN_OBJECTS_SEEN,
            [{"made": drivers(owner=None), "now": drivers(owner=None if ok else "policy")}],
        ),
    ),
    (
        provisional.evicts_only_for_need(),
        lambda ok: (
            audited(WORKLOAD)
            .see(drivers("new" if ok else "driver:old"))
            .request("create", "pods/eviction", "job", "default")
        ),
    ),
    # Status.
    (claims.says_ready(), says),
    (claims.says_not_ready(), lambda ok: says(not ok)),
    (claims.shows_trouble(), lambda ok: says(not ok)),
    (claims.admits_trouble(), lambda ok: says(not ok)),
    (provisional.is_not_in_force("policy"), lambda ok: says(not ok)),
    (
        provisional.ready_only_with_precompiled_drivers(),
        lambda ok: says(not ok).see(node("a", labels={keys.KERNEL: "6.8"})),
    ),
    (
        provisional.admits_each_outage(),
        lambda ok: says(not ok).see(driver_pod("a"), gone=True).note(notes.OUTAGE, ["driver", "a"]),
    ),
    (
        provisional.admits_misscheduled_driver(NOW),
        lambda ok: says(not ok).see(up("a", taints=[TAINT])),
    ),
    (provisional.ready_is_true(NOW), lambda ok: without(ok, settled(), driver_pod("a"))),
    (provisional.says_ready_when_all_runs(NOW), says),
    # Upgrades.
    (claims.ready_again_only_once("new"), lambda ok: upgraded(flaps=not ok)),
    (
        claims.was_held_with_mixed_drivers("new"),
        lambda ok: replace_drivers(upgrade_begun(), "a" * ok).act(),
    ),
    (
        claims.within_limit(1),
        lambda ok: take_down(take_down(upgrade_begun(), "a"), "a" if ok else "b"),
    ),
    (
        claims.all_nodes_upgraded("new"),
        lambda ok: replace_drivers(upgrade_begun(), "abc" if ok else "ab"),
    ),
    (
        claims.emptied_first(),
        lambda ok: take_down(without(not ok, settled(WORKLOAD), WORKLOAD), "a"),
    ),
    (provisional.each_node_reboots_once(), lambda ok: rebooted(1 if ok else 2)),
    (claims.stays_cordoned("a"), lambda ok: changed(ok, upgrade_begun(cordoned="a"), up("a"))),
    (claims.no_upgrade_under_way(), lambda ok: settled() if ok else take_down(settled(), "a")),
    (claims.no_node_is_cordoned(), lambda ok: Story(up("a", unschedulable=not ok))),
    (provisional.a_node_is_cordoned(), lambda ok: Story(up("a", unschedulable=ok))),
    (provisional.upgrades_turn_ready_once("version", 3, 10), lambda ok: upgraded(flaps=not ok)),
    (
        provisional.upgrades_keep_their_limit("parallel"),
        lambda ok: upgraded() if ok else take_down(take_down(upgrade_begun(), "a"), "b"),
    ),
    (
        provisional.upgrades_release_their_nodes(),
        lambda ok: replace_drivers(upgrade_begun(), "abc", unschedulable=not ok),
    ),
    (
        provisional.upgrades_keep_others_cordons(),
        lambda ok: replace_drivers(upgrade_begun(cordoned="abc"), "abc", unschedulable=ok),
    ),
    # Partitioning.
    (claims.product_names_model("a"), lambda ok: labelled(WHOLE if ok else {})),
    (claims.product_marks_trouble("a"), lambda ok: labelled({"gpu.product": H100 + "-ERROR" * ok})),
    (
        claims.product_is_healthy("a"),
        lambda ok: labelled({"gpu.product": H100 + "-ERROR" * (not ok)}),
    ),
    (claims.product_is_absent("a"), lambda ok: labelled({} if ok else WHOLE)),
    (claims.partitioning_is("a", "done"), lambda ok: labelled(DONE if ok else PENDING)),
    (claims.advertises_its_partitioning("a"), lambda ok: labelled(WHOLE, {"gpu": 1 if ok else 7})),
    (claims.gpus_untouched(["a"]), lambda ok: changed(ok, labelled(WHOLE), up("a", SLICED))),
    (
        provisional.partitionable_nodes_name_their_gpu(NOW),
        lambda ok: labelled(PENDING | (WHOLE if ok else {})),
    ),
    (
        provisional.partitions_are_advertised(NOW, "single"),
        lambda ok: labelled(SLICED | DONE, {"gpu": 7 if ok else 1}),
    ),
    (
        provisional.repartitions_keep_the_product(),
        lambda ok: labelled(WHOLE).see(
            up("a", PENDING | (WHOLE if ok else {})), up("a", SLICED | DONE)
        ),
    ),
    # Hardware.
    (provisional.labels_name_the_gpus("a"), lambda ok: probed({} if ok else {"gpu.count": "2"})),
    (
        provisional.labels_describe_the_gpus("a"),
        lambda ok: probed({} if ok else {"gpu.memory": "1"}),
    ),
    (provisional.resources_are_the_gpus("a"), lambda ok: probed(gpus=1 if ok else 2)),
    (provisional.pod_sees_what_it_asked_for("a"), lambda ok: probed(seen=1 if ok else 2)),
    # Crashes and requests.
    (
        provisional.never_crashes(),
        lambda ok: changed(ok, audited(operator_pod(0)), operator_pod(1)),
    ),
    (
        provisional.every_spec_is_answered(),
        lambda ok: Story().note(
            notes.SPEC_TRIALS, {"gfd empty": {"crashes": [], "waits": ["after 9 s"] * (not ok)}}
        ),
    ),
    (
        provisional.no_request_is_denied(),
        lambda ok: audited().request("list", "secrets", code=200 if ok else 403),
    ),
    (
        provisional.no_event_is_denied(),
        lambda ok: audited().request("patch", "events", code=200 if ok else 403),
    ),
    (
        provisional.rights_are_withheld(),
        lambda ok: Story().note(
            notes.ACCESS_REVIEWS,
            [{"operand": "a", "account": "a", "verb": "*", "resource": "*", "allowed": not ok}],
        ),
    ),
    (
        provisional.rights_are_granted(),
        lambda ok: Story().note(
            notes.ACCESS_REVIEWS,
            [
                {
                    "operand": "driver",
                    "verb": "get",
                    "resource": "nodes",
                    "account": "x",
                    "allowed": ok,
                }
            ],
        ),
    ),
    (
        provisional.writes_only_its_own(),
        lambda ok: audited(there_before=[["roles", "", "theirs"]]).request(
            "update", "roles", "own" if ok else "theirs"
        ),
    ),
    (
        provisional.rests_once_settled(),
        lambda ok: audited().wait(2).request("update", "roles", times=1 if ok else 12),
    ),
    (
        provisional.nothing_is_written(),
        lambda ok: audited().request("update", "roles", times=int(not ok)),
    ),
    (
        provisional.nodes_are_not_written(["a"]),
        lambda ok: audited().request("patch", "nodes", "b" if ok else "a"),
    ),
    # Settings.
    (provisional.settings_arrived([SETTING]), lambda ok: changed(ok, settled(), drivers("other"))),
    (
        provisional.settings_withdrawn([SETTING]),
        lambda ok: changed(not ok, settled(), drivers("other")),
    ),
    # Charts.
    (
        claims.objects_name_their_namespace("rendering"),
        lambda ok: summarised("Secret", "chosen" * ok),
    ),
    (
        claims.bindings_find_their_accounts("rendering"),
        lambda ok: summarised("RoleBinding", accounts=["there" if ok else "absent"]),
    ),
    (
        claims.installed_in("chosen", "operator"),
        lambda ok: Story(
            obj(
                "Deployment",
                "operator",
                None,
                "chosen" if ok else "default",
                status={"readyReplicas": 1},
            )
        ).note("installation", {"refusal": None}),
    ),
    (
        claims.nothing_in_default(),
        lambda ok: Story().note("added to default", [] if ok else ["Secret x"]),
    ),
    (
        provisional.helm_succeeded("upgrade"),
        lambda ok: Story().note("helm upgrade", {"error": "" if ok else "refused"}),
    ),
    (
        Claim("no_case_failed", {"sweep": "sweep"}),
        lambda ok: Story().note("sweep", {"tried": ["x"], "failed": [] if ok else ["x: broken"]}),
    ),
    (
        provisional.nothing_is_added("sweep"),
        lambda ok: rendered(resource(), answer={"stored": {"spec": {} if ok else {"type": "gpu"}}}),
    ),
    (
        provisional.renderings_are_accepted("sweep"),
        lambda ok: rendered(job(), answer={} if ok else {"error": "unknown field"}),
    ),
    (
        provisional.renderings_have_their_inputs("sweep"),
        lambda ok: rendered(job(serviceAccountName="x"), *[ACCOUNT] * ok),
    ),
    (
        provisional.hooks_stand_alone("sweep"),
        lambda ok: rendered(
            job("post-install" if ok else "pre-install", serviceAccountName="x"), ACCOUNT
        ),
    ),
    (
        provisional.renderings_repeat("sweep"),
        lambda ok: rendered(job(), base={"objects": [0 if ok else 1]}),
    ),
    (
        provisional.operator_pods_are_placed("sweep", "operator:1", PLACEMENT),
        lambda ok: rendered(job(**PLACEMENT) if ok else job()),
    ),
    (
        provisional.values_arrive("sweep"),
        lambda ok: rendered(
            policy(gfd={"image": "x" * ok}),
            given={"kind": "ClusterPolicy", "spec": {"gfd": {"image": "x"}}},
        ),
    ),
    (
        provisional.fields_are_rendered("sweep"),
        lambda ok: rendered(policy(x=1 if ok else None), kind="ClusterPolicy", fields=[["x"]]),
    ),
    (
        provisional.kind_is_not_rendered("sweep", "NVIDIADriver"),
        lambda ok: rendered(policy(), *[resource()] * (not ok)),
    ),
    (
        provisional.has_all_that_a_fresh_install_has(),
        lambda ok: switched_back({"Service a": {"port": 1 if ok else 2}, "Service b": {}}),
    ),
    (
        provisional.has_no_more_than_a_fresh_install(),
        lambda ok: switched_back({} if ok else {"Service b": {}}),
    ),
    (
        provisional.every_value_has_an_effect("sweep"),
        lambda ok: two_values("v71 v72" if ok else "v71"),
    ),
    (
        provisional.every_field_has_an_effect("sweep"),
        lambda ok: Story().note("sweep", [{"settings": {"a": None}, "changes": ["b: 1"] * ok}]),
    ),
    (
        provisional.daemons_were_restarted(),
        lambda ok: settled(daemon("first")).see(daemon("second" if ok else "first")),
    ),
    (
        provisional.acts_alone("operator"),
        lambda ok: audited(obj("Deployment", "operator", spec=operators_spec(1 if ok else 2))),
    ),
    (
        claims.field_is("Node", "a", ".spec.unschedulable", True),
        lambda ok: on_record(up("a", unschedulable=True if ok else 1)),
    ),
    (
        claims.field_has("Node", "*", ".spec.taints[*].key", "team"),
        lambda ok: on_record(up("a", taints=[TAINT]), up("b", taints=[TAINT] * ok)),
    ),
    (
        claims.field_is_absent("Node", "a", ".spec.taints"),
        lambda ok: on_record(up("a" if ok else "misspelt")),
    ),
    (claims.object_count("Node", "b*", 0), lambda ok: on_record(up("a" if ok else "b"))),
    (
        provisional.drivers_go_within_the_limits(),
        lambda ok: take_down(upgrade_begun(), "a").see(*[driver_pod("b")] * (not ok), gone=True),
    ),
    (
        provisional.upgrade_has_ended(),
        lambda ok: replace_drivers(upgrade_begun(), "abc" if ok else "ab").see(drivers()),
    ),
    (
        provisional.shares_its_gpus("a", {"replicas": 4}),
        lambda ok: labelled(SHARED, {"gpu": 4 if ok else 1}),
    ),
    (provisional.offers_devices("a", 1, 1), lambda ok: labelled({}, {"gpu": 1 if ok else 2})),
    (
        provisional.operand_runs_on("a", "driver"),
        lambda ok: settled(machine("a"), driver_pod("a", ready=ok)),
    ),
    (
        provisional.operands_have_resumed("a"),
        lambda ok: settled(up("a", {"gpu.deploy.dcgm": "true" if ok else "paused-for-mig-change"})),
    ),
    (
        provisional.etc_is_not_written(),
        lambda ok: settled(
            driver_set(
                containers=[{"volumeMounts": [{"name": "release", "readOnly": ok}]}],
                volumes=[{"name": "release", "hostPath": {"path": "/etc/os-release"}}],
            )
        ),
    ),
]

each_case = pytest.mark.parametrize(("claim", "history"), CASES, ids=[c.checker for c, _ in CASES])


def verdict(claim, story, mode=None):
    mode = mode or ("once" if claim.is_about_state else "throughout")
    judgement = story.wait(3).judge(mode, claim, hold=0, deadline=1)
    return judgement.verdict, judgement.message


def test_every_checker_has_a_case():
    """Those that are only rules have theirs in `test_fleet_rules.py`."""
    rules = {rule.claim.checker for rule in RULES.values()}

    assert {claim.checker for claim, _ in CASES} | rules == CHECKERS.keys()


@each_case
def test_it_passes_a_sound_history(claim, history):
    assert verdict(claim, history(True)) == ("pass", "")


@each_case
def test_it_fails_a_faulty_history(claim, history):
    found, message = verdict(claim, history(False))

    assert found == ("inconclusive" if claim.checker == NEVER_FAILS else "fail"), message


@each_case
@pytest.mark.parametrize("mode", ["once", "eventually", "throughout"])
def test_it_does_not_pass_an_empty_history(claim, history, mode):
    assert verdict(claim, Story(), mode)[0] in ("inconclusive", "fail")


def test_the_judge_passes_no_checker_that_forgets_to_examine(monkeypatch):
    monkeypatch.setitem(CHECKERS, "careless", None)

    @checker("careless")
    def careless(state: State):
        yield from (Problem(node.name) for node in state.gpu_nodes if node.upgrade)

    found, message = verdict(careless(), settled())

    assert (found, "needs something to examine" in message) == ("inconclusive", True)
