"""The operator's helm release: installed, upgraded and uninstalled."""

from collections.abc import Sequence
from typing import Any

from gpu_conformance.checks.claim import Claim
from gpu_conformance.checks.claims.chart import helm_succeeded
from gpu_conformance.cluster import setup
from gpu_conformance.errors import Blocked, MissingObject
from gpu_conformance.fleet.settings import Settings, settings_from
from gpu_conformance.history import actions
from gpu_conformance.kube.api import JSON_PATCH
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, SECRET, Kind
from gpu_conformance.kube.objects import Obj, dig, name_of
from gpu_conformance.kube.schemas import leaves
from gpu_conformance.scenario import crd_upgrade, users_values
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.holds import Hold
from gpu_conformance.scenario.inventory import Inventory
from gpu_conformance.scenario.operator_process import OperatorProcess
from gpu_conformance.target import routes
from gpu_conformance.target.helm import Helm
from gpu_conformance.target.present import with_texts_of
from gpu_conformance.tools.commands import CommandFailed

# The cluster has the CRDs already, and the API server validates what helm would.
_QUICKLY = ("--skip-crds", "--disable-openapi-validation")
_EDITS = (
    *(actions.Configure, actions.WriteSpec, actions.SetField, actions.CopyPolicy),
    *(actions.SelectNodes, actions.UpgradeDriver, actions.Apply, actions.Patch),
)


