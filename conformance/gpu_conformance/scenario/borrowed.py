"""The `cluster` fixture on someone else's cluster: selected nodes play the topology's parts."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from gpu_conformance.cluster.existing.backend import Existing
from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.dialects.base import Partitioning, users_labels_note
from gpu_conformance.dialects.live import live
from gpu_conformance.history.world import machine_note
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, is_cordoned, labels_of
from gpu_conformance.node.machine import NFD, MachineState
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.facts import note_facts
from gpu_conformance.scenario.node import Node, is_up
from gpu_conformance.scenario.scene import Scene


class BorrowedCluster(Cluster):
    def __init__(
        self, scene: Scene, backend: Existing, machines: Sequence[MachineState], needs_mig: bool
    ) -> None:
        super().__init__(scene, [])
        self._backend = backend
        self._parts = [machine for machine in machines if machine.gpu]
        self._needs_mig = needs_mig
        if any(machine.taints for machine in machines):
            raise Unavailable("needs node-lifecycle: its nodes must join with taints")
        # Only a running operator tells which nodes have MIG, so those are chosen on first use.
        if not needs_mig:
            for name, part in self._cast.items():
                # They are there for driver resources, which need an operator of our own.
                if part.labels and backend.survey.installs:
                    Node(scene, name).label(part.labels)

    def gpu_nodes(self, os: str | None = None) -> list[Node]:
        world = self._scene.recorder.world()
        for name in self._cast:
            machine = self._describe(name, world.nodes()[name])
            if machine.gpu and not world.machine(name):
                _note(self._scene, machine)
        names = (name for name, part in self._cast.items() if os in (None, part.os))
        return [BorrowedNode(self._scene, name) for name in names]

    def add_node(self, like: Node, **unlike: Any) -> Node:
        raise Unavailable("needs node-lifecycle: it would add a node")

    @cached_property
    def _cast(self) -> dict[str, MachineState]:
        nodes = self._scene.recorder.world().nodes()
        spare = [
            self._describe(name, node)
            for name in self._backend.usable
            if (node := nodes.get(name)) and is_up(node) and not is_cordoned(node)
        ]
        if self._needs_mig:
            spare = [each for each in spare if each.gpu and each.gpu.profiles]
        systems = sorted({part.os for part in self._parts})
        cast = {}
        for part in self._parts:
            fitting = [each for each in spare if len(systems) == 1 or each.os == part.os]
            if not fitting:
                sort = "nodes with a known MIG GPU" if self._needs_mig else "GPU nodes"
                spread = f", on {' and '.join(systems)}" * (len(systems) > 1)
                raise Unavailable(f"needs {len(self._parts)} selected, schedulable {sort}{spread}")
            spare.remove(fitting[0])
            cast[fitting[0].name] = part
        note_facts(self._scene, {"borrowed nodes": ", ".join(cast)})
        return cast

    def _describe(self, name: str, node: Obj) -> MachineState:
        labels = labels_of(node)
        model, count = live(self._scene.dialect).hardware(node, [*gpu_models().values()]) or (
            None,
            0,
        )
        keys = ("system-os_release.ID", "system-os_release.VERSION_ID", "kernel-version.full")
        os_id, os_version, kernel = (labels.get(NFD + key, "") for key in keys)
        return MachineState(name, os_id, os_version, kernel, gpu=model, gpu_count=count)


class BorrowedNode(Node):
    @property
    def machine(self) -> MachineState:
        if (machine := self._scene.recorder.world().machine(self.name)) is None:
            raise Unavailable(f"needs a GPU of a known model on {self.name}")
        return machine

    def label(self, labels: Mapping[str, str | None]) -> None:
        """Its labels so far may be its owner's. Later ones cannot excuse the operator."""
        world, note = self._scene.recorder.world(), users_labels_note(self.name)
        if note not in world.notes:
            self._scene.recorder.add("note", name=note, value=labels_of(world.nodes()[self.name]))
        super().label(labels)

    def partition(self, partitioning: Partitioning) -> None:
        """The GPUs cannot be seen from here, so the node is held against the request."""
        super().partition(partitioning)
        world = self._scene.recorder.world()
        with suppress(KeyError):
            right = self._scene.dialect.advertised(world, self.machine, world.nodes()[self.name])
            layouts = [None if each is None else list(each) for each in right.layouts]
            _note(self._scene, replace(self.machine, layouts=layouts))

    def _idle_command(self) -> Obj:
        program = "import signal; signal.signal(signal.SIGTERM, lambda *_: None); signal.pause()"
        return {"command": ["python3", "-c", program]}


def _note(scene: Scene, machine: MachineState) -> None:
    scene.recorder.add("note", name=machine_note(machine.name), value=machine.to_config_map())
