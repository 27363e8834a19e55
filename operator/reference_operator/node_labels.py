"""Marking GPU nodes with the labels that the operands' DaemonSets select."""

import asyncio

from gpu_conformance.kube.objects import Obj, dig, labels_of
from reference_operator import names, operands
from reference_operator.view import View

Changes = dict[str, str | None]


async def label_nodes(view: View, policy: Obj) -> None:
    await asyncio.gather(
        *(
            view.patch(view.nodes, node, {"metadata": {"labels": changes}})
            for node in view.nodes
            if (changes := changes_for(node, policy))
        )
    )


def changes_for(node: Obj, policy: Obj) -> Changes:
    labels = labels_of(node)
    if has_gpu(node):
        wanted: Changes = {names.PRESENT: "true"}
        wanted |= withdrawn(labels) if has_opted_out(node) else _missing(labels, policy)
    elif names.PRESENT in labels:
        wanted = {names.PRESENT: "false", **withdrawn(labels), **forgotten(labels)}
    else:
        return {}
    return {key: value for key, value in wanted.items() if labels.get(key) != value}


def has_gpu(node: Obj) -> bool:
    """Discovery's label may lapse. While the node offers GPUs, they are still there."""
    labels = labels_of(node)
    is_labelled = any(labels.get(key) == "true" for key in names.PCI_LABELS)
    return is_labelled or (labels.get(names.PRESENT) == "true" and offers_gpus(node))


def offers_gpus(node: Obj) -> bool:
    offered = dig(node, "status", "allocatable", default={})
    return any(name.startswith(names.PREFIX) and n != "0" for name, n in offered.items())


def has_opted_out(node: Obj) -> bool:
    return labels_of(node).get(names.DEPLOY + "operands") == "false"


def has_mig(labels: dict[str, str]) -> bool:
    return labels.get(names.MIG_CAPABLE) == "true"


def workload_of(labels: dict[str, str], policy: Obj) -> str:
    asked = labels.get(names.WORKLOAD) if operands.serves_vms(policy) else None
    return next((each.workload for each in operands.ALL if each.workload == asked), "container")


def withdrawn(labels: dict[str, str]) -> Changes:
    """A user's own `false` stays, so that it still counts when the node is back."""
    switches = (names.CLIENT, *(operand.deploy_label for operand in operands.ALL))
    return {key: None for key in switches if labels.get(key) not in ("false", "pre-installed")}


def forgotten(labels: dict[str, str]) -> Changes:
    """Feature discovery leaves with the GPU, so it cannot take its own labels away."""
    return {key: None for key in labels if names.is_discovered(key)}


def _missing(labels: dict[str, str], policy: Obj) -> Changes:
    """Any value that is there already stays: that is how users opt out and agents pause."""
    workload = workload_of(labels, policy)
    defaults: Changes = {
        operand.deploy_label: "true"
        for operand in operands.ALL
        if operand.workload == workload and (operand is not operands.MIG_MANAGER or has_mig(labels))
    }
    defaults[names.CLIENT] = "true"
    foreign = {each.deploy_label for each in operands.ALL if each.workload != workload}
    # Any other default would repartition GPUs that nobody asked to have changed.
    default_config = dig(policy, "spec", "migManager", "config", "default")
    manages_mig = operands.is_enabled(operands.MIG_MANAGER, policy)
    if manages_mig and has_mig(labels) and default_config == "all-disabled":
        defaults[names.MIG_CONFIG] = default_config
    missing = {key: value for key, value in defaults.items() if not labels.get(key)}
    if not manages_mig or labels.get(operands.MIG_MANAGER.deploy_label) == "false":
        # A MIG manager that is sent away in mid-repartition cannot resume what it has paused.
        missing |= {key: "true" for key, value in labels.items() if value == names.PAUSED_FOR_MIG}
    return missing | dict.fromkeys(foreign & withdrawn(labels).keys())
