"""What lets a history of many nodes be judged quickly gives the answers of the plain way."""

import copy
import itertools
import json
import math
import random

import pytest
from benchmarks.steady import changes

from gpu_conformance.checks import claims
from gpu_conformance.checks.claim import NotArisen, Span, State
from gpu_conformance.checks.claims import placement, upgrade
from gpu_conformance.checks.clock import HealthyClock
from gpu_conformance.cluster.topology import load_topology
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.history import notes
from gpu_conformance.history.files import read_history
from gpu_conformance.history.sharing import Sharing
from gpu_conformance.history.world import World
from gpu_conformance.kube import fast_json
from gpu_conformance.kube.api import without_managed_fields
from gpu_conformance.kube.objects import is_cordoned, name_of
from gpu_conformance.node.holds import reached_on
from gpu_conformance.scenario.timeouts import Timeouts
from gpu_conformance.target.file import Timing
from gpu_conformance.vendors.nvidia import keys
from support_histories import Story, driver_pod, driver_set, machine, node, obj, policy
from support_runs import PASSING_INVARIANTS, run


@pytest.mark.parametrize("seed", range(20))
def test_findings_that_follow_the_entries_are_those_of_a_fresh_look(seed):
    chance, story, names = random.Random(seed), Story(), "abcd"
    for _ in range(80):
        pod = driver_pod(chance.choice(names), ready=chance.random() < 0.5)
        pod["spec"]["nodeName"] = chance.choice([*names, ""])
        host = node(chance.choice(names), unschedulable=chance.random() < 0.5)
        story.see(chance.choice([pod, host]), gone=chance.random() < 0.2)

    def look(world):
        def ask(name):
            pods = sorted(map(json.dumps, world.pods_on(name)))
            cordoned = is_cordoned(world.nodes().get(name, {}))
            return (cordoned, pods) if cordoned or pods else None

        return dict(world.findings("question", ask))

    world = World()
    for entry in story.history.entries:
        world.apply(entry)
        if chance.random() < 0.5:
            assert look(world) == look(world.copy())


def random_change(chance, story):
    name, odd = chance.choice("abc"), lambda: chance.random() < 0.15
    taint = {"key": "k", "effect": "NoSchedule"}
    pools = {"driver": {"useNvidiaDriverCRD": not odd()}, "migManager": {"enabled": odd()}}
    selector = {"zone": "a"} if odd() else {}
    daemon_set = driver_set(counts=(3, 3, 0), owner="pools", tolerations=[taint] * odd())
    daemon_set["spec"]["template"]["spec"]["nodeSelector"] |= {
        keys.OS_ID: "ubuntu",
        keys.OS_VERSION: "24.04",
    }
    labels = {"zone": "b" if odd() else "a", keys.DEPLOY + "driver": str(not odd()).lower()}
    choices = [
        node(name, labels=labels, unschedulable=odd(), taints=[taint] * odd()),
        node(name, gpu=not odd(), os="22.04" if odd() else "24.04"),
        driver_pod(name, "new", ready=not odd()),
        driver_pod(name, "new") | {"spec": {"nodeName": "", "containers": []}},
        driver_pod(name, "old", owner="gone"),
        daemon_set,
        driver_set("gone", owner="pools"),
        machine(name),
        policy(**pools),
        obj("NVIDIADriver", "pools", spec={"nodeSelector": selector}),
    ]
    change = chance.choice(choices)
    if odd():
        story.add("note", name=notes.users_labels(name), value=chance.choice([None, {}, labels]))
    story.see(change, gone=odd() or ("gone" in name_of(change) and not odd()))


@pytest.mark.parametrize("seed", range(15))
def test_claims_that_follow_the_entries_say_what_a_fresh_look_says(seed):
    chance, story, dialect = random.Random(seed), Story(), vendor_named("nvidia")
    before = World()
    for number in range(120):
        random_change(chance, story)
        if number == 40:
            begins = len(story.history.entries)
    for entry in story.history.entries[:begins]:
        before.apply(entry)
    span = Span(before, story.history.entries[begins:], dialect)

    def said(state):
        for claim in (
            claims.counts_are_right(),
            claims.pools_match_selector("pools"),
            claims.all_nodes_upgraded("new"),
        ):
            try:
                problems = claim.problems(state)
                yield [(each.text, sorted(map(id, each.objects))) for each in problems]
            except NotArisen as reason:
                yield str(reason)
        yield state.wanted

    backwards = span.states_before(lambda _: chance.random() < 0.7)
    for _, state in itertools.chain(span.states(), backwards):
        assert list(said(state)) == list(said(State(state.world.copy(), before.copy(), dialect)))


