"""Defects that show only on mixed or unusual nodes."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.objects import Obj, dig, is_ready, labels_of
from reference_operator import containers, manifests, names, node_labels, operands, pools
from reference_operator.operands import Operand
from reference_operator.pools import Pool
from reference_operator.view import View


def minors_share_a_pool() -> None:
    @around(pools, "pools_of")
    def _(original: Any, *arguments: Any) -> list[Pool]:
        found = original(*arguments)
        return list(
            {(p.os_id, p.os_version.partition(".")[0], p.kernel): p for p in found}.values()
        )


def kernel_in_name() -> None:
    @around(manifests, "pool_name")
    def _(original: Any, owner: Obj, pool: Pool) -> str:
        return "-".join(filter(None, (original(owner, pool), pool.kernel)))


def one_system_for_all_kernels() -> None:
    seen: dict[str, str] = {}

    @around(manifests, "for_kernel")
    def _(original: Any, pool: Pool, *rest: Any) -> Any:
        made = original(pool, *rest)
        driver = made["spec"]["template"]["spec"]["containers"][0]
        driver["image"] = driver["image"].replace(pool.os, seen.setdefault("first", pool.os))
        return made


def exporter_only_on_amd64() -> None:
    @around(manifests, "for_operand")
    def _(original: Any, operand: Operand, *rest: Any) -> Any:
        made = original(operand, *rest)
        if operand is operands.EXPORTER:
            made["spec"]["template"]["spec"]["nodeSelector"]["kubernetes.io/arch"] = "amd64"
        return made


def needs_system_labels() -> None:
    @around(node_labels, "changes_for")
    def _(original: Any, node: Obj, policy: Obj) -> Any:
        return original(node, policy) if names.OS_ID in labels_of(node) else {}


def repositories_follow_the_host() -> None:
    around(containers, "repository_folders")(lambda original, systems: original(["ubuntu"]))


def vgpu_manager_untolerating() -> None:
    @around(manifests, "tolerations")
    def _(original: Any, operand: Operand, common: Obj) -> Any:
        is_bare = operand is operands.VGPU_DEVICES
        return common.get("tolerations", []) if is_bare else original(operand, common)


def waits_for_every_node() -> None:
    @around(node_labels, "label_nodes")
    async def _(original: Any, view: View, policy: Obj) -> None:
        if all(map(is_ready, view.nodes)):
            await original(view, policy)


def waits_for_the_kernel_label() -> None:
    @around(node_labels, "changes_for")
    def _(original: Any, node: Obj, policy: Obj) -> Any:
        running = dig(node, "status", "nodeInfo", "kernelVersion", default="")
        return original(node, policy) if labels_of(node).get(names.KERNEL, "") == running else {}


def validator_needs_the_plugin() -> None:
    @around(node_labels, "_missing")
    def _(original: Any, labels: dict[str, str], policy: Obj) -> Any:
        has_plugin = labels.get(operands.DEVICE_PLUGIN.deploy_label) != "false"
        withheld = {} if has_plugin else {operands.VALIDATOR.deploy_label: None}
        return original(labels, policy) | withheld


def toolkit_writes_to_etc() -> None:
    @around(manifests, "pod_spec")
    def _(original: Any, operand: operands.Operand, *rest: Any) -> Any:
        pod = original(operand, *rest)
        if operand is operands.TOOLKIT:
            folder = {"path": "/etc/containerd", "type": "DirectoryOrCreate"}
            pod["volumes"] = [{"name": "runtime", "hostPath": folder}]
        return pod
