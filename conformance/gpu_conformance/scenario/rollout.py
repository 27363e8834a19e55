"""Walking an upgrade from hold point to hold point, in whatever order the operator chooses."""

from collections.abc import Iterator, Sequence

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.status import driver_summary
from gpu_conformance.checks.reactions import GAVE_UP
from gpu_conformance.dialects.base import WORKLOAD_LABELS
from gpu_conformance.node.holds import Step
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import Node
from gpu_conformance.scenario.scene import Scene


class Rollout:
    """Make it before the change. Iterating yields at each hold, while the world stands still.

    Each node is held at the `steps` of its driver pods: `stop` while the old one ends, `start`
    while the new one is pending. With `workloads`, also before that, by a GPU workload.

    Always hold `stop`. The operator is then at rest when a pod is replaced, so no verdict depends
    on whether it happens to look in the moment before the scheduler binds the new one.
    """

    def __init__(
        self, scene: Scene, nodes: Sequence[Node], steps: Sequence[Step], workloads: bool
    ) -> None:
        self._scene = scene
        self._holds = [node.hold(step) for node in nodes for step in steps]
        self._driver_holds = list(self._holds)
        for node in nodes if workloads else ():
            node.run_workload()
            what = f"the end of the GPU workload on {node.name}"
            self._holds.append(Hold(scene, what, "stop", node.name, WORKLOAD_LABELS))

    def __iter__(self) -> Iterator[Hold]:
        """If the operator stalls, it lets go and ends: what follows finds the upgrade undone."""
        while any(hold in self._holds for hold in self._driver_holds):
            # The long deadline, because the operator may have been restarted.
            if stall := self._scene.await_operator(self._obstacle, "startup"):
                self._scene.act(f"give up on the remaining holds: {stall}")
                self._scene.recorder.add("note", name=GAVE_UP, value=stall)
                break
            yield (hold := self._reached())
            self._pass(hold)
        self.release_all()

    def release_all(self) -> None:
        while self._holds:
            self._holds.pop().release()

    def await_first(self) -> None:
        """Waits for the first hold, and leaves the upgrade standing there."""
        self._scene.require(self._obstacle)
        self._reached()

    def pass_first(self) -> None:
        self._scene.require(self._obstacle)
        self._pass(self._reached())

    def pass_all(self) -> None:
        for _ in self:
            pass

    def _reached(self) -> Hold:
        world = self._scene.recorder.world()
        hold = next(hold for hold in self._holds if hold.is_reached(world))
        self._scene.act(f"hold {hold.what}")
        return hold

    def _pass(self, hold: Hold) -> None:
        self._scene.dwell()
        self._holds.remove(hold)
        hold.release()

    def _obstacle(self, state: State) -> str | None:
        if any(hold.is_reached(state.world) for hold in self._holds):
            return None
        return f"the upgrade has stalled ({driver_summary(state)})"
