"""A vendor with no policy and no driver pod, whose status promises nothing about readiness.

Each namespaced `Rack` selects nodes, and asks for a driver and a device plugin on them. A node's
driver shows in the `Module` of the same name. An upgrade fences a node off by a taint.
"""

from gpu_conformance.fleet.model import (
    DEVICE_PLUGIN,
    DRIVER,
    Config,
    Driver,
    GpuNode,
    UpgradePolicy,
    Wanted,
)
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import has_labels, name_of, taints_of, uid_of

RACK = Kind("toy.example/v1", "Rack", "racks", True)
MODULE = Kind("toy.example/v1", "Module", "modules", False)
HAS_GPU = {"toy.example/gpu": "true"}
UPGRADE_TAINT = "toy.example/upgrading"


class Toy(Vendor):
    gpu_resource = "toy.example/gpu"
    record_kinds = (MODULE,)

    def __init__(self):
        self.kinds = {"main": RACK}
        self.operands = {DEVICE_PLUGIN: {"app": "toy-plugin"}}

    def configs(self, world):
        return [
            Config(
                rack,
                operands=[DRIVER, *[DEVICE_PLUGIN] * rack["spec"]["plugin"]],
                version=rack["spec"]["version"],
                limits=UpgradePolicy(rack["spec"]["atOnce"], "100%"),
            )
            for rack in world.all(RACK)
        ]

    def wanted(self, world):
        found = []
        for config in self.configs(world):
            selector = HAS_GPU | config.obj["spec"]["selector"]
            names = frozenset(n for n, node in world.nodes().items() if has_labels(node, selector))
            others = dict.fromkeys(world.nodes().keys() - names, f"{config} does not select it")
            found += [
                Wanted(operand, names, others, config.uid, has_pods=operand != DRIVER)
                for operand in config.operands
            ]
        return found

    def node(self, world, obj):
        modules = filter(None, [world.get(MODULE, name_of(obj))])
        is_fenced = any(taint["key"] == UPGRADE_TAINT for taint in taints_of(obj))
        return GpuNode(
            obj,
            has_labels(obj, HAS_GPU),
            drivers=[Driver(m["image"], m["stage"], uid_of(m) + m["image"], m) for m in modules],
            upgrade="reloading" if is_fenced else None,
            is_its_turn=is_fenced,
            fenced_by=f"tainted with {UPGRADE_TAINT}" if is_fenced else None,
        )
