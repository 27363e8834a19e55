"""NVIDIA's API: `ClusterPolicy`, `NVIDIADriver` and the `nvidia.com/` node labels."""

from dataclasses import replace
from typing import Literal

from gpu_conformance.errors import Blocked
from gpu_conformance.fleet import model
from gpu_conformance.fleet.settings import Settings, settings_from
from gpu_conformance.fleet.vendor import Installed, Vendor, Write
from gpu_conformance.history import actions
from gpu_conformance.history.world import World
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import Obj, condition, dig, labels_of
from gpu_conformance.vendors.nvidia import keys, specs, wanted
from gpu_conformance.vendors.nvidia.gpu_labels import NvidiaLabels
from gpu_conformance.vendors.nvidia.setting_tables import NvidiaTables

_BY_APP = {operand.app: name for name, operand in keys.OPERANDS.items()}
_FEATURE_SWITCHES = {
    "driver-pools": ("driver", "useNvidiaDriverCRD"),
    "precompiled": ("driver", "usePrecompiled"),
    "vm-workloads": ("sandboxWorkloads", "enabled"),
}
_MIG_STATES: dict[str, Literal["pending", "done", "failed"]] = {
    "pending": "pending",
    "rebooting": "pending",
    "success": "done",
    "failed": "failed",
}
# With these reasons, the Error condition means only that pods are not ready yet.
_STILL_AT_WORK = ("OperandNotReady", "DriverNotReady")


class Nvidia(Vendor):
    gpu_resource = keys.GPU
    models = f"{__name__}.models"
    stand_in = f"{__name__}.stand_in"
    deciding_containers = ("k8s-driver-manager", "plugin-validation")
    promises = (
        "readiness", "opt-outs", "gpu-taint", "driver-pods", "one-policy", "any-system",
        "label-suffixes", "optional-monitoring", "availability", "nvml", "eviction-rules",
    )  # fmt: skip
    prerequisites = (model.DRIVER, "toolkit", "validator", model.DEVICE_PLUGIN)
    labels = probing = sharing = NvidiaLabels()
    tables = NvidiaTables()

    def __init__(self) -> None:
        self.kinds = {"main": keys.POLICY, "driver": keys.DRIVER}
        self.other_modes = {keys.GPU_CLUSTER: "DRA"}
        self.gpus = {
            "plain": "t4",
            "partitionable": "h100",
            "partitionable-2": "a100",
            "partitionable-3": "h100-nvl",
        }
        by_app = {name: {"app": app} for app, name in _BY_APP.items()}
        self.operands = by_app | {model.DRIVER: keys.DRIVER_POD_LABELS}

    def configs(self, world: World) -> list[model.Config]:
        policy = wanted.active_policy(world)
        # The release that gave driver resources upgrade policies also marks their nodes' owner.
        daemon_sets = world.all(DAEMON_SET) if world.all(keys.DRIVER) else ()
        owner = ("spec", "template", "spec", "nodeSelector", keys.DRIVER_OWNER)
        self_governing = {dig(each, *owner) for each in daemon_sets}
        found = (obj for kind in self.kinds.values() for obj in world.all(kind))
        configs = (_config(obj, policy, objects.name_of(obj) in self_governing) for obj in found)
        return [
            each if each.version else self._with_running_version(each, world) for each in configs
        ]

    def _with_running_version(self, config: model.Config, world: World) -> model.Config:
        """Under OLM the operator names the driver's image, and only its DaemonSets show which."""
        own = (
            d
            for d in world.all(DAEMON_SET)
            if objects.controller_of(d).get("kind") == config.obj["kind"]
        )
        specs = (objects.pod_spec_of(d) for d in own if self.operand(d) == model.DRIVER)
        images = (each.get("image") for spec in specs for each in spec.get("containers", ())[:1])
        versions = {each.rpartition(":")[2].partition("-")[0] for each in images if each}
        is_policy = config.role == "main" and config.in_force
        return (
            replace(config, version=versions.pop()) if is_policy and len(versions) == 1 else config
        )

    def strategy_of(self, node: Obj) -> str:
        return labels_of(node).get(keys.MIG_STRATEGY, "none")

    def wanted(self, world: World) -> list[model.Wanted]:
        return wanted.wanted(world)

    def node(self, world: World, obj: Obj) -> model.GpuNode:
        labels, has_gpu, vms = labels_of(obj), wanted.has_gpu(obj), self.node_inputs(world)
        step = labels.get(keys.UPGRADE_STATE)
        workload = wanted.workload_of(labels, vms)
        runs_vms = has_gpu and workload != "container"
        is_put_off = step == "upgrade-required" and labels.get(keys.SKIPS_UPGRADES) == "true"
        return model.GpuNode(
            obj,
            has_gpu,
            drivers=[
                _driver(p)
                for p in world.pods_on(objects.name_of(obj))
                if self.operand(p) == model.DRIVER and not objects.is_finished(p)
            ],
            is_unnoticed=has_gpu and labels.get(keys.PRESENT) != "true",
            upgrade=None if is_put_off or step in keys.NO_UPGRADE else step,
            is_put_off=is_put_off,
            has_failed=step == "upgrade-failed",
            is_its_turn=step not in keys.NOT_ITS_TURN,
            fenced_by="cordoned" if objects.is_cordoned(obj) else None,
            is_paused=any(
                "paused-for" in v and k.startswith(keys.DEPLOY) for k, v in labels.items()
            ),
            unjudgeable=f"it is set up for {workload}" if runs_vms else None,
            product=labels.get(keys.PRODUCT),
            asked_partitioning=labels.get(keys.MIG_CONFIG),
            partitioning=_MIG_STATES.get(labels.get(keys.MIG_STATE, "")),
        )

    def node_inputs(self, world: World) -> Obj:
        return dict(dig(wanted.active_policy(world), "spec", "sandboxWorkloads", default={}))

    def operand(self, obj: Obj) -> str | None:
        is_driver = objects.has_labels(obj, keys.DRIVER_POD_LABELS)
        return model.DRIVER if is_driver else _BY_APP.get(labels_of(obj).get("app", ""))

    def pool_of(self, daemon_set: Obj) -> str | None:
        return wanted.pool_name(objects.pod_spec_of(daemon_set).get("nodeSelector") or {})

    def is_built_for(self, daemon_set: Obj, node: Obj) -> bool:
        selector = objects.pod_spec_of(daemon_set).get("nodeSelector") or {}
        return objects.has_labels(
            node, {k: selector[k] for k in keys.SYSTEM_LABELS if k in selector}
        )

    def values(self, settings: Settings) -> Obj:
        return specs.values(settings)

    def images(self, config: Obj) -> list[str]:
        return sorted(set(specs.images(config["spec"])))

    def write(self, action: actions.Action, world: World, installed: Installed) -> Write:
        policy = wanted.active_policy(world)
        match action:
            case actions.Configure(given) if policy:
                return Write(keys.POLICY, policy, specs.policy_patch(settings_from(given)))
            case actions.CreateDriver():
                schema = installed.schema_of(keys.DRIVER)
                made = specs.driver_resource(action, installed.settings, schema, policy or {})
                return Write(keys.DRIVER, made)
            case actions.SelectNodes(name, selector) if driver := world.get(keys.DRIVER, name):
                earlier = dict.fromkeys(dig(driver, "spec", "nodeSelector", default=()))
                return Write(
                    keys.DRIVER, driver, {"spec": {"nodeSelector": {**earlier, **selector}}}
                )
            case actions.UpgradeDriver(name, version) if driver := world.get(keys.DRIVER, name):
                return Write(keys.DRIVER, driver, {"spec": {"version": version}})
        raise Blocked(f"cannot {action}: the resource is not there")


