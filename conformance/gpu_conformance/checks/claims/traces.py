"""Claims that what is off, or uninstalled, leaves no trace."""

from collections.abc import Iterator

from gpu_conformance.checks import operands
from gpu_conformance.checks.claim import NotArisen, Problem, State, about_state, as_one
from gpu_conformance.dialects.base import users_labels
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.objects import controller_of, name_of, uid_of


@about_state
def no_node_claims_what_is_off(state: State) -> Iterator[Problem]:
    if (policy := state.dialect.policy(state.world)) is None:
        raise NotArisen("there is no policy")
    for name, node in state.world.nodes().items():
        for mark in tables(state.dialect).false_marks(policy, node):
            yield Problem(f"{name} has {mark}", [node])


@about_state
def has_no_effect(state: State, driver: str) -> Iterator[Problem]:
    """The driver resource owns nothing, and does not say ready."""
    if (found := state.world.get(state.dialect.driver_kind, driver)) is None:
        raise NotArisen(f"there is no driver resource {driver}")
    for each in operands.managed(state):
        if controller_of(each)["uid"] == uid_of(found):
            text = (
                f"{driver} has the DaemonSet {name_of(each)}, although the policy owns the driver"
            )
            yield Problem(text, [each])
    if state.dialect.says_ready(found):
        yield Problem(f"{driver} says ready", [found])


@about_state
def no_steering_label_is_left(state: State) -> Iterator[Problem]:
    problems = []
    for name, node in state.world.nodes().items():
        own = users_labels(state.world, node) if state.world.machine(name) else {}
        if left := [key for key in tables(state.dialect).steering_labels(node) if key not in own]:
            problems.append(Problem(f"{name} still has {', '.join(left)}", [node]))
    return as_one(problems)