def test_a_busy_hold_costs_each_event_one_node(monkeypatch):
    names = [f"node-{number:03}" for number in range(200)]
    story = Story(policy(), driver_set(counts=(200, 200, 0)), *map(node, names))
    story.see(*map(driver_pod, names)).act().wait(2)
    story.see(*(node(name, labels={"seen": "true"}) for name in names)).wait(0.5)
    looks, cause_on = [], placement._cause_on
    monkeypatch.setattr(placement, "_cause_on", lambda *given: looks.append(1) or cause_on(*given))

    assert story.judge("eventually", claims.counts_are_right()).verdict == "pass"
    assert len(looks) == 3 * 200 - 1


@pytest.mark.parametrize("seed", range(10))
def test_going_backwards_passes_through_the_states_of_going_forwards(seed):
    chance, story = random.Random(seed), Story()
    for number in range(40):
        story.see(node(chance.choice("abc"), labels={"n": str(number)}), gone=chance.random() < 0.3)
        story.add("note", name=chance.choice("xy"), value=chance.choice([None, number]))
    span = Span(World(), story.history.entries, None)
    chosen = set(chance.sample(range(1, len(span.entries)), 15))

    def seen(state):
        return state.world.nodes(), dict(state.world.notes)

    forwards = [(entry.n + 1, seen(state)) for entry, state in span.states()]
    backwards = [(n, seen(state)) for n, state in span.states_before(lambda e: e.n in chosen)]

    assert backwards == [each for each in reversed(forwards) if each[0] in chosen]


def test_a_limit_costs_each_event_one_node_and_is_broken_by_the_first_too_many(monkeypatch):
    names = [f"node-{number:03}" for number in range(200)]
    story = Story(policy(), driver_set(), *map(node, names), *map(driver_pod, names)).act()
    story.see(*(node(name, unschedulable=True) for name in names[:50])).wait(2)
    looks, why_down = [], upgrade._why_down
    monkeypatch.setattr(upgrade, "_why_down", lambda each: looks.append(1) or why_down(each))

    assert story.judge("throughout", claims.within_limit("25%")).verdict == "pass"
    assert len(looks) == 2 * 200 + 50

    story.see(driver_pod(names[-1], ready=False), driver_pod(names[-1])).wait(2)
    judged = story.judge("throughout", claims.within_limit("25%"))
    assert judged.verdict == "fail"
    assert "51 of 200 nodes are down, but the limit is 25%: node-000 is cordoned" in judged.message


@pytest.mark.parametrize("seed", range(10))
def test_healthy_time_is_the_sum_of_what_each_round_vouches_for(seed):
    chance, story, stretches = random.Random(seed), Story(), []
    for _ in range(30):
        pause, took = chance.uniform(0, 1.5), chance.choice([0.05, 0.4, 1.0, 3.0])
        began = story.now + pause
        stretches.append((began - min(pause, 1), began, min(1, 0.2 / took) * (took <= 2)))
        story.now = began + took
        story.add("beat", began=began, brisk=0.2)
    clock = HealthyClock(story.history.entries)

    for start, end in itertools.product([chance.uniform(-1, 60) for _ in range(8)], repeat=2):
        for stop in (end, math.inf):
            right = sum(pace * max(0, min(b, stop) - max(a, start)) for a, b, pace in stretches)
            assert clock.between(start, stop) == pytest.approx(right, abs=1e-6)


def test_versions_share_what_did_not_change_and_keep_what_did():
    versions = [driver_pod("a", ready=False), driver_pod("a"), driver_pod("a", ending=True)]
    slimmed, sharing = copy.deepcopy(versions), Sharing()
    for each in slimmed:
        sharing.slim(each)

    assert slimmed == versions
    assert slimmed[0]["spec"] is slimmed[2]["spec"]
    assert slimmed[1]["metadata"]["labels"] is slimmed[2]["metadata"]["labels"]


