"""The `replay` fixture: playing a list of actions, such as those of a stored history."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.errors import InputError
from gpu_conformance.history import actions
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.holds import Hold


def replay(
    context: ScenarioContext, fixture: Callable[[str], Any], played: Iterable[actions.Action]
) -> None:
    """An action's verb names a handle and its method. Its fields are the method's arguments."""
    holds: dict[str, Hold] = {}
    handles: dict[str, Callable[[str], Any]] = {
        "node": fixture("cluster").node,
        "driver": lambda name: Driver(context, name),
        "hold": holds.__getitem__,
    }
    for action in played:
        (handle, _, method), fields = action.verb.partition("."), asdict(action)
        if isinstance(action, actions.Prose):
            raise InputError(f"cannot play '{action}' again: its release stored only the words")
        if isinstance(action, actions.ArmHold):
            holds[action.what] = Hold(context, **fields)
        elif isinstance(action, actions.Await):
            context.given([Claim(**each) for each in action.claims], fields["within"])
        elif isinstance(action, actions.AddNode):
            fixture("cluster").add_node(action.like, **action.changes)
        elif method:
            subject = handles[handle](fields.pop(handle)) if handle in handles else fixture(handle)
            settings = fields.pop("settings", {})
            getattr(subject, method)(**fields, **settings)
