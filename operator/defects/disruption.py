"""Defects that disturb a driver or its workloads for no reason."""

from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.kinds import POD
from gpu_conformance.kube.objects import Obj, merged
from reference_operator import node_labels, operands, plan, pools, reconcile, rollout, upgrade
from reference_operator.operands import Operand
from reference_operator.view import View


def evicts_for_any_change() -> None:
    always(upgrade, "changes_software", True)


def start_bounces_drivers() -> None:
    passes = iter([True])

    @around(reconcile, "reconcile")
    async def _(original: Any, view: View) -> None:
        for pod in filter(rollout.is_driver, view.pods) if next(passes, False) else ():
            await view.api.delete(POD, pod)
        await original(view)


def image_follows_any_node() -> None:
    @around(plan, "of_policy")
    def _(original: Any, view: View, operand: Operand, policy: Obj) -> Any:
        found = pools.among(filter(node_labels.has_gpu, view.nodes), False)
        if operand is operands.DRIVER and found:
            version = f"{policy['spec']['driver']['version']}-{found[0]}"
            policy = merged(policy, {"spec": {"driver": {"version": version}}})
        return original(view, operand, policy)


def trusts_the_pci_label_alone() -> None:
    always(node_labels, "offers_gpus", False)
