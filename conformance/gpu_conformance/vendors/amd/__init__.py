"""AMD's API: namespaced `DeviceConfig`s side by side, whose drivers KMM loads with no DaemonSet."""

from typing import Literal

from gpu_conformance.errors import Blocked
from gpu_conformance.fleet import model
from gpu_conformance.fleet.promises import Promise
from gpu_conformance.fleet.settings import Settings, settings_from
from gpu_conformance.fleet.vendor import Installed, Vendor, Write
from gpu_conformance.history import actions
from gpu_conformance.history.world import World
from gpu_conformance.kube import objects
from gpu_conformance.kube.objects import Obj, condition, dig, labels_of, name_of
from gpu_conformance.vendors.amd import keys, specs, wanted
from gpu_conformance.vendors.amd.drivers import drivers_on
from gpu_conformance.vendors.amd.gpu_labels import AmdLabels
from gpu_conformance.vendors.amd.setting_tables import AmdTables

_WAITING = "Upgrade-Not-Started"
_NOT_ITS_TURN = (None, _WAITING, "Install-In-Progress")
_AT_REST = ("", "Install-Complete", "Upgrade-Complete")


class Amd(Vendor):
    gpu_resource = keys.GPU
    record_kinds = (keys.NODE_MODULES,)
    models = f"{__name__}.models"
    promises = frozenset[Promise]({"reboots"})
    labels = AmdLabels()
    tables = AmdTables()

    def __init__(self) -> None:
        self.kinds = {"main": keys.CONFIG, "driver": keys.CONFIG}
        own = {name: operand.pods for name, operand in keys.OPERANDS.items()}
        self.operands = own | {model.DRIVER: keys.WORKER_LABELS}
        self.gpus = {
            "plain": "mi210",
            "partitionable": "mi300x",
            "partitionable-2": "mi325x",
            "partitionable-3": "mi300x",
        }

    def configs(self, world: World) -> list[model.Config]:
        counting = [objects.key_of(each) for each in wanted.in_force(world)]
        return [_config(obj, objects.key_of(obj) in counting) for obj in world.all(keys.CONFIG)]

    def wanted(self, world: World) -> list[model.Wanted]:
        return wanted.wanted(world)

    def node(self, world: World, obj: Obj) -> model.GpuNode:
        taints = [taint["key"] for taint in objects.taints_of(obj)]
        is_fenced, is_cordoned = keys.UPGRADE_TAINT in taints, objects.is_cordoned(obj)
        upgrading = [c for c in world.all(keys.CONFIG) if _limits(c) and wanted.selects(c, obj)]
        steps = (dig(c, "status", "nodeModuleStatus", name_of(obj), "status") for c in upgrading)
        step = next((each for each in steps if each and each not in _AT_REST), None)
        is_put_off = is_cordoned and not is_fenced and step in (None, _WAITING)
        types = (
            dig(c, "spec", "driver", "driverType")
            for c in world.all(keys.CONFIG)
            if wanted.selects(c, obj)
        )
        for_vms = next((each for each in types if each not in (None, "container")), None)
        fence = f"tainted with {keys.UPGRADE_TAINT}" if is_fenced else None
        return model.GpuNode(
            obj,
            wanted.has_gpu(obj),
            drivers=drivers_on(world.get(keys.NODE_MODULES, name_of(obj))),
            upgrade=None if is_put_off else step,
            is_its_turn=is_fenced or step not in _NOT_ITS_TURN,
            is_put_off=is_put_off,
            has_failed=str(step).endswith(("-Failed", "-Timed-Out")),
            fenced_by=fence or ("cordoned" if is_cordoned else None),
            unjudgeable=for_vms and f"it is set up for {for_vms}",
            product=labels_of(obj).get(keys.PRODUCT),
            asked_partitioning=labels_of(obj).get(keys.PROFILE),
            partitioning=_partitioning(labels_of(obj), taints),
        )

    def node_inputs(self, world: World) -> object:
        configs = world.all(keys.CONFIG)
        return [(each.get("spec"), dig(each, "status", "nodeModuleStatus")) for each in configs]

    def operand(self, obj: Obj) -> str | None:
        """Its DaemonSets have no labels, and the plugin's pods have the same as the labeller's."""
        pod = dig(obj, "spec", "template") or obj
        return super().operand(obj) if keys.OPERAND_LABEL in labels_of(pod) else None

    def values(self, settings: Settings) -> Obj:
        return specs.values(settings)

    def users_config(self, values: Obj, schema: Obj) -> Obj | None:
        return specs.default_config(values, schema)

    def write(self, action: actions.Action, world: World, installed: Installed) -> Write:
        def named(name: str) -> Obj | None:
            return world.get(keys.CONFIG, name, installed.namespace)

        match action:
            case actions.Configure(given) if configs := wanted.in_force(world):
                return Write(keys.CONFIG, configs[0], {"spec": specs.spec(settings_from(given))})
            case actions.CreateDriver():
                return Write(keys.CONFIG, specs.device_config(action, installed))
            case actions.SelectNodes(name, selector) if config := named(name):
                earlier = dict.fromkeys(dig(config, "spec", "selector", default=()))
                patch = {"selector": {**earlier, **specs.gpu_selector(selector)}}
                return Write(keys.CONFIG, config, {"spec": patch})
            case actions.UpgradeDriver(name, version) if config := named(name):
                return Write(keys.CONFIG, config, {"spec": {"driver": {"version": version}}})
        raise Blocked(f"cannot {action}: the resource is not there")


def _config(obj: Obj, in_force: bool) -> model.Config:
    """Its Ready condition says only that a pass ended without an error."""
    refuses, generation = condition(obj, "Error") == "True", obj["metadata"].get("generation")
    arguments = dig(obj, "spec", "devicePlugin", "devicePluginArguments", default={})
    return model.Config(
        obj,
        in_force=in_force,
        conditions_say_ready=condition(obj, "Ready") == "True",
        is_current=dig(obj, "status", "observedGeneration") == generation,
        trouble=refuses or condition(obj, "Ready") == "False",
        refuses=refuses,
        namespace=objects.namespace_of(obj) or None,
        operands=wanted.enabled_components(obj),
        features=["driver-pools"],
        version=dig(obj, "spec", "driver", "version") or None,
        limits=_limits(obj),
        strategy=arguments.get("resource_naming_strategy", "single"),
    )


def _limits(config: Obj) -> model.UpgradePolicy | None:
    policy = dig(config, "spec", "driver", "upgradePolicy")
    is_on = dig(config, "spec", "driver", "enable", default=True)
    if policy is None or not (is_on and policy.get("enable", True)):
        return None
    return model.UpgradePolicy(
        policy.get("maxParallelUpgrades", 1), policy.get("maxUnavailableNodes", "25%")
    )


def _partitioning(labels: Obj, taints: list[str]) -> Literal["pending", "done", "failed"]:
    """The state label has no value for pending. The user's taint shows that."""
    state = labels.get(keys.PROFILE_STATE, "" if keys.PROFILE in labels else "success")
    if keys.PARTITIONING_TAINT["key"] in taints or not state:
        return "pending"
    return "done" if state == "success" else "failed"
