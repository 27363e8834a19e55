"""Defects in which operand goes where."""

from collections.abc import Iterator
from typing import Any

from defects.overriding import always, around
from gpu_conformance.kube.objects import Obj, name_of
from reference_operator import manifests, names, node_labels, operands, rollout, status
from reference_operator.view import View


def misscheduled_driver() -> None:
    @around(manifests, "tolerations")
    def _(original: Any, operand: operands.Operand, common: Obj) -> Any:
        return original(operand, {} if operand is operands.DRIVER else common)


def gpu_taint_untolerated() -> None:
    @around(manifests, "tolerations")
    def _(original: Any, operand: operands.Operand, common: Obj) -> Any:
        dropped = names.GPU_TOLERATION if operand is operands.EXPORTER else None
        return [each for each in original(operand, common) if each != dropped]


def mismatch_hidden() -> None:
    @around(rollout, "trouble")
    def _(original: Any, placement: rollout.Placement) -> Any:
        return None if placement.excluded else original(placement)


def mig_manager_everywhere() -> None:
    always(node_labels, "has_mig", True)


def blind_to_new_nodes() -> None:
    known: set[str] = set()

    @around(node_labels, "label_nodes")
    def _(original: Any, view: View, policy: Obj) -> Any:
        known.update(() if known else map(name_of, view.nodes))
        return original(view, policy)

    @around(node_labels, "changes_for")
    def _(original: Any, node: Obj, policy: Obj) -> Any:
        return original(node, policy) if name_of(node) in known else {}


def waits_for_departed_nodes() -> None:
    most = 0

    @around(status, "troubles")
    def _(original: Any, view: View, *rest: Any) -> Iterator[str]:
        nonlocal most
        count = sum(map(node_labels.has_gpu, view.nodes))
        most = max(most, count)
        yield from ["a GPU node is missing"] if count < most else original(view, *rest)


def opt_out_ignored() -> None:
    always(node_labels, "has_opted_out", False)


def opt_out_sticks() -> None:
    @around(node_labels, "withdrawn")
    def _(original: Any, labels: dict[str, str]) -> Any:
        return dict.fromkeys(original(labels), "false")
