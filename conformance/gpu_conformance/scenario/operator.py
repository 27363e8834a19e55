"""The `operator` fixture: installing the operator under test, and using it as its users do."""

from collections.abc import Mapping
from typing import Any

from gpu_conformance.checks import claims, operands
from gpu_conformance.dialects.base import Settings
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.objects import merged, name_of
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target.installed import InstalledTarget

# The first moment of a scenario at which all was ready. Its value is the number of nodes served.
READY_NOTE = "first ready"


class Operator:
    def __init__(self, scene: Scene, release: Release) -> None:
        self._scene = scene
        self._release = release
        self.old_version, self.new_version = scene.target.file.driver_versions

    def install(self, **settings: Any) -> None:
        """Installs the chart with the user's values, and these `Settings` on top of them."""
        if isinstance(self._scene.target, InstalledTarget):
            self._adopt(Settings(**settings))
        else:
            self._release.install(**settings)

    def await_ready(self) -> None:
        """`ready` alone proves little, so this looks at the pods too."""
        ready = (claims.operands_are_running(), claims.says_ready(), claims.no_upgrade_under_way())
        self._scene.given(ready, "startup")
        state = self._scene.state()
        if READY_NOTE not in state.world.notes:
            nodes = {node for wanted in state.wanted for node in wanted.nodes}
            self._scene.recorder.add("note", name=READY_NOTE, value=len(nodes))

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
        return Driver(self._scene, name, selector, self._release.settings)

    def daemon_sets(self, but: str) -> list[str]:
        """The names of all operands' DaemonSets but one's."""
        state = self._scene.state()
        others = (wanted for wanted in state.wanted if wanted.component != but)
        return [name_of(each) for wanted in others for each in operands.serving(state, wanted)]

    def stop(self) -> None:
        self._release.process.stop()

    def start(self) -> None:
        self._release.process.start()

    def kill(self) -> None:
        """SIGKILL. Returns when a new pod runs, which may yet have to win its leader election."""
        self._release.process.kill()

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
