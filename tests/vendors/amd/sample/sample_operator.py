"""The least of an operator that speaks AMD's API, so that the plug-in and its models can be run.

It serves one system, upgrades one node at a time, and keeps its upgrades in memory.
"""

import asyncio
import json
from contextlib import suppress

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.connection import Connection
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    boot_id_of,
    dig,
    has_labels,
    key_of,
    labels_of,
    name_of,
    namespace_of,
    taints_of,
    uid_of,
)
from gpu_conformance.vendors.amd import keys, wanted

TAINT = {"key": keys.UPGRADE_TAINT, "value": "true", "effect": "NoSchedule"}
TOLERATIONS = [{"key": key, "operator": "Exists"} for key in (keys.UPGRADE_TAINT, "amd-dcm")]


class Operator:
    def __init__(self):
        self.api, self.applied, self.upgrade = Api(Connection.in_cluster()), {}, None

    async def run(self):
        while True:
            with suppress(ApiError):
                for config in await self.api.list(keys.CONFIG):
                    await self.reconcile(config)
            await asyncio.sleep(0.1)

    async def reconcile(self, config):
        spec, label = config["spec"], keys.version_label(*key_of(config))
        nodes = [n for n in await self.api.list(NODE) if has_labels(n, spec["selector"])]
        version = spec["driver"]["version"]
        await self.apply(keys.MODULE, config, name_of(config), module(spec, nodes))
        for node in nodes:
            if label not in labels_of(node):
                await self.api.patch(NODE, node, {"metadata": {"labels": {label: version}}})
            elif labels_of(node)[label] != version and (not self.upgrade or self.upgrade.done()):
                self.upgrade = asyncio.create_task(self.replace_driver(config, node))
        for name in set(wanted.enabled_components(config)) - {"driver"}:
            await self.apply(DAEMON_SET, config, f"{name_of(config)}-{name}", pods(config, name))
        if dig(config, "status", "observedGeneration") != config["metadata"]["generation"]:
            status = {"conditions": [{"type": "Ready", "status": "True"}]}
            status["observedGeneration"] = config["metadata"]["generation"]
            await self.api.patch(keys.CONFIG, config, {"status": status}, "status")

    async def apply(self, kind, config, name, spec):
        owner = {key: config[key] for key in ("apiVersion", "kind")}
        owner |= {"name": name_of(config), "uid": uid_of(config), "controller": True}
        metadata = {"name": name, "namespace": namespace_of(config), "ownerReferences": [owner]}
        if self.applied.get((kind, name)) != (text := json.dumps(spec)):
            await self.api.request(
                "PATCH",
                kind.path(namespace_of(config), name),
                {
                    "apiVersion": kind.api_version,
                    "kind": kind.name,
                    "metadata": metadata,
                    "spec": spec,
                },
                query={"fieldManager": "sample", "force": "true"},
                headers={"Content-Type": "application/apply-patch+yaml"},
            )
            self.applied[kind, name] = text

    async def replace_driver(self, config, node):
        api, name, driver = self.api, name_of(node), config["spec"]["driver"]

        async def has_driver():
            record = await api.find(keys.NODE_MODULES, name)
            loaded = dig(record, "status", "modules", default=())
            return any(e["config"]["containerImage"].endswith(driver["version"]) for e in loaded)

        async def is_empty():
            found = await api.list(POD, "default", fieldSelector=f"spec.nodeName={name}")
            for pod in (each for each in found if not each["metadata"].get("deletionTimestamp")):
                await api.delete(POD, pod)
            return not found

        async def has_rebooted():
            return boot_id_of(await api.find(NODE, name)) != boot_id_of(node)

        await api.patch(NODE, node, {"spec": {"taints": [*taints_of(node), TAINT]}})
        await until(is_empty)
        labels = {keys.version_label(*key_of(config)): driver["version"]}
        await api.patch(NODE, node, {"metadata": {"labels": labels}})
        await until(has_driver)
        if driver["upgradePolicy"]["rebootRequired"]:
            spec = {"nodeName": name, "restartPolicy": "Never"}
            spec["containers"] = [{"name": "reboot-container", "image": "utils"}]
            metadata = {"name": f"reboot-{name}", "namespace": namespace_of(config)}
            await api.create(POD, {"metadata": metadata, "spec": spec})
            await until(has_rebooted)
            await until(has_driver)
        await api.patch(NODE, node, {"spec": {"taints": taints_of(node)}})


async def until(is_done):
    while not await is_done():
        await asyncio.sleep(0.1)


def module(spec, nodes):
    version = spec["driver"]["version"]
    image = f"driver:ubuntu-24.04-${{KERNEL_FULL_VERSION}}-{version}"
    kernels = sorted({node["status"]["nodeInfo"]["kernelVersion"] for node in nodes})
    container = {"version": version, "modprobe": {"moduleName": "amdgpu"}}
    container["kernelMappings"] = [{"literal": each, "containerImage": image} for each in kernels]
    loader = {"container": container}
    return {"selector": spec["selector"], "tolerations": TOLERATIONS, "moduleLoader": loader}


def pods(config, name):
    given = dig(config, "spec", "devicePlugin", "devicePluginArguments", default={})
    main = {"name": keys.OPERANDS[name].container, "image": name}
    spec = {
        "nodeSelector": config["spec"]["selector"] | {keys.ready_label(*key_of(config)): ""},
        "tolerations": TOLERATIONS[1:] * (name == "mig-manager"),
        "initContainers": [{"name": "driver-init", "image": "init"}],
        "containers": [main | {"args": [f"-{key}={value}" for key, value in given.items()]}],
    }
    labels = {keys.OPERAND_LABEL: name_of(config), "operand": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    return {"selector": {"matchLabels": labels}, "template": template}


def main():
    async def start():
        await Operator().run()

    asyncio.run(start())
