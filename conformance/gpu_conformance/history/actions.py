"""What a scenario did, as data. `scenario.replay` plays a list of these again.

An action's `verb` is its stored name, and also names the fixture and the call that make it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, dataclass_transform

from gpu_conformance.kube.objects import Obj, dig

BY_VERB: dict[str, type["Action"]] = {}
_TELLING = ("step", "effect", "devices", "state", "resource", "path", "fault")


@dataclass_transform(frozen_default=True)
@dataclass(frozen=True)
class Action:
    verb: ClassVar[str]
    template: ClassVar[str]

    def __init_subclass__(cls, verb: str, text: str = "") -> None:
        cls.verb, cls.template = verb, text
        BY_VERB[verb] = dataclass(frozen=True)(cls)

    def __str__(self) -> str:
        return self.template.format_map({k: _shown(v) for k, v in asdict(self).items()}).strip()

    def tags(self) -> set[str]:
        """What sort of thing it does, whatever the nodes and the values."""
        fields = asdict(self)
        details = [name for name, value in fields.get("settings", {}).items() if value]
        details += [*fields.get("labels", ()), *filter(None, map(fields.get, _TELLING))]
        return {self.verb, *(f"{self.verb}:{each}" for each in details)}

    def stored(self) -> Obj:
        return {"verb": self.verb, **asdict(self)}


def action_in(stored: Obj) -> Action:
    return BY_VERB[stored["verb"]](**{k: v for k, v in stored.items() if k != "verb"})


def _shown(value: Any) -> str:
    """As kubectl takes labels: `key-` removes one."""
    if isinstance(value, Mapping):
        return ", ".join(f"{k}-" if v is None else f"{k}={v}" for k, v in value.items())
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


class Label(Action, verb="node.label", text="label {node} {labels}"):
    node: str
    labels: Mapping[str, str | None]


class Cordon(Action, verb="node.cordon", text="cordon {node}"):
    node: str


class Uncordon(Action, verb="node.uncordon", text="uncordon {node}"):
    node: str


class Taint(Action, verb="node.taint", text="taint {node} {key}={value}:{effect}"):
    node: str
    key: str
    value: str
    effect: str


class RemoveTaints(Action, verb="node.remove_taints", text="remove the taints of {node}"):
    node: str


class ChangeOs(Action, verb="node.change_os", text="change the system of {node} to {version}"):
    node: str
    version: str


class SetDevices(Action, verb="node.set_devices", text="make the GPUs of {node} {devices}"):
    node: str
    devices: str


class FailGpu(Action, verb="node.fail_gpu", text="give GPU {gpu} of {node} the fault {fault}"):
    node: str
    fault: str
    gpu: int


class RepairGpus(Action, verb="node.repair_gpus", text="repair the GPUs of {node}"):
    node: str


class Power(Action, verb="node.power", text="power {node} {state}"):
    node: str
    state: str


class Reboot(Action, verb="node.reboot", text="reboot {node}"):
    node: str


class Leave(Action, verb="node.leave", text="remove node {node}"):
    node: str


class RunWorkload(Action, verb="node.run_workload", text="start a GPU workload on {node}"):
    node: str
    has_local_storage: bool = False
    has_sidecar_first: bool = False


class EndWorkloads(Action, verb="node.end_workloads", text="end the GPU workloads on {node}"):
    node: str


class RunDaemon(Action, verb="node.run_daemon", text="start a DaemonSet that uses {node}'s GPU"):
    node: str
    asks_for_gpu: bool


class DeletePod(Action, verb="node.delete_pod", text="delete the {operand} pod on {node}"):
    node: str
    operand: str


class AddNode(Action, verb="cluster.add_node", text="add a node like {like} {changes}"):
    like: str
    changes: Obj


class AddLookAlike(Action, verb="cluster.add_strangers_daemon_set", text="add another's DaemonSet"):
    """One that is labelled as drivers are."""


class ArmHold(Action, verb="hold.arm"):
    what: str
    step: str
    node: str | None
    pod_labels: Mapping[str, str]
    fail: bool


class ReachHold(Action, verb="hold.await_reached", text="hold {hold}"):
    hold: str


class ReleaseHold(Action, verb="hold.release", text="release {hold}"):
    hold: str


class Install(Action, verb="helm_release.install", text="helm install"):
    values: Obj
    settings: Obj


class InstallOlder(
    Action, verb="helm_release.install_older", text="helm install of the older release"
):
    settings: Obj


class Upgrade(Action, verb="helm_release.upgrade", text="helm upgrade {settings}"):
    settings: Obj


class Uninstall(Action, verb="helm_release.uninstall", text="helm uninstall"):
    """Of the operator's release."""


class Supply(Action, verb="helm_release.supply"):
    names: Sequence[str]


class InstallBy(Action, verb="chart.install_by", text="install by {route}"):
    route: str


class Configure(Action, verb="operator.configure", text="set {settings}"):
    settings: Obj


