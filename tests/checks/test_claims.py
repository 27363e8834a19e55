import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_conformance.checks import claims
from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.placement import lagging_counts
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.world import World
from gpu_conformance.vendors.nvidia import keys
from support_histories import Story, driver_pod, driver_set, machine, node, obj, policy

TAINT = {"key": "team", "value": "x", "effect": "NoSchedule"}
TOLERANT = policy(daemonsets={"tolerations": [TAINT]})
NODES = ("a", "b", "c")


def required(expression):
    terms = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


@pytest.mark.parametrize(
    ("second", "pod_spec", "cause"),
    [
        (node("b", taints=[TAINT]), {}, "the untolerated taint team=x:NoSchedule"),
        (
            node("b"),
            {"nodeSelector": {"zone": "1"}},
            "the node selector zone=1 (the node lacks that label)",
        ),
        (
            node("b"),
            {"affinity": required({"key": "zone", "operator": "Exists"})},
            "the required node affinity (zone Exists)",
        ),
    ],
)
def test_a_wrong_count_names_the_node_and_what_excludes_it(second, pod_spec, cause):
    world = (node("a", labels={"zone": "1"}), second, driver_pod("a"), driver_pod("b"))
    story = Story(TOLERANT, driver_set(counts=(1, 1, 1), **pod_spec), *world)
    assert story.problems(claims.counts_are_right()) == [
        f"driver has desired 1, ready 1, misscheduled 1, with 2 eligible nodes; "
        f"b is excluded by {cause}"
    ]


@settings(derandomize=True, max_examples=80, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=5))
def test_counts_that_look_right_do_not_hide_a_pod_on_the_wrong_node(nodes):
    nodes = [(True, True), *nodes]
    gpus = sum(has_gpu for has_gpu, _ in nodes)
    story = Story(policy(), driver_set(counts=(gpus, gpus, 0)))
    for number, (has_gpu, has_pod) in enumerate(nodes):
        story.see(node(f"n{number}", has_gpu), *[driver_pod(f"n{number}")] * has_pod)
    is_right = all(has_gpu == has_pod for has_gpu, has_pod in nodes)
    assert (story.problems(claims.counts_are_right()) == []) == is_right


def pools(selector):
    def pool(name, os):
        labels = {keys.OS_ID: "ubuntu", keys.OS_VERSION: os}
        return driver_set(name, (1, 1, 0), "pools", nodeSelector=labels)

    return Story(
        policy(driver={"useNvidiaDriverCRD": True}),
        obj("NVIDIADriver", "pools", spec={"nodeSelector": selector}),
        *(node("a", os="22.04"), pool("jammy", "22.04"), driver_pod("a", owner="jammy")),
        *(node("b", labels={"zone": "1"}), pool("noble", "24.04"), driver_pod("b", owner="noble")),
    )


def test_a_pool_that_is_not_selected_must_lose_its_daemon_set_and_then_its_pods():
    claim = claims.pools_match_selector("pools")
    assert pools({}).problems(claim) == []
    story = pools({"zone": "1"})
    assert story.problems(claim) == [
        "DaemonSet jammy is still there (desired 1, ready 1, misscheduled 0; pods on a), "
        "although pools selects no ubuntu22.04 node"
    ]
    story.see(driver_set("jammy"), gone=True)
    assert story.problems(claim) == ["pod jammy-a-old on a has outlived its DaemonSet"]
    assert story.see(driver_pod("a", owner="jammy"), gone=True).problems(claim) == []


def upgrading(says_ready_after):
    """Three nodes in turn; the status is set after each step that `says_ready_after` lists."""
    world = [each for name in NODES for each in (node(name), driver_pod(name))]
    story = Story(policy(), *world).act()
    says = iter(says_ready_after)
    for name in NODES:
        story.see(driver_pod(name, ending=True), policy("ready" if next(says) else "notReady"))
        story.see(driver_pod(name), gone=True)
        story.see(driver_pod(name, "new"), policy("ready" if next(says) else "notReady"))
    return story.wait(1.5)


@settings(derandomize=True, max_examples=64, deadline=None)
@given(st.lists(st.booleans(), min_size=6, max_size=6))
def test_only_ready_not_ready_ready_passes(says):
    judgement = upgrading(says).judge("throughout", claims.ready_again_only_once("new"))
    # A status that lags at the start is for the holds to judge.
    lag = says.index(False) if False in says else 6
    is_right = lag < 5 and says[lag:] == [False] * (5 - lag) + [True]
    assert judgement.verdict == ("pass" if is_right else "fail")


