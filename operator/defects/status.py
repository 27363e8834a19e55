"""Defects by which a status says ready, or nothing, while something is amiss."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, dig, is_ready, name_of, uid_of
from reference_operator import operands, rollout, status
from reference_operator.plan import Plan
from reference_operator.rollout import Placement
from reference_operator.status import Status
from reference_operator.view import View

_READY = Status("ready", "Reconciled")


def exporter_outage_hidden() -> None:
    @around(rollout, "trouble")
    def _(original: Any, placement: Placement) -> Any:
        is_exporter = name_of(placement.wanted) == operands.EXPORTER.daemon_set
        return None if is_exporter else original(placement)


def pool_stays_ready() -> None:
    @around(status, "of_driver")
    def _(original: Any, view: View, plan: Plan, driver: Obj) -> Any:
        return _READY if dig(driver, "status", "state") == "ready" else original(view, plan, driver)


def conflict_hidden() -> None:
    @around(status, "of_driver")
    def _(original: Any, view: View, plan: Plan, driver: Obj) -> Any:
        return _READY if uid_of(driver) in plan.conflicts else original(view, plan, driver)


def refusal_hidden() -> None:
    @around(rollout, "troubles")
    def _(original: Any, view: View, wanted: Obj, pods: Any) -> Any:
        return original(view, view.daemon_sets.get(name_of(wanted), view.namespace) or wanted, pods)


def old_operand_pods_count() -> None:
    @around(rollout, "trouble")
    def _(original: Any, placement: Placement) -> Any:
        is_content = not rollout.is_driver(placement.wanted) and any(map(is_ready, placement.pods))
        return None if is_content else original(placement)


def second_policy_unanswered() -> None:
    @around(status, "write")
    async def _(original: Any, view: View, mirror: Any, resource: Obj, said: Status) -> None:
        if said.state != "ignored":
            await original(view, mirror, resource, said)
