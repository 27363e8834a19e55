"""A scenario's handle on a driver resource, which owns a DaemonSet for each pool it selects."""

from collections.abc import Mapping

from gpu_conformance.checks import claims, operands
from gpu_conformance.dialects.base import Settings
from gpu_conformance.kube.objects import Obj, merged, name_of, uid_of
from gpu_conformance.scenario.scene import Blocked, Scene


class Driver:
    def __init__(
        self,
        scene: Scene,
        name: str,
        selector: Mapping[str, str],
        settings: Settings,
        fields: Obj | None = None,
    ) -> None:
        self.name = name
        self._scene = scene
        self._kind = kind = scene.dialect.driver_kind
        self._selector = selector
        crds = {name_of(crd): crd for crd in scene.target.crds()}
        if (crd := crds.get(f"{kind.plural}.{kind.group}")) is None:
            raise Blocked(f"the chart has no CRD for {kind.name}")
        scene.act(f"create {kind.name} {name} for {_shown(selector)}")
        policy = scene.dialect.policy(scene.recorder.world()) or {}
        resource = scene.dialect.driver_resource(name, selector, settings, crd, policy)
        resource = merged(resource, {"spec": fields or {}})
        self._resource = scene.write(kind, scene.api.create(kind, resource))

    def await_ready(self) -> None:
        ready = (
            claims.pools_match_selector(self.name),
            claims.says_ready(self.name),
            claims.no_upgrade_under_way(),
        )
        self._scene.given(ready, "startup")

    def select(self, selector: Mapping[str, str]) -> None:
        """Replaces the selector."""
        replacement = {**dict.fromkeys(self._selector), **selector}
        self._selector = selector
        self._patch(f"select {_shown(selector)}", self._scene.dialect.driver_patch(replacement))

    def upgrade_to(self, version: str) -> None:
        self._patch(f"ask for {version}", self._scene.dialect.driver_patch(version=version))

    def delete(self) -> None:
        self._scene.act(f"delete {self._kind.name} {self.name}")
        self._scene.delete(self._kind, self._resource)

    def daemon_sets(self, os: str | None = None) -> list[str]:
        """The names of its DaemonSets at present, or of the one for an operating system."""
        state = self._scene.state()
        return [
            name_of(each)
            for wanted in state.wanted
            if wanted.owner == uid_of(self._resource) and os in (None, wanted.pool)
            for each in operands.serving(state, wanted)
        ]

    def _patch(self, text: str, patch: Obj) -> None:
        self._scene.act(f"make {self._kind.name} {self.name} {text}")
        self._scene.write(self._kind, self._scene.api.patch(self._kind, self._resource, patch))


def _shown(selector: Mapping[str, str]) -> str:
    return ",".join(f"{key}={value}" for key, value in selector.items()) or "all GPU nodes"