def _driver(pod: Obj) -> model.Driver:
    return model.Driver(
        objects.image_of(pod),
        objects.pod_stage(pod),
        objects.uid_of(pod),
        pod,
        failures=objects.restarts_of(pod),
        is_unbound=not pod["spec"].get("nodeName"),
    )


def _config(obj: Obj, policy: Obj | None, is_self_governing: bool) -> model.Config:
    is_policy, spec = obj["kind"] == keys.POLICY.name, obj.get("spec") or {}
    driver = spec.get("driver") or {} if is_policy else spec
    governing = obj if is_policy else policy
    limits = dig(governing, "spec", "driver", "upgradePolicy") or {}
    if has_own_limits := not is_policy and (is_self_governing or "upgradePolicy" in driver):
        limits = {"autoUpgrade": True} | (driver.get("upgradePolicy") or {})
    elif dig(governing, "spec", *_FEATURE_SWITCHES["vm-workloads"]):
        # By design, a policy that serves virtual machines upgrades no driver.
        limits = {}
    most = limits.get("maxParallelUpgrades", 1), limits.get("maxUnavailable", "25%")
    state, conditions = dig(obj, "status", "state"), dig(obj, "status", "conditions", default=())
    errors = [c for c in conditions if (c["type"], c["status"]) == ("Error", "True")]
    return model.Config(
        obj,
        "main" if is_policy else "driver",
        in_force=obj is policy or not is_policy,
        ready=state == "ready",
        conditions_say_ready=condition(obj, "Ready") == "True",
        trouble=state == "notReady" or condition(obj, "Ready") == "False" or bool(errors),
        refuses=any(each.get("reason") not in _STILL_AT_WORK for each in errors),
        namespace=dig(obj, "status", "namespace") or None,
        operands=wanted.enabled_components(obj) if is_policy else (),
        features=[name for name, path in _FEATURE_SWITCHES.items() if dig(spec, *path)],
        version=str(driver.get("version") or "").rpartition(":")[2] or None,
        limits=model.UpgradePolicy(*most) if limits.get("autoUpgrade") else None,
        shares_limits=not (is_policy or has_own_limits),
        pod_labels=dig(spec, "daemonsets", "labels", default={}),
        manual_rollout=dig(spec, "daemonsets", "updateStrategy") == "OnDelete",
        strategy=dig(spec, "mig", "strategy"),
    )
