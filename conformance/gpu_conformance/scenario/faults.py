"""The `faults` fixture: what goes wrong in a cluster, or is done to it by hand."""

import math
import time

from gpu_conformance.checks.rules.honesty import is_contradicted
from gpu_conformance.fleet.model import DRIVER, MADE_BY_SCENARIO, WORKLOAD_LABELS
from gpu_conformance.history import actions
from gpu_conformance.kube.api import STRATEGIC
from gpu_conformance.kube.kinds import BUDGET, DAEMON_SET, POD
from gpu_conformance.kube.objects import Obj, name_of, namespace_of, pod_spec_of
from gpu_conformance.scenario import settling, wake_up
from gpu_conformance.scenario.api_faults import ApiFaults
from gpu_conformance.scenario.context import ScenarioContext


class Faults:
    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._deleted_policy: Obj | None = None

    def rest(self, reactions: int = 1) -> None:
        """Nothing happens, for so many of the operator's reaction times."""
        self._context.act(actions.Rest(reactions))
        for _ in range(reactions):
            self._context.await_reaction_time()
        self._context.end_step()

    def outlast_the_status(self) -> None:
        """Nothing happens for longer than a status may lag, so that an untrue one is seen."""
        timeouts = self._context.timeouts
        # The rule looks at each round of the canary, so its first and last look add to the lag.
        self.rest(
            math.ceil((timeouts.deadlines["status"] + 2 * timeouts.pause) / timeouts.reaction)
        )

    def outlast_the_agents(self) -> None:
        """Nothing happens for longer than the target says that a real agent waits for a pod."""
        target, reaction = self._context.target, self._context.timeouts.reaction
        patience = target.file.real_agents.patience_seconds * target.options.runs_agents
        self.rest(2 + math.ceil(patience / reaction))

    def settle(self) -> bool:
        """Waits until nothing changes any more. False if the operator leaves something undone."""
        self._context.prepare(actions.Settle())
        is_in_order = settling.await_stillness(self._context)
        if is_contradicted(self._context.state()):
            self.outlast_the_status()
        self._context.end_step()
        return is_in_order

    def release_holds(self, but_api_faults: bool = False) -> None:
        for release in list(self._context.holds):
            if not (but_api_faults and isinstance(getattr(release, "__self__", None), ApiFaults)):
                release()

    def churn_node(self) -> None:
        self._context.act(actions.ChurnNode())
        self._context.run(wake_up.churn_node(self._context.api))

    def set_evictions(self, policy: str) -> None:
        """`forbid` puts the GPU workloads under a disruption budget, and `allow` removes it."""
        context = self._context
        spec = {"minAvailable": 1000, "selector": {"matchLabels": WORKLOAD_LABELS}}
        budget = {"metadata": {"name": "workloads", "namespace": "default"}, "spec": spec}
        context.act(actions.SetEvictions(policy))
        context.run(
            (context.api.create if policy == "forbid" else context.api.delete)(BUDGET, budget)
        )

    def stall_scheduler(self) -> None:
        """No new driver pod is bound, as if the scheduler had a backlog."""
        context = self._context
        apart = {
            "labelSelector": {"matchLabels": context.vendor.operands[DRIVER]},
            "namespaceSelector": {},
            "topologyKey": "kubernetes.io/hostname",
        }
        required = {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}
        metadata = {"namespace": "default", "labels": {MADE_BY_SCENARIO: "obstacle"}}
        context.act(actions.StallScheduler())
        for name in [node.name for node in context.state().gpu_nodes]:
            spec = {
                "nodeName": name,
                # Or the driver would preempt it.
                "priorityClassName": "system-node-critical",
                "affinity": {"podAntiAffinity": required},
                "containers": [context.backend.idle_container("obstacle")],
            }
            context.create(POD, {"metadata": metadata | {"name": f"obstacle-{name}"}, "spec": spec})

    def delete_daemon_sets(self) -> None:
        self._context.act(actions.DeleteDaemonSets())
        for each in self._context.state().managed:
            self._context.delete(DAEMON_SET, each)

    def edit_daemon_sets(self, image: str) -> None:
        """All but the driver's, whose edit would start an upgrade."""
        self._context.act(actions.EditDaemonSets(image))
        for each in (state := self._context.state()).managed:
            if state.operand(each) != DRIVER:
                first = {"name": pod_spec_of(each)["containers"][0]["name"], "image": image}
                patch = {"spec": {"template": {"spec": {"containers": [first]}}}}
                self._context.patch(DAEMON_SET, each, patch, STRATEGIC)

    def delete_policy(self) -> None:
        context, config = self._context, self._context.config()
        context.act(actions.DeletePolicy())
        context.delete(context.vendor.kind(), config.obj)
        context.require(lambda state: f"{config} stays" if state.world.latest(config.obj) else None)
        self._deleted_policy = config.obj

    def copy_policy(self, name: str | None = None) -> None:
        """Of the one that was deleted, or else of the one in force. The name defaults to its."""
        context, like = self._context, self._deleted_policy or self._context.config().obj
        # Timestamps have whole seconds, and a second policy must be the younger.
        time.sleep(0 if self._deleted_policy else 1)
        metadata = {"name": name or name_of(like), "namespace": namespace_of(like)}
        context.act(actions.CopyPolicy(metadata["name"]))
        context.create(context.vendor.kind(), {"metadata": metadata, "spec": like["spec"]})
