import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_conformance.checks import claims
from gpu_conformance.checks.judge import Judgement, Moment
from support_histories import Story, driver_pod, driver_set, node, policy

READY, NOT_READY = policy("ready"), policy("notReady")


def test_a_claim_that_comes_true_and_lasts_passes():
    story = Story(NOT_READY).act().wait(2).see(READY).wait(1.5)
    assert story.judge("eventually", claims.says_ready()) == Judgement("pass")


def test_a_claim_that_has_only_just_come_true_is_undecided():
    judgement = (
        Story(NOT_READY).act().wait(2).see(READY).wait(0.5).judge("eventually", claims.says_ready())
    )
    assert (judgement.verdict, judgement.too_short) == ("inconclusive", True)


def test_a_missed_deadline_fails_with_its_events():
    story = Story(READY).act("upgrade").see(NOT_READY).wait(5.5)
    assert story.judge("eventually", claims.says_ready()) == Judgement(
        "fail",
        "after 5 s: ClusterPolicy policy does not say ready",
        [Moment(0.001, "upgrade"), Moment(0.002, "ClusterPolicy policy says not ready")],
    )


@pytest.mark.parametrize("world", [READY, NOT_READY])
def test_time_in_a_starved_cluster_counts_neither_for_nor_against(world):
    story = Story(world).act().wait(30, canary_takes=3)
    assert story.judge("eventually", claims.says_ready()).verdict == "inconclusive"


@pytest.mark.parametrize(("pauses", "verdict"), [(19, "inconclusive"), (21, "fail")])
def test_a_cluster_that_is_four_times_too_slow_gets_four_times_the_deadline(pauses, verdict):
    story = Story(NOT_READY).act().wait(pauses, canary_takes=0.8)
    assert story.judge("eventually", claims.says_ready()).verdict == verdict


@pytest.mark.parametrize("world", [READY, NOT_READY])
def test_time_in_which_the_operator_cannot_run_counts_neither_for_nor_against(world):
    story = Story(world).act().wait(30, operators_share=0.01)
    assert story.judge("eventually", claims.says_ready()).verdict == "inconclusive"


@pytest.mark.parametrize(("seconds", "verdict"), [(19, "inconclusive"), (21, "fail")])
def test_an_operator_that_can_run_a_quarter_of_the_time_gets_four_times_the_deadline(
    seconds, verdict
):
    story = Story(NOT_READY).act().wait(seconds, operators_share=0.25)
    assert story.judge("eventually", claims.says_ready()).verdict == verdict


def test_silence_passes_only_after_the_hold():
    story = Story(READY).act().wait(0.5)
    assert story.judge("throughout", claims.says_ready()).verdict == "inconclusive"
    assert story.wait(1).judge("throughout", claims.says_ready()).verdict == "pass"


def test_a_gap_in_the_history_is_inconclusive():
    story = Story(READY).act()
    story.add("gap", text="pods were listed afresh")
    assert story.wait(2).judge("throughout", claims.says_ready()) == Judgement(
        "inconclusive", "the history has a gap: pods were listed afresh"
    )


def test_a_situation_that_arises_late_is_waited_for():
    story = (
        Story(node("a")).act().wait(0.5).see(READY, driver_set(counts=(1, 1, 0)), driver_pod("a"))
    )
    assert story.wait(0.5).judge("eventually", claims.counts_are_right()).too_short
    assert story.wait(1).judge("eventually", claims.counts_are_right()).verdict == "pass"


def test_a_situation_that_never_arises_is_inconclusive():
    judgement = Story(READY).act().wait(6).judge("eventually", claims.counts_are_right())
    assert judgement == Judgement(
        "inconclusive", "the situation did not arise: no policy asks for an operand on any node"
    )


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.5, 2])), max_size=8))
def test_any_lapse_however_short_breaks_throughout(steps):
    story = Story(READY).act()
    for is_ready, seconds in steps:
        story.see(READY if is_ready else NOT_READY).wait(seconds)
    verdict = story.see(READY).wait(1.5).judge("throughout", claims.says_ready()).verdict
    assert verdict == ("pass" if all(is_ready for is_ready, _ in steps) else "fail")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.5, 1.5, 4])), min_size=1, max_size=6))
def test_eventually_passes_only_what_lasted_and_fails_only_after_the_deadline(steps):
    story, lasted, broken_until = Story(NOT_READY).act(), 0, 0
    for is_ready, seconds in steps:
        story.see(READY if is_ready else NOT_READY).wait(seconds)
        lasted = lasted + seconds if is_ready else 0
        broken_until = broken_until if is_ready else story.now
    verdict = story.judge("eventually", claims.says_ready(), hold=1.2, deadline=4.8).verdict
    assert verdict == ("pass" if lasted > 1.2 else "fail" if broken_until > 4.8 else "inconclusive")
