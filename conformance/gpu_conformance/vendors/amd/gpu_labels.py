"""AMD's labels, taints and resources on nodes."""

import re
from collections.abc import Iterator, Sequence

from gpu_conformance.fleet.gpu_labels import Advertised, Partitioning
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, labels_of, taints_of
from gpu_conformance.node.machine import GpuModel, MachineState
from gpu_conformance.vendors.amd import keys, partitions

LABELLERS_KEYS = re.compile(
    r"(beta\.)?amd\.com/gpu\.(device-id|product-name|family|vram|cu-count|simd-count|firmware"
    r"|driver-(src-)?version|compute-memory-partition|(compute|memory)-partitioning-supported)(\..+)?"
)
_MODE = r"[scdqt]px_nps\d"
_STEERING = (keys.KMM, "gpu.operator.amd.com/")


class AmdLabels:
    prefixes: tuple[str, ...] = (
        keys.PREFIX, "beta.amd.com/", "dcm.amd.com/", *_STEERING, keys.UPGRADE_TAINT,
    )  # fmt: skip
    product_key = keys.PRODUCT
    partitioning_key = keys.PROFILE
    partitioning_taint: Obj | None = keys.PARTITIONING_TAINT
    partitioned_key = keys.PROFILE_STATE
    discovery_keys: Sequence[str] = keys.GPU_LABELS
    client_key: str | None = None

    def opt_out(self, operand: str | None) -> dict[str, str]:
        raise Unavailable("needs opt-outs, which this vendor's API does not have")

    def opt_outs(self, node: Obj) -> list[str]:
        return []

    def is_written_by_operator(self, key: str, value: object) -> bool:
        is_own = key.startswith(_STEERING) or key == keys.PROFILE_STATE
        return is_own or bool(LABELLERS_KEYS.fullmatch(key))

    def steering_keys(self, node: Obj) -> list[str]:
        return sorted(key for key in labels_of(node) if key.startswith(_STEERING))

    def upgrade_marks(self, node: Obj) -> Iterator[str]:
        if self.upgrade_fence(node):
            yield f"the taint {keys.UPGRADE_TAINT}"

    def upgrade_fence(self, node: Obj) -> tuple[str, str | None] | None:
        is_fenced = any(taint["key"] == keys.UPGRADE_TAINT for taint in taints_of(node))
        return (keys.UPGRADE_TAINT, None) if is_fenced else None

    def gpu_facts(self, node: Obj) -> dict[str, str]:
        facts = {k: v for k, v in labels_of(node).items() if LABELLERS_KEYS.fullmatch(k)}
        return facts | {f"allocatable {k}": v for k, v in self._offered(node).items()}

    def is_gpu_resource(self, name: str) -> bool:
        return bool(re.fullmatch(rf"amd\.com/(gpu|{_MODE})", name))

    def products(self, model: GpuModel) -> list[str]:
        return [partitions.product(model.name)]

    def model_in(self, product: str) -> str:
        return product

    def hardware(self, node: Obj, models: Sequence[GpuModel]) -> tuple[GpuModel, int] | None:
        product, labels = labels_of(node).get(keys.PRODUCT), labels_of(node)
        mode = labels.get(keys.PROFILE, "").removesuffix("_all")
        devices = sum(map(int, self._offered(node).values()))
        for model in (each for each in models if devices and product in self.products(each)):
            return model, devices // model.profiles.get(mode, 1)
        return None

    def partitioning_name(self, partitioning: Partitioning, model: GpuModel) -> str:
        return partitions.PROFILE_NAMES[partitioning]

    def can_partition(self, node: Obj) -> bool:
        """No label tells that by default, so it is known only of a node that has been asked to."""
        return keys.PROFILE in labels_of(node)

    def is_partitioned(self, node: Obj) -> bool:
        return labels_of(node).get(keys.PROFILE, partitions.WHOLE) != partitions.WHOLE

    def as_asked(self, strategy: str, node: Obj, machine: MachineState) -> Advertised:
        if (gpu := machine.gpu) is None:
            return Advertised({keys.PRODUCT: None}, {}, [])
        profile = labels_of(node).get(keys.PROFILE, partitions.WHOLE)
        layouts = [partitions.layout(profile, gpu.profiles)] * machine.gpu_count
        offered = partitions.resources(layouts, bool(gpu.profiles), strategy)
        return Advertised({keys.PRODUCT: partitions.product(gpu.name)}, offered, layouts)

    def contradictions(self, strategy: str, node: Obj) -> Iterator[str]:
        profile, offered = labels_of(node).get(keys.PROFILE, ""), sorted(self._offered(node))
        # Of a profile that the user wrote, only the name is known.
        uniform = re.fullmatch(f"({_MODE})_all", profile)
        right = (
            [keys.GPU] if strategy == "single" else [keys.PREFIX + uniform[1]] if uniform else None
        )
        if not offered or right not in (None, offered):
            yield f"it offers {', '.join(offered) or 'no GPU resource'} under {profile}"

    def _offered(self, node: Obj) -> dict[str, str]:
        amounts = dig(node, "status", "allocatable", default={})
        return {k: v for k, v in amounts.items() if self.is_gpu_resource(k) and v != "0"}
