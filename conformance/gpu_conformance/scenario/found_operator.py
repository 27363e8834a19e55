"""An operator that the run found must be running: its operands and status outlive it."""

import time

from gpu_conformance.checks import operator_pods
from gpu_conformance.checks.claim import State
from gpu_conformance.cluster.existing.backend import Existing
from gpu_conformance.scenario.scene import Scene


def absence(scene: Scene) -> str | None:
    """Why nothing can pass. A pod that is on its way gets the time of a start, once in a run."""
    backend, name = scene.backend, scene.target.file.operator.deployment
    if not isinstance(backend, Existing) or backend.survey.installs:
        return None
    if operator_pods.OPERATOR_NAME not in scene.state().world.notes:
        scene.recorder.add("note", name=operator_pods.OPERATOR_NAME, value=name)
    offset = scene.run(scene.api.server_time()) - time.monotonic()

    def obstacle(state: State) -> str | None:
        return operator_pods.why_not_running(state.world, name, time.monotonic() + offset)

    why = obstacle(state := scene.state())
    if why and not backend.operator_is_overdue and operator_pods.is_coming(state.world, name):
        why = scene.await_operator(obstacle, "startup")
    backend.operator_is_overdue = bool(why)
    return why and f"no operator keeps this cluster up: {why}"
