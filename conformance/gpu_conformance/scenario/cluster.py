"""The `cluster` fixture: the scenario's nodes, and things of its own that it puts beside them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.model import DRIVER
from gpu_conformance.history import actions, notes
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DAEMON_SET
from gpu_conformance.kube.objects import name_of
from gpu_conformance.node.holds import Step
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.facts import note_gpus
from gpu_conformance.scenario.foreign_objects import podless_daemon_set
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.node import HOSTNAME, Node, is_up
from gpu_conformance.scenario.rollout import Rollout


class Cluster:
    def __init__(self, context: ScenarioContext, machines: Sequence[MachineState]) -> None:
        self._context = context
        self._names = self._join(machines)
        self.gpu_taint = {
            "key": context.vendor.gpu_resource,
            "value": "present",
            "effect": "NoSchedule",
        }

    def node(self, name: str) -> Node:
        return Node(self._context, name)

    def fenced_node(self) -> Node:
        """The one that an upgrade has cordoned."""
        for node in self._context.state().gpu_nodes:
            if node.fenced_by:
                return self.node(node.name)
        raise Blocked("the upgrade has cordoned no node")

    def gpu_nodes(self, os: str | None = None) -> list[Node]:
        """In the order of the topology. `os` is an id and a version, such as `ubuntu24.04`."""
        world = self._context.world
        return [
            self.node(name)
            for name in self._names
            if (machine := world.machine(name)) and machine.gpu and os in (None, machine.os)
        ]

    def add_node(self, like: Node | str, **unlike: Any) -> Node:
        """`unlike` gives the fields of `MachineState` in which it differs."""
        like = self.node(like) if isinstance(like, str) else like
        self._context.act(actions.AddNode(like.name, unlike))
        fresh: Any = {"layouts": [], "boot": 0, "powered": True, "devices": "visible", "faults": []}
        fresh["labels"] = {k: v for k, v in like.machine.labels.items() if k != HOSTNAME}
        machine = replace(like.machine, name=f"joined-{len(self._names)}", **fresh)
        self._names += self._join([replace(machine, **unlike)])
        return self.node(self._names[-1])

    def hold_rollout(
        self, steps: Sequence[Step] = ("stop", "start"), workloads: bool = False
    ) -> Rollout:
        return Rollout(self._context, self.gpu_nodes(), steps, workloads)

    def hold_new_drivers(self, crash: bool = False) -> Hold:
        """From now on, a driver container that starts on any node hangs, or crashes, unready."""
        self._context.check_operands([DRIVER])
        labels = self._context.vendor.operands[DRIVER]
        return Hold(self._context, "the readiness of new drivers", "ready", None, labels, crash)

    def hold_old_drivers(self) -> Hold:
        """From now on, a driver pod that is deleted on any node does not end."""
        self._context.check_operands([DRIVER])
        labels = self._context.vendor.operands[DRIVER]
        return Hold(self._context, "the end of old drivers", "stop", None, labels)

    def add_strangers_daemon_set(self) -> str:
        """One in the operator's namespace that is labelled as drivers are. Returns its name."""
        context = self._context
        place = {"name": "strangers-driver", "namespace": context.target.file.namespace}
        made = podless_daemon_set(context, place | {"labels": context.vendor.operands[DRIVER]})
        context.act(actions.AddLookAlike())
        return name_of(context.create(DAEMON_SET, made))

    def _join(self, machines: Sequence[MachineState]) -> list[str]:
        machines = self._context.target.provided_for(machines)
        names = [self._context.backend.add_node(machine) for machine in machines]
        for name, machine in zip(names, machines, strict=True):
            self._context.recorder.note(notes.users_labels(name), machine.labels)

        def have_joined(world: World) -> bool:
            nodes = world.nodes()
            return all(n in nodes and is_up(nodes[n]) and world.machine(n) for n in names)

        self._context.await_cluster("the nodes to join", have_joined)
        note_gpus(self._context)
        return names
