"""Defects that show only with two features together, or after a feature was switched back."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, dig, merged
from reference_operator import daemon_sets, operands
from reference_operator.view import View


def mixed_needs_discovery() -> None:
    @around(operands, "is_enabled")
    def _(original: Any, operand: operands.Operand, policy: Obj) -> bool:
        is_mixed = dig(policy, "spec", "mig", "strategy") == "mixed"
        waits = operand is operands.DEVICE_PLUGIN and is_mixed
        return bool(
            original(operand, policy) and (not waits or original(operands.DISCOVERY, policy))
        )


def updates_keep_old_labels() -> None:
    @around(daemon_sets, "update")
    async def _(original: Any, view: View, present: Obj, wanted: Obj) -> None:
        earlier = {"metadata": {"labels": present["metadata"]["labels"]}}
        await original(view, present, merged(earlier, wanted))


def vm_operands_stay() -> None:
    @around(daemon_sets, "is_stale")
    def _(original: Any, view: View, made: Any, present: Obj) -> bool:
        is_for_vms = present["metadata"]["name"] == operands.VFIO.daemon_set
        return not is_for_vms and bool(original(view, made, present))
