"""What befalls a cluster, or is done to it by hand, while an operator runs."""

import time
from collections.abc import Callable, Sequence

from gpu_conformance.checks import operands
from gpu_conformance.dialects.base import DRIVER, MADE_BY_SCENARIO, WORKLOAD_LABELS
from gpu_conformance.dialects.tables import tables
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import STRATEGIC
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, dig, is_cordoned, is_ready, name_of
from gpu_conformance.node.machine import machine_patch, machine_reference
from gpu_conformance.scenario import wake_up
from gpu_conformance.scenario.node import Node, is_up
from gpu_conformance.scenario.scene import Blocked, Scene

_BUDGET = Kind("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", True)

Undo = Callable[[], None]


class Mishaps:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._tables = tables(scene.dialect)

    def rest(self, reactions: int = 1) -> None:
        """Nothing happens, for so many of the operator's reaction times."""
        self._scene.act("leave the operator alone")
        for _ in range(reactions):
            self._scene.dwell()
        # What is expected next is of the next action alone.
        self._scene.given((), "step")

    def busy_node(self, nodes: Sequence[Node]) -> Node:
        """The one that an upgrade has cordoned."""
        present = self._scene.recorder.world().nodes()
        for node in nodes:
            if is_cordoned(present[node.name]):
                return node
        raise Blocked("the upgrade has cordoned no node")

    def power_off(self, node: Node) -> Undo:
        self._power(node, False)
        return lambda: self._power(node, True)

    def node_churn(self) -> None:
        self._scene.act("a node without a GPU joins and leaves")
        self._scene.run(wake_up.churn_node(self._scene.api))

    def lose_gpu_label(self, node: Node) -> Undo:
        """As when discovery restarts. The GPU itself stays."""
        labels = self._tables.gpu_labels(self._scene.recorder.world().nodes()[node.name])
        node.label(dict.fromkeys(labels))
        return lambda: node.label(labels)

    def opt_out_of(self, node: Node, component: str) -> None:
        node.label(self._tables.opt_out_of(component))

    def remove_taints(self, node: Node) -> None:
        scene = self._scene
        scene.act(f"remove the taints of {node.name}")
        reference = {"metadata": {"name": node.name}}
        scene.write(NODE, scene.api.patch(NODE, reference, {"spec": {"taints": None}}))

    def protect_workloads(self) -> Undo:
        scene = self._scene
        budget = {
            "metadata": {"name": "workloads", "namespace": "default"},
            "spec": {"minAvailable": 1000, "selector": {"matchLabels": WORKLOAD_LABELS}},
        }
        scene.act("forbid the eviction of GPU workloads")
        made = scene.run(scene.api.create(_BUDGET, budget))

        def allow() -> None:
            scene.act("allow the eviction of GPU workloads")
            scene.run(scene.api.delete(_BUDGET, made))

        return allow

    def stall_scheduler(self, nodes: Sequence[Node]) -> None:
        """No new driver pod is bound to these nodes, as if the scheduler had a backlog."""
        scene = self._scene
        apart = {
            "labelSelector": {"matchLabels": scene.dialect.pod_labels(DRIVER)},
            "namespaceSelector": {},
            "topologyKey": "kubernetes.io/hostname",
        }
        metadata = {"namespace": "default", "labels": {MADE_BY_SCENARIO: "obstacle"}}
        scene.act("keep the scheduler from binding driver pods")
        for node in nodes:
            spec = {
                "nodeName": node.name,
                # Or the driver would preempt it.
                "priorityClassName": "system-node-critical",
                "affinity": {
                    "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
                },
                "containers": [{"name": "obstacle", "image": scene.backend.idle_image}],
            }
            pod = {"metadata": metadata | {"name": f"obstacle-{node.name}"}, "spec": spec}
            scene.write(POD, scene.api.create(POD, pod))

    def delete_daemon_sets(self) -> None:
        self._scene.act("delete every operand's DaemonSet")
        for each in operands.managed(self._scene.state()):
            self._scene.delete(DAEMON_SET, each)

    def edit_daemon_sets(self, image: str) -> None:
        """All but the driver's, whose edit would start an upgrade."""
        scene = self._scene
        scene.act(f"give the operands' DaemonSets the image {image} by hand")
        for each in operands.managed(scene.state()):
            if scene.dialect.component_of(each) != DRIVER:
                first = each["spec"]["template"]["spec"]["containers"][0]
                pod = {"containers": [{"name": first["name"], "image": image}]}
                patch = {"spec": {"template": {"spec": pod}}}
                scene.write(DAEMON_SET, scene.api.patch(DAEMON_SET, each, patch, "", STRATEGIC))

    def copy_policy(self, name: str) -> None:
        # Timestamps have whole seconds, and the copy must be the younger.
        time.sleep(1)
        self._create_policy(self._policy(), name)

    def replace_policy(self, name: str | None = None) -> None:
        scene, kind, old = self._scene, self._scene.dialect.policy_kind, self._policy()
        scene.act(f"delete {kind.name} {name_of(old)}")
        scene.delete(kind, old)
        stays = f"{kind.name} {name_of(old)} does not go"
        scene.require(lambda state: stays if state.world.get(kind, name_of(old)) else None)
        self._create_policy(old, name or name_of(old))

    def _policy(self) -> Obj:
        if (policy := self._scene.dialect.policy(self._scene.recorder.world())) is None:
            raise Blocked("there is no policy")
        return policy

    def _create_policy(self, like: Obj, name: str) -> None:
        scene, kind = self._scene, self._scene.dialect.policy_kind
        scene.act(f"create {kind.name} {name}")
        scene.write(
            kind, scene.api.create(kind, {"metadata": {"name": name}, "spec": like["spec"]})
        )

    def _power(self, node: Node, on: bool) -> None:
        def has_switched(world: World) -> bool:
            found = world.nodes()[node.name]
            return (
                is_up(found) if on else not is_ready(found) and bool(dig(found, "spec", "taints"))
            )

        scene = self._scene
        scene.act(f"power {node.name} {'on' if on else 'off'}")
        patch = scene.api.patch(CONFIG_MAP, machine_reference(node.name), machine_patch(powered=on))
        scene.write(CONFIG_MAP, patch)
        scene.await_cluster(f"{node.name} to be {'ready' if on else 'not ready'}", has_switched)
