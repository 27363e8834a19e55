"""Writing a scenario's settings as NVIDIA's chart values and resources."""

from collections.abc import Mapping

from gpu_conformance.dialects.base import Settings, UpgradePolicy
from gpu_conformance.dialects.nvidia import keys
from gpu_conformance.kube.objects import Obj, dig, merged


def values(settings: Settings) -> Obj:
    pools = {"enabled": settings.driver_pools, "deployDefaultCR": False}
    return merged(_shared(settings, "gpuPodDeletion"), {"driver": {"nvidiaDriverCRD": pools}})


def policy_patch(settings: Settings) -> Obj:
    return {"spec": _shared(settings, "podDeletion")}


def driver_resource(
    name: str, selector: Mapping[str, str], settings: Settings, crd: Obj, policy: Obj
) -> Obj:
    spec: Obj = {
        "driverType": "gpu",
        # NVIDIA's chart leaves the image out of a policy that does not own the driver.
        "repository": dig(policy, "spec", "driver", "repository", default="nvcr.io/nvidia"),
        "image": dig(policy, "spec", "driver", "image", default="driver"),
        "version": settings.driver_version,
        "nodeSelector": dict(selector),
    }
    # Where the CRD has no such field, the ClusterPolicy's upgrade policy applies.
    if settings.upgrades and "upgradePolicy" in _spec_fields(crd):
        spec["upgradePolicy"] = _upgrade_policy(settings.upgrades, "podDeletion")
    return {"metadata": {"name": name}, "spec": spec}


def _shared(settings: Settings, deletion_key: str) -> Obj:
    """Values and the policy's spec have the same shape, but for one key."""
    layers: list[Obj] = [
        {keys.OPERANDS[each].block: {"enabled": False}} for each in settings.disabled
    ]
    if settings.driver_version:
        layers.append({"driver": {"version": settings.driver_version}})
    if settings.upgrades:
        policy = _upgrade_policy(settings.upgrades, deletion_key)
        layers.append({"driver": {"upgradePolicy": policy}})
    if settings.tolerations is not None:
        layers.append({"daemonsets": {"tolerations": [keys.GPU_TOLERATION, *settings.tolerations]}})
    if settings.pod_labels is not None:
        layers.append({"daemonsets": {"labels": dict(settings.pod_labels)}})
    if settings.mig_strategy:
        layers.append({"mig": {"strategy": settings.mig_strategy}})
    return merged({}, *layers)


def _upgrade_policy(policy: UpgradePolicy, deletion_key: str) -> Obj:
    return {
        "autoUpgrade": True,
        "maxParallelUpgrades": policy.max_parallel,
        "maxUnavailable": policy.max_unavailable,
        # The scenarios' workloads are bare pods.
        deletion_key: {"force": True},
    }


def _spec_fields(crd: Obj) -> Obj:
    version = keys.DRIVER.api_version.rpartition("/")[2]
    served: Obj = next((each for each in crd["spec"]["versions"] if each["name"] == version), {})
    path = ("schema", "openAPIV3Schema", "properties", "spec", "properties")
    return dict(dig(served, *path, default={}))
