"""The operator's helm release: installed, upgraded and uninstalled."""

from dataclasses import replace
from typing import Any

from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.cluster import setup
from gpu_conformance.dialects.base import Settings
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, SECRET
from gpu_conformance.kube.objects import Obj, dig, merged, name_of
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.scenario import crd_upgrade
from gpu_conformance.scenario.inventory import Inventory
from gpu_conformance.scenario.process import OperatorProcess
from gpu_conformance.scenario.scene import Blocked, Scene
from gpu_conformance.target import routes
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
        self._is_older = False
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
        scene, driver_kind = self._scene, self._scene.dialect.driver_kind
        if scene.crds != older.crds:
            raise ValueError("a scenario with the older release must need operator-upgrade")
        if settings.get("driver_pools") and crd_upgrade.undefined([driver_kind], older.crds):
            raise Unavailable(f"needs driver-pools: the older release has no {driver_kind.name}")
        # Either operator may itself bring its CRDs, at any time.
        scene.spoils_cluster |= older.crds != self._target.crds()
        image = f", {older.image.digest}" if older.image else ""
        scene.act(f"helm install of {older.chart.reference}, {older.chart.digest}{image}")
        scene.conduct.enter("older")
        self._is_older = True
        self._install(older.helm, settings, {})

    def upgrade(self, **settings: Any) -> str:
        """To the chart under test, with these settings changed. Returns the name of its note."""
        scene, helm = self._scene, self._target.helm
        self.settings = replace(self.settings, **settings)
        values = scene.dialect.values(self.settings)
        by_hand = crd_upgrade.to_apply_by_hand(self._target) if self._is_older else []
        before, since = crd_upgrade.revisions(scene), scene.recorder.length()
        scene.spoils_cluster, was_spoilt = True, scene.spoils_cluster
        changes = "".join(f", {key}={value}" for key, value in settings.items())
        refusals = []
        try:
            if by_hand:
                self._apply_crds(by_hand)
            scene.act(f"helm upgrade{changes}")
            helm.upgrade(
                scene.backend.kubeconfig, self._namespace, values, *_QUICKLY, _HOOK_TIMEOUT
            )
        except CommandFailed as failure:
            refusals = self._refusal(failure)
        if self._is_older and not by_hand:
            crd_upgrade.check_hooks_were_run(scene, since, before)
        if not refusals:
            self._is_older = False
            self.process.await_only(self._target.image_name)
            scene.conduct.enter("present")
        scene.spoils_cluster = was_spoilt or crd_upgrade.revisions(scene) != before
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

    def _apply_crds(self, crds: list[Obj]) -> None:
        scene = self._scene
        scene.act(f"kubectl apply, as the target declares: {', '.join(map(name_of, crds))}")
        routes.apply(self._target.helm, scene.backend.kubeconfig, crds)
        scene.run(setup.await_served(scene.api, crds, scene.backend.check_alive))

    def _refusal(self, failure: CommandFailed) -> list[str]:
        self._scene.check_cluster()
        if failure.timed_out or not failure.output:
            raise failure
        return [failure.output]

    def _present_crds(self) -> set[str]:
        return set(crd_upgrade.revisions(self._scene))