@pytest.mark.parametrize("value", [{"a": "é\n\ud800"}, {"a": [1.5, None, "\u2028"]}, {1: 2}])
def test_json_that_the_fast_library_refuses_is_still_written_and_read(value):
    assert fast_json.loads(fast_json.dumps(value)) == json.loads(json.dumps(value))
    assert b"\n" not in fast_json.dumps(value)


@pytest.mark.parametrize("kind", ["Pod", "Node", "ClusterPolicy"])
def test_only_the_managed_fields_are_cut_from_an_event(kind):
    marks = {"managedFields": ',"managedFields":[{', "end": '}]},"spec":'}
    managed = [{"manager": '}]},"spec":', "fieldsV1": {'k:{"name":"spec"}': {}}}]
    metadata = {"annotations": marks, "ownerReferences": [{"uid": "1"}], "managedFields": managed}
    added = {"kind": kind, "apiVersion": "v1", "metadata": metadata, "spec": {"a": [marks]}}
    event = {"type": "ADDED", "object": added}

    cut = json.loads(without_managed_fields(fast_json.dumps(event)))

    if kind != "ClusterPolicy":
        del metadata["managedFields"]
    assert cut == event


@pytest.mark.parametrize(("total", "counts"), [(4, [3, 1]), (7, [6, 1]), (1000, [750, 250])])
def test_a_topology_grows_to_the_very_number(total, counts):
    grown = load_topology("fleet").grown_to(total)

    assert [group.count for group in grown.nodes] == counts
    assert len({each.name for each in grown.machines(vendor_named("nvidia"))}) == total


def test_times_grow_with_the_nodes_and_never_shrink():
    timing = Timing(reaction_seconds=2, deadline_seconds=10, startup_seconds=5)
    usual, few, many = (Timeouts.of(timing, 1, 1, nodes) for nodes in (0, 4, 1000))

    assert few == usual
    assert (many.reaction, many.deadlines) == (20, {"status": 40, "step": 1000, "startup": 1005})


def test_a_verdict_that_changes_or_goes_missing_between_runs_is_named():
    runs = {"1": {"A": "pass", "B": "fail"}, "2": {"A": "pass", "B": "pass"}, "3": {"A": "pass"}}

    assert list(changes(runs)) == ["B: fail in 1; pass in 2; not judged in 3"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--nodes=3"], "expected a whole number from 4 to 5000, found '3'"),
        (["--nodes=10", "--suite=mig_labels"], "which this selection leaves out"),
        (["--nodes=10", "--backend=kind"], "--nodes is for --backend embedded"),
    ],
)
def test_a_size_that_would_be_ignored_is_refused(tmp_path, options, said):
    ran = run(tmp_path, *options)

    assert ran.status == 4
    assert said in ran.output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("defects", "broken", "at_once"),
    [
        ([], set(), 6),
        (
            ["stale-daemonset", "ignores-max-unavailable", "old-pods-count-as-ready"],
            {"STALE-001", "UPG-005", "UPG-006", "UPG-008"},
            24,
        ),
    ],
)
def test_a_fleet_gets_the_right_verdicts_and_figures(tmp_path, defects, broken, at_once):
    ran = run(tmp_path, "--nodes=24", *(f"--defect={name}" for name in defects))

    assert (ran.having("fail"), len(ran.having("pass"))) == (broken, 13 - len(broken)), ran.output
    assert ran.having("pass") >= PASSING_INVARIANTS
    assert "--nodes=24" in ran.results["SCHED-001"]["repeat"]
    [path] = ran.folder.glob("evidence/*.jsonl")
    objects = [entry.data["object"] for entry in read_history(path).of_type("object")]
    holds = [each for each in objects if name_of(each).startswith("hold-")]
    assert len(reached_on(holds[-1])) == at_once
    on_a_node = (each for each in objects if each["kind"] == "Pod")
    apps = {
        p["metadata"]["labels"]["app"] for p in on_a_node if p["spec"].get("nodeName") == "noble-1"
    }
    assert len(apps) == 7
    report = json.loads((ran.folder / "report.json").read_text())
    assert report["operator"]["nodes"] == 24
    assert all(report["operator"].values())
    assert all(report["time"][part] for part in ("control_plane", "operator", "harness"))
    assert "Operator on 24 nodes" in (ran.folder / "report.html").read_text()
