"""Shrinking and grouping, with a function in the place of the operator that breaks a rule."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_conformance.explore.coordinator import Coordinator
from gpu_conformance.explore.messages import Message, Orders, Searched, Suspect
from gpu_conformance.explore.player import Played
from gpu_conformance.explore.shrinking import shrink
from gpu_conformance.explore.steps import step

RULE = "RULE-009"
INSTALL = step("operator.install", extras=True, precompiled=True)
CORDONS = [step("node.cordon", f"node-{number}") for number in range(12)]


def broken_by(needed):
    def replay(steps):
        is_broken = "extras" in steps[0].arguments and all(each in steps for each in needed)
        taken = list(enumerate(steps))
        return Played(None, taken, {RULE: "at 2.50 s: wrong"} if is_broken else {})

    return replay


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.sets(st.integers(0, 11), max_size=4))
def test_just_the_steps_and_settings_that_are_needed_stay(places):
    needed = [CORDONS[each] for each in sorted(places)]

    shrunk = shrink(broken_by(needed), RULE, [[INSTALL, *CORDONS]], math.inf)

    assert shrunk.played.steps == [step("operator.install", extras=True), *needed]
    assert shrunk.is_minimal


def test_a_sequence_is_replayed_even_when_no_time_is_left_to_shrink_it():
    steps = [INSTALL, *CORDONS]

    shrunk = shrink(broken_by(CORDONS[5:6]), RULE, [steps[:3], steps], ends=0)

    assert (shrunk.played.steps, shrunk.is_minimal) == (steps, False)
    assert shrunk.played.steps_until(RULE) == steps[:3]
    assert shrink(broken_by(CORDONS), RULE, [steps[:3]], math.inf) is None


def suspect(length, **broken):
    broken = {id_.replace("_", "-"): message for id_, message in broken.items()}
    steps = [INSTALL, *CORDONS[:length]]
    return Suspect(rule=min(broken), broken=broken, steps=steps, early_steps=steps, found_after=1)


class Workers:
    def __init__(self, *suspects, trouble=""):
        orders = Orders(seed=1, search_seconds=1, shrink_seconds=1, corpus=[])
        self.coordinator = Coordinator(orders, None, lambda line: None)
        counts = {"seconds": 1, "verbs": [], "judged": [], "reached": [], "met_known": False}
        searched = Searched(**counts, trouble=trouble, kept=None, suspects=suspects)
        self.send(0, "searched", searched=searched)

    def send(self, worker, about, **fields):
        text = Message(worker=worker, about=about, **fields).model_dump_json()
        return Message.model_validate_json(self.coordinator.answer(text)).suspect


def test_each_symptom_is_shrunk_once_from_its_shortest_sequence():
    long, short = (suspect(n, RULE_009=f"east-{n} is still cordoned") for n in (9, 4))
    other = suspect(6, RULE_009="west-1 is still in the upgrade step drain-required")
    follower = suspect(7, RULE_012="Policy a-1 does not say ready")
    workers = Workers(long, other, short, follower)

    assert [workers.send(number, "next") for number in (0, 1)] == [short, other]
    shrunk = suspect(1, RULE_009="a-1 is still cordoned", RULE_012="Policy b-2 does not say ready")
    workers.send(0, "shrunk", suspect=shrunk.model_copy(update={"state": "shrunk"}))

    assert workers.send(0, "next") is None
    assert [len(each.steps) for each in workers.coordinator.findings()] == [2, 7]


@pytest.mark.parametrize(
    ("other", "rules"), [("RULE_007", ["RULE-007"]), ("RBAC_002", ["RBAC-002", "RULE-014"])]
)
def test_a_difference_from_a_fresh_install_that_a_rule_of_rest_explains_is_no_finding(other, rules):
    own, both = suspect(1, **{other: "left"}), suspect(2, RULE_014="unlike", **{other: "left"})
    workers = Workers(own, both.model_copy(update={"rule": "RULE-014"}))

    for _ in range(2):
        shrunk = workers.send(0, "next").model_copy(update={"state": "shrunk"})
        workers.send(0, "shrunk", suspect=shrunk)

    assert [each.rule for each in workers.coordinator.findings()] == rules


def test_another_sequence_gets_a_turn_when_one_does_not_replay():
    first, second = (suspect(n, RULE_009="east-1 is still cordoned") for n in (2, 3))
    workers = Workers(first, second)

    lost = workers.send(0, "next").model_copy(update={"state": "did not replay"})
    workers.send(0, "shrunk", suspect=lost)

    assert workers.send(0, "next") == second


def test_a_search_tells_nothing_if_a_worker_is_lost_or_its_sequences_end_early():
    sound, troubled = Workers(), Workers(trouble="the scenario could not go on")

    assert sound.coordinator.exploration().interrupted
    sound.send(0, "end")
    assert not sound.coordinator.exploration().interrupted
    assert sound.coordinator.exploration().is_telling
    assert not troubled.coordinator.exploration().is_telling
