"""The `api_faults` fixture: what goes wrong between the operator and the API server.

A `resource` is named as in a Role, such as `nodes` or `clusterpolicies/status`. Without one, all
count but Leases and Events. Writes are counted from the call.
"""

import secrets
from typing import cast

from gpu_conformance.checks.claim import Claim, State
from gpu_conformance.cluster.base import API_FAULTS
from gpu_conformance.history import actions
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import Obj
from gpu_conformance.node.api_faults import Fault, fault_config_map, has_struck
from gpu_conformance.node.holds import is_armed
from gpu_conformance.scenario.context import ScenarioContext

STATUSES = (409, 429, 500)


class ApiFaults:
    def __init__(self, context: ScenarioContext) -> None:
        if API_FAULTS not in context.backend.capabilities:
            raise Unavailable(f"needs {API_FAULTS}, which this backend lacks")
        self._context = context
        self._records: list[Obj] = []
        self._is_in_place = False
        self.interpose()

    def interpose(self) -> None:
        if self._is_in_place:
            return
        if self._context.monitor.since:
            raise ValueError("ask for `api_faults` before the operator is installed")
        self._context.prepare(actions.Interpose())
        self._record("none", "", 0)
        self._is_in_place = True

    def interpose_for(self, operand: str) -> None:
        """For that operand's containers that start from now on."""
        self._context.prepare(actions.InterposeFor(operand))
        self._record("none", "", 0, operand)

    def cut_off(self, operand: str, nth: int = 1, resource: str = "") -> None:
        """From that write of the operand's until `restore`, none of its requests is answered."""
        self._arm(actions.CutOff(operand, nth, resource), "cut-off", resource, nth, operand)

    def kill_after_write(self, nth: int = 1, resource: str = "") -> None:
        """SIGKILL, once that write has succeeded and before the operator knows."""
        self._arm(actions.KillAfterWrite(nth, resource), "kill", resource, nth)

    def fail_write(self, status: int = 500, nth: int = 1, resource: str = "") -> None:
        """That write never reaches the API server. Only updates and patches count for a 409."""
        if status not in STATUSES:
            raise ValueError(f"a write can fail with {STATUSES}, not with {status!r}")
        self._arm(actions.FailWrite(status, nth, resource), cast(Fault, str(status)), resource, nth)

    def lose_answer(self, nth: int = 1, resource: str = "") -> None:
        """That write succeeds, and its connection breaks."""
        self._arm(actions.LoseAnswer(nth, resource), "lose", resource, nth)

    def cut_watches(self, resource: str = "") -> None:
        self._arm(actions.CutWatches(resource), "cut", resource)

    def delay_watches(self, resource: str = "") -> None:
        """Their events wait until `restore`."""
        self._arm(actions.DelayWatches(resource), "stall", resource)

    def delay_writes(self, resource: str = "") -> None:
        """They reach the API server only at `restore`."""
        self._arm(actions.DelayWrites(resource), "delay", resource)

    def take_away(self) -> None:
        """Until `restore`."""
        self._arm(actions.TakeApiAway(), "away", "")

    def await_struck(self, unless: Claim | None = None) -> None:
        """If a fault never gets its write, and `unless` stays false, there is no verdict."""

        def has_come(record: Obj) -> bool:
            return has_struck(self._context.world.latest(record) or record)

        never = "the operator did not make the write that the fault waits for"

        def obstacle(state: State) -> str | None:
            is_over = unless and not unless.obstacle(state)
            return None if is_over or all(map(has_come, self._records)) else never

        self._context.require(obstacle)

    def restore(self) -> None:
        context = self._context
        if self._records:
            context.act(actions.RestoreApi())
            context.holds.remove(self.restore)
        while self._records:
            context.delete(CONFIG_MAP, self._records.pop())

    def _arm(
        self, action: actions.Action, fault: Fault, resource: str, nth: int = 1, operand: str = ""
    ) -> None:
        if nth < 1:
            raise ValueError(f"writes are counted from 1, not from {nth}")
        self._context.prepare(action)
        self._context.holds += [] if self._records else [self.restore]
        self._records.append(self._record(fault, resource, nth, operand))

    def _record(self, fault: Fault, resource: str, nth: int, operand: str = "") -> Obj:
        context = self._context
        labels = context.vendor.operands[operand] if operand else {}
        made = fault_config_map(f"api-fault-{secrets.token_hex(4)}", fault, resource, nth, labels)
        record = context.create(CONFIG_MAP, made)
        context.await_cluster("the proxy", lambda w: is_armed(w.latest(record) or record))
        return record
