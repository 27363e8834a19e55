"""The operands' DaemonSets, as we want them."""

import hashlib
import json
import os
import re

from gpu_conformance.kube.objects import Obj, dig, name_of, uid_of
from reference_operator import names, operands
from reference_operator.operands import Operand
from reference_operator.pools import Pool

# Unloading a driver can take minutes.
_DRIVER_GRACE_SECONDS = 600


def for_operand(operand: Operand, policy: Obj, namespace: str) -> Obj:
    settings = dig(policy, "spec", operand.block, default={})
    common = dig(policy, "spec", "daemonsets", default={})
    pod = pod_spec(operand, settings, policy)
    pod["nodeSelector"] = {operand.deploy_label: "true"}
    pod["tolerations"] = tolerations(operand, common)
    return daemon_set(operand, operand.daemon_set, namespace, policy, pod, common)


def for_pool(driver: Obj, pool: Pool, policy: Obj, namespace: str) -> Obj:
    spec = driver["spec"]
    pod = pod_spec(operands.DRIVER, spec | {"version": f"{spec['version']}-{pool}"}, policy)
    pod["nodeSelector"] = {
        **spec.get("nodeSelector", {}),
        operands.DRIVER.deploy_label: "true",
        names.OS_ID: pool.os_id,
        names.OS_VERSION: pool.os_version,
    }
    pod["tolerations"] = [names.GPU_TOLERATION, *spec.get("tolerations", ())]
    return daemon_set(operands.DRIVER, pool_name(driver, pool), namespace, driver, pod, spec)


def pool_name(driver: Obj, pool: Pool) -> str:
    """From nothing that an edit can change, so that a pool keeps its DaemonSet."""
    readable = re.sub(r"[^a-z0-9.]+", "", str(pool).lower())[:30].strip(".")
    return f"nvidia-gpu-driver-{readable}-{digest([uid_of(driver), str(pool)])}"


def tolerations(operand: Operand, common: Obj) -> list[Obj]:
    return common.get("tolerations") or [names.GPU_TOLERATION]


def pod_spec(operand: Operand, settings: Obj, policy: Obj) -> Obj:
    env: dict[str, Obj] = {
        "NODE_NAME": {"valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        **{name: {"value": value} for name, value in _policy_env(operand, policy).items()},
        **{each["name"]: {"value": each.get("value", "")} for each in settings.get("env", ())},
    }
    container = {
        "name": operand.container,
        "image": _image(settings),
        "command": ["python3", "-m", "reference_operator.agents", operand.agent],
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
        "env": [{"name": name, **source} for name, source in env.items()],
    }
    spec = {"serviceAccountName": os.environ["AGENT_ACCOUNT"], "containers": [container]}
    if operand is operands.DRIVER:
        return spec | {"terminationGracePeriodSeconds": _DRIVER_GRACE_SECONDS}
    return spec


def daemon_set(
    operand: Operand, name: str, namespace: str, owner: Obj, pod: Obj, common: Obj
) -> Obj:
    own_labels = {"app": name, **(names.DRIVER_LABELS if operand is operands.DRIVER else {})}
    labels = common.get("labels", {}) | own_labels
    annotations = common.get("annotations", {})
    if common.get("priorityClassName"):
        pod = pod | {"priorityClassName": common["priorityClassName"]}
    # A pod that a new selector still matches need not be replaced.
    revision = digest([labels, annotations, pod | {"nodeSelector": None}])
    template = {"labels": labels, "annotations": annotations | {names.REVISION: revision}}
    spec = {
        "selector": {"matchLabels": {"app": name}},
        "updateStrategy": _update_strategy(operand, common),
        "template": {"metadata": template, "spec": pod},
    }
    reference = {key: owner[key] for key in ("apiVersion", "kind")}
    reference |= {"name": name_of(owner), "uid": uid_of(owner), "controller": True}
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


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:10]


def _update_strategy(operand: Operand, common: Obj) -> Obj:
    """Only `upgrade` replaces driver pods, because their nodes must be emptied first."""
    if operand is operands.DRIVER or common.get("updateStrategy") == "OnDelete":
        return {"type": "OnDelete"}
    most = str(dig(common, "rollingUpdate", "maxUnavailable", default="1"))
    return {
        "type": "RollingUpdate",
        "rollingUpdate": {"maxUnavailable": int(most) if most.isdigit() else most},
    }


def _policy_env(operand: Operand, policy: Obj) -> dict[str, str]:
    if operand in (operands.DEVICE_PLUGIN, operands.DISCOVERY):
        return {"MIG_STRATEGY": dig(policy, "spec", "mig", "strategy", default="none")}
    return {}


def _image(settings: Obj) -> str:
    """An operand with no image of its own runs the operator's, which holds every agent."""
    if not settings.get("image") or not settings.get("version"):
        return os.environ["AGENT_IMAGE"]
    path = "/".join(filter(None, (settings.get("repository"), settings["image"])))
    return f"{path}{'@' if settings['version'].startswith('sha256:') else ':'}{settings['version']}"
