"""Reading NVIDIA's API off a cluster whose hardware and history the harness does not know."""

import re
from collections.abc import Iterator, Mapping, Sequence

from gpu_conformance.dialects.base import UpgradePolicy
from gpu_conformance.dialects.live import Truth
from gpu_conformance.dialects.nvidia import keys, mig, wanted
from gpu_conformance.history.world import World
from gpu_conformance.kube.objects import Obj, annotations_of, dig, labels_of, whole_quantity
from gpu_conformance.node.gpus import Gpu
from gpu_conformance.node.machine import GpuModel

_WHOLE = "all-disabled"
_UNIFORM = re.compile(r"all-(\d+g\.\d+gb)")
_SUFFIXES = re.compile(r"(-MIG-.*|-SHARED|-ERROR)+$")
_SHARED = ".shared"
_WAS_CORDONED = keys.PREFIX + "gpu-driver-upgrade.node-initial-state.unschedulable"
_OPERATORS_KEYS = re.compile(
    r"""nvidia\.com/(
        gpu\.(present|product|count|memory|machine|family|mode|clique|replicas|sharing-strategy)
        | gpu\.(multiprocessors|(compute|engines|slices)\..+)
        | gpu-driver-upgrade(-state|-enabled|-.+-start-time|\.node-initial-state\..+|\.driver-.+)
        | gpu-operator\..+ | (cuda|gfd)\..+ | mig-.+ | (cc|mig|mps)\.capable
        | mig\.(strategy|config\.state) | vgpu\.(present|host-driver-.+|config\.state)
    )""",
    re.VERBOSE,
)


class LiveNvidia:
    prefix = keys.PREFIX
    runtime_class = "nvidia"
    upgrade_label = keys.UPGRADE_STATE

    def has_gpu(self, node: Obj) -> bool:
        return any(labels_of(node).get(key) == "true" for key in keys.PCI_LABELS)

    def is_gpu_resource(self, name: str) -> bool:
        return name.removesuffix(_SHARED) == keys.GPU or self.profile_of(name) is not None

    def profile_of(self, resource: str) -> str | None:
        found = re.fullmatch(r"nvidia\.com/mig-(.+)", resource.removesuffix(_SHARED))
        return found[1] if found else None

    def is_being_upgraded(self, node: Obj) -> bool:
        state = labels_of(node).get(keys.UPGRADE_STATE, "")
        return state not in ("", "upgrade-required", "upgrade-done")

    def is_cordoned_for_upgrade(self, node: Obj) -> bool:
        return self.is_being_upgraded(node) and _WAS_CORDONED not in annotations_of(node)

    def is_written_by_operator(self, key: str, value: object) -> bool:
        if key.startswith(keys.DEPLOY):
            return value != "false" and key != keys.DEPLOY + "operands"
        return value == _WHOLE if key == keys.MIG_CONFIG else bool(_OPERATORS_KEYS.fullmatch(key))

    def can_partition(self, node: Obj) -> bool:
        # In R4 the discovered labels vanish together; the manager's own stays.
        labels = labels_of(node)
        return labels.get(keys.MIG_CAPABLE, str(keys.MIG_STATE in labels).lower()) == "true"

    def is_partitioned(self, node: Obj) -> bool:
        labels = labels_of(node)
        is_asked = labels.get(keys.MIG_CONFIG, _WHOLE) != _WHOLE
        return is_asked or "-MIG-" in labels.get(keys.PRODUCT, "") or bool(_instances(node))

    def is_paused(self, node: Obj) -> bool:
        return any(
            k.startswith(keys.DEPLOY) and "paused-for" in v for k, v in labels_of(node).items()
        )

    def unjudgeable(self, world: World, node: Obj) -> str | None:
        sandbox = dig(wanted.active_policy(world), "spec", "sandboxWorkloads", default={})
        default = sandbox.get("defaultWorkload") or "container"
        workload = labels_of(node).get(keys.GPU + ".workload.config", default)
        is_for_machines = sandbox.get("enabled") and workload != "container"
        return f"it is set up for {workload}" if is_for_machines and self.has_gpu(node) else None

    def switches(self, node: Obj) -> list[str]:
        return [k for k, v in labels_of(node).items() if k.startswith(keys.DEPLOY) and v == "false"]

    def strategy(self, world: World) -> str:
        return str(dig(wanted.active_policy(world), "spec", "mig", "strategy", default="none"))

    def uses_pools(self, world: World) -> bool:
        return bool(dig(wanted.active_policy(world), "spec", "driver", "useNvidiaDriverCRD"))

    def operand_namespace(self, policy: Obj) -> str | None:
        return dig(policy, "status", "namespace") or None

    def driver_version(self, resource: Obj) -> str | None:
        return str(_driver_block(resource).get("version") or "").rpartition(":")[2] or None

    def operand_labels(self, resource: Obj) -> Mapping[str, str]:
        return dict(dig(resource, "spec", "daemonsets", "labels", default={}))

    def upgrade_limits(self, resource: Obj, policy: Obj) -> UpgradePolicy | None:
        limits = _driver_block(resource).get("upgradePolicy") or _driver_block(policy).get(
            "upgradePolicy", {}
        )
        if not limits.get("autoUpgrade"):
            return None
        return UpgradePolicy(
            limits.get("maxParallelUpgrades", 1), limits.get("maxUnavailable", "25%")
        )

    def model_in(self, product: str) -> str:
        return _SUFFIXES.sub("", product)

    def hardware(self, node: Obj, models: Sequence[GpuModel]) -> tuple[GpuModel, int] | None:
        product, count = labels_of(node).get(keys.PRODUCT, ""), _number(node, keys.GPU + ".count")
        is_shared = _replicas(node, keys.GPU) > 1
        for model in models:
            if mig.product(model.name) == self.model_in(product) and count and not is_shared:
                return model, count // model.profiles.get(product.partition("-MIG-")[2], 1)
        return None

    def contradictions(self, world: World, node: Obj) -> Iterator[str]:
        labels, strategy = labels_of(node), self.strategy(world)
        config, product = labels.get(keys.MIG_CONFIG, _WHOLE), labels.get(keys.PRODUCT, "")
        profile = found[1] if (found := _UNIFORM.fullmatch(config)) else None
        # Of a configuration that the user wrote, only the name is known.
        if profile or config == _WHOLE:
            suffix = profile if strategy == "single" else None
            if (product.removesuffix("-SHARED").partition("-MIG-")[2] or None) != suffix:
                yield f"{keys.PRODUCT} is {product or 'absent'} under {config}"
            right = [f"{keys.PREFIX}mig-{profile}"] if profile and strategy == "mixed" else []
            if (offered := _instances(node)) != right:
                yield f"it offers {', '.join(offered) or 'no MIG resource'} under {config}"
        has_only_whole = config == _WHOLE or strategy == "single"
        for resource in [*([keys.GPU] if has_only_whole else []), *_instances(node)]:
            counted = _number(node, resource + ".count") * _replicas(node, resource)
            if (amount := _capacity(node, resource)) != counted:
                yield f"it has {amount} of {resource}, but its labels count {counted}"

    def truth(self, world: World, node: Obj, gpus: Sequence[Gpu], reading: Obj) -> Truth:
        strategy, first = self.strategy(world), gpus[0]
        layouts = [None if g.instances is None else [i.profile for i in g.instances] for g in gpus]
        right = mig.advertised(first.name, layouts, strategy)
        identity = {f"{each}.count": None for each in _instances(node)} | dict(right.labels)
        for key, value in identity.items():
            if value and key.endswith(".product") and labels_of(node).get(key) == value + "-SHARED":
                identity[key] = value + "-SHARED"
        memory = {
            f"{keys.PREFIX}mig-{i.profile}": i.memory_mib for g in gpus for i in g.instances or ()
        }
        is_sliced = strategy == "single" and any(gpu.instances is not None for gpu in gpus)
        if not is_sliced:
            memory[keys.GPU] = first.memory_mib
        elif right.resources:
            memory[keys.GPU] = next(iter(memory.values()))
        details = {
            **{f"{resource}.memory": str(mib) for resource, mib in memory.items() if mib},
            keys.GPU + ".compute.major": str(first.compute[0]),
            keys.GPU + ".compute.minor": str(first.compute[1]),
            keys.MIG_CAPABLE: str(any(gpu["mig_capable"] for gpu in reading["gpus"])).lower(),
        }
        if driver := reading.get("driver"):
            parts = zip(("major", "minor", "revision"), driver.split("."), strict=False)
            for name, value in (("full", driver), *parts):
                details[f"{keys.PREFIX}cuda.driver-version.{name}"] = value
        allocatable = dig(node, "status", "allocatable", default={})
        resources = {
            name + _SHARED * (allocatable.get(name + _SHARED, "0") != "0"): count
            * _replicas(node, name)
            for name, count in right.resources.items()
        }
        return Truth(identity, details, resources)

    def probe_env(self, sees_all: bool) -> dict[str, str]:
        devices = {"NVIDIA_VISIBLE_DEVICES": "all"} if sees_all else {}
        return {"NVIDIA_DRIVER_CAPABILITIES": "utility", **devices}


