"""Writing a scenario's settings as AMD's chart values and DeviceConfigs."""

from collections.abc import Iterator, Mapping

from gpu_conformance.fleet.settings import Settings
from gpu_conformance.fleet.vendor import Installed
from gpu_conformance.history.actions import CreateDriver
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import has_field, nested
from gpu_conformance.vendors.amd import keys

_NOT_IN_THIS_API = ("operand_env", "repositories", "vm_workloads")


def values(settings: Settings) -> Obj:
    # Without `upgrade`, a chart upgrade would leave the DeviceConfig as it is.
    makes_config = settings.default_driver or not settings.driver_pools
    placed = {"nodeSelector": settings.operator_on} if settings.operator_on else {}
    return {
        "crds": {"defaultCR": {"install": makes_config, "upgrade": makes_config}},
        "deviceConfig": {"spec": spec(settings)},
        **({"controllerManager": placed} if placed else {}),
    }


def spec(settings: Settings) -> Obj:
    if unknown := [name for name in _NOT_IN_THIS_API if getattr(settings, name)]:
        raise Unavailable(f"needs the setting {unknown[0]}, which this vendor's API does not have")
    given = ((path, value) for path, value in _fields(settings) if value is not None)
    return merged({}, *(nested(path, value) for path, value in given))


def default_config(values: Obj, schema: Obj) -> Obj | None:
    """As the chart makes it since v1.3.0. It has only the blocks that this release knows."""
    if not dig(values, "crds", "defaultCR", "install", default=True):
        return None
    usual = {
        "selector": gpu_selector({}),
        "driver": {"enable": False, "upgradePolicy": {"nodeDrainPolicy": {"force": True}}},
        "devicePlugin": {"enableNodeLabeller": True},
        "metricsExporter": {"enable": True},
    }
    given = merged(usual, dig(values, "deviceConfig", "spec", default={}))
    known = {block: fields for block, fields in given.items() if has_field(schema, block)}
    return {"kind": keys.CONFIG.name, "metadata": {"name": "default"}, "spec": known}


def device_config(action: CreateDriver, installed: Installed) -> Obj:
    """Like the chart's own, but for the nodes that it selects."""
    fields = merged(installed.spec, spec(installed.settings), action.fields or {})
    return {
        "metadata": {"name": action.name, "namespace": installed.namespace},
        "spec": fields | {"selector": gpu_selector(action.selector)},
    }


def gpu_selector(selector: Mapping[str, str]) -> dict[str, str]:
    """A DeviceConfig takes every node that it selects, with a GPU or without."""
    return {keys.HAS_GPU: "true", **selector}


def _fields(settings: Settings) -> Iterator[tuple[str, object]]:
    for name, operand in keys.OPERANDS.items():
        if name in (*settings.enabled, *settings.disabled):
            yield f"{operand.block}.{operand.switch}", name in settings.enabled
        if name in settings.changed:
            yield f"{operand.block}.{operand.image}PullPolicy", "Always"
        if settings.tolerations is not None:
            yield f"{operand.block}.{operand.tolerations}", list(settings.tolerations)
        if settings.manual_rollout and operand.container:
            yield f"{operand.block}.upgradePolicy.upgradeStrategy", "OnDelete"
    if limits := settings.upgrades:
        yield "driver.upgradePolicy.enable", True
        yield "driver.upgradePolicy.maxParallelUpgrades", limits.max_parallel
        yield "driver.upgradePolicy.maxUnavailableNodes", limits.max_unavailable
        yield "driver.upgradePolicy.rebootRequired", settings.reboots
    yield "driver.upgradePolicy.enable", settings.auto_upgrade
    yield "driver.version", settings.driver_version
    yield "devicePlugin.devicePluginArguments.resource_naming_strategy", settings.mig_strategy
    yield "testRunner.enable", settings.extras
    yield "metricsExporter.prometheus.serviceMonitor.enable", settings.service_monitor
    # No operand takes labels. These are the only metadata of pods that can be set.
    yield "metricsExporter.podAnnotations", settings.pod_labels and dict(settings.pod_labels)
