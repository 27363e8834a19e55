"""The `cluster` fixture on an existing cluster: its selected nodes stand in for the topology's."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from gpu_conformance.cluster.base import REBOOT
from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.fleet.gpu_labels import Partitioning
from gpu_conformance.history import notes
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import Obj, is_cordoned, labels_of
from gpu_conformance.node.machine import NFD, MachineState
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.facts import note_facts
from gpu_conformance.scenario.node import Node, is_up


class ExistingNodes(Cluster):
    def __init__(
        self, context: ScenarioContext, machines: Sequence[MachineState], needs_mig: bool
    ) -> None:
        super().__init__(context, [])
        self._asked_for = [machine for machine in machines if machine.gpu]
        self._needs_mig = needs_mig
        if any(machine.taints for machine in machines):
            raise Unavailable("needs node-lifecycle: its nodes must join with taints")
        # Only a running operator tells which nodes have MIG, so those are chosen on first use.
        if not needs_mig:
            for name, part in self._assigned.items():
                # A topology's labels serve driver resources, which only our own install has.
                if part.labels and not context.backend.has_operator:
                    Node(context, name).label(part.labels)

    def gpu_nodes(self, os: str | None = None) -> list[Node]:
        world = self._context.world
        for name in self._assigned:
            machine = self._describe(name, world.nodes()[name])
            if machine.gpu and not world.machine(name):
                _note(self._context, machine)
        return [self.node(name) for name, part in self._assigned.items() if os in (None, part.os)]

    def node(self, name: str) -> Node:
        return ExistingNode(self._context, name)

    def add_node(self, like: Node | str, **unlike: Any) -> Node:
        raise Unavailable("needs node-lifecycle: it would add a node")

    @cached_property
    def _assigned(self) -> dict[str, MachineState]:
        nodes = self._context.world.nodes()
        spare = [
            self._describe(name, node)
            for name in self._context.backend.own_nodes or ()
            if (node := nodes.get(name)) and is_up(node) and not is_cordoned(node)
        ]
        if self._needs_mig:
            spare = [each for each in spare if each.gpu and each.gpu.profiles]
        systems = sorted({part.os for part in self._asked_for})
        assigned = {}
        for part in self._asked_for:
            fitting = [each for each in spare if len(systems) == 1 or each.os == part.os]
            if not fitting:
                sort = "nodes with a known MIG GPU" if self._needs_mig else "GPU nodes"
                spread = f", on {' and '.join(systems)}" * (len(systems) > 1)
                raise Unavailable(
                    f"needs {len(self._asked_for)} selected, schedulable {sort}{spread}"
                )
            spare.remove(fitting[0])
            assigned[fitting[0].name] = part
        note_facts(self._context, {"nodes used": ", ".join(assigned)})
        return assigned

    def _describe(self, name: str, node: Obj) -> MachineState:
        labels = labels_of(node)
        found = self._context.vendor.labels.hardware(node, [*gpu_models().values()])
        model, count = found or (None, 0)
        keys = ("system-os_release.ID", "system-os_release.VERSION_ID", "kernel-version.full")
        os_id, os_version, kernel = (labels.get(NFD + key, "") for key in keys)
        return MachineState(name, os_id, os_version, kernel, gpu=model, gpu_count=count)


class ExistingNode(Node):
    def partition(self, partitioning: Partitioning) -> None:
        """The real GPUs cannot be read from here, so they are taken to be as requested."""
        if (labels := self._context.vendor.labels).partitioning_taint:
            raise Unavailable("would repartition in a way that putting a label back does not undo")
        self._evict(only_with_gpus=True)
        super().partition(partitioning)
        state = self._context.state()
        with suppress(KeyError):
            obj = state.nodes[self.name].obj
            right = labels.as_asked(state.strategy_on(obj), obj, self.machine)
            layouts = [None if each is None else list(each) for each in right.layouts]
            _note(self._context, replace(self.machine, layouts=layouts))

    def reboot(self) -> None:
        if REBOOT in self._context.backend.capabilities:
            self._evict(only_with_gpus=False)
        super().reboot()

    def _evict(self, only_with_gpus: bool) -> None:
        """The cordon keeps the pods from coming back, and is lifted with the scenario's end."""
        self._context.settle()
        self._context.backend.evict(self.name, only_with_gpus, first=self.cordon)


def _note(context: ScenarioContext, machine: MachineState) -> None:
    context.recorder.note(notes.machine(machine.name), machine.to_config_map())