def _driver_block(resource: Obj) -> Obj:
    spec = resource.get("spec") or {}
    return dict(spec.get("driver") or {} if resource["kind"] == keys.POLICY.name else spec)


def _instances(node: Obj) -> list[str]:
    """The MIG resources that the node offers, or has labels for.

    A resource that has only capacity is gone: a kubelet keeps that for five minutes.
    """
    counted = (key.removesuffix(".count") for key in labels_of(node) if key.endswith(".count"))
    offered = (name.removesuffix(_SHARED) for name in _allocatable(node))
    return sorted({each for each in (*counted, *offered) if each.startswith(keys.PREFIX + "mig-")})


def _allocatable(node: Obj) -> set[str]:
    amounts = dig(node, "status", "allocatable", default={})
    return {name for name, amount in amounts.items() if amount != "0"}


def _capacity(node: Obj, resource: str) -> int:
    """Not what is allocatable: that leaves out a device that the plugin finds unhealthy."""
    capacity = dig(node, "status", "capacity", default={})
    names = {resource, resource + _SHARED}
    if offered := names & _allocatable(node):
        return sum(whole_quantity(capacity.get(name, "0")) for name in offered)
    # Either all its devices are unhealthy, or it is gone. Its labels tell which.
    if not _number(node, resource + ".count"):
        return 0
    return max(whole_quantity(capacity.get(name, "0")) for name in names)


def _replicas(node: Obj, resource: str) -> int:
    """Time-slicing offers each device several times."""
    return _number(node, resource + ".replicas") or 1


def _number(node: Obj, label: str) -> int:
    value = labels_of(node).get(label, "")
    return int(value) if value.isdigit() else 0
