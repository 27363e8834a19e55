"""The `cluster` fixture under `--topology`: the user's nodes take the parts of the scenario's."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_conformance.cluster.topology import Nodes
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import merged, name_of
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.node import Node


def cluster_for(context: ScenarioContext, own: Nodes | None, needs_mig: bool = False) -> Cluster:
    """`own` is the scenario's topology."""
    given = context.backend.given_nodes
    if given is None or own is None:
        return Cluster(context, own.machines(context.vendor) if own else [])
    return GivenNodes(context, own, given.machines(context.vendor), needs_mig)


class GivenNodes(Cluster):
    def __init__(
        self, context: ScenarioContext, own: Nodes, given: list[MachineState], needs_mig: bool
    ) -> None:
        if own.replaceable == "never":
            raise Unavailable("needs the very nodes of its own topology: leave out --topology")
        parts, spare = own.machines(context.vendor), list(given)
        self._playing: dict[str, MachineState] = {}
        served = _served(context, given)
        is_by_system = len({each.os for each in parts if each.gpu}) > 1
        for part in [] if own.replaceable == "any" else parts:
            fitting = [m for m in spare if _fits(m, part, served, needs_mig, is_by_system)]
            if fitting:
                # A kind of node that has no part yet comes first.
                taken = {(each.os, each.kernel) for each in self._playing.values()}
                chosen = min(fitting, key=lambda m: (bool(m.taints), (m.os, m.kernel) in taken))
                spare.remove(chosen)
                self._playing[part.name] = _in_the_part(context, chosen, part)
            elif part.gpu:
                raise Unavailable(_lack(parts, needs_mig, is_by_system))
        if own.replaceable == "any":
            if not served:
                raise Unavailable(_lack(parts[:1], False, False))
            with_gpu = [each for each in parts if each.gpu]
            self._playing = {
                m.name: _in_the_part(context, m, with_gpu[n % len(with_gpu)]) if m.gpu else m
                for n, m in enumerate(given)
            }
        elif not any(each.taints or each.preinstalled for each in parts):
            # Otherwise they would hide what the scenario is about.
            context.further_nodes = lambda: self._join(spare)
        playing = list(self._playing.values())
        in_parts = {m.name for m in playing if m.name in served}
        context.tolerations = _tolerations([m for m in given if m.name in in_parts], context)
        super().__init__(context, playing)

    def node(self, name: str) -> Node:
        """By its own name, or by that of the part."""
        if name not in self._names and name in self._playing:
            name = self._playing[name].name
        if not self._context.world.machine(name):
            raise Unavailable(f"needs the node {name}, which --topology lacks")
        return super().node(name)


def _fits(
    machine: MachineState, part: MachineState, served: set[str], needs_mig: bool, by_system: bool
) -> bool:
    if not (part.gpu and machine.gpu):
        return not (part.gpu or machine.gpu)
    has_mig = machine.gpu.profiles or not (needs_mig and part.gpu.profiles)
    has_system = machine.os == part.os or not by_system
    return bool(has_mig and has_system and machine.name in served)


def _in_the_part(
    context: ScenarioContext, machine: MachineState, part: MachineState
) -> MachineState:
    """Scenarios begin with whole GPUs."""
    asked = context.vendor.labels.partitioning_key
    labels = {key: value for key, value in machine.labels.items() if key != asked}
    keys = {each["key"] for each in part.taints}
    return replace(
        machine,
        labels=labels | part.labels,
        taints=[*(each for each in machine.taints if each["key"] not in keys), *part.taints],
        preinstalled=machine.preinstalled or part.preinstalled,
    )


def _served(context: ScenarioContext, machines: Sequence[MachineState]) -> set[str]:
    """The GPU nodes that get every operand which any node gets, under the user's values."""
    target = context.target
    configs = [
        each for each in (*target.rendered, *target.applied) if target.vendor.is_config(each)
    ]
    configs = configs or list(filter(None, [target.config_to_make({})]))
    objects = [merged(each, {"metadata": {"uid": name_of(each)}}) for each in configs]
    for each in target.provided_for(machines):
        metadata = {"name": each.name, "uid": each.name, "labels": each.joining_labels()}
        objects.append({"kind": "Node", "metadata": metadata, "spec": {"taints": each.taints}})
    operands: dict[str, set[str]] = {}
    for wanted in Fleet(World.of(objects), target.vendor).wanted:
        for name in wanted.nodes:
            operands.setdefault(name, set()).add(wanted.component)
    return {name for name, own in operands.items() if own >= set().union(*operands.values())}


def _tolerations(
    machines: Sequence[MachineState], context: ScenarioContext
) -> list[dict[str, str]]:
    keys = {taint["key"] for each in machines for taint in each.taints}
    if "gpu-taint" in context.vendor.promises:
        keys.discard(context.vendor.gpu_resource)
    return [{"key": key, "operator": "Exists"} for key in sorted(keys)]


def _lack(parts: Sequence[MachineState], needs_mig: bool, by_system: bool) -> str:
    with_gpu = [each for each in parts if each.gpu]
    sort = " whose GPUs can be partitioned" * needs_mig
    systems = f", on {' and '.join(sorted({each.os for each in with_gpu}))}" * by_system
    nodes = f"{len(with_gpu)} GPU node{'s' * (len(with_gpu) > 1)}{sort}{systems}"
    return f"needs {nodes} that the values serve, which --topology lacks"
