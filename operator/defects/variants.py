"""Operators that differ from the reference in manner, and one that does nothing at all."""

import asyncio
from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj
from reference_operator import manifests, names, operands, plan, reconcile
from reference_operator.operands import Operand
from reference_operator.view import View

_THINKING_SECONDS = 0.8


def slow() -> None:
    @around(reconcile, "reconcile")
    async def _(original: Any, view: View) -> None:
        await asyncio.sleep(_THINKING_SECONDS)
        await original(view)


def required_anti_affinity() -> None:
    @around(manifests, "pod_spec")
    def _(original: Any, operand: Operand, *rest: Any) -> Any:
        apart = {
            "labelSelector": {"matchLabels": names.DRIVER_LABELS},
            "topologyKey": "kubernetes.io/hostname",
        }
        affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
        return original(operand, *rest) | (
            {"affinity": affinity} if operand is operands.DRIVER else {}
        )


def extra_daemonset() -> None:
    extra = Operand(
        "extra", "nvidia-node-reporter", "nvidia-node-reporter", operands.TOOLKIT.switch
    )

    @around(plan, "make_plan")
    def _(original: Any, view: View, policy: Obj) -> Any:
        made = original(view, policy)
        made.daemon_sets.append(manifests.for_operand(extra, policy, view.namespace))
        return made


def does_nothing() -> None:
    around(reconcile, "reconcile")(lambda original, view: asyncio.sleep(0))
