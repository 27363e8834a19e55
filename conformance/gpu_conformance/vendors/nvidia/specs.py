"""Writing a scenario's settings as NVIDIA's chart values and resources."""

from collections.abc import Iterator

from gpu_conformance.fleet.model import UpgradePolicy
from gpu_conformance.fleet.settings import Settings
from gpu_conformance.history.actions import CreateDriver
from gpu_conformance.kube.objects import Obj, dig, merged
from gpu_conformance.kube.schemas import has_field, nested
from gpu_conformance.vendors.nvidia import keys

_EXTRAS = ("dcgm", "nodeStatusExporter", "gdrcopy")


def values(settings: Settings) -> Obj:
    pools = {"enabled": settings.driver_pools, "deployDefaultCR": settings.default_driver}
    return merged(
        _shared(settings, "gpuPodDeletion"),
        {} if settings.driver_pools is None else {"driver": {"nvidiaDriverCRD": pools}},
        {"operator": {"cleanupCRD": True}} if settings.remove_crds else {},
        {"operator": {"nodeSelector": settings.operator_on}} if settings.operator_on else {},
    )


def policy_patch(settings: Settings) -> Obj:
    return {"spec": _shared(settings, "podDeletion")}


def driver_resource(action: CreateDriver, settings: Settings, schema: Obj, policy: Obj) -> Obj:
    spec: Obj = {
        "driverType": "gpu",
        # NVIDIA's chart leaves the image out of a policy that does not own the driver.
        "repository": dig(policy, "spec", "driver", "repository", default="nvcr.io/nvidia"),
        "image": dig(policy, "spec", "driver", "image", default="driver"),
        "version": settings.driver_version,
        "nodeSelector": dict(action.selector),
    }
    if settings.precompiled:
        spec["usePrecompiled"] = True
    # Where the CRD has no such field, the ClusterPolicy's upgrade policy applies.
    if settings.upgrades and has_field(schema, "upgradePolicy"):
        spec["upgradePolicy"] = _upgrade_policy(settings.upgrades, settings, "podDeletion")
    return {"metadata": {"name": action.name}, "spec": merged(spec, action.fields or {})}


def images(block: Obj) -> Iterator[str]:
    """A block that is turned off names none."""
    if block.get("enabled") is False:
        return
    if all(block.get(key) for key in ("repository", "image", "version")):
        separator = "@" if str(block["version"]).startswith("sha256:") else ":"
        yield f"{block['repository']}/{block['image']}{separator}{block['version']}"
    for inner in (each for each in block.values() if isinstance(each, dict)):
        yield from images(inner)


def _shared(settings: Settings, deletion_key: str) -> Obj:
    """Values and the policy's spec have the same shape, but for one key."""
    layers: list[Obj] = [
        {keys.OPERANDS[each].block: {"enabled": False}} for each in settings.disabled
    ]
    if settings.driver_version:
        layers.append({"driver": {"version": settings.driver_version}})
    if settings.upgrades:
        policy = _upgrade_policy(settings.upgrades, settings, deletion_key)
        layers.append({"driver": {"upgradePolicy": policy}})
    if settings.tolerations is not None:
        layers.append({"daemonsets": {"tolerations": [keys.GPU_TOLERATION, *settings.tolerations]}})
    if settings.pod_labels is not None:
        layers.append({"daemonsets": {"labels": dict(settings.pod_labels)}})
    if settings.mig_strategy:
        layers.append({"mig": {"strategy": settings.mig_strategy}})
    return merged({}, *layers, *(nested(path, value) for path, value in _fields(settings)))


def _fields(settings: Settings) -> Iterator[tuple[str, object]]:
    given = {
        "driver.upgradePolicy.autoUpgrade": settings.auto_upgrade,
        "driver.usePrecompiled": settings.precompiled,
        "driver.repoConfig.configMapName": settings.repositories,
        "dcgmExporter.serviceMonitor.enabled": settings.service_monitor,
        "sandboxWorkloads.enabled": settings.vm_workloads,
        **{f"{block}.enabled": settings.extras for block in _EXTRAS},
    }
    yield from ((path, value) for path, value in given.items() if value is not None)
    yield from ((f"{keys.OPERANDS[each].block}.enabled", True) for each in settings.enabled)
    changed = {each: {"CHANGED": "yes"} for each in settings.changed}
    for component, env in {**changed, **(settings.operand_env or {})}.items():
        variables = [{"name": name, "value": value} for name, value in env.items()]
        yield f"{keys.OPERANDS[component].block}.env", variables
    if settings.no_tolerations:
        yield "daemonsets.tolerations", []
    if settings.read_only_hosts:
        yield "cdi", {"enabled": True, "nriPluginEnabled": True}
    if settings.sharing:
        yield "devicePlugin.config", {"name": settings.sharing, "default": "default"}
    if settings.manual_rollout:
        yield "daemonsets.updateStrategy", "OnDelete"


def _upgrade_policy(policy: UpgradePolicy, settings: Settings, deletion_key: str) -> Obj:
    return {
        "autoUpgrade": True,
        "maxParallelUpgrades": policy.max_parallel,
        "maxUnavailable": policy.max_unavailable,
        deletion_key: {"force": not settings.spare_ownerless},
    }
