"""The checkers for a cluster that nobody scripted, on small literal histories."""

import pytest

from gpu_conformance.checks.claims import hardware
from gpu_conformance.history import notes
from gpu_conformance.kube.objects import merged, seconds_of
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.suite import claims, provisional
from gpu_conformance.vendors.nvidia import keys
from support_histories import (
    Story,
    asking,
    driver_pod,
    driver_set,
    obj,
    policy,
    replace_drivers,
    take_down,
    up,
    upgrade_begun,
)

NOW = seconds_of("2030-01-01T12:00:00Z")
RECENTLY, LONG_AGO = "2030-01-01T11:58:00Z", "2029-01-01T00:00:00Z"
TAINT = {"key": "team", "effect": "NoSchedule"}
H100 = "NVIDIA-H100-80GB-HBM3"


def unready_pod(on, made):
    return merged(driver_pod(on, ready=False), {"metadata": {"creationTimestamp": made}})


def verdict(claim, *world):
    judgement = Story(*world).wait(0.5).judge("once", claim, hold=0)
    return judgement.verdict, judgement.message


def beside_a_healthy_node(claim, counts, *others, state="ready"):
    return verdict(
        claim, policy(state), driver_set(counts=counts), up("a"), driver_pod("a"), *others
    )


@pytest.mark.parametrize(
    ("counts", "second", "right", "words"),
    [
        ((2, 2, 0), [up("b"), driver_pod("b")], "pass", ""),
        ((1, 1, 1), [up("b", taints=[TAINT]), driver_pod("b")], "fail", "untolerated taint team"),
        ((2, 1, 0), [up("b", ready=False), unready_pod("b", LONG_AGO)], "pass", ""),
        *(
            ((1, 1, 1), [up("b", taints=[TAINT | {"key": key}]), driver_pod("b")], "pass", "")
            for key in (
                "karpenter.sh/disrupted",
                "eks.amazonaws.com/nodegroup",
                "aws-node-termination-handler/spot-itn",
                "cloud.google.com/impending-node-termination",
                "autoscaling.gke.io/defrag-candidate",
            )
        ),
        ((2, 1, 0), [up("b"), unready_pod("b", RECENTLY)], "inconclusive", "b is starting"),
        ((2, 1, 0), [up("b"), unready_pod("b", LONG_AGO)], "fail", "the pod on b is pending"),
        (
            (2, 1, 0),
            [up("b", {"gpu-driver-upgrade-state": "drain-required"})],
            "inconclusive",
            "drain",
        ),
        ((2, 1, 0), [up("b"), driver_pod("b", ending=True)], "inconclusive", "b is ending"),
    ],
)
def test_counts_are_judged_on_nodes_at_rest(counts, second, right, words):
    found, message = beside_a_healthy_node(claims.counts_are_right(NOW), counts, *second)
    assert (found, words in message) == (right, True), message


def test_a_rollout_on_one_node_does_not_hide_r1_on_another():
    others = [up("b"), unready_pod("b", RECENTLY), up("c", taints=[TAINT]), driver_pod("c")]
    found, message = beside_a_healthy_node(claims.counts_are_right(NOW), (2, 1, 1), *others)
    assert (found, "c has a pod" in message) == ("fail", True)


def test_a_cluster_whose_nodes_are_all_down_does_not_pass():
    world = (policy(), driver_set(counts=(1, 0, 0)), up("a", ready=False))
    assert verdict(claims.counts_are_right(NOW), *world)[0] == "inconclusive"


@pytest.mark.parametrize(
    ("state", "made", "right"),
    [
        ("ready", LONG_AGO, "fail"),
        ("ready", RECENTLY, "inconclusive"),
        ("notReady", LONG_AGO, "pass"),
    ],
)
def test_ready_must_be_true(state, made, right):
    second = (up("b"), unready_pod("b", made))
    assert (
        beside_a_healthy_node(provisional.ready_is_true(NOW), (2, 1, 0), *second, state=state)[0]
        == right
    )


def test_a_disabled_operands_daemon_set_is_stale_only_if_the_policy_owns_it():
    def exporter(owner):
        return obj("DaemonSet", "exporter", {"app": "nvidia-dcgm-exporter"}, "operator", owner)

    claim = provisional.no_daemon_set_is_left("disabled")
    assert verdict(claim, policy(), exporter("policy"))[0] == "fail"
    assert verdict(claim, policy(), exporter("another"))[0] == "pass"


def test_a_pool_whose_resource_is_gone_is_orphaned():
    pool = driver_set(owner="pools")
    pool["metadata"]["ownerReferences"][0] |= {"kind": "NVIDIADriver", "name": "pools"}
    world = (policy(driver={"useNvidiaDriverCRD": True}), pool)
    assert verdict(provisional.no_daemon_set_is_left("orphaned"), *world)[0] == "fail"
    assert (
        verdict(
            provisional.no_daemon_set_is_left("orphaned"), *world, obj("NVIDIADriver", "pools")
        )[0]
        == "pass"
    )


