"""Claims that the operator comes to the declared state, and stays there."""

from collections import Counter
from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import (
    NotArisen,
    Problem,
    Span,
    State,
    about_span,
    about_state,
    as_one,
)
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import controller_of, name_of, uid_of


@about_span
def daemon_sets_do_not_churn(span: Span) -> Iterator[Problem]:
    gone = (entry.data["object"] for entry in span.entries if entry.data.get("gone"))
    deletions = Counter(name_of(obj) for obj in gone if obj["kind"] == DAEMON_SET.name)
    for name, count in deletions.items():
        if count > 1:
            yield Problem(f"DaemonSet {name} is made and deleted again and again")


@about_state
def operands_belong_to_the_policy(state: State) -> Iterator[Problem]:
    """Not to one that has gone, whose DaemonSets are only waiting to be collected."""
    policy = state.dialect.policy(state.world)
    for each in operands.managed(state):
        if not policy or controller_of(each)["uid"] != uid_of(policy):
            yield Problem(f"DaemonSet {name_of(each)} belongs to an earlier policy", [each])


@about_state
def no_daemon_set_runs(state: State, image: str) -> Iterator[Problem]:
    if not operands.managed(state):
        raise NotArisen("there is no DaemonSet")
    return as_one(
        Problem(f"DaemonSet {name_of(each)} still has the image {image}", [each])
        for each in operands.managed(state)
        if each["spec"]["template"]["spec"]["containers"][0]["image"] == image
    )
