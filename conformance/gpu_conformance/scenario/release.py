"""The operator's helm release: installed, upgraded and uninstalled."""

from dataclasses import replace
from typing import Any

from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.dialects.base import Settings
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, SECRET
from gpu_conformance.kube.objects import Obj, dig, is_deleting, merged, name_of
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.scenario.inventory import Inventory
from gpu_conformance.scenario.process import OperatorProcess
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target.helm import Helm
from gpu_conformance.tools.commands import CommandFailed

INSTALL = "helm install"
# The cluster has the CRDs already, and the API server validates what helm would.
_QUICKLY = ("--skip-crds", "--disable-openapi-validation")
_HOOK_TIMEOUT = "--timeout=90s"


class Release:
    def __init__(self, scene: Scene) -> None:
        self.settings = Settings()
        self.process = OperatorProcess(scene)
        self.inventory = Inventory(scene)
        self._scene = scene
        self._target = scene.target
        self._namespace = scene.target.file.namespace

    def install(self, values: Obj | None = None, /, **settings: Any) -> None:
        """`values` go on top of the user's and the settings'."""
        self._scene.act(INSTALL)
        self._scene.conduct.enter("present")
        self._install(self._target.helm, settings, values or {})

    def install_older(self, **settings: Any) -> None:
        older = self._target.older
        if older is None:
            raise Unavailable("needs operator-upgrade: give --from-chart")
        image = f", {older.image.digest}" if older.image else ""
        self._scene.act(f"helm install of {older.chart.reference}, {older.chart.digest}{image}")
        self._scene.conduct.enter("older")
        self._install(older.helm, settings, {})

    def upgrade(self, **settings: Any) -> str:
        """To the chart under test, with these settings changed. Returns the name of its note."""
        scene = self._scene
        self.settings = replace(self.settings, **settings)
        values = scene.dialect.values(self.settings)
        scene.act("helm upgrade" + "".join(f", {key}={value}" for key, value in settings.items()))
        where = (scene.backend.kubeconfig, self._namespace)
        refusals = []
        try:
            self._target.helm.upgrade(*where, values, *_QUICKLY, _HOOK_TIMEOUT)
            self.process.await_only(self._target.image_name)
            scene.conduct.enter("present")
        except CommandFailed as failure:
            refusals = self._refusal(failure)
        return note_cases(scene.recorder, "helm upgrade", {"helm upgrade": refusals})

    def uninstall(self) -> str:
        """Returns the name of its note."""
        scene, dialect = self._scene, self._scene.dialect
        scene.act("helm uninstall")
        scene.conduct.enter("leaving")
        scene.recorder.dispense_with([dialect.policy_kind, dialect.driver_kind])
        scene.spoils_cluster, was_spoilt = True, scene.spoils_cluster
        refusals = []
        try:
            self._target.helm.uninstall(scene.backend.kubeconfig, self._namespace, _HOOK_TIMEOUT)
        except CommandFailed as failure:
            refusals = self._refusal(failure)
        is_whole = self._present_crds() >= set(map(name_of, self._target.crds()))
        scene.spoils_cluster = was_spoilt or not is_whole
        return note_cases(scene.recorder, "helm uninstall", {"helm uninstall": refusals})

    def note_own_crds(self) -> str:
        """Which CRDs of the operator's own group are still there. Returns the name of its note."""
        group, present = self._scene.dialect.policy_kind.group, self._present_crds()
        own = (name_of(crd) for crd in self._target.crds() if crd["spec"]["group"] == group)
        cases = {f"CRD {name}": ["it is still there"] * (name in present) for name in own}
        return note_cases(self._scene.recorder, "own CRDs", cases)

    def must_offer(self, **settings: Any) -> None:
        """Skips the scenario if the chart has no value for one of these settings."""
        values, defaults = self._scene.dialect.values, self._target.helm.defaults()
        always = dict(leaves(values(Settings())))
        for path, _ in leaves(values(Settings(**settings))):
            if path not in always and dig(defaults, *path) is None:
                raise Unavailable(f"needs the chart value {'.'.join(path)}")

    def supply(self, *names: str) -> None:
        """Makes a ConfigMap and a Secret of each name, for settings to refer to."""
        scene = self._scene
        for name in names:
            metadata = {"metadata": {"name": name, "namespace": self._namespace}}
            scene.run(scene.api.create(CONFIG_MAP, metadata | {"data": {"file": "text"}}))
            scene.run(scene.api.create(SECRET, metadata))

    def _install(self, helm: Helm, settings: Obj, on_top: Obj) -> None:
        scene = self._scene
        old_version = self._target.file.driver_versions[0]
        self.settings = Settings(**{"driver_version": old_version, **settings})
        values = merged(scene.dialect.values(self.settings), on_top)
        try:
            helm.install(scene.backend.kubeconfig, self._namespace, values, *_QUICKLY)
        except CommandFailed as failure:
            scene.check_cluster()
            raise Blocked(f"the chart could not be installed: {failure}") from failure
        self.process.await_running()

    def _refusal(self, failure: CommandFailed) -> list[str]:
        self._scene.check_cluster()
        if failure.timed_out or not failure.output:
            raise failure
        return [failure.output]

    def _present_crds(self) -> set[str]:
        listed = self._scene.run(self._scene.api.list(CRD))
        return {name_of(crd) for crd in listed if not is_deleting(crd)}