def with_mig(strategy):
    return policy(gfd={}, migManager={}, mig={"strategy": strategy})


def test_r4s_stuck_node_fails_but_one_in_a_driver_upgrade_does_not():
    claim, stuck = (
        provisional.partitionable_nodes_name_their_gpu(NOW),
        {"mig.config.state": "pending"},
    )
    upgrading = {"mig.config.state": "success", "gpu-driver-upgrade-state": "pod-restart-required"}
    assert verdict(claim, with_mig("single"), up("a", stuck))[0] == "fail"
    assert verdict(claim, with_mig("single"), up("a", upgrading))[0] == "inconclusive"


SLICED = {"gpu.product": f"{H100}-MIG-1g.10gb", "gpu.count": "7"}
MIXED = {"gpu.product": H100, "gpu.count": "1", "mig-1g.10gb.count": "7"}


@pytest.mark.parametrize(
    ("strategy", "labels", "resources", "right"),
    [
        ("single", SLICED, {"gpu": 7}, "pass"),
        ("single", SLICED | {"gpu.replicas": "4"}, {"gpu": 28}, "pass"),
        ("single", SLICED, {"gpu": 1}, "fail"),
        ("single", SLICED | {"gpu.product": H100}, {"gpu": 7}, "fail"),
        ("mixed", MIXED, {"gpu": 0, "mig-1g.10gb": 7}, "pass"),
        ("mixed", MIXED, {"mig-1g.10gb": 7, "mig-2g.20gb": 3}, "fail"),
    ],
)
def test_partitions_agree_with_what_was_asked(strategy, labels, resources, right):
    done = {"mig.config": "all-1g.10gb", "mig.config.state": "success"}
    claim = provisional.partitions_are_advertised(NOW, strategy)
    assert (
        verdict(claim, with_mig(strategy), up("a", done | labels, resources=resources))[0] == right
    )


def judged(story, claim):
    return story.wait(3).judge("throughout", claim).verdict


READY_ONCE = provisional.upgrades_turn_ready_once("version", lag=3, deadline=10)


@pytest.mark.parametrize(("lead", "right"), [(1, "pass"), (4, "fail")])
def test_ready_may_overtake_the_last_pod_only_within_the_tolerance(lead, right):
    story = replace_drivers(upgrade_begun().see(asking("new", "notReady")), "ab")
    take_down(story, "c").see(asking("new", "ready")).wait(lead).see(driver_pod("c", "new"))
    assert judged(story, READY_ONCE) == right


def test_the_shortest_flap_is_caught():
    story = replace_drivers(upgrade_begun().see(asking("new", "notReady")), "a", 0)
    story.see(asking("new", "ready"), asking("new", "notReady"))
    assert judged(replace_drivers(story, "bc", 0).see(asking("new", "ready")), READY_ONCE) == "fail"


def test_a_status_that_never_notices_fails():
    assert judged(replace_drivers(upgrade_begun(), "abc"), READY_ONCE) == "fail"


@pytest.mark.parametrize(("delay", "right"), [(8, "pass"), (13, "fail")])
def test_a_busy_operator_has_until_the_deadline_to_notice(delay, right):
    story = replace_drivers(upgrade_begun(), "a", delay).see(asking("new", "notReady"))
    assert judged(replace_drivers(story, "bc").see(asking("new", "ready")), READY_ONCE) == right


def test_later_trouble_is_no_flap_and_half_an_upgrade_no_pass():
    story = replace_drivers(upgrade_begun().see(asking("new", "notReady")), "ab")
    assert judged(story, READY_ONCE) == "inconclusive"
    replace_drivers(story, "c").see(asking("new", "ready")).wait(5).see(asking("new", "notReady"))
    assert judged(story, READY_ONCE) == "pass"


def test_only_the_operators_cordons_count_against_the_limit():
    claim = provisional.upgrades_keep_their_limit("parallel")
    waiting = up("c", {"gpu-driver-upgrade-state": "upgrade-required"}, unschedulable=True)
    assert judged(replace_drivers(upgrade_begun().see(waiting), "abc"), claim) == "pass"
    assert judged(take_down(take_down(upgrade_begun(), "a"), "b"), claim) == "fail"


def test_cordons_end_as_they_began():
    left_cordoned = replace_drivers(upgrade_begun(), "abc", unschedulable=True)
    assert judged(left_cordoned, provisional.upgrades_release_their_nodes()) == "fail"
    claim = provisional.upgrades_keep_others_cordons()
    assert judged(replace_drivers(upgrade_begun(cordoned="b"), "abc"), claim) == "fail"
    by_hand = upgrade_begun(cordoned="b").see(up("b"))
    assert judged(replace_drivers(by_hand, "abc"), claim) == "pass"