class Release:
    def __init__(self, context: ScenarioContext) -> None:
        self._process = OperatorProcess(context)
        self.inventory = Inventory(context)
        self.context = context
        self._is_older = False
        self._target = context.target
        self._namespace = context.target.file.namespace

    def install(self, values: Obj | None = None, **settings: Any) -> None:
        """`values` go on top of the user's and the settings'."""
        self._choose(settings)
        self.context.act(actions.Install(values or {}, settings))
        self.context.monitor.enter("present")
        self._install(self._target.helm, values or {})

    def install_with(self, settings: Settings, configs: Sequence[Obj]) -> None:
        """These configs take the place of the chart's before the operator first runs."""
        context, kinds = self.context, {k.name: k for k in self.context.vendor.kinds.values()}
        hold = Hold(context, "the operator's start", "start", None, self._target.operator_labels)
        context.act(actions.Install({}, {}))
        context.monitor.enter("present")
        context.settings = settings
        self._run_helm_install(self._target.helm, {})
        for kind in kinds.values():
            for made in context.run(context.api.list(kind)):
                context.delete(kind, made)
        for config in configs:
            context.create(kinds[config["kind"]], config)
        hold.release()
        self._process.await_running()

    def install_present(self, configs: Sequence[Obj]) -> None:
        """The release of a snapshot, with its configs as they were found."""
        context, older, kinds = self.context, self._target.older, self.context.vendor.kinds
        assert older
        hold = Hold(context, "the operator's start", "start", None, self._target.operator_labels)
        context.needs_new_cluster = self._is_older = True
        context.act(actions.InstallOlder({}))
        context.monitor.enter("older")
        self._run_helm_install(older.helm, {})
        for kind in dict.fromkeys(kinds.values()):
            found = [each for each in configs if each["kind"] == kind.name]
            self._make_like(kind, found, context.run(context.api.list(kind)))
        hold.release()
        self._process.await_running()

    def _make_like(self, kind: Kind, found: list[Obj], made: list[Obj]) -> None:
        """What the chart has made stays the chart's, or its upgrade would make a second."""
        context, by_name = self.context, {name_of(each): each for each in made}
        for config in found:
            own = by_name.pop(name_of(config), None)
            if own is None and len(found) == len(by_name) == 1:
                own = by_name.popitem()[1]
            spec = with_texts_of(config.get("spec") or {}, dig(own, "spec"))
            if own is None:
                place = {"name": name_of(config), "namespace": self._namespace * kind.namespaced}
                context.create(kind, {"metadata": place, "spec": spec})
            elif spec != own["spec"]:
                context.patch(
                    kind, own, [{"op": "add", "path": "/spec", "value": spec}], JSON_PATCH
                )
        for each in by_name.values():
            context.delete(kind, each)

    def install_older(self, **settings: Any) -> None:
        older = self._target.older
        if older is None:
            raise Unavailable("needs operator-upgrade: give --from-chart")
        context, driver_kind = self.context, self.context.vendor.kinds.get("driver")
        if context.crds != older.crds:
            raise ValueError("a scenario with the older release must need operator-upgrade")
        if (
            settings.get("driver_pools")
            and driver_kind
            and crd_upgrade.undefined([driver_kind], older.crds)
        ):
            raise Unavailable(f"needs driver-pools: the older release has no {driver_kind.name}")
        self._choose(settings)
        # Either operator may itself bring its CRDs, at any time.
        context.needs_new_cluster |= older.crds != self._target.crds()
        image = f", {older.image.digest}" if older.image else ""
        context.observe(
            f"the older release is {older.chart.reference}, {older.chart.digest}{image}"
        )
        context.act(actions.InstallOlder(settings))
        context.monitor.enter("older")
        self._is_older = True
        self._install(older.helm, {})

    def upgrade(self, **settings: Any) -> Claim:
        """To the chart under test, with these settings changed. Returns the claim that it works."""
        context, helm = self.context, self._target.helm
        asked = settings_from(settings)
        context.check_operands(asked.operands() - set(asked.enabled))
        context.check_taints(asked)
        context.settings = settings_from(vars(context.settings) | settings)
        values = users_values.values_for(context, context.settings)
        by_hand = crd_upgrade.to_apply_by_hand(self._target) if self._is_older else []
        before, since = crd_upgrade.revisions(context), context.recorder.length()
        context.needs_new_cluster, was_needed = True, context.needs_new_cluster
        error = ""
        try:
            if by_hand:
                self._apply_crds(by_hand)
            context.act(actions.Upgrade(settings))
            flags = (*_QUICKLY, *["--force-conflicts"] * self._has_own_edits())
            helm.upgrade(context.backend.kubeconfig, self._namespace, values, *flags)
        except CommandFailed as failure:
            error = self._refusal(failure)
        if self._is_older and not by_hand:
            crd_upgrade.check_hooks_were_run(context, since, before)
        if not error:
            self._is_older = False
            self._process.await_only(self._target.image_name)
            context.monitor.enter("present")
        context.needs_new_cluster = was_needed or crd_upgrade.revisions(context) != before
        return self._note("upgrade", error)

    def uninstall(self) -> Claim:
        context = self.context
        context.act(actions.Uninstall())
        context.monitor.enter("leaving")
        context.recorder.dispense_with(
            [*context.vendor.kinds.values(), *context.vendor.record_kinds]
        )
        context.needs_new_cluster, was_needed = True, context.needs_new_cluster
        error = ""
        try:
            self._target.helm.uninstall(context.backend.kubeconfig, self._namespace)
        except CommandFailed as failure:
            error = self._refusal(failure)
        is_whole = crd_upgrade.revisions(context).keys() >= set(map(name_of, self._target.crds()))
        context.needs_new_cluster = was_needed or not is_whole
        return self._note("uninstall", error)

    def must_offer(self, **settings: Any) -> None:
        """Skips the scenario if the chart has no value for one of these settings."""
        values, defaults = self.context.vendor.values, self._target.helm.defaults()
        always = dict(leaves(values(Settings())))
        for path, _ in leaves(values(Settings(**settings))):
            if path not in always and dig(defaults, *path) is None:
                raise Unavailable(f"needs the chart value {'.'.join(path)}")

    def supply(self, names: Sequence[str]) -> None:
        """Makes a ConfigMap and a Secret of each name, for settings to refer to."""
        context = self.context
        context.prepare(actions.Supply(names))
        for name in names:
            metadata = {"metadata": {"name": name, "namespace": self._namespace}}
            context.run(context.api.create(CONFIG_MAP, metadata | {"data": {"file": "text"}}))
            context.run(context.api.create(SECRET, metadata))

    def _choose(self, settings: Obj) -> None:
        self.context.settings = users_values.settings_to_install(
            self.context, settings_from(settings)
        )

    def _install(self, helm: Helm, on_top: Obj) -> None:
        values = self._run_helm_install(helm, on_top)
        self.context.make_users_config(self._namespace, values, self._is_older)
        self._process.await_running()

    def _run_helm_install(self, helm: Helm, on_top: Obj) -> Obj:
        context = self.context
        if self._target.missing:
            raise MissingObject(self._target.missing)
        # An upgrade takes longer with each node, and a percentage allows more at once.
        if not context.settings.upgrades:
            context.further_nodes()
        values = users_values.values_for(context, context.settings, on_top)
        users_values.apply_objects(context, self._namespace)
        crd_upgrade.hand_to_release_in(context, self._namespace)
        try:
            helm.install(context.backend.kubeconfig, self._namespace, values, *_QUICKLY)
        except CommandFailed as failure:
            context.check_cluster()
            raise Blocked(f"the chart could not be installed: {failure}") from failure
        return values

    def _has_own_edits(self) -> bool:
        """Helm 4 refuses to undo another's edit. The scenario's own are no fault of the chart."""
        done = map(actions.action_in, self.context.world.actions)
        return self._target.helm.version == 4 and any(isinstance(each, _EDITS) for each in done)

    def _apply_crds(self, crds: list[Obj]) -> None:
        context = self.context
        context.observe(f"kubectl apply, as the target declares: {', '.join(map(name_of, crds))}")
        routes.apply(self._target.helm, context.backend.kubeconfig, crds)
        context.run(setup.await_served(context.api, crds, context.backend.check_alive))

    def _refusal(self, failure: CommandFailed) -> str:
        self.context.check_cluster()
        if failure.timed_out or not failure.output:
            raise failure
        return failure.output

    def _note(self, command: str, error: str) -> Claim:
        self.context.recorder.note(f"helm {command}", {"error": error})
        return helm_succeeded(command)
