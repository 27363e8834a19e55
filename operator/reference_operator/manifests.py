"""The operands' DaemonSets, as we want them."""

import hashlib
import json
import os
import re
from collections.abc import Iterable

from gpu_conformance.kube.objects import Obj, dig, name_of, uid_of
from reference_operator import containers, names, operands
from reference_operator.operands import Operand
from reference_operator.pools import Pool

# Unloading a driver can take minutes.
_DRIVER_GRACE_SECONDS = 600
_AFTER_PREDECESSOR = {
    "podAntiAffinity": {
        "requiredDuringSchedulingIgnoredDuringExecution": [
            {
                "labelSelector": {"matchLabels": names.PREDECESSOR_LABELS},
                "topologyKey": "kubernetes.io/hostname",
            }
        ]
    }
}


def for_operand(operand: Operand, policy: Obj, namespace: str, systems: Iterable[str] = ()) -> Obj:
    """`systems` are the ids of the GPU nodes' operating systems."""
    pod = _policys_pod(operand, settings_of(operand, policy), policy, systems)
    return daemon_set(operand, operand.daemon_set, namespace, policy, pod, _common(policy))


def for_kernel(pool: Pool, policy: Obj, namespace: str) -> Obj:
    """The policy's own driver, precompiled."""
    settings = _built_for(pool, settings_of(operands.DRIVER, policy))
    pod = _policys_pod(operands.DRIVER, settings, policy, [pool.os_id])
    pod["nodeSelector"] |= pool.selector()
    name = pool_name(policy, pool)
    return daemon_set(operands.DRIVER, name, namespace, policy, pod, _common(policy))


def for_pool(driver: Obj, pool: Pool, policy: Obj, namespace: str) -> Obj:
    spec = driver["spec"]
    pod = pod_spec(operands.DRIVER, _built_for(pool, spec), policy)
    _add_repositories(pod, dig(spec, "repoConfig", "name"), [pool.os_id])
    pod["nodeSelector"] = {
        **spec.get("nodeSelector", {}),
        operands.DRIVER.deploy_label: "true",
        **pool.selector(),
    }
    pod["tolerations"] = [names.GPU_TOLERATION, *spec.get("tolerations", ())]
    return daemon_set(operands.DRIVER, pool_name(driver, pool), namespace, driver, pod, spec)


def pool_name(owner: Obj, pool: Pool) -> str:
    """From nothing that an edit can change, so that a pool keeps its DaemonSet."""
    readable = re.sub(r"[^a-z0-9.]+", "", pool.os.lower())[:30].strip(".")
    return f"nvidia-gpu-driver-{readable}-{digest([uid_of(owner), str(pool)])}"


def settings_of(operand: Operand, policy: Obj) -> Obj:
    settings: Obj = dig(policy, "spec", operand.block, default={})
    if operand is operands.DRIVER:
        return settings | {"gdrcopy": dig(policy, "spec", "gdrcopy", default={})}
    return settings


def tolerations(operand: Operand, common: Obj) -> list[Obj]:
    return common.get("tolerations") or [names.GPU_TOLERATION]


def pod_spec(operand: Operand, settings: Obj, policy: Obj) -> Obj:
    spec = containers.of_operand(operand, settings, policy)
    spec["serviceAccountName"] = os.environ["AGENT_ACCOUNT"]
    if settings.get("hostNetwork"):
        spec["hostNetwork"] = True
    if operand is operands.DRIVER:
        spec["terminationGracePeriodSeconds"] = _DRIVER_GRACE_SECONDS
        spec["affinity"] = _AFTER_PREDECESSOR
    return spec


def daemon_set(
    operand: Operand, name: str, namespace: str, owner: Obj, pod: Obj, common: Obj
) -> Obj:
    own_labels = {"app": name, **(names.DRIVER_LABELS if operand is operands.DRIVER else {})}
    labels = common.get("labels", {}) | own_labels
    annotations = common.get("annotations", {})
    if common.get("priorityClassName"):
        pod = pod | {"priorityClassName": common["priorityClassName"]}
    digests = {
        # A pod that a new selector still matches need not be replaced.
        names.REVISION: digest([labels, annotations, pod | {"nodeSelector": None}]),
        names.SOFTWARE: digest(_software(pod)),
    }
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "updateStrategy": _update_strategy(operand, common),
        "template": {
            "metadata": {"labels": labels, "annotations": annotations | digests},
            "spec": pod,
        },
    }
    reference = owner_reference(owner) | {"controller": True}
    return {
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "labels": labels,
            "annotations": annotations | {names.REVISION: digest([spec, reference])},
            "ownerReferences": [reference],
        },
        "spec": spec,
    }


def owner_reference(owner: Obj) -> Obj:
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return kind | {"name": name_of(owner), "uid": uid_of(owner)}


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _common(policy: Obj) -> Obj:
    return dict(dig(policy, "spec", "daemonsets", default={}))


def _policys_pod(operand: Operand, settings: Obj, policy: Obj, systems: Iterable[str]) -> Obj:
    pod = pod_spec(operand, settings, policy)
    _add_repositories(pod, dig(settings, "repoConfig", "configMapName"), systems)
    pod["nodeSelector"] = {operand.deploy_label: "true"}
    pod["tolerations"] = tolerations(operand, _common(policy))
    return pod


def _add_repositories(pod: Obj, config_map: str | None, systems: Iterable[str]) -> None:
    if config_map:
        containers.mount(pod, "repositories", config_map, containers.repository_folders(systems))


def _built_for(pool: Pool, settings: Obj) -> Obj:
    """A digest names one image, and takes no suffix."""
    version = settings.get("version", "")
    is_tag = version and not version.startswith("sha256:")
    return settings | {"version": f"{version}-{pool}"} if is_tag else settings


def _software(pod: Obj) -> list[object]:
    """What decides the driver that ends up loaded."""
    everything = (*pod.get("initContainers", ()), *pod["containers"])
    fields = ("image", "env", "args", "volumeMounts")
    return [pod.get("volumes"), *([each.get(key) for key in fields] for each in everything)]


def _update_strategy(operand: Operand, common: Obj) -> Obj:
    """Only `upgrade` replaces driver pods, because their nodes must be emptied first."""
    if operand is operands.DRIVER or common.get("updateStrategy") == "OnDelete":
        return {"type": "OnDelete"}
    most = str(dig(common, "rollingUpdate", "maxUnavailable", default="1"))
    return {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxUnavailable": int(most) if most.isdigit() else most},
    }
