"""A vendor that is installed as a package of its own gets right verdicts from the same checkers."""

import subprocess
import sys
from pathlib import Path

import pytest

from gpu_conformance.fleet.model import WORKLOAD_LABELS
from gpu_conformance.fleet.vendor import vendors
from gpu_conformance.report.timeline import draw
from gpu_conformance.suite import claims, provisional
from support_histories import Story, obj

PACKAGE = Path(__file__).with_name("toy")
RACKS = {"east": "abc", "west": "d"}
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
WORKLOAD = obj("Pod", "job", WORKLOAD_LABELS, "default", spec={"nodeName": "a", "containers": []})


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    offline = ("--no-deps", "--no-build-isolation", "--no-index", "--quiet")
    install = [sys.executable, "-m", "pip", "install", *offline, f"--target={site}", PACKAGE]
    subprocess.run(install, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(site)
        vendors.cache_clear()
        yield
    vendors.cache_clear()


def rack(name, version="1", plugin=True):
    spec = {"selector": {"rack": name}, "version": version, "plugin": plugin, "atOnce": 1}
    return obj("Rack", name, namespace=name, spec=spec)


def node(name, fenced=False):
    [row] = (each for each, names in RACKS.items() if name in names)
    taints = [{"key": "toy.example/upgrading", "effect": "NoSchedule"}] * fenced
    labels = {"toy.example/gpu": "true", "rack": row}
    return obj("Node", name, labels, spec={"taints": taints}, status=READY)


def module(name, version="1", stage="ready"):
    return obj("Module", name, image=f"toy/driver:{version}", stage=stage)


def plugins(row):
    count = len(RACKS[row])
    status = {"observedGeneration": 1, "desiredNumberScheduled": count, "numberReady": count}
    spec = {"template": {"spec": {"nodeSelector": {"rack": row}}}}
    made = obj(
        "DaemonSet", f"{row}-plugin", {"app": "toy-plugin"}, row, row, spec=spec, status=status
    )
    made["metadata"]["ownerReferences"][0]["kind"] = "Rack"
    return made


def plugin_pod(row, name):
    labels, spec = {"app": "toy-plugin"}, {"nodeName": name}
    return obj("Pod", f"plugin-{name}", labels, row, f"{row}-plugin", spec=spec, status=READY)


def fleet(*more):
    objects = [each for row in RACKS for each in (rack(row), plugins(row))]
    for row, names in RACKS.items():
        objects += [each for n in names for each in (node(n), module(n), plugin_pod(row, n))]
    return Story(*objects, *more, vendor="toy")


def upgrade(story, *waves, fence=True, release=True):
    story.see(rack("east", "2"))
    for wave in waves:
        story.see(*(node(name, fence) for name in wave))
        story.see(*(module(name, "2", "loading") for name in wave)).wait(3)
        story.see(*(module(name, "2") for name in wave), *(node(n, not release) for n in wave))
    return story


def evict(story):
    return story.request("create", "pods/eviction", "job", "default").see(WORKLOAD, gone=True)


def drained(fence=True):
    return upgrade(evict(fleet(WORKLOAD).see(rack("east", "2"))), *"abc", fence=fence)


CASES = [
    (claims.counts_are_right(), fleet, "pass", ""),
    (
        claims.counts_are_right(),
        lambda: fleet().see(module("d"), gone=True),
        "fail",
        "d has no driver",
    ),
    (
        claims.counts_are_right(),
        lambda: fleet().see(plugin_pod("west", "d"), gone=True),
        "fail",
        "d has 0 pods",
    ),
    (
        claims.counts_are_right(),
        lambda: fleet(plugin_pod("east", "d")),
        "fail",
        "Rack east does not select it",
    ),
    (claims.operands_are_running(), lambda: fleet(module("a", stage="loading")), "fail", "driver"),
    (
        claims.operand_is_gone("device-plugin"),
        lambda: fleet().see(rack("east", plugin=False)),
        "fail",
        "east-plugin",
    ),
    (claims.within_limit(1), lambda: upgrade(fleet(), *"abc"), "pass", ""),
    (claims.within_limit(1), lambda: upgrade(fleet(), "ab", "c"), "fail", "a is tainted with toy"),
    (
        provisional.upgrades_keep_their_limit("parallel"),
        lambda: upgrade(fleet(), *"abc"),
        "pass",
        "",
    ),
    (
        provisional.upgrades_keep_their_limit("parallel"),
        lambda: upgrade(fleet(), "ab", "c"),
        "fail",
        "a, b are down",
    ),
    (claims.emptied_first(), drained, "pass", ""),
    (claims.emptied_first(), lambda: drained(fence=False), "fail", "while it was schedulable"),
    (claims.emptied_first(), lambda: upgrade(fleet(WORKLOAD), "a"), "fail", "ran a GPU workload"),
    (provisional.evicts_only_for_need(), drained, "pass", ""),
    (provisional.evicts_only_for_need(), lambda: evict(fleet(WORKLOAD)), "fail", "stays the same"),
    (claims.drivers_kept(), lambda: fleet().see(rack("west", plugin=False)), "pass", ""),
    (claims.drivers_kept(), lambda: upgrade(fleet(), "a"), "fail", "a has lost its driver"),
    (claims.says_ready(), fleet, "skip", "needs a status that tells readiness"),
    (claims.ready_again_only_once("2"), lambda: upgrade(fleet(), *"abc"), "skip", "readiness"),
    (claims.drivers_suit_their_nodes(), fleet, "skip", "needs tables"),
]


@pytest.mark.parametrize(
    ("claim", "history", "right", "words"), CASES, ids=[f"{c[0].checker}-{c[2]}" for c in CASES]
)
def test_a_claim_about_every_state_gets_the_right_verdict(claim, history, right, words):
    judgement = history().wait(3).judge("throughout", claim)

    assert (judgement.verdict, words in judgement.message) == (right, True), judgement.message


@pytest.mark.parametrize(
    ("waves", "release", "words"),
    [
        ("abcd", True, ""),
        ("abc", True, "d: no ready 2 driver"),
        ("abcd", False, "a is still tainted"),
    ],
)
def test_an_upgrade_ends_with_new_drivers_and_no_taint(waves, release, words):
    story = upgrade(fleet(), *waves, release=release).wait(6)

    judgement = story.judge("eventually", claims.all_nodes_upgraded("2"))

    assert (judgement.verdict, words in judgement.message) == ("fail" if words else "pass", True)


def test_the_timeline_shows_drivers_that_are_no_pods():
    story = upgrade(fleet(), "a").wait(1).expect("throughout", claims.within_limit(1))

    [lane, *_] = draw(story.history, "SCHED-001", "", []).nodes

    assert [each.text for each in lane.tracks["driver"]] == ["1 ready", "2 loading", "2 ready"]


def test_it_takes_under_200_lines():
    assert (PACKAGE / "toy_vendor.py").read_text().count("\n") < 200
