"""`Fleet`: one recorded state of a cluster, read through its vendor.

It is worked out lazily and node by node, so that one event costs the same in a cluster of any
size. It is never stored.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cached_property
from typing import TypeVar

from gpu_conformance.fleet.model import (
    DRIVER,
    MADE_BY_SCENARIO,
    WORKLOAD_LABELS,
    Config,
    GpuNode,
    Wanted,
)
from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.world import World
from gpu_conformance.kube import objects
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import Obj, controller_of, is_finished, name_of, uid_of
from gpu_conformance.kube.placement import exclusion

T = TypeVar("T")


class Fleet:
    def __init__(self, world: World, vendor: Vendor) -> None:
        self.world, self.vendor = world, vendor

    @cached_property
    def configs(self) -> list[Config]:
        return self.vendor.configs(self.world)

    def in_force(self, driver: str | None = None) -> list[Config]:
        """The main configs that count, or else the driver config of this name."""
        if driver is None:
            return [each for each in self.configs if each.role == "main" and each.in_force]
        return [each for each in self.driver_configs if name_of(each.obj) == driver]

    @property
    def driver_configs(self) -> list[Config]:
        kind = self.vendor.kinds.get("driver")
        return [each for each in self.configs if kind and each.obj["kind"] == kind.name]

    def strategy_on(self, node: Obj) -> str:
        chosen = next((each.strategy for each in self.in_force()), None)
        return chosen or self.vendor.strategy_of(node)

    @cached_property
    def wanted(self) -> list[Wanted]:
        return self.vendor.wanted(self.world)

    def asking_for(self, wanted: Wanted) -> Config:
        return next((c for c in self.configs if c.uid == wanted.owner), None) or self.in_force()[0]

    def wanted_on(self, node: str, component: str = DRIVER) -> Wanted | None:
        return next((w for w in self.wanted if w.component == component and node in w.nodes), None)

    def node(self, name: str) -> GpuNode | None:
        obj = self.world.get(NODE, name)
        return self.vendor.node(self.world, obj) if obj else None

    def by_node(
        self, question: Hashable, ask: Callable[[GpuNode], T | None], given: object = None
    ) -> Mapping[str, T]:
        """What `ask` finds on each node. While `given` stays equal, it asks only changed ones."""
        return self.world.findings(
            question,
            lambda name: ask(node) if (node := self.node(name)) else None,
            (given, self.vendor.node_inputs(self.world)),
        )

    @cached_property
    def nodes(self) -> Mapping[str, GpuNode]:
        return self.by_node("nodes", lambda node: node)

    @property
    def gpu_nodes(self) -> list[GpuNode]:
        return [node for _, node in sorted(self.nodes.items()) if node.has_gpu]

    @property
    def driver_nodes(self) -> list[GpuNode]:
        """Those that should have a driver from the operator."""
        names = (name for each in self.wanted if each.component == DRIVER for name in each.nodes)
        return [self.nodes[name] for name in sorted(names)]

    def operand(self, obj: Obj) -> str | None:
        return None if MADE_BY_SCENARIO in objects.labels_of(obj) else self.vendor.operand(obj)

    def daemon_sets(self, component: str) -> list[Obj]:
        return [each for each in self.world.all(DAEMON_SET) if self.operand(each) == component]

    @property
    def managed(self) -> list[Obj]:
        """The DaemonSets that configs own, also of operands that the vendor has no name for."""
        return [d for d in self.world.all(DAEMON_SET) if self.vendor.is_config(controller_of(d))]

    def serving(self, wanted: Wanted) -> list[Obj]:
        return [
            each
            for each in self.daemon_sets(wanted.component)
            if wanted.owner in (None, controller_of(each).get("uid"))
            and wanted.pool in (None, self.vendor.pool_of(each))
        ]

    def needed(self, wanted: Wanted) -> list[Obj]:
        """Those of `serving` that are built for some node of the pool."""

        def is_needed(daemon_set: Obj) -> bool:
            nodes = filter(None, (self.world.get(NODE, name) for name in wanted.members))
            return any(self.vendor.is_built_for(daemon_set, node) for node in nodes)

        return [each for each in self.serving(wanted) if not wanted.members or is_needed(each)]

    def selecting(self, component: str, node: Obj) -> list[Obj]:
        found = self.daemon_sets(component)
        return [each for each in found if not exclusion(objects.pod_spec_of(each), node)]

    def pods_of(self, daemon_sets: Iterable[Obj]) -> dict[str, list[Obj]]:
        """By node."""
        owners, by_node = set(map(uid_of, daemon_sets)), defaultdict(list)
        for pod in self.world.all(POD):
            if controller_of(pod).get("uid") in owners and not is_finished(pod):
                by_node[objects.node_of(pod)].append(pod)
        return by_node

    def operands_on(self, node: str, component: str | None = None) -> list[Obj]:
        pods = (pod for pod in self.world.pods_on(node) if not is_finished(pod))
        return [pod for pod in pods if (name := self.operand(pod)) and component in (None, name)]

    def lacking(self, wanted: Wanted) -> list[str]:
        """The nodes on which it should be ready, and is not."""
        if not wanted.has_pods:
            return sorted(name for name in wanted.nodes if not self.nodes[name].runs())
        pods = self.pods_of(self.serving(wanted))
        return sorted(name for name in wanted.nodes if not any(map(objects.is_ready, pods[name])))

    @property
    def workloads(self) -> list[Obj]:
        """The pods that the scenario runs on GPUs."""
        pods = self.world.all(POD)
        return [p for p in pods if objects.has_labels(p, WORKLOAD_LABELS) and not is_finished(p)]
