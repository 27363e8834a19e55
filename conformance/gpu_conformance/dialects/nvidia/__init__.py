"""NVIDIA's API: `ClusterPolicy`, `NVIDIADriver` and the `nvidia.com/` node labels."""

import re
from collections.abc import Mapping, Sequence
from typing import Literal

from gpu_conformance.dialects import base
from gpu_conformance.dialects.base import Advertised, Partitioning, Settings, Wanted
from gpu_conformance.dialects.nvidia import keys, mig, specs, wanted
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj, condition, dig, has_labels, labels_of
from gpu_conformance.node.machine import GpuModel, MachineState

_COMPONENT_BY_APP = {operand.app: component for component, operand in keys.OPERANDS.items()}
_FEATURE_SWITCHES = {
    "driver-pools": ("driver", "useNvidiaDriverCRD"),
    "precompiled": ("driver", "usePrecompiled"),
    "vm-workloads": ("sandboxWorkloads", "enabled"),
}
_GPU_FACT = re.compile(r"nvidia\.com/(gpu\.(product|count|memory)$|mig[-.])")
_MIG_STATES: dict[str, Literal["pending", "done", "failed"]] = {
    "pending": "pending",
    "rebooting": "pending",
    "success": "done",
    "failed": "failed",
}


class Nvidia:
    def __init__(self) -> None:
        self.policy_kind = keys.POLICY
        self.driver_kind = keys.DRIVER
        self.gpu_resource = keys.GPU
        self.gpu_taint: Obj = {"key": keys.GPU, "value": "present", "effect": "NoSchedule"}
        self.opt_out_labels: Mapping[str, str] = {keys.DEPLOY + "operands": "false"}
        self.product_label = keys.PRODUCT
        self.partitioning_label = keys.MIG_CONFIG

    def wanted(self, world: World) -> list[Wanted]:
        return wanted.wanted(world)

    def policy(self, world: World) -> Obj | None:
        return wanted.active_policy(world)

    def enabled_components(self, manifest: Sequence[Obj]) -> list[str]:
        policies = [obj for obj in manifest if obj["kind"] == keys.POLICY.name]
        return wanted.enabled_components(policies[0] if policies else {})

    def enabled_features(self, manifest: Sequence[Obj]) -> list[str]:
        policy = next((obj for obj in manifest if obj["kind"] == keys.POLICY.name), {})
        return [name for name, path in _FEATURE_SWITCHES.items() if dig(policy, "spec", *path)]

    def component_of(self, obj: Obj) -> str | None:
        if base.MADE_BY_SCENARIO in labels_of(obj):
            return None
        if has_labels(obj, keys.DRIVER_POD_LABELS):
            return base.DRIVER
        return _COMPONENT_BY_APP.get(labels_of(obj).get("app", ""))

    def pod_labels(self, component: str) -> dict[str, str]:
        if component == base.DRIVER:
            return dict(keys.DRIVER_POD_LABELS)
        return {"app": keys.OPERANDS[component].app}

    def is_unnoticed(self, node: Obj) -> bool:
        return wanted.has_gpu(node) and labels_of(node).get(keys.PRESENT) != "true"

    def pool_of(self, daemon_set: Obj) -> str | None:
        return wanted.pool_name(
            dig(daemon_set, "spec", "template", "spec", "nodeSelector", default={})
        )

    def says_ready(self, resource: Obj) -> bool:
        return bool(dig(resource, "status", "state") == "ready")

    def shows_trouble(self, resource: Obj) -> bool:
        return (
            dig(resource, "status", "state") == "notReady"
            or condition(resource, "Ready") == "False"
            or condition(resource, "Error") == "True"
        )

    def runs_driver(self, pod: Obj, version: str) -> bool:
        # The operating system follows the version, and the kernel too if precompiled.
        tags = (each["image"].rpartition(":")[2] for each in pod["spec"]["containers"])
        return any(tag == version or tag.startswith(version + "-") for tag in tags)

    def upgrade_state(self, node: Obj) -> str | None:
        state = labels_of(node).get(keys.UPGRADE_STATE)
        return None if state in (None, "", "upgrade-done") else state

    def values(self, settings: Settings) -> Obj:
        return specs.values(settings)

    def policy_patch(self, settings: Settings) -> Obj:
        return specs.policy_patch(settings)

    def driver_resource(
        self, name: str, selector: Mapping[str, str], settings: Settings, crd: Obj, policy: Obj
    ) -> Obj:
        return specs.driver_resource(name, selector, settings, crd, policy)

    def driver_patch(
        self, selector: Mapping[str, str | None] | None = None, version: str | None = None
    ) -> Obj:
        fields = {"nodeSelector": selector, "version": version}
        return {"spec": {key: value for key, value in fields.items() if value is not None}}

    def product(self, model: GpuModel) -> str:
        return mig.product(model.name)

    def is_healthy_product(self, value: str, model: GpuModel) -> bool:
        whole = self.product(model)
        return value in (whole, *(f"{whole}-MIG-{profile}" for profile in model.profiles))

    def partitioning_name(self, partitioning: Partitioning, model: GpuModel) -> str:
        return mig.config_name(partitioning, model.profiles)

    def partitioning_state(self, node: Obj) -> Literal["pending", "done", "failed"] | None:
        return _MIG_STATES.get(labels_of(node).get(keys.MIG_STATE, ""))

    def advertised(self, world: World, machine: MachineState, node: Obj) -> Advertised:
        if machine.gpu is None:
            return Advertised({keys.PRODUCT: None}, {}, [])
        strategy = dig(wanted.active_policy(world), "spec", "mig", "strategy", default="none")
        config = labels_of(node).get(keys.MIG_CONFIG, "all-disabled")
        layouts = [mig.layout(config, machine.gpu.profiles)] * machine.gpu_count
        right = mig.advertised(machine.gpu.name, layouts, strategy)
        earlier_profiles = {
            key: None
            for key in labels_of(node)
            if key.startswith(keys.PREFIX + "mig-")
            and key.endswith((".count", ".product"))
            and key not in right.labels
        }
        return Advertised({**right.labels, **earlier_profiles}, right.resources, layouts)

    def gpu_facts(self, node: Obj) -> dict[str, str]:
        facts = {key: value for key, value in labels_of(node).items() if _GPU_FACT.match(key)}
        for resource, amount in dig(node, "status", "allocatable", default={}).items():
            if resource.startswith(keys.PREFIX) and amount != "0":
                facts[f"allocatable {resource}"] = amount
        return facts
