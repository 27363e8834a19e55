"""The `cluster` fixture: the scenario's nodes, and things of its own that it puts beside them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpu_conformance.dialects.base import DRIVER, MADE_BY_SCENARIO, users_labels_note
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import name_of
from gpu_conformance.node.holds import Step
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario.facts import note_gpus
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import Node, is_up
from gpu_conformance.scenario.rollout import Rollout
from gpu_conformance.scenario.scene import Scene


class Cluster:
    def __init__(self, scene: Scene, machines: Sequence[MachineState]) -> None:
        self._scene = scene
        self._names = self._join(machines)
        self.gpu_taint = scene.dialect.gpu_taint

    def gpu_nodes(self, os: str | None = None) -> list[Node]:
        """In the order of the topology. `os` is an id and a version, such as `ubuntu24.04`."""
        world = self._scene.recorder.world()
        return [
            Node(self._scene, name)
            for name in self._names
            if (machine := world.machine(name)) and machine.gpu and os in (None, machine.os)
        ]

    def add_node(self, like: Node, **unlike: Any) -> Node:
        """`unlike` gives the fields of `MachineState` in which it differs."""
        self._scene.act(
            f"add a node like {like.name}" + "".join(f", {k}={v}" for k, v in unlike.items())
        )
        machine = replace(like.machine, name=f"joined-{len(self._names)}", layouts=[], boot=0)
        self._names += self._join([replace(machine, **unlike)])
        return Node(self._scene, self._names[-1])

    def hold_rollout(
        self, steps: Sequence[Step] = ("stop", "start"), workloads: bool = False
    ) -> Rollout:
        return Rollout(self._scene, self.gpu_nodes(), steps, workloads)

    def hold_new_drivers(self, crash: bool = False) -> Hold:
        """From now on, a driver container that starts on any node hangs, or crashes, unready."""
        labels = self._scene.dialect.pod_labels(DRIVER)
        return Hold(self._scene, "the readiness of new drivers", "ready", None, labels, crash)

    def hold_old_drivers(self) -> Hold:
        """From now on, a driver pod that is deleted on any node does not end."""
        labels = self._scene.dialect.pod_labels(DRIVER)
        return Hold(self._scene, "the end of old drivers", "stop", None, labels)

    def add_strangers_daemon_set(self) -> str:
        """One in the operator's namespace that is labelled as drivers are. Returns its name."""
        scene = self._scene
        own = {MADE_BY_SCENARIO: "stranger"}
        pod_spec = {
            # With no pods, it cannot get in the way of a real driver's anti-affinity.
            "nodeSelector": own,
            "containers": [{"name": "stranger", "image": scene.backend.idle_image}],
        }
        daemon_set = {
            "metadata": {
                "name": "strangers-driver",
                "namespace": scene.target.file.namespace,
                "labels": own | scene.dialect.pod_labels(DRIVER),
            },
            "spec": {
                "selector": {"matchLabels": own},
                "template": {"metadata": {"labels": own}, "spec": pod_spec},
            },
        }
        scene.act("create a stranger's DaemonSet")
        return name_of(scene.write(DAEMON_SET, scene.api.create(DAEMON_SET, daemon_set)))

    def _join(self, machines: Sequence[MachineState]) -> list[str]:
        names = [self._scene.backend.add_node(machine) for machine in machines]
        for name, machine in zip(names, machines, strict=True):
            self._scene.recorder.add("note", name=users_labels_note(name), value=machine.labels)

        def have_joined(world: World) -> bool:
            nodes = world.nodes()
            return all(n in nodes and is_up(nodes[n]) and world.machine(n) for n in names)

        self._scene.await_cluster("the nodes to join", have_joined)
        note_gpus(self._scene)
        return names
