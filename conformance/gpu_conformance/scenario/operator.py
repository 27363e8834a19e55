"""The `operator` fixture: installing the operator under test, and using it as its users do."""

from collections.abc import Mapping
from typing import Any

from gpu_conformance.checks import claims, operands
from gpu_conformance.dialects.base import Settings
from gpu_conformance.history.world import World
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import DEPLOYMENT, POD
from gpu_conformance.kube.objects import Obj, has_labels, is_ready, merged, name_of, uid_of
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target.installed import InstalledTarget
from gpu_conformance.tools.commands import CommandFailed


class Operator:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._file = scene.target.file
        self._settings = Settings()
        self.old_version, self.new_version = self._file.driver_versions

    def install(self, **settings: Any) -> None:
        """Installs the chart with the user's values, and these `Settings` on top of them."""
        scene, target = self._scene, self._scene.target
        if isinstance(target, InstalledTarget):
            self._adopt(Settings(**settings))
            return
        self._settings = Settings(**{"driver_version": self.old_version, **settings})
        values = merged(target.values, scene.dialect.values(self._settings))
        scene.act("helm install")
        # The cluster has the CRDs already, and the API server validates what helm would.
        flags = ("--skip-crds", "--disable-openapi-validation")
        try:
            target.helm.install(scene.backend.kubeconfig, self._file.namespace, values, *flags)
        except CommandFailed as failure:
            scene.check_cluster()
            raise Blocked(f"the chart could not be installed: {failure}") from failure
        self._await_process()

    def await_ready(self) -> None:
        """`ready` alone proves little, so this looks at the pods too."""
        ready = (claims.operands_are_running(), claims.says_ready(), claims.no_upgrade_under_way())
        self._scene.given(ready, "startup")

    def configure(self, **settings: Any) -> None:
        """Changes these `Settings` in the live policy, in one write."""
        scene, kind = self._scene, self._scene.dialect.policy_kind
        scene.act(f"set {', '.join(f'{key}={value}' for key, value in settings.items())}")
        policy = scene.dialect.policy(scene.recorder.world())
        if policy is None:
            raise Blocked("there is no policy to change")
        patch = scene.dialect.policy_patch(Settings(**settings))
        scene.write(kind, scene.api.patch(kind, policy, patch))

    def create_driver(self, selector: Mapping[str, str], name: str = "pools") -> Driver:
        """Needs an installation with `driver_pools=True`."""
        return Driver(self._scene, name, selector, self._settings)

    def daemon_sets(self, but: str) -> list[str]:
        """The names of all operands' DaemonSets but one's."""
        state = self._scene.state()
        others = (wanted for wanted in state.wanted if wanted.component != but)
        return [name_of(each) for wanted in others for each in operands.serving(state, wanted)]

    def stop(self) -> None:
        self._scene.act("stop the operator")
        self._replicas = self._deployment()["spec"]["replicas"]
        self._scale(0)
        self._scene.await_cluster("the operator to stop", lambda world: not self._pods(world))

    def start(self) -> None:
        self._scene.act("start the operator")
        self._scale(self._replicas)
        self._await_process()

    def kill(self) -> None:
        """SIGKILL. Returns when a new pod runs, which may yet have to win its leader election."""
        scene = self._scene
        scene.act("kill the operator")
        victims = self._pods(scene.recorder.world())
        for pod in victims:
            scene.delete(POD, pod, gracePeriodSeconds=0)
        self._await_process(after=set(map(uid_of, victims)))

    def _adopt(self, settings: Settings) -> None:
        """An operator that is there already serves if it is set up as asked, and is healthy."""
        scene = self._scene
        policy = scene.dialect.policy(scene.recorder.world()) or {}
        if settings.driver_pools or merged(policy, scene.dialect.policy_patch(settings)) != policy:
            asked = ", ".join(k for k, v in vars(settings).items() if v != getattr(Settings(), k))
            raise Unavailable(
                f"would set {asked} in the cluster-wide {scene.dialect.policy_kind.name}, "
                "which this run did not install"
            )
        scene.given((claims.counts_are_right(), claims.no_upgrade_under_way()), "step")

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
        deployment = self._find_deployment(world)
        selector = deployment["spec"]["template"]["metadata"]["labels"] if deployment else None
        return [pod for pod in world.all(POD) if selector and has_labels(pod, selector)]

    def _await_process(self, after: set[str] | None = None) -> None:
        def is_running(world: World) -> bool:
            pods = self._pods(world)
            has_policy = self._scene.dialect.policy(world) is not None
            return has_policy and any(is_ready(p) and uid_of(p) not in (after or ()) for p in pods)

        obstacle = "the operator has no ready pod, or no policy"
        self._scene.require(lambda state: None if is_running(state.world) else obstacle, "startup")
