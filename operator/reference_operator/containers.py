"""An operand's block of settings, turned into the containers and volumes of its pod."""

import os
from collections.abc import Iterable, Mapping

from gpu_conformance.kube.objects import Obj, dig
from reference_operator import operands
from reference_operator.operands import Operand

_REPOSITORY_FOLDERS = {
    **dict.fromkeys(("ubuntu", "debian"), "/etc/apt/sources.list.d"),
    **dict.fromkeys(("rhel", "rhcos", "rocky", "centos", "ol"), "/etc/yum.repos.d"),
    **dict.fromkeys(("sles", "sl-micro"), "/etc/zypp/repos.d"),
}


def of_operand(operand: Operand, settings: Obj, policy: Obj) -> Obj:
    """The driver's settings may hold those of its helpers, `manager` and `gdrcopy`."""
    main = container(operand.container, settings, _policy_env(operand, policy))
    main["command"] = ["python3", "-m", "reference_operator.agents", operand.agent]
    main["readinessProbe"] = {"tcpSocket": {"port": 8080}, "periodSeconds": 1}
    pod, blocks = {"containers": [main]}, [settings]
    if dig(settings, "manager", "image"):
        blocks.append(settings["manager"])
        pod["initContainers"] = [helper("k8s-driver-manager", blocks[-1], settings, "pass")]
    if dig(settings, "gdrcopy", "enabled"):
        blocks.append(settings["gdrcopy"])
        wait = "import signal, sys; signal.signal(15, lambda *_: sys.exit()); signal.pause()"
        pod["containers"].append(helper("nvidia-gdrcopy-ctr", blocks[-1], settings, wait))
    if logins := [name for block in blocks for name in block.get("imagePullSecrets", ())]:
        pod["imagePullSecrets"] = [{"name": name} for name in dict.fromkeys(logins)]
    # Feature discovery describes what the device plugin offers, so it reads the same file.
    plugins = dig(policy, "spec", "devicePlugin") if operand is operands.DISCOVERY else settings
    if config := dig(plugins, "config", "name"):
        mount(pod, "config", config, ["/config"])
    return pod


def container(name: str, settings: Obj, own_env: Mapping[str, str]) -> Obj:
    env: dict[str, Obj] = {
        "NODE_NAME": {"valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}},
        **{key: {"value": value} for key, value in own_env.items()},
        **{each["name"]: {"value": each.get("value", "")} for each in settings.get("env", ())},
    }
    return {
        "name": name,
        "image": image(settings),
        "env": [{"name": key, **source} for key, source in env.items()],
        **{k: settings[k] for k in ("args", "resources", "imagePullPolicy") if settings.get(k)},
    }


def helper(name: str, settings: Obj, of: Obj, program: str) -> Obj:
    """It takes the resources of the operand that it helps, so that a quota admits the pod."""
    made = container(name, settings | {"resources": of.get("resources")}, {})
    return made | {"command": ["python3", "-c", program]}


def image(settings: Obj) -> str:
    """An operand with no image of its own runs the operator's, which holds every agent."""
    if not settings.get("image") or not settings.get("version"):
        return os.environ["AGENT_IMAGE"]
    path = "/".join(filter(None, (settings.get("repository"), settings["image"])))
    return f"{path}{'@' if settings['version'].startswith('sha256:') else ':'}{settings['version']}"


def repository_folders(systems: Iterable[str]) -> list[str]:
    return sorted({_REPOSITORY_FOLDERS[each] for each in systems if each in _REPOSITORY_FOLDERS})


def mount(pod: Obj, volume: str, config_map: str, folders: list[str]) -> None:
    pod.setdefault("volumes", []).append({"name": volume, "configMap": {"name": config_map}})
    pod["containers"][0].setdefault("volumeMounts", []).extend(
        {"name": volume, "mountPath": folder, "readOnly": True} for folder in folders
    )


def _policy_env(operand: Operand, policy: Obj) -> dict[str, str]:
    if operand in (operands.DEVICE_PLUGIN, operands.DISCOVERY):
        entry = dig(policy, "spec", "devicePlugin", "config", "default")
        strategy = dig(policy, "spec", "mig", "strategy", default="none")
        return {"MIG_STRATEGY": strategy} | ({"DEFAULT_CONFIG": entry} if entry else {})
    return {}
