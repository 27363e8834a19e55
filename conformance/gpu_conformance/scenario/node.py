"""What a scenario can do to one node."""

from collections.abc import Callable, Mapping
from typing import Any

from gpu_conformance.cluster.base import FAKE_GPUS
from gpu_conformance.dialects.base import DRIVER, WORKLOAD_LABELS, Partitioning, users_labels_note
from gpu_conformance.errors import HarnessError
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import (
    Obj,
    controller_of,
    dig,
    is_ready,
    labels_of,
    name_of,
    node_of,
)
from gpu_conformance.node.holds import Step
from gpu_conformance.node.machine import (
    NFD,
    Devices,
    MachineState,
    machine_patch,
    machine_reference,
)
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.scene import Scene


class Node:
    def __init__(self, scene: Scene, name: str) -> None:
        self.name = name
        self._scene = scene
        self._reference = {"metadata": {"name": name}}

    @property
    def machine(self) -> MachineState:
        machine = self._scene.recorder.world().machine(self.name)
        if machine is None:
            raise HarnessError(f"{self.name} has no fake machine")
        return machine

    def label(self, labels: Mapping[str, str | None]) -> None:
        """None removes a label."""
        shown = ", ".join(f"{k}={v}" if v is not None else f"{k}-" for k, v in labels.items())
        scene, note = self._scene, users_labels_note(self.name)
        scene.act(f"label {self.name} {shown}")
        if (given := scene.recorder.world().notes.get(note)) is not None:
            added = {key: value for key, value in labels.items() if value is not None}
            scene.recorder.add("note", name=note, value=given | added)
        patch = {"metadata": {"labels": dict(labels)}}
        scene.write(NODE, scene.api.patch(NODE, self._reference, patch))

    def opt_out(self) -> None:
        self.label(self._scene.dialect.opt_out_labels)

    def opt_in(self) -> None:
        self.label(dict.fromkeys(self._scene.dialect.opt_out_labels))

    def cordon(self) -> None:
        self._patch(f"cordon {self.name}", {"spec": {"unschedulable": True}})

    def taint(self, key: str, value: str = "", effect: str = "NoSchedule") -> None:
        scene = self._scene
        scene.act(f"taint {self.name} {key}={value}:{effect}")
        while not self._add_taint({"key": key, "value": value, "effect": effect}):
            scene.backend.check_alive()
        # Kubernetes recounts a DaemonSet only on its next sync, which a change to a pod brings.
        for pod in scene.recorder.world().all(POD):
            if node_of(pod) == self.name and controller_of(pod).get("kind") == DAEMON_SET.name:
                nudge = {"metadata": {"annotations": {"gpu-conformance/recount": key}}}
                scene.run(scene.api.patch(POD, pod, nudge))

    def change_os(self, version: str) -> None:
        key = NFD + "system-os_release.VERSION_ID"
        self._alter_machine(
            f"change the operating system of {self.name} to {version}", os_version=version
        )
        self._await("its new labels", lambda node: labels_of(node).get(key) == version)

    def set_devices(self, devices: Devices) -> None:
        """`hidden` GPUs are on the PCI bus, but the driver shows none; `off-bus` ones are not."""
        self._alter_machine(f"make the GPUs of {self.name} {devices}", devices=devices)
        labels = self.machine.feature_labels()
        self._await(
            "its new labels",
            lambda node: (
                {k for k in labels_of(node) if k.startswith(NFD + "pci-")} <= labels.keys()
            ),
        )

    def partition(self, partitioning: Partitioning) -> None:
        dialect, model = self._scene.dialect, self.machine.gpu
        if model is None:
            raise ValueError(f"{self.name} has no GPU")
        self.label({dialect.partitioning_label: dialect.partitioning_name(partitioning, model)})

    def hold(self, step: Step, component: str = DRIVER, fail: bool = False) -> Hold:
        """Stops or fails a step of an operand's pods; `repartition` and `boot` have no pod."""
        of_pod = step not in ("repartition", "boot")
        what = f"the {step} of {f'the {component} pod on ' if of_pod else ''}{self.name}"
        labels = self._scene.dialect.pod_labels(component) if of_pod else {}
        return Hold(self._scene, what, step, self.name, labels, fail)

    def reboot(self) -> None:
        def boot_id(node: Obj) -> object:
            return dig(node, "status", "nodeInfo", "bootID")

        self._scene.act(f"reboot {self.name}")
        before = boot_id(self._scene.recorder.world().nodes()[self.name])
        self._scene.backend.reboot(self.name)
        self._await("it to be back", lambda node: boot_id(node) != before and is_up(node))

    def leave(self) -> None:
        def has_left(world: World) -> bool:
            return self.name not in world.nodes() and self.name not in map(node_of, world.all(POD))

        self._scene.act(f"remove node {self.name}")
        self._scene.backend.remove_node(self.name)
        self._scene.await_cluster(f"{self.name} to leave", has_left)

    def run_workload(self) -> None:
        """A bare pod that asks for one GPU, and runs until it is evicted."""
        scene = self._scene
        container = {
            "name": "workload",
            "image": scene.backend.idle_image,
            "resources": {"limits": {scene.dialect.gpu_resource: "1"}},
            **self._idle_command(),
        }
        pod = {
            "metadata": {
                "generateName": "workload-",
                "namespace": "default",
                "labels": WORKLOAD_LABELS,
            },
            "spec": {
                "nodeSelector": {"kubernetes.io/hostname": self._hostname()},
                "terminationGracePeriodSeconds": 600,
                "containers": [container],
            },
        }
        scene.act(f"start a GPU workload on {self.name}")
        name = name_of(scene.write(POD, scene.api.create(POD, pod)))
        scene.require(
            lambda state: (
                None
                if (seen := state.world.get(POD, name, "default")) and is_ready(seen)
                else f"a pod that asks for a GPU does not start on {self.name}"
            )
        )

    def _idle_command(self) -> Obj:
        """The idle image of the harness's own clusters needs none."""
        return {}

    def _hostname(self) -> str:
        node = self._scene.recorder.world().nodes()[self.name]
        return labels_of(node).get("kubernetes.io/hostname", self.name)

    def _patch(self, text: str, patch: Obj) -> None:
        self._scene.act(text)
        self._scene.write(NODE, self._scene.api.patch(NODE, self._reference, patch))

    def _add_taint(self, taint: Obj) -> bool:
        """Taints are one list, so this gives way to anyone who wrote the node meanwhile."""
        scene = self._scene
        node = scene.run(scene.api.request("GET", NODE.path(name=self.name)))
        patch = {
            "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
            "spec": {"taints": [*dig(node, "spec", "taints", default=()), taint]},
        }
        try:
            scene.write(NODE, scene.api.patch(NODE, node, patch))
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def _alter_machine(self, text: str, **fields: Any) -> None:
        scene = self._scene
        if FAKE_GPUS not in scene.backend.capabilities:
            raise Unavailable(f"needs {FAKE_GPUS}, to {text}")
        scene.act(text)
        patch = scene.api.patch(CONFIG_MAP, machine_reference(self.name), machine_patch(**fields))
        scene.write(CONFIG_MAP, patch)

    def _await(self, what: str, is_done: Callable[[Obj], bool]) -> None:
        self._scene.await_cluster(f"{self.name}: {what}", lambda w: is_done(w.nodes()[self.name]))


def is_up(node: Obj) -> bool:
    """Ready, and rid of the taint that Kubernetes puts on a node until then."""
    taints = {taint["key"] for taint in dig(node, "spec", "taints", default=())}
    return is_ready(node) and "node.kubernetes.io/not-ready" not in taints
