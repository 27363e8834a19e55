"""Replacing driver pods node by node. Each node's step is in its label, and nowhere else."""

import asyncio
import logging
import math

from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    dig,
    is_cordoned,
    is_deleting,
    is_ready,
    labels_of,
    name_of,
)
from reference_operator import daemon_sets, eviction, names, operands, rollout
from reference_operator.plan import Plan
from reference_operator.rollout import Placement
from reference_operator.view import View

log = logging.getLogger(__name__)

EVICTING, RESTARTING, DONE = "pod-deletion-required", "pod-restart-required", "upgrade-done"
PAUSED = "paused-for-driver-upgrade"


def is_busy(node: Obj) -> bool:
    return labels_of(node).get(names.UPGRADE_STATE) in (EVICTING, RESTARTING)


async def advance(view: View, plan: Plan) -> None:
    policy = dig(plan.policy, "spec", "driver", "upgradePolicy", default={})
    # In this API, a policy that serves virtual machines leaves upgrades to the user.
    is_automatic = policy.get("autoUpgrade") and not operands.serves_vms(plan.policy)
    pods = view.pods_by_node()
    drivers = {
        name_of(placement.node): placement
        for wanted in filter(rollout.is_driver, plan.daemon_sets)
        for placement in rollout.placements(view, wanted, pods)
        if is_automatic and takes_part(placement)
    }
    busy = [node for node in view.nodes if is_busy(node)]
    await asyncio.gather(
        *(_step(view, node, drivers.get(name_of(node)), pods, policy) for node in busy),
        *(_begin(view, each.node) for each in next_in_line(list(drivers.values()), busy, policy)),
    )


def takes_part(driver: Placement) -> bool:
    """Kubernetes taints a node that is not ready, but it still counts among the unavailable."""
    return not driver.excluded or not is_ready(driver.node)


def next_in_line(drivers: list[Placement], busy: list[Obj], policy: Obj) -> list[Placement]:
    """A node that is down already adds nothing to the unavailable ones."""
    slots = most_parallel(policy, len(drivers)) - len(busy)
    down = {name_of(each.node) for each in drivers if is_down(each)}
    chosen: list[Placement] = []
    for each in sorted(drivers, key=lambda each: name_of(each.node)):
        name = name_of(each.node)
        is_due = _outdated(each) and not is_busy(each.node) and is_ready(each.node)
        fits = name in down or len(down) < most_unavailable(policy, len(drivers))
        if is_due and fits and len(chosen) < slots:
            chosen.append(each)
            down.add(name)
    return chosen


def most_parallel(policy: Obj, nodes: int) -> int:
    return int(policy.get("maxParallelUpgrades", 1)) or nodes


def most_unavailable(policy: Obj, nodes: int) -> int:
    limit = str(policy.get("maxUnavailable", "25%"))
    return math.ceil(nodes * int(limit[:-1]) / 100) if limit.endswith("%") else int(limit)


def is_down(driver: Placement) -> bool:
    has_driver = any(map(is_ready, (*driver.pods, *driver.predecessors)))
    node = driver.node
    return is_busy(node) or is_cordoned(node) or not is_ready(node) or not has_driver


def _outdated(driver: Placement) -> list[Obj]:
    stale = (pod for pod in driver.pods if not rollout.is_current(pod, driver.wanted))
    return [pod for pod in (*stale, *driver.predecessors) if not is_deleting(pod)]


def changes_software(driver: Placement) -> bool:
    software = annotations_of(driver.wanted["spec"]["template"])[names.SOFTWARE]
    return any(annotations_of(pod).get(names.SOFTWARE) != software for pod in _outdated(driver))


async def _begin(view: View, node: Obj) -> None:
    log.info("upgrading %s", name_of(node))
    metadata = {
        "labels": {names.UPGRADE_STATE: EVICTING},
        "annotations": {names.WAS_CORDONED: "true" if is_cordoned(node) else None},
    }
    await view.patch(view.nodes, node, {"metadata": metadata, "spec": {"unschedulable": True}})


async def _step(
    view: View, node: Obj, driver: Placement | None, pods: dict[str, list[Obj]], policy: Obj
) -> None:
    if driver is None or is_done(driver):
        await finish(view, node)
        return
    # In either step, because the version may change again after the first.
    if changes_software(driver):
        if labels_of(node).get(names.CLIENT) == "true" and _has_clients(node, pods):
            await view.patch(view.nodes, node, {"metadata": {"labels": {names.CLIENT: PAUSED}}})
            return
        rules = policy.get("podDeletion", {})
        if not await eviction.clear_gpu_pods(view, name_of(node), pods[name_of(node)], rules):
            return
    if labels_of(node)[names.UPGRADE_STATE] == EVICTING:
        step = {"metadata": {"labels": {names.UPGRADE_STATE: RESTARTING}}}
        await view.patch(view.nodes, node, step)
    elif _would_be_replaced_by_current(view, driver.wanted):
        for pod in _outdated(driver):
            await view.api.delete(POD, pod)


def _has_clients(node: Obj, pods: dict[str, list[Obj]]) -> bool:
    return any(map(eviction.is_client, pods[name_of(node)]))


def is_done(driver: Placement) -> bool:
    return rollout.is_rolled_out(driver)


def _would_be_replaced_by_current(view: View, wanted: Obj) -> bool:
    present = view.daemon_sets.get(name_of(wanted), view.namespace)
    return (
        present is not None
        and daemon_sets.is_current(present, wanted)
        and dig(present, "status", "observedGeneration") == present["metadata"]["generation"]
    )


async def finish(view: View, node: Obj) -> None:
    log.info("done with %s", name_of(node))
    resumed = {names.CLIENT: "true"} if labels_of(node).get(names.CLIENT) == PAUSED else {}
    labels = {names.UPGRADE_STATE: DONE, **resumed}
    metadata = {"labels": labels, "annotations": {names.WAS_CORDONED: None}}
    spec = {} if stays_cordoned(node) else {"unschedulable": None}
    await view.patch(view.nodes, node, {"metadata": metadata, "spec": spec})


def stays_cordoned(node: Obj) -> bool:
    return names.WAS_CORDONED in annotations_of(node)
