"""Claims that a status does not say ready while something is amiss, nor contradict itself."""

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
from gpu_conformance.checks.claims.nodes import misfits
from gpu_conformance.checks.claims.status import resource, title
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.objects import Obj, is_ready

# A note of an operand and a node, taken when the status has had its time to show the outage.
OUTAGE = "outage"


@about_span
def admits_each_outage(span: Span, driver: str | None = None) -> Iterator[Problem]:
    problems, outages = [], 0
    for entry, state in span.states():
        if entry.type == "note" and entry.data["name"] == OUTAGE:
            component, node = entry.data["value"]
            if any(map(is_ready, operands.pods_of(state, component)[node])):
                raise NotArisen(f"the {component} on {node} was not down")
            outages += 1
            if (found := resource(state, driver)) and state.dialect.says_ready(found):
                text = f"{title(found)} says ready while the {component} on {node} is down"
                problems.append(Problem(text, [found]))
    if not outages:
        raise NotArisen("no operand was taken down")
    return as_one(problems)


@about_state
def admits_trouble(state: State, driver: str | None = None) -> Iterator[Problem]:
    """Its state and its conditions both say that it is not ready."""
    return _denials(state, _existing(resource(state, driver)))


@about_state
def ready_only_with_precompiled_drivers(state: State) -> Iterator[Problem]:
    unmet = list(misfits(state, precompiled=True))
    if unmet and (denials := list(_denials(state, _existing(resource(state, None))))):
        yield from (*denials, unmet[0])


@about_state
def is_not_in_force(state: State, policy: str) -> Iterator[Problem]:
    found = _existing(state.world.get(state.dialect.policy_kind, policy))
    if not found.get("status"):
        yield Problem(f"{title(found)} is not in force, and has no status that says so", [found])
    else:
        yield from _denials(state, found)


def _existing(found: Obj | None) -> Obj:
    if found is None:
        raise NotArisen("the resource is not there")
    return found


def _denials(state: State, found: Obj) -> Iterator[Problem]:
    dialect = state.dialect
    if dialect.says_ready(found):
        aside = ", against its own conditions" if dialect.shows_trouble(found) else ""
        yield Problem(f"{title(found)} says ready{aside}", [found])
    elif tables(dialect).conditions_say_ready(found):
        yield Problem(f"the conditions of {title(found)} say ready, against its state", [found])
    elif not found.get("status"):
        yield Problem(f"{title(found)} has no status", [found])
