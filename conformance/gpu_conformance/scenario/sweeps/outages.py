"""Taking each operand down in turn, for as long as the status may take to say so."""

from gpu_conformance.checks import claims, operands
from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.status import resource
from gpu_conformance.checks.claims.truthfulness import OUTAGE
from gpu_conformance.dialects.base import DRIVER
from gpu_conformance.kube.kinds import POD
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.scene import Scene


def play(scene: Scene, driver: str | None) -> None:
    """With `driver`, only that resource's pods."""

    def obstacle(state: State) -> str | None:
        found = resource(state, driver)
        return "it says ready" if found and scene.dialect.says_ready(found) else None

    for wanted in scene.state().wanted:
        if not wanted.nodes or (driver and wanted.component != DRIVER):
            continue
        node, labels = min(wanted.nodes), scene.dialect.pod_labels(wanted.component)
        hold = Hold(scene, f"the start of the {wanted.component} pod", "start", node, labels)
        scene.act(f"delete the {wanted.component} pod on {node}")
        for pod in operands.pods_of(scene.state(), wanted.component)[node]:
            scene.delete(POD, pod)
        hold.await_reached()
        scene.await_operator(obstacle, "status")
        scene.recorder.add("note", name=OUTAGE, value=[wanted.component, node])
        hold.release()
        scene.given([claims.operands_are_running(), claims.says_ready(driver)], "step")