@pytest.mark.parametrize(("meanwhile", "right"), [({"gpu.product": H100}, "pass"), ({}, "fail")])
def test_the_product_label_outlasts_a_watched_repartition(meanwhile, right):
    asked = {"mig.config": "all-1g.10gb"}
    story = Story(
        policy(gfd={}), up("a", {"gpu.product": H100, "mig.config.state": "success"})
    ).see(
        up("a", asked | {"gpu.product": H100, "mig.config.state": "success"}),
        up("a", asked | meanwhile | {"mig.config.state": "pending"}),
        up("a", asked | SLICED | {"mig.config.state": "success"}),
    )
    assert judged(story, provisional.repartitions_keep_the_product()) == right


TWO_G = {"gpu.product": H100, "gpu.count": "1", "mig-2g.20gb.count": "3"}


@pytest.mark.parametrize(
    ("labels", "offered", "lingering", "right"),
    [
        (TWO_G, {"mig-2g.20gb": 3}, {"mig-1g.10gb": 7}, "pass"),
        (TWO_G, {"mig-2g.20gb": 3}, {"mig-1g.10gb.shared": 14, "gpu": 1}, "pass"),
        (TWO_G, {"mig-2g.20gb": 3}, {"mig-2g.20gb.shared": 6}, "pass"),
        (
            TWO_G | {"mig-2g.20gb.replicas": "2"},
            {"mig-2g.20gb.shared": 6},
            {"mig-2g.20gb": 3},
            "pass",
        ),
        (TWO_G | {"mig-1g.10gb.count": "7"}, {"mig-2g.20gb": 3}, {"mig-1g.10gb": 7}, "fail"),
        ({"gpu.product": H100}, {}, {"mig-2g.20gb": 3}, "fail"),
    ],
)
def test_capacity_that_outlasts_its_plugin_is_not_on_offer(labels, offered, lingering, right):
    done = {"mig.config": "all-2g.20gb", "mig.config.state": "success"}
    changed = up("a", done | labels, resources=offered | dict.fromkeys(lingering, 0))
    changed["status"]["capacity"] = up("a", resources=offered | lingering)["status"]["capacity"]
    claim = provisional.partitions_are_advertised(NOW, "mixed")
    assert verdict(claim, with_mig("mixed"), changed)[0] == right


GPU = {
    "name": "NVIDIA H100 80GB HBM3",
    "memory_mib": 81559,
    "compute": [9, 0],
    "mig_capable": True,
    "mig": False,
    "profiles": {},
    "instances": [],
}
TRUE = {"gpu.product": H100, "gpu.count": "2", "cuda.driver-version.full": "580.95.05"}


def probed(labels, resources, reading=None, seen=None):
    story = Story(policy(mig={"strategy": "mixed"}), up("a", labels, resources=resources))
    reading = reading or {"driver": "580.95.05", "gpus": [GPU, GPU]}
    story.add("note", name=notes.gpu_inventory("a"), value=reading)
    allocation = {"asked for": keys.GPU, "reading": seen or {"gpus": [GPU]}}
    story.add("note", name=notes.gpu_allocation("a"), value=allocation)
    made = (
        hardware.labels_name_the_gpus,
        hardware.labels_describe_the_gpus,
        hardware.resources_are_the_gpus,
        hardware.pod_sees_what_it_asked_for,
    )
    story.wait(0.5)
    return "".join(story.judge("once", each("a"), hold=0).verdict[0] for each in made)


def test_each_lie_about_the_hardware_fails_its_own_claim():
    assert probed(TRUE, {"gpu": 2, "hostdev": 4}) == "pppp"
    assert probed(TRUE | {"gpu.product": "Tesla-T4"}, {"gpu": 2}) == "fppp"
    assert probed(TRUE | {"mig-1g.10gb.count": "7"}, {"gpu": 2}) == "fppp"
    assert probed(TRUE | {"cuda.driver-version.full": "570.1"}, {"gpu": 2}) == "pfpp"
    assert probed(TRUE, {"gpu": 3}) == "ppfp"
    assert probed(TRUE, {"gpu": 2}, seen={"gpus": [GPU, GPU]}) == "pppf"
    assert probed(TRUE, {"gpu": 2}, seen={"error": "no library", "absent": True}) == "pppf"


def test_time_slicing_is_no_lie():
    assert (
        probed(TRUE | {"gpu.product": f"{H100}-SHARED", "gpu.replicas": "500"}, {"gpu": "1k"})
        == "pppp"
    )
    assert probed(TRUE | {"gpu.replicas": "4"}, {"gpu": 0, "gpu.shared": 8}) == "pppp"


def test_a_probe_that_read_nothing_decides_nothing():
    lost = {"error": "a GPU is lost", "absent": False}
    assert probed(TRUE, {"gpu": 2}, reading=lost, seen=lost) == "iiii"


def test_quantities_are_read_as_the_api_server_writes_them():
    assert list(map(whole_quantity, ["0", "7", "2k", "1Ki", "1e3"])) == [0, 7, 2000, 1024, 1000]


def test_a_policy_without_a_status_is_not_taken_for_truthful():
    second = (up("b"), unready_pod("b", LONG_AGO))
    judged = beside_a_healthy_node(provisional.ready_is_true(NOW), (2, 1, 0), *second, state=None)
    assert judged[0] == "inconclusive"
