"""NVIDIA's labels, annotations and resources on nodes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpu_conformance.fleet.gpu_labels import Advertised, Partitioning, Sharing
from gpu_conformance.kube.objects import Obj, annotations_of, dig, labels_of
from gpu_conformance.kube.quantities import whole_quantity
from gpu_conformance.node.gpus import Gpu
from gpu_conformance.node.machine import GpuModel, MachineState
from gpu_conformance.vendors.nvidia import keys, mig, sharing

_GPU_FACT = re.compile(r"nvidia\.com/(gpu\.(product|count|memory)$|mig[-.])")
_UPGRADES_ON = keys.PREFIX + "gpu-driver-upgrade-enabled"
_WHOLE = "all-disabled"
_UNIFORM = re.compile(r"all-(\d+g\.\d+gb(?:\.me|\.me\.all|\.gfx|-me)?)")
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


class NvidiaLabels:
    prefixes: tuple[str, ...] = (keys.PREFIX,)
    product_key = keys.PRODUCT
    partitioning_key = keys.MIG_CONFIG
    partitioning_taint: Obj | None = None
    partitioned_key = keys.MIG_STATE
    discovery_keys: Sequence[str] = keys.PCI_LABELS
    client_key: str | None = keys.DEPLOY + "client"
    sharing_key = keys.PLUGIN_CONFIG

    def sharing_entry(self, shared: Sharing | None) -> str:
        return sharing.written(shared)

    def as_shared(self, alone: Advertised, shared: Sharing | None) -> Advertised:
        return sharing.advertised(alone, shared)

    def opt_out(self, operand: str | None) -> dict[str, str]:
        return {keys.DEPLOY + (keys.OPERANDS[operand].deploy if operand else "operands"): "false"}

    def opt_outs(self, node: Obj) -> list[str]:
        return [k for k, v in labels_of(node).items() if k.startswith(keys.DEPLOY) and v == "false"]

    def steering_keys(self, node: Obj) -> list[str]:
        steering = (keys.DEPLOY, keys.PRESENT, keys.UPGRADE_STATE, keys.PREFIX + "gpu-operator.")
        return sorted(key for key in labels_of(node) if key.startswith(steering))

    def upgrade_marks(self, node: Obj) -> Iterator[str]:
        if annotations_of(node).get(_UPGRADES_ON) == "true":
            yield f"the annotation {_UPGRADES_ON}=true"
        if (step := labels_of(node).get(keys.UPGRADE_STATE)) not in keys.NO_UPGRADE:
            yield f"the label {keys.UPGRADE_STATE}={step}"

    def gpu_facts(self, node: Obj) -> dict[str, str]:
        facts = {key: value for key, value in labels_of(node).items() if _GPU_FACT.match(key)}
        offered = {k: v for k, v in _allocatable(node).items() if k.startswith(keys.PREFIX)}
        return facts | {f"allocatable {name}": amount for name, amount in offered.items()}

    def is_gpu_resource(self, name: str) -> bool:
        return name.removesuffix(_SHARED) == keys.GPU or self.profile_of(name) is not None

    def profile_of(self, resource: str) -> str | None:
        found = re.fullmatch(r"nvidia\.com/mig-(.+)", resource.removesuffix(_SHARED))
        return found[1] if found else None

    def upgrade_fence(self, node: Obj) -> tuple[str, str | None] | None:
        is_its_turn = labels_of(node).get(keys.UPGRADE_STATE) not in keys.NOT_ITS_TURN
        is_own = is_its_turn and _WAS_CORDONED not in annotations_of(node)
        return ("cordon", keys.UPGRADE_STATE) if is_own else None

    def is_written_by_operator(self, key: str, value: object) -> bool:
        if key.startswith(keys.DEPLOY):
            return value != "false" and key != keys.DEPLOY + "operands"
        return value == _WHOLE if key == keys.MIG_CONFIG else bool(_OPERATORS_KEYS.fullmatch(key))

    def can_partition(self, node: Obj) -> bool:
        # A fault may remove all of feature discovery's labels. The MIG manager's own stays.
        labels = labels_of(node)
        is_capable = labels.get(keys.MIG_CAPABLE, str(keys.MIG_STATE in labels).lower()) == "true"
        return is_capable and not labels.get(keys.VGPU_GUEST)

    def is_partitioned(self, node: Obj) -> bool:
        labels = labels_of(node)
        is_asked = labels.get(keys.MIG_CONFIG, _WHOLE) != _WHOLE
        return is_asked or "-MIG-" in labels.get(keys.PRODUCT, "") or bool(_instances(node))

    def products(self, model: GpuModel) -> list[str]:
        whole = mig.product(model.name)
        return [whole, *(f"{whole}-MIG-{profile}" for profile in model.profiles)]

    def partitioning_name(self, partitioning: Partitioning, model: GpuModel) -> str:
        return mig.config_name(partitioning, model.profiles)

    def as_asked(self, strategy: str, node: Obj, machine: MachineState) -> Advertised:
        if machine.gpu is None:
            return Advertised({keys.PRODUCT: None}, {}, [])
        config = labels_of(node).get(keys.MIG_CONFIG, _WHOLE)
        layouts = [mig.layout(config, machine.gpu.profiles)] * machine.gpu_count
        right = mig.advertised(machine.gpu.name, layouts, strategy)
        earlier = filter(
            re.compile(r"nvidia\.com/mig-.*\.(count|product)").fullmatch, labels_of(node)
        )
        return Advertised({**dict.fromkeys(earlier), **right.labels}, right.resources, layouts)

    def model_in(self, product: str) -> str:
        return _SUFFIXES.sub("", product)

    def hardware(self, node: Obj, models: Sequence[GpuModel]) -> tuple[GpuModel, int] | None:
        product, count = labels_of(node).get(keys.PRODUCT, ""), _number(node, keys.GPU + ".count")
        is_shared = _replicas(node, keys.GPU) > 1
        for model in models:
            if mig.product(model.name) == self.model_in(product) and count and not is_shared:
                return model, count // model.profiles.get(product.partition("-MIG-")[2], 1)
        return None

    def contradictions(self, strategy: str, node: Obj) -> Iterator[str]:
        labels = labels_of(node)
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

    def as_read(self, strategy: str, node: Obj, gpus: Sequence[Gpu], reading: Obj) -> Advertised:
        first = gpus[0]
        gpus = [_named_as_labelled(each, node) for each in gpus]
        layouts = [None if g.instances is None else [i.profile for i in g.instances] for g in gpus]
        right = mig.advertised(first.name, layouts, strategy)
        identity = {f"{each}.count": None for each in _instances(node)} | dict(right.labels)
        for key, value in identity.items():
            if value and key.endswith(".product") and labels_of(node).get(key) == value + "-SHARED":
                identity[key] = value + "-SHARED"
        memory = {mig.resource_of(i.profile): i.memory_mib for g in gpus for i in g.instances or ()}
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
        resources = {
            name + _SHARED * (name + _SHARED in _allocatable(node)): count * _replicas(node, name)
            for name, count in right.resources.items()
        }
        return Advertised(identity, resources, layouts, details)

    def probe_env(self, sees_all: bool) -> dict[str, str]:
        # Without the second, the memory of a GPU that is partitioned may be hidden.
        devices = dict.fromkeys(("NVIDIA_VISIBLE_DEVICES", "NVIDIA_MIG_MONITOR_DEVICES"), "all")
        return {"NVIDIA_DRIVER_CAPABILITIES": "utility", **(devices if sees_all else {})}

    def runtime_class(self, config: Obj, sees_all: bool) -> str | None:
        """Where the operator runs the toolkit, a workload must get its GPU without one."""
        is_needless = not sees_all and dig(config, "spec", "toolkit", "enabled", default=True)
        named = dig(config, "spec", "operator", "runtimeClass", default="nvidia")
        return None if is_needless else str(named)

    def why_unreadable(self, config: Obj) -> str | None:
        if dig(config, "spec", "cdi", "nriPluginEnabled"):
            return "needs a pod that sees all GPUs, which the NRI plugin allows only the operator"
        return None


def _named_as_labelled(gpu: Gpu, node: Obj) -> Gpu:
    """Where a GPU's memory is hidden, only an instance's slices can be held against a label."""
    texts = " ".join([labels_of(node).get(keys.PRODUCT, ""), *_instances(node)])
    labelled = {found[1]: found[0] for found in re.finditer(r"(\d+g)\.\d+gb[-.a-z]*", texts)}
    if gpu.instances is None:
        return gpu
    renamed = (replace(i, profile=labelled.get(i.profile, i.profile)) for i in gpu.instances)
    return replace(gpu, instances=tuple(renamed))


def _instances(node: Obj) -> list[str]:
    """The MIG resources that the node offers, or has labels for.

    A resource that has only capacity is gone: a kubelet keeps that for five minutes.
    """
    counted = (key.removesuffix(".count") for key in labels_of(node) if key.endswith(".count"))
    offered = (name.removesuffix(_SHARED) for name in _allocatable(node))
    return sorted({each for each in (*counted, *offered) if each.startswith(keys.PREFIX + "mig-")})


def _allocatable(node: Obj) -> dict[str, str]:
    amounts = dig(node, "status", "allocatable", default={})
    return {name: amount for name, amount in amounts.items() if amount != "0"}


def _capacity(node: Obj, resource: str) -> int:
    """Not what is allocatable: that leaves out a device that the plugin finds unhealthy."""
    capacity = dig(node, "status", "capacity", default={})
    names = {resource, resource + _SHARED}
    if offered := names & _allocatable(node).keys():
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