class ShareGpus(Action, verb="operator.share_gpus", text="write the plugin's entries {entries}"):
    entries: Obj


class WriteSpec(Action, verb="operator.write_spec", text="give the {role} config {name}"):
    role: str
    name: str
    spec: Obj
    merge: bool
    # It is the spec that the install made.
    restores: bool = False


class SetField(Action, verb="operator.set_field", text="set {path}={value} in the {role} config"):
    path: str
    value: Any
    role: str


class CreateDriver(Action, verb="operator.create_driver", text="create {name} for [{selector}]"):
    name: str
    selector: Mapping[str, str]
    fields: Obj | None


class Stop(Action, verb="operator.stop", text="stop the operator"):
    """Its Deployment is scaled to zero."""


class Start(Action, verb="operator.start", text="start the operator"):
    """Its Deployment is scaled up again."""


class Kill(Action, verb="operator.kill", text="kill the operator"):
    """Its pods are deleted with no grace."""


class SelectNodes(Action, verb="driver.select", text="make {driver} select [{selector}]"):
    driver: str
    selector: Mapping[str, str]


class UpgradeDriver(Action, verb="driver.upgrade_to", text="make {driver} ask for {version}"):
    driver: str
    version: str


class DeleteDriver(Action, verb="driver.delete", text="delete the driver resource {driver}"):
    driver: str


class Rest(Action, verb="faults.rest", text="leave the operator alone"):
    reactions: int


class ChurnNode(Action, verb="faults.churn_node", text="a node without a GPU joins and leaves"):
    """It wakes controllers that watch nodes."""


class SetEvictions(Action, verb="faults.set_evictions", text="{policy} evicting GPU workloads"):
    policy: str


class StallScheduler(Action, verb="faults.stall_scheduler", text="keep driver pods from binding"):
    """On every GPU node."""


class DeleteDaemonSets(Action, verb="faults.delete_daemon_sets", text="delete the DaemonSets"):
    """Those of all operands."""


class EditDaemonSets(Action, verb="faults.edit_daemon_sets", text="give the DaemonSets {image}"):
    image: str


class DeletePolicy(Action, verb="faults.delete_policy", text="delete the policy"):
    """The main config that is in force."""


class CopyPolicy(Action, verb="faults.copy_policy", text="create the policy {name}"):
    name: str


class Settle(Action, verb="faults.settle", text="let the cluster settle"):
    """Until nothing changes any more."""


class Interpose(Action, verb="api_faults.interpose", text="put a proxy before the operator"):
    """It serves the operator's processes that start from now on."""


class KillAfterWrite(
    Action,
    verb="api_faults.kill_after_write",
    text="kill the operator after write {nth} {resource}",
):
    nth: int
    resource: str


class FailWrite(
    Action, verb="api_faults.fail_write", text="answer {status} to write {nth} {resource}"
):
    status: int
    nth: int
    resource: str


class LoseAnswer(
    Action, verb="api_faults.lose_answer", text="lose the answer to write {nth} {resource}"
):
    nth: int
    resource: str


class InterposeFor(Action, verb="api_faults.interpose_for", text="put a proxy before {operand}"):
    operand: str


class CutOff(Action, verb="api_faults.cut_off", text="cut {operand} off at write {nth} {resource}"):
    operand: str
    nth: int
    resource: str


class CutWatches(Action, verb="api_faults.cut_watches", text="cut the watches {resource}"):
    resource: str


class DelayWatches(Action, verb="api_faults.delay_watches", text="delay the watches {resource}"):
    resource: str


class DelayWrites(Action, verb="api_faults.delay_writes", text="delay the writes {resource}"):
    resource: str


class TakeApiAway(Action, verb="api_faults.take_away", text="take the API from the operator"):
    """No request of the operator's gets an answer."""


class RestoreApi(Action, verb="api_faults.restore", text="end the API faults"):
    """Also those that have not struck yet."""


class AddForeign(Action, verb="foreign_objects.add", text="create others' objects: {sort}"):
    sort: str


class Apply(Action, verb="objects.apply"):
    manifest: Obj

    def __str__(self) -> str:
        return f"apply {dig(self.manifest, 'kind')} {dig(self.manifest, 'metadata', 'name')}"


class Patch(Action, verb="objects.patch", text="patch {kind} {name}"):
    kind: str
    name: str
    patch: Any
    namespace: str | None


class Delete(Action, verb="objects.delete", text="delete {kind} {name}"):
    kind: str
    name: str
    namespace: str | None


class UseClient(Action, verb="objects.client", text="use a client of the suite's own"):
    """What it does is not on record as actions."""


class Await(Action, verb="expect.given"):
    claims: Sequence[Obj]
    within: str


class Observe(Action, verb="observe", text="{what}"):
    """A step that a replay leaves out: it only looks, or is a part of the action beside it."""

    what: str


class Prose(Action, verb="prose", text="{text}"):
    """An action of which a release before 0.3.0 stored only the words."""

    text: str
