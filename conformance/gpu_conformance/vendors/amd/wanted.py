"""Which operand belongs on which node, from the DeviceConfigs' specs and the nodes' own facts."""

from collections.abc import Mapping

from gpu_conformance.fleet import model
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import NODE
from gpu_conformance.kube.objects import (
    Obj,
    condition,
    dig,
    has_labels,
    is_deleting,
    labels_of,
    name_of,
    uid_of,
)
from gpu_conformance.kube.placement import untolerated_taint
from gpu_conformance.vendors.amd import keys

# By a config's uid and an operand, why a node should not have it.
_Reasons = dict[tuple[str, str], str | None]

_UNSELECTED = "does not select it"
_DURING_PARTITIONING = {"key": keys.PARTITIONING_TAINT["key"], "operator": "Exists"}
_WHILE_UNHEALTHY = {"key": "amd-gpu-unhealthy", "operator": "Exists"}
_BUILT_IN_TOLERATIONS = {
    model.DRIVER: [_DURING_PARTITIONING, _WHILE_UNHEALTHY],
    model.PARTITION_MANAGER: [_DURING_PARTITIONING],
    "metrics-exporter": [_WHILE_UNHEALTHY],
}
# The operator cannot excuse itself by its own taint.
_OWN_TAINT = {"key": keys.UPGRADE_TAINT, "operator": "Exists"}


def has_gpu(node: Obj) -> bool:
    return any(labels_of(node).get(key) == "true" for key in keys.GPU_LABELS)


def enabled_components(config: Obj) -> list[str]:
    def is_on(name: str) -> bool:
        operand = keys.OPERANDS[name]
        # A schema's defaults apply only inside a block that is there.
        default = operand.is_on_by_default and (
            name == model.DEVICE_PLUGIN or dig(config, "spec", operand.block) is not None
        )
        return bool(dig(config, "spec", operand.block, operand.switch, default=default))

    return [
        n for n in keys.OPERANDS if is_on(n) and (n != "test-runner" or is_on("metrics-exporter"))
    ]


def selects(config: Obj, node: Obj, block: str = "") -> bool:
    """A block's own selector replaces the main one."""
    selector = dig(config, "spec", block, "selector") or dig(config, "spec", "selector")
    return has_labels(node, selector) if selector else has_gpu(node)


def in_force(world: World) -> list[Obj]:
    """Of two that select one node, the one that the operator has accepted, or else the older."""

    def rank(config: Obj) -> tuple[bool, str, str]:
        made = config["metadata"].get("creationTimestamp", "")
        return condition(config, "Error") == "True", made, name_of(config)

    configs = sorted((c for c in world.all(keys.CONFIG) if not is_deleting(c)), key=rank)
    if len(configs) < 2:
        return configs

    def selecting(name: str) -> frozenset[str] | None:
        node = world.get(NODE, name)
        return frozenset(uid_of(c) for c in configs if selects(c, node)) if node else None

    sharing = world.summary("rivals", selecting, _specs(configs), lambda found: {*found.values()})
    chosen: list[Obj] = []
    for each in configs:
        if not any({uid_of(each), uid_of(other)} <= uids for other in chosen for uids in sharing):
            chosen.append(each)
    return chosen


def wanted(world: World) -> list[model.Wanted]:
    configs = in_force(world)

    def reasons_against(name: str) -> _Reasons | None:
        if (node := world.get(NODE, name)) is None:
            return None
        return {
            (uid_of(c), each): _why_not(c, each, node)
            for c in configs
            for each in enabled[uid_of(c)]
        }

    def combine(found: Mapping[str, _Reasons]) -> list[model.Wanted]:
        result = []
        for uid, component in ((uid, each) for uid, own in enabled.items() for each in own):
            excluded = {n: why for n, reasons in found.items() if (why := reasons[uid, component])}
            nodes, has_pods = frozenset(found.keys() - excluded.keys()), component != model.DRIVER
            unselected = {n for n, why in excluded.items() if why.endswith(_UNSELECTED)}
            members = frozenset(() if has_pods else found.keys() - unselected)
            result.append(model.Wanted(component, nodes, excluded, uid, None, has_pods, members))
        return result

    enabled = {uid_of(each): enabled_components(each) for each in configs}
    return list(world.summary("wanted", reasons_against, _specs(configs), combine))


def _specs(configs: list[Obj]) -> object:
    return [(uid_of(each), each.get("spec")) for each in configs]


def _why_not(config: Obj, component: str, node: Obj) -> str | None:
    operand = keys.OPERANDS[component]
    if not selects(config, node, operand.block):
        return f"{name_of(config)} {_UNSELECTED}"
    own = dig(config, "spec", operand.block, operand.tolerations, default=())
    if taint := untolerated_taint(
        [*own, *_BUILT_IN_TOLERATIONS.get(component, ()), _OWN_TAINT], node
    ):
        return f"it has {taint}"
    needs_driver = component != model.DRIVER and model.DRIVER in enabled_components(config)
    why = _why_not(config, model.DRIVER, node) if needs_driver else None
    return why and f"it gets no driver, as {why}"
