"""Defects by which what is off, or uninstalled, leaves something behind."""

from collections.abc import Iterator
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, annotations_of, dig
from reference_operator import (
    clean_up,
    manifests,
    monitoring,
    names,
    node_labels,
    operands,
    plan,
    pools,
    reconcile,
    status,
)
from reference_operator.view import View


def service_stays() -> None:
    @around(monitoring, "apply")
    async def _(original: Any, view: View, policy: Obj) -> None:
        if monitoring.is_wanted(policy):
            await original(view, policy)


def upgrade_mark_stays() -> None:
    mark = {names.PREFIX + "gpu-driver-upgrade-enabled": "true"}

    @around(node_labels, "label_nodes")
    async def _(original: Any, view: View, policy: Obj) -> None:
        await original(view, policy)
        if dig(policy, "spec", "driver", "upgradePolicy", "autoUpgrade"):
            for node in filter(node_labels.has_gpu, view.nodes):
                if not mark.items() <= annotations_of(node).items():
                    await view.patch(view.nodes, node, {"metadata": {"annotations": mark}})


def waits_for_disabled_driver() -> None:
    @around(status, "troubles")
    def _(original: Any, view: View, *rest: Any) -> Iterator[str]:
        is_on = operands.is_enabled(operands.DRIVER, reconcile.active_policy(view) or {})
        yield from original(view, *rest) if is_on else ["the driver is being installed"]


def resource_deploys_anyway() -> None:
    @around(plan, "make_plan")
    def _(original: Any, view: View, policy: Obj) -> Any:
        made = original(view, policy)
        for driver in () if plan.uses_pools(policy) else view.drivers:
            for pool in pools.pools_of(driver, list(view.nodes)):
                made.daemon_sets.append(manifests.for_pool(driver, pool, policy, view.namespace))
        return made


def labels_outlive_operator() -> None:
    around(clean_up, "unmarked")(lambda original, node: original(node) | {"metadata": {}})


def cordon_outlives_operator() -> None:
    around(clean_up, "unmarked")(lambda original, node: original(node) | {"spec": {}})


def one_crd_stays() -> None:
    around(clean_up, "crds_to_remove")(lambda original, with_crds: original(with_crds)[:1])
