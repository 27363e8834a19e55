"""The operator's Deployment and its pods: stopping, starting, killing and awaiting them."""

from collections.abc import Callable

from gpu_conformance.checks.claim import State
from gpu_conformance.errors import Blocked, MissingObject
from gpu_conformance.history import actions
from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, is_pod_of, is_ready, name_of, namespace_of, uid_of
from gpu_conformance.scenario.context import ScenarioContext


class OperatorProcess:
    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._file = context.target.file
        self._replicas = 1

    def stop(self) -> None:
        self._context.act(actions.Stop())
        self._replicas = self._deployment()["spec"]["replicas"] or self._replicas
        self._scale(0)
        self._context.await_cluster("the operator to stop", lambda world: not self._pods(world))

    def start(self) -> None:
        self._context.act(actions.Start())
        self._scale(self._replicas)
        self.await_running()

    def kill(self) -> None:
        """SIGKILL. Returns when a new pod runs, which may yet have to win its leader election."""
        context = self._context
        context.act(actions.Kill())
        victims = self._pods(context.world)
        for pod in victims:
            context.delete(POD, pod, gracePeriodSeconds=0)
        dead = set(map(uid_of, victims))
        self._await(lambda pods: any(is_ready(p) and uid_of(p) not in dead for p in pods))

    def await_running(self) -> None:
        self._await(lambda pods: any(map(is_ready, pods)))

    def await_only(self, image: str) -> None:
        """Until every pod of another release has gone."""

        def is_new(pod: Obj) -> bool:
            return is_ready(pod) and any(c["image"] == image for c in pod["spec"]["containers"])

        self._await(lambda pods: bool(pods) and all(map(is_new, pods)))

    def _scale(self, replicas: int) -> None:
        self._context.patch(DEPLOYMENT, self._deployment(), {"spec": {"replicas": replicas}})

    def _deployment(self) -> Obj:
        name, namespace = self._file.operator.deployment, self._file.namespace
        self._context.await_cluster(
            f"Deployment {name}", lambda w: w.get(DEPLOYMENT, name, namespace)
        )
        return self._context.world.get(DEPLOYMENT, name, namespace) or {}

    def _pods(self, world: World) -> list[Obj]:
        here = (pod for pod in world.all(POD) if namespace_of(pod) == self._file.namespace)
        return [pod for pod in here if is_pod_of(pod, self._file.operator.deployment)]

    def _await(self, are_right: Callable[[list[Obj]], bool]) -> None:
        def obstacle(state: State) -> str | None:
            # Where there is no one policy, driver resources are all, and the scenario makes them.
            has_none = (
                self._context.settings.driver_pools and "one-policy" not in state.vendor.promises
            )
            is_running = (has_none or state.in_force()) and are_right(self._pods(state.world))
            return None if is_running else "the operator has no ready pod, or no policy"

        try:
            self._context.require(obstacle, "startup")
        except MissingObject:
            raise
        except Blocked as blocked:
            unready = (pod for pod in self._pods(self._context.world) if not is_ready(pod))
            failing = self._context.monitor.note_failing_probes(list(map(name_of, unready)))
            raise Blocked("; ".join([str(blocked), *failing])) from None
