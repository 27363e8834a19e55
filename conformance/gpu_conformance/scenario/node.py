"""What a scenario can do to one node."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from gpu_conformance.checks.claim import State
from gpu_conformance.checks.claims.devices import offered_devices
from gpu_conformance.checks.rules.disturbances import Disturbances
from gpu_conformance.cluster.base import FAKE_GPUS
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.gpu_labels import Partitioning
from gpu_conformance.fleet.model import DAEMON_LABELS, DRIVER, WORKLOAD_LABELS
from gpu_conformance.history import actions, notes
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    boot_id_of,
    controller_of,
    dig,
    is_cordoned,
    is_ready,
    labels_of,
    name_of,
    node_of,
    taints_of,
    uid_of,
)
from gpu_conformance.node import machine as machines
from gpu_conformance.node.holds import Step
from gpu_conformance.node.machine import NFD, Devices, FaultKind, MachineState
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.holds import Hold

HOSTNAME = "kubernetes.io/hostname"


class Node:
    def __init__(self, context: ScenarioContext, name: str) -> None:
        self.name = name
        self._context = context

    @property
    def machine(self) -> MachineState:
        if (machine := self._context.world.machine(self.name)) is None:
            raise Unavailable(f"needs a GPU of a known model on {self.name}")
        return machine

    def label(self, labels: Mapping[str, str | None]) -> None:
        """None removes a label."""
        context, note = self._context, notes.users_labels(self.name)
        context.act(actions.Label(self.name, dict(labels)))
        # A node that the cluster had before has only its owner's labels so far.
        given = {**context.world.notes.get(note, labels_of(self._object)), **labels}
        context.recorder.note(note, {k: v for k, v in given.items() if v is not None})
        context.patch(NODE, self._object, {"metadata": {"labels": dict(labels)}})

    def opt_out(self, operand: str | None = None) -> None:
        self.label(self._context.vendor.labels.opt_out(operand))

    def opt_in(self) -> None:
        self.label(dict.fromkeys(self._context.vendor.labels.opt_out(None)))

    def lose_gpu_label(self) -> Callable[[], None]:
        """As when Node Feature Discovery restarts. What it returns brings the label back."""
        keys = self._context.vendor.labels.discovery_keys
        labels = {key: value for key, value in labels_of(self._object).items() if key in keys}
        self.label(dict.fromkeys(labels))
        return lambda: self.label(labels)

    def cordon(self) -> None:
        """A node that is cordoned already shows no trace of it, so nothing is done to one."""
        if not is_cordoned(self._object):
            self._context.act(actions.Cordon(self.name))
            self._context.patch(NODE, self._object, {"spec": {"unschedulable": True}})

    def uncordon(self) -> None:
        """Takes back the scenario's own cordon."""
        if self.name in Disturbances.of(self._context.state()).cordoned:
            self._context.act(actions.Uncordon(self.name))
            self._context.patch(NODE, self._object, {"spec": {"unschedulable": None}})

    def taint(self, key: str, value: str = "", effect: str = "NoSchedule") -> None:
        context = self._context
        context.act(actions.Taint(self.name, key, value, effect))
        taint = {"key": key, "value": value, "effect": effect}
        while not self._set_taints(lambda taints: [*(t for t in taints if t != taint), taint]):
            context.backend.check_alive()
        # Kubernetes recounts a DaemonSet only on its next sync, which a change to a pod brings.
        for pod in context.world.pods_on(self.name):
            if controller_of(pod).get("kind") == DAEMON_SET.name and effect != "NoExecute":
                nudge = {"metadata": {"annotations": {"gpu-conformance/recount": key}}}
                context.run(context.api.patch(POD, pod, nudge))

    def remove_taints(self) -> None:
        """Those of the topology and of the scenario."""
        context = self._context
        done = map(actions.action_in, context.world.actions)
        own = {each.key for each in done if isinstance(each, actions.Taint)}
        own |= {each["key"] for each in self.machine.taints}
        context.act(actions.RemoveTaints(self.name))
        while not self._set_taints(lambda taints: [t for t in taints if t["key"] not in own]):
            context.backend.check_alive()

    def change_os(self, version: str) -> None:
        key = NFD + "system-os_release.VERSION_ID"
        self._alter_machine(actions.ChangeOs(self.name, version), os_version=version)
        self._await("its new labels", lambda node: labels_of(node).get(key) == version)

    def set_devices(self, devices: Devices) -> None:
        """`hidden` GPUs are on the PCI bus, but the driver shows none; `off-bus` ones are not."""
        self._alter_machine(actions.SetDevices(self.name, devices), devices=devices)
        right, pci = self.machine.feature_labels().keys(), NFD + "pci-"
        self._await("its labels", lambda n: {k for k in labels_of(n) if k.startswith(pci)} <= right)

    def fail_gpu(self, fault: FaultKind, gpu: int = 0) -> None:
        """It lasts until `repair_gpus`. `docs/how-to/agents.md` says what each fault does."""
        if fault not in get_args(FaultKind) or gpu not in range(self.machine.gpu_count):
            kinds = ", ".join(get_args(FaultKind))
            raise ValueError(f"{self.name} has no GPU {gpu}, or '{fault}' is not one of {kinds}")
        added = {"kind": fault, "gpu": gpu, "number": len(self._context.world.actions)}
        faults = [*self.machine.faults, added]
        self._alter_machine(actions.FailGpu(self.name, fault, gpu), faults=faults)

    def repair_gpus(self) -> None:
        """A real GPU is reset or replaced, so the node reboots."""
        self._alter_machine(actions.RepairGpus(self.name), faults=[])
        if self.machine.powered:
            self.reboot()

    def devices(self) -> int:
        """How many GPUs, instances or replicas it offers now."""
        return offered_devices(self._context.vendor, self._object)

    def choose_sharing(self, entry: str | None) -> None:
        """Names one of the entries of `operator.share_gpus`. None is the default."""
        self.label({self._context.vendor.sharing.sharing_key: entry})

    def resume(self, operand: str) -> None:
        """As an admin does by hand, if another operand has sent this one off the node."""
        if not self._context.state().operands_on(self.name, operand):
            self.label(dict.fromkeys(self._context.vendor.labels.opt_out(operand), "true"))

    def power(self, state: str) -> None:
        """`on` or `off`. It returns when Kubernetes has set or lifted its taints."""
        owners = list(map(controller_of, self._context.world.pods_on(self.name)))
        self._alter_machine(actions.Power(self.name, state), powered=state == "on")
        is_done = is_up if state == "on" else lambda n: not is_ready(n) and bool(taints_of(n))
        self._await(f"it to be {state}", is_done)
        # Kubernetes takes a deleted DaemonSet's pod for its namesake's, and so makes no new one.
        for each in self._context.state().managed if state == "on" else ():
            if any(o.get("name") == name_of(each) and o["uid"] != uid_of(each) for o in owners):
                nudge = {"metadata": {"annotations": {"gpu-conformance/recount": self.name}}}
                self._context.patch(DAEMON_SET, each, nudge)

    def partition(self, partitioning: Partitioning) -> None:
        labels, model = self._context.vendor.labels, self.machine.gpu
        if model is None:
            raise ValueError(f"{self.name} has no GPU")
        asked = {labels.partitioning_key: labels.partitioning_name(partitioning, model)}
        if labels.partitioning_taint is None:
            return self.label(asked)
        self.taint(**labels.partitioning_taint)
        # The earlier outcome goes, or it would be taken for this one's.
        self.label({**asked, labels.partitioned_key: None})
        return self._context.follow_ups.append(self._lift_taint_once_partitioned)

    def hold(self, step: Step, component: str = DRIVER, fail: bool = False) -> Hold:
        """Stops or fails a step of an operand's pods; `repartition` and `boot` have no pod."""
        of_pod = step not in ("repartition", "boot")
        self._context.check_operands([component] * of_pod)
        what = f"the {step} of {f'the {component} pod on ' if of_pod else ''}{self.name}"
        labels = self._context.vendor.operands[component] if of_pod else {}
        return Hold(self._context, what, step, self.name, labels, fail)

    def delete_pod(self, operand: str) -> None:
        self._context.check_operands([operand])
        self._context.act(actions.DeletePod(self.name, operand))
        for pod in self._context.state().operands_on(self.name, operand):
            self._context.delete(POD, pod)

    def reboot(self) -> None:
        self._context.act(actions.Reboot(self.name))
        before = boot_id_of(self._object)
        self._context.backend.reboot(self.name)
        self._await("it to be back", lambda node: boot_id_of(node) != before and is_up(node))

    def leave(self) -> None:
        def has_left(world: World) -> bool:
            return not world.get(NODE, self.name) and not world.pods_on(self.name)

        self._context.act(actions.Leave(self.name))
        self._context.backend.remove_node(self.name)
        self._context.await_cluster(f"{self.name} to leave", has_left)

    def run_workload(
        self, has_local_storage: bool = False, has_sidecar_first: bool = False
    ) -> None:
        """A bare pod that asks for one GPU or partition, and runs until it is evicted."""
        context = self._context
        context.act(actions.RunWorkload(self.name, has_local_storage, has_sidecar_first))
        limits = self._one_gpu()
        metadata = {"generateName": "workload-", "namespace": "default", "labels": WORKLOAD_LABELS}
        sidecars = [context.backend.idle_container("sidecar")] * has_sidecar_first
        spec = {
            "nodeSelector": self._selector(),
            "tolerations": self._tolerations(),
            "terminationGracePeriodSeconds": 600,
            "containers": [*sidecars, context.backend.idle_container("workload") | limits],
            "volumes": [{"name": "scratch", "emptyDir": {}}] * has_local_storage,
        }
        pod = context.create(POD, {"metadata": metadata, "spec": spec})
        never = f"a pod that asks for a GPU does not start on {self.name}"
        context.require(lambda state: None if is_ready(state.world.latest(pod) or pod) else never)

    def end_workloads(self) -> None:
        self._context.act(actions.EndWorkloads(self.name))
        for pod in self._context.state().workloads:
            if node_of(pod) == self.name:
                self._context.delete(POD, pod)

    def run_daemon(self, asks_for_gpu: bool) -> None:
        """A DaemonSet whose pod uses the GPU here, and says so as far as the operator lets it."""
        context, client = self._context, self._context.vendor.labels.client_key
        named = {key: value for key, value in labels_of(self._object).items() if key == client}
        if not (named or asks_for_gpu):
            raise Unavailable("needs a node label for the GPUs' other clients, and there is none")
        container = context.backend.idle_container("daemon")
        pod = {
            "nodeSelector": self._selector() | named,
            "tolerations": self._tolerations(),
            "containers": [container | self._one_gpu() if asks_for_gpu else container],
        }
        labels = DAEMON_LABELS | {"node": self.name}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        metadata = {"generateName": "daemon-", "namespace": "default", "labels": labels}
        context.act(actions.RunDaemon(self.name, asks_for_gpu))
        made = context.create(DAEMON_SET, {"metadata": metadata, "spec": spec})
        never = f"a DaemonSet's pod that uses the GPU does not start on {self.name}"
        context.require(
            lambda s: None if any(map(is_ready, s.pods_of([made])[self.name])) else never
        )
        context.end_step()

    def _selector(self) -> dict[str, str]:
        return {HOSTNAME: labels_of(self._object).get(HOSTNAME, self.name)}

    def _tolerations(self) -> list[Obj]:
        """For the taints that the node joined with."""
        taints = machine.taints if (machine := self._context.world.machine(self.name)) else ()
        return [{"key": each["key"], "operator": "Exists"} for each in taints]

    def _one_gpu(self) -> Obj:
        vendor = self._context.vendor
        offered = sorted(dig(self._object, "status", "allocatable", default={}).items())
        names = (name for name, n in offered if vendor.labels.is_gpu_resource(name) and n != "0")
        return {"resources": {"limits": {next(names, vendor.gpu_resource): "1"}}}

    @property
    def _object(self) -> Obj:
        if (node := self._context.world.get(NODE, self.name)) is None:
            raise Blocked(f"there is no node {self.name}")
        return node

    def _lift_taint_once_partitioned(self, state: State) -> bool:
        labels, node = state.vendor.labels, state.node(self.name)
        if node is None or labels.partitioned_key not in labels_of(node.obj):
            return node is None
        self._context.recorder.add("aid", text=f"lift the partitioning taint of {self.name}")
        key = dig(labels.partitioning_taint, "key")
        return self._set_taints(lambda taints: [each for each in taints if each["key"] != key])

    def _set_taints(self, change: Callable[[list[Obj]], list[Obj]]) -> bool:
        """Taints are one list, so this gives way to anyone who wrote the node meanwhile."""
        node = self._context.run(self._context.api.request("GET", NODE.path(name=self.name)))
        seen = {"metadata": {"resourceVersion": node["metadata"]["resourceVersion"]}}
        try:
            patch = seen | {"spec": {"taints": change(taints_of(node))}}
            self._context.patch(NODE, node, patch)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def _alter_machine(self, action: actions.Action, **fields: Any) -> None:
        if FAKE_GPUS not in self._context.backend.capabilities:
            raise Unavailable(f"needs {FAKE_GPUS}, to {action}")
        self._context.act(action)
        record = machines.machine_reference(self.name)
        self._context.patch(CONFIG_MAP, record, machines.machine_patch(**fields))

    def _await(self, what: str, is_done: Callable[[Obj], bool]) -> None:
        self._context.await_cluster(f"{self.name}: {what}", lambda w: is_done(w.nodes()[self.name]))


def is_up(node: Obj) -> bool:
    """Ready, and rid of the taint that Kubernetes puts on a node until then."""
    keys = {taint["key"] for taint in taints_of(node)}
    return is_ready(node) and "node.kubernetes.io/not-ready" not in keys
