"""Defects that make replacing a driver unsafe, or keep it from ending."""

import os
from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    condition,
    dig,
    is_ready,
    labels_of,
    name_of,
)
from reference_operator import (
    daemon_sets,
    eviction,
    manifests,
    names,
    operands,
    rollout,
    succession,
    upgrade,
)
from reference_operator.plan import Plan
from reference_operator.rollout import Placement
from reference_operator.view import View


def overrules_budgets() -> None:
    @around(eviction, "clear_gpu_pods")
    async def _(original: Any, *arguments: Any) -> bool:
        try:
            return bool(await original(*arguments))
        except ApiError:
            return True


def cordon_outlives_upgrades() -> None:
    @around(upgrade, "advance")
    async def _(original: Any, view: View, plan: Plan) -> None:
        if dig(plan.policy, "spec", "driver", "upgradePolicy", "autoUpgrade"):
            await original(view, plan)


def no_hand_over() -> None:
    @around(succession, "hand_over")
    async def _(*arguments: Any) -> None:
        return


def taint_stalls_upgrades() -> None:
    @around(upgrade, "advance")
    async def _(original: Any, view: View, plan: Plan) -> None:
        pods = view.pods_by_node()
        drivers = filter(rollout.is_driver, plan.daemon_sets)
        placements = (each for d in drivers for each in rollout.placements(view, d, pods))
        if not any(each.excluded and is_ready(each.node) for each in placements):
            await original(view, plan)


def new_release_deletes_drivers() -> None:
    made_by = names.PREFIX + "made-by"

    @around(manifests, "daemon_set")
    def _(original: Any, *arguments: Any) -> Any:
        made = original(*arguments)
        made["metadata"]["annotations"][made_by] = os.environ["AGENT_IMAGE"]
        return made

    @around(daemon_sets, "update")
    async def _(original: Any, view: View, present: Obj, wanted: Obj) -> None:
        if annotations_of(present)[made_by] == annotations_of(wanted)[made_by]:
            await original(view, present, wanted)
        else:
            await view.api.delete(DAEMON_SET, present)


def unbound_driver_uncounted() -> None:
    def is_unbound(driver: Placement) -> bool:
        is_policys = name_of(driver.wanted) == operands.DRIVER.daemon_set
        return is_policys and any(condition(p, "PodScheduled") == "False" for p in driver.pods)

    @around(upgrade, "next_in_line")
    def _(original: Any, drivers: list[Placement], busy: list[Obj], policy: Obj) -> Any:
        unseen = {name_of(each.node) for each in drivers if is_unbound(each)}
        seen = [each for each in drivers if name_of(each.node) not in unseen]
        return original(seen, [node for node in busy if name_of(node) not in unseen], policy)


def done_is_final() -> None:
    @around(upgrade, "next_in_line")
    def _(original: Any, drivers: list[Placement], *rest: Any) -> Any:
        fresh = [d for d in drivers if labels_of(d.node).get(names.UPGRADE_STATE) != upgrade.DONE]
        return original(fresh, *rest)


def slot_leaves_with_node() -> None:
    ever_busy: dict[str, Obj] = {}

    @around(upgrade, "next_in_line")
    def _(original: Any, drivers: list[Placement], busy: list[Obj], policy: Obj) -> Any:
        present = {name_of(each.node) for each in drivers}
        ever_busy.update((name_of(node), node) for node in busy)
        gone = [node for name, node in ever_busy.items() if name not in present]
        return original(drivers, [*busy, *gone], policy)


def unready_node_uncounted() -> None:
    around(upgrade, "takes_part")(lambda original, driver: not driver.excluded)


def partitions_are_no_gpus() -> None:
    @around(eviction, "_uses_gpu")
    def _(original: Any, pod: Obj) -> bool:
        limits = (
            dig(each, "resources", "limits", default={}) for each in pod["spec"]["containers"]
        )
        return bool(original(pod)) and any(names.GPU in each for each in limits)


def evicts_against_the_rules() -> None:
    always(eviction, "_may_evict", True)


def clients_overlooked() -> None:
    always(eviction, "is_client", False)
