"""What the user's values take for granted of a cluster, which the harness then provides."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.kube.kinds import DEPLOYMENT
from gpu_conformance.kube.objects import Obj, dig, name_of, pod_spec_of, required_node_terms
from gpu_conformance.kube.schemas import texts_in
from gpu_conformance.node.machine import NFD, MachineState


def operator_node_labels(manifest: Sequence[Obj]) -> dict[str, str]:
    """Those of a node on which the chart's Deployments and hooks can be scheduled."""
    labels: dict[str, str] = {}
    for spec in (pod_spec_of(o) for o in manifest if o["kind"] in (DEPLOYMENT.name, "Job")):
        for term in required_node_terms(spec)[:1]:
            for rule in term.get("matchExpressions") or ():
                if rule["operator"] in ("In", "Exists"):
                    labels[rule["key"]] = str(next(iter(rule.get("values") or ()), ""))
        labels |= {key: str(value) for key, value in (spec.get("nodeSelector") or {}).items()}
    return labels


def priority_classes(objects: Sequence[Obj]) -> list[Obj]:
    """Those that the objects name, and that neither they nor Kubernetes bring."""
    names = {text for key, text in texts_in(objects) if key == "priorityClassName"}
    names -= {"", *(name_of(each) for each in objects if each["kind"] == "PriorityClass")}
    made = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 1_000_000}
    wanted = sorted(name for name in names if not name.startswith("system-"))
    return [made | {"metadata": {"name": name}} for name in wanted]


def with_selected_labels(
    machines: Sequence[MachineState], objects: Sequence[Obj], vendor: Vendor
) -> list[MachineState]:
    """GPU nodes that none of the user's configs would select are dealt out among them."""
    specs = (each.get("spec") or {} for each in objects if vendor.is_config(each))
    selectors = [
        {
            key: value
            for key, value in (dig(spec, "nodeSelector") or dig(spec, "selector") or {}).items()
            if not key.startswith(NFD) and not vendor.labels.is_written_by_operator(key, value)
        }
        for spec in specs
        if "nodeSelector" in spec or "selector" in spec
    ]

    def selected(number: int, machine: MachineState) -> MachineState:
        is_left_out = all(not each.items() <= machine.labels.items() for each in selectors)
        if not (machine.gpu and selectors and is_left_out):
            return machine
        return replace(machine, labels=selectors[number % len(selectors)] | machine.labels)

    return [selected(*each) for each in enumerate(machines)]
