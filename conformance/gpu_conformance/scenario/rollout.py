"""Walking an upgrade from hold point to hold point, in whatever order the operator chooses."""

from collections.abc import Iterator, Sequence

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.describe import driver_summary
from gpu_conformance.fleet.model import WORKLOAD_LABELS
from gpu_conformance.history import actions, notes
from gpu_conformance.node.holds import Step
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import Node


class Rollout:
    """Make it before the change. Iterating yields at each hold, while the upgrade cannot go on.

    Each node is held at the `steps` of its driver pods: `stop` while the old one ends, `start`
    while the new one is pending. With `workloads`, also before that, by a GPU workload.

    Always hold `stop`. The operator is then at rest when a pod is replaced, so no verdict depends
    on whether it happens to look in the moment before the scheduler binds the new one.
    """

    def __init__(
        self,
        context: ScenarioContext,
        nodes: Sequence[Node],
        steps: Sequence[Step],
        workloads: bool,
    ) -> None:
        self._context = context
        self._driver_holds = {node.hold(step): node.name for node in nodes for step in steps}
        self._holds = list(self._driver_holds)
        for node in nodes if workloads else ():
            node.run_workload()
            what = f"the end of the GPU workload on {node.name}"
            self._holds.append(Hold(context, what, "stop", node.name, WORKLOAD_LABELS))

    def __iter__(self) -> Iterator[Hold]:
        """If the operator stalls, all holds are released. Later claims then find it unfinished."""
        while any(map(self._lies_ahead, self._holds)):
            # The long deadline, because the operator may have been restarted.
            if stall := self._context.await_operator(self._obstacle, "startup"):
                self._context.observe(f"give up on the remaining holds: {stall}")
                self._context.recorder.note(notes.GAVE_UP, stall)
                break
            yield (hold := self._reached())
            self._pass(hold)
        self.release_all()

    def release_all(self) -> None:
        while self._holds:
            self._holds.pop().release()

    def await_first(self) -> None:
        """Waits for the first hold, and leaves the upgrade standing there."""
        self._context.require(self._obstacle)
        self._reached()

    def pass_first(self) -> None:
        self._context.require(self._obstacle)
        self._pass(self._reached())

    def pass_all(self) -> None:
        for _ in self:
            pass

    def _lies_ahead(self, hold: Hold) -> bool:
        if hold not in self._driver_holds:
            return False
        node = self._context.state().node(self._driver_holds[hold])
        return not (node and node.is_put_off)

    def _reached(self) -> Hold:
        world = self._context.world
        hold = next(hold for hold in self._holds if hold.is_reached(world))
        self._context.act(actions.ReachHold(hold.what))
        return hold

    def _pass(self, hold: Hold) -> None:
        self._context.await_reaction_time()
        self._holds.remove(hold)
        hold.release()

    def _obstacle(self, state: State) -> str | None:
        if any(hold.is_reached(state.world) for hold in self._holds):
            return None
        return f"the upgrade has stalled ({driver_summary(state)})"
