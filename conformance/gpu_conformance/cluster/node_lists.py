"""Fake machines like the nodes of a real cluster."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, labels_of, merged, name_of, taints_of
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.node.machine import NFD, GpuModel, MachineState
from gpu_conformance.sim.os_release import system_of

# Kubernetes sets and lifts these by itself.
_OF_CONDITIONS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/")
_OF_A_KUBELET = re.compile(r"(beta\.)?kubernetes\.io/(os|arch)|gpu-conformance/.*")


def machine_like(node: Obj, vendor: Vendor, models: Mapping[str, GpuModel]) -> MachineState:
    """With the labels and taints that its owner gave it, and none of the operator's."""
    labels, info = labels_of(node), dig(node, "status", "nodeInfo", default={})
    os_id, os_version = system_of(info.get("osImage", ""))
    model, count = _gpus(node, vendor, models)
    machine = MachineState(
        name_of(node),
        labels.get(NFD + "system-os_release.ID", os_id),
        labels.get(NFD + "system-os_release.VERSION_ID", os_version),
        info.get("kernelVersion") or labels.get(NFD + "kernel-version.full", ""),
        "arm64" if labels.get("kubernetes.io/arch") == "arm64" else "amd64",
        gpu=model,
        gpu_count=count,
        taints=[
            {"key": each["key"], "value": each.get("value", ""), "effect": each["effect"]}
            for each in taints_of(node)
            if not each["key"].startswith(_OF_CONDITIONS)
        ],
    )
    discovered = {*machine.feature_labels(), *vendor.labels.discovery_keys}
    own = {
        key: value
        for key, value in labels.items()
        if key not in discovered and not _OF_A_KUBELET.fullmatch(key)
        if (key, value) != ("kubernetes.io/hostname", machine.name)
        if not vendor.labels.is_written_by_operator(key, value)
    }
    return replace(machine, labels=own)


def _gpus(node: Obj, vendor: Vendor, models: Mapping[str, GpuModel]) -> tuple[GpuModel | None, int]:
    """One that the catalogue lacks is the vendor's plain GPU, under its own name if that shows."""
    product = vendor.node(World(), node).product
    offered = whole_quantity(dig(node, "status", "capacity", vendor.gpu_resource, default="0"))
    if not (product or offered or vendor.has_gpu(node)):
        return None, 0
    plain = models[vendor.gpus["plain"]]
    if product:
        plain = replace(plain, name=vendor.labels.model_in(product))
    # Sharing changes what a node offers, and not what it has.
    replicas = {key: "1" for key in labels_of(node) if key.endswith(".replicas")}
    unshared = merged(node, {"metadata": {"labels": replicas}})
    with suppress(Unavailable):
        if found := vendor.labels.hardware(unshared, [*models.values(), plain]):
            return found[0], max(found[1], 1)
    return plain, max(offered, 1)