def test_a_flap_is_spelled_out():
    story = upgrading([False, True, False, False, False, True])
    message = story.judge("throughout", claims.ready_again_only_once("new")).message
    assert message.startswith("ClusterPolicy policy went ready, notReady, ready, notReady, ready\n")


def test_an_upgrade_that_crossed_too_few_nodes_proves_nothing():
    story = Story(policy(), node("a"), driver_pod("a")).act().see(policy("notReady"))
    story.see(driver_pod("a"), gone=True).see(driver_pod("a", "new"), policy()).wait(1.5)
    assert story.judge("throughout", claims.ready_again_only_once("new")).verdict == "inconclusive"


@settings(derandomize=True, max_examples=80, deadline=None)
@given(
    st.lists(st.sampled_from(["up", "cordoned", "ending", "was cordoned"]), min_size=1, max_size=9),
    st.sampled_from([1, 2, "25%", "50%"]),
)
def test_the_limit_counts_the_nodes_that_the_operator_took_down(fates, limit):
    named = {f"n{number}": fate for number, fate in enumerate(fates)}
    nodes = [node(name, unschedulable=fate == "was cordoned") for name, fate in named.items()]
    story = Story(policy(), *nodes, *map(driver_pod, named)).act()
    story.see(*(node(name, unschedulable=True) for name in named if named[name] == "cordoned"))
    story.see(*(driver_pod(name, ending=True) for name in named if named[name] == "ending"))
    most = {"25%": (len(fates) + 3) // 4, "50%": (len(fates) + 1) // 2}.get(limit, limit)
    taken = fates.count("cordoned") + fates.count("ending")
    assert bool(story.problems(claims.within_limit(limit))) == (taken > most)


@pytest.mark.parametrize(
    ("label", "names_model", "marks_trouble"),
    [
        ("NVIDIA-H100-80GB-HBM3", True, False),
        ("NVIDIA-H100-80GB-HBM3-MIG-1g.10gb", True, False),
        ("NVIDIA-H100-80GB-HBM3-ERROR", True, True),
        ("NVIDIA-H100-80GB-HBM3-" + "E" * 50, True, False),
        ("NVIDIA-H100-80GB-HBM3e", False, False),
        ("ERROR", False, False),
        (None, False, False),
    ],
)
def test_what_a_product_label_says(label, names_model, marks_trouble):
    story = Story(machine("a"), node("a", labels={keys.PRODUCT: label} if label else {}))
    assert (story.problems(claims.product_names_model("a")) == []) == names_model
    assert (story.problems(claims.product_marks_trouble("a")) == []) == marks_trouble


@pytest.mark.parametrize(("by_the_user", "is_excused"), [(True, True), (False, False)])
def test_only_the_user_can_opt_a_node_out(by_the_user, is_excused):
    off = {keys.DEPLOY + "driver": "false"}
    placed = driver_set(counts=(1, 1, 0), nodeSelector={"on": "1"})
    story = Story(policy(), placed, node("a", labels={"on": "1"}), driver_pod("a"))
    story.add("note", name=notes.users_labels("b"), value=off if by_the_user else {})
    story.see(node("b", labels=off))
    assert (story.problems(claims.counts_are_right()) == []) == is_excused


@pytest.mark.parametrize(
    ("counts", "second", "lags"),
    [
        ((2, 1, 0), driver_pod("b"), True),
        ((2, 2, 0), driver_pod("b"), False),
        ((1, 1, 1), driver_pod("b"), False),
        ((2, 1, 0), driver_pod("b", ready=False), False),
        ((2, 1, 0), driver_pod("a", "new"), False),
    ],
    ids=["behind", "caught up", "misscheduled", "not ready", "two on a node"],
)
def test_counts_lag_only_while_kubernetes_has_yet_to_count_a_ready_pod(counts, second, lags):
    nodes = (node("a"), node("b"))
    world = World.of([policy(), *nodes, driver_set(counts=counts), driver_pod("a"), second])

    assert bool(lagging_counts(State(world, world, vendor_named("nvidia")))) == lags
