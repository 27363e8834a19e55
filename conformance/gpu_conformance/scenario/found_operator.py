"""An operator that the run found must be running: its operands and status outlive it."""

import time

from gpu_conformance.checks import operator_pods
from gpu_conformance.checks.claim import State
from gpu_conformance.history import notes
from gpu_conformance.scenario.context import ScenarioContext


def absence(context: ScenarioContext) -> str | None:
    """Why the operator is not running, if it is not. A starting pod is awaited once a run."""
    backend, name = context.backend, context.target.file.operator.deployment
    if not backend.has_operator:
        return None
    if notes.OPERATOR_NAME not in context.state().world.notes:
        context.recorder.note(notes.OPERATOR_NAME, name)
    offset = context.run(context.api.server_time()) - time.monotonic()

    def obstacle(state: State) -> str | None:
        return operator_pods.why_not_running(state.world, name, time.monotonic() + offset)

    why = obstacle(state := context.state())
    if why and not backend.operator_is_overdue and operator_pods.is_coming(state.world, name):
        why = context.await_operator(obstacle, "startup")
    backend.operator_is_overdue = bool(why)
    return why and f"no operator keeps this cluster up: {why}"
