"""A twin of a snapshot's cluster on simulated nodes."""

from collections.abc import Iterator
from dataclasses import replace

from gpu_conformance.checks.claims.rehearsal import allowed_at_once
from gpu_conformance.cluster.node_lists import machine_like
from gpu_conformance.cluster.topology import gpu_models
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.fleet import Fleet
from gpu_conformance.fleet.model import DRIVER, GpuNode
from gpu_conformance.history import notes
from gpu_conformance.history.dumps.snapshots import Snapshot
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import CONFIG_MAP, SECRET
from gpu_conformance.kube.objects import is_cordoned, is_deleting, is_ready, name_of
from gpu_conformance.node.machine import MachineState
from gpu_conformance.scenario.cluster import Cluster
from gpu_conformance.scenario.faults import Faults
from gpu_conformance.scenario.operator import Operator
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.twin import sampling, workloads
from gpu_conformance.target.present import hidden_paths

_MOST_NAMES = 8


class Twin:
    def __init__(self, release: Release, snapshot: Snapshot, all_nodes: bool) -> None:
        self._release, self._context = release, release.context
        self._contents = snapshot.contents
        self._real = real = Fleet(World.of(snapshot.objects), self._context.vendor)
        self._nodes = real.gpu_nodes if all_nodes else sampling.sample(real, snapshot.contents)
        # What it could not reproduce.
        self._gaps: list[str] = []

    def build(self) -> Cluster:
        context, contents, names = self._context, self._contents, {n.name for n in self._nodes}
        if not names:
            raise Blocked("the snapshot has no GPU node that is ready and schedulable")
        cluster = Cluster(context, list(map(self._machine, self._nodes)))
        self._supply()
        configs = (c.obj for c in self._real.configs if c.in_force and not is_deleting(c.obj))
        self._release.install_present(list(configs))
        Operator(self._release).await_ready()
        Faults(context).settle()
        here = [each for each in contents.workloads if each.node in names]
        room = sampling.spare_devices(self._real, contents, but=names)
        budgets = workloads.copy(context, here, contents.budgets, room)
        for node in self._nodes:
            self._disturb(cluster, node)
        Faults(context).settle()
        size = f"{len(names)} of {len(self._real.gpu_nodes)} GPU nodes"
        size += f", with {len(here)} of {len(contents.workloads)} GPU workloads"
        note = {"size": size, "budgets": budgets, "gaps": [*self._gaps, *self._unknown()]}
        context.recorder.note(notes.TWIN, note)
        return cluster

    def _machine(self, node: GpuNode) -> MachineState:
        vendor = self._context.vendor
        machine = machine_like(node.obj, vendor, gpu_models())
        labels = dict(machine.labels)
        try:
            vendor.labels.as_asked(self._real.strategy_on(node.obj), node.obj, machine)
        except (KeyError, ValueError):
            asked = labels.pop(vendor.labels.partitioning_key, None)
            self._gaps.append(f"the partitioning {asked} of {node.name}: its GPUs are whole")
        if node.upgrade or node.has_failed:
            self._gaps.append(f"that {node.name} is in the upgrade step {node.upgrade}")
        if self._is_misscheduled(node):
            return replace(machine, labels=labels, taints=[])
        # A system that brings its own driver is known only by having none of the operator's.
        has_own = not node.drivers and not self._real.wanted_on(node.name)
        if has_own and any(self._real.operands_on(node.name)):
            labels |= vendor.labels.opt_out(DRIVER) if "opt-outs" in vendor.promises else {}
        return replace(machine, labels=labels, preinstalled=has_own)

    def _is_misscheduled(self, node: GpuNode) -> bool:
        """It was tainted after its driver came."""
        return bool(node.drivers) and not self._real.wanted_on(node.name)

    def _disturb(self, cluster: Cluster, node: GpuNode) -> None:
        twin = cluster.node(node.name)
        if self._is_misscheduled(node):
            for taint in machine_like(node.obj, self._context.vendor, gpu_models()).taints:
                twin.taint(**taint)
        if is_cordoned(node.obj):
            twin.cordon()
        if not is_ready(node.obj):
            twin.power("off")

    def _supply(self) -> None:
        context = self._context
        applied = {(each["kind"], name_of(each)) for each in context.target.applied}
        for each in (n for n in self._contents.named if (n.sort, n.name) not in applied):
            metadata = {"name": each.name, "namespace": context.target.file.namespace}
            made = {"metadata": metadata, "data": dict.fromkeys(each.keys, "")}
            context.run(context.api.create(SECRET if each.sort == "Secret" else CONFIG_MAP, made))
            self._gaps.append(f"what the {each.sort} {each.name} holds: give it with --apply")

    def _unknown(self) -> Iterator[str]:
        contents, state, real = self._contents, self._context.state(), self._real
        yield from (f"{each}, which the snapshot could not read" for each in contents.unread)
        if contents.release is None or contents.release.values is None:
            yield "the release's values, of which helm has no record: give them with --values"
        specs = [each.obj.get("spec") for each in state.configs]
        if hidden := sorted({*hidden_paths(self._context.target.values), *hidden_paths(specs)}):
            more = f" and {len(hidden) - _MOST_NAMES} more" * (len(hidden) > _MOST_NAMES)
            paths = ", ".join(hidden[:_MOST_NAMES]) + more
            yield f"{paths}, which the snapshot holds only as digests: give them with --values"
        left_out = [each for each in real.gpu_nodes if each not in self._nodes]
        if down := [each for each in left_out if each.fenced_by or not is_ready(each.obj)]:
            yield f"{len(down)} GPU nodes that are cordoned or not ready: give --all-nodes"
        if (there := allowed_at_once(real)) != (here := allowed_at_once(state)):
            yield f"the limit of {there} nodes at once, which is {here} on so few: give --all-nodes"
