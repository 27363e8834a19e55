"""A scenario's handle on a hold point."""

import secrets
from collections.abc import Mapping

from gpu_conformance.cluster.base import HOLD_POINTS
from gpu_conformance.history import actions
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.node.holds import Step, hold_config_map, is_armed, reached_on
from gpu_conformance.scenario.context import ScenarioContext


class Hold:
    """In force from its creation until `release`, or until the scenario ends."""

    def __init__(
        self,
        context: ScenarioContext,
        what: str,
        step: Step,
        node: str | None,
        pod_labels: Mapping[str, str],
        fail: bool = False,
    ) -> None:
        if HOLD_POINTS not in context.backend.capabilities:
            raise Unavailable(f"needs {HOLD_POINTS}, to hold {what}")
        self.what = what
        self._context = context
        context.prepare(actions.ArmHold(what, step, node, dict(pod_labels), fail))
        record = hold_config_map(f"hold-{secrets.token_hex(4)}", step, node, pod_labels, fail)
        self._record = context.run(context.api.create(CONFIG_MAP, record))
        context.holds.append(self.release)
        context.await_cluster(
            f"a hold on {what}",
            lambda world: (seen := world.latest(self._record)) and is_armed(seen),
        )

    def is_reached(self, world: World) -> bool:
        return bool((seen := world.latest(self._record)) and reached_on(seen))

    def await_reached(self) -> None:
        never = f"nothing ran into the hold on {self.what}"
        self._context.require(lambda state: None if self.is_reached(state.world) else never)
        self._context.act(actions.ReachHold(self.what))

    def await_last_arrival(self) -> None:
        """Until it is reached, and then no further node has run into it for a reaction time."""
        self.await_reached()
        earlier = None
        while (arrived := self._arrivals()) != earlier:
            earlier = arrived
            self._context.await_reaction_time()

    def release(self) -> None:
        self._context.act(actions.ReleaseHold(self.what))
        self._context.holds.remove(self.release)
        self._context.delete(CONFIG_MAP, self._record)

    def _arrivals(self) -> list[str]:
        seen = self._context.world.latest(self._record)
        return reached_on(seen) if seen else []
