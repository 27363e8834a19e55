"""The operator's Deployment and its pods: stopping, starting, killing and awaiting them."""

from collections.abc import Callable

from gpu_conformance.history.world import World
from gpu_conformance.kube.kinds import DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, is_pod_of, is_ready, namespace_of, uid_of
from gpu_conformance.scenario.scene import Scene


class OperatorProcess:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._file = scene.target.file

    def stop(self) -> None:
        self._scene.act("stop the operator")
        self._replicas = self._deployment()["spec"]["replicas"]
        self._scale(0)
        self._scene.await_cluster("the operator to stop", lambda world: not self._pods(world))

    def start(self) -> None:
        self._scene.act("start the operator")
        self._scale(self._replicas)
        self.await_running()

    def kill(self) -> None:
        scene = self._scene
        scene.act("kill the operator")
        victims = self._pods(scene.recorder.world())
        for pod in victims:
            scene.delete(POD, pod, gracePeriodSeconds=0)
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
        patch = {"spec": {"replicas": replicas}}
        self._scene.write(DEPLOYMENT, self._scene.api.patch(DEPLOYMENT, self._deployment(), patch))

    def _deployment(self) -> Obj:
        name = self._file.operator.deployment
        self._scene.await_cluster(f"Deployment {name}", lambda world: self._find_deployment(world))
        return self._find_deployment(self._scene.recorder.world())

    def _find_deployment(self, world: World) -> Obj:
        return world.get(DEPLOYMENT, self._file.operator.deployment, self._file.namespace) or {}

    def _pods(self, world: World) -> list[Obj]:
        here = (pod for pod in world.all(POD) if namespace_of(pod) == self._file.namespace)
        return [pod for pod in here if is_pod_of(pod, self._file.operator.deployment)]

    def _await(self, are_right: Callable[[list[Obj]], bool]) -> None:
        def is_running(world: World) -> bool:
            return self._scene.dialect.policy(world) is not None and are_right(self._pods(world))

        obstacle = "the operator has no ready pod, or no policy"
        self._scene.require(lambda state: None if is_running(state.world) else obstacle, "startup")
