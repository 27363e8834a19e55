"""The `operator` fixture: installing the operator under test, and using it as its users do."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from gpu_conformance.checks import claims
from gpu_conformance.checks.claim import State
from gpu_conformance.checks.verdicts import is_stand_in
from gpu_conformance.errors import Blocked
from gpu_conformance.fleet.gpu_labels import Sharing
from gpu_conformance.fleet.model import DRIVER, Role
from gpu_conformance.fleet.promises import Promise
from gpu_conformance.fleet.settings import settings_from
from gpu_conformance.history import actions, notes
from gpu_conformance.kube.api import INVALID, JSON_PATCH, MERGE, ApiError
from gpu_conformance.kube.guard import Unavailable
from gpu_conformance.kube.kinds import CONFIG_MAP, POD
from gpu_conformance.kube.objects import Obj, is_deleting, merged, name_of
from gpu_conformance.kube.schemas import nested
from gpu_conformance.scenario.driver import Driver
from gpu_conformance.scenario.operator_process import OperatorProcess
from gpu_conformance.scenario.release import Release
from gpu_conformance.scenario.settling import await_counts

_SHARING = "gpu-sharing"


class Operator(OperatorProcess):
    def __init__(self, release: Release) -> None:
        super().__init__(release.context)
        self._release = release
        self.old_version, self.new_version = self._file.driver_versions

    def promises(self, promise: Promise) -> bool:
        """Whether its vendor's API does."""
        return promise in self._context.vendor.promises

    def install(self, **settings: Any) -> None:
        """Installs the chart with the user's values, and these `Settings` on top of them."""
        if not (context := self._context).backend.has_operator:
            return self._release.install(**settings)
        # An operator that is there already serves if it is set up as asked, and is healthy.
        write = context.write_for(actions.Configure(settings))
        if settings.get("driver_pools") or merged(write.obj, write.patch or {}) != write.obj:
            raise Unavailable(
                f"would set {', '.join(settings)} in the cluster-wide {write.kind.name}, "
                "which this run did not install"
            )
        return context.given((claims.counts_are_right(), claims.no_upgrade_under_way()), "step")

    def await_ready(self) -> None:
        """`ready` alone proves little, so this looks at the pods too."""
        ready = (claims.operands_are_running(), claims.says_ready(), claims.no_upgrade_under_way())
        self._context.given(ready, "startup")
        if notes.FIRST_READY not in (state := self._context.state()).world.notes:
            nodes = {node for wanted in state.wanted for node in wanted.nodes}
            self._context.recorder.note(notes.FIRST_READY, len(nodes))
            self._context.first_ready = state
        await_counts(self._context)

    def configure(self, **settings: Any) -> None:
        """Changes these `Settings` in the live policy, in one write."""
        context, asked = self._context, settings_from(settings)
        context.check_operands(asked.operands() - set(asked.enabled))
        context.check_taints(asked)
        is_users = context.target.has_driver_pools and context.settings.driver_pools is None
        if is_users and (asked.is_about_the_driver or DRIVER in asked.disabled):
            raise Unavailable("needs the policy to own the driver, which the values take from it")
        context.configure(actions.Configure(settings))

    def runs(self, operand: str, needed_by: str) -> bool:
        """If the user's values turn the operand off, that requirement is skipped."""
        try:
            self._context.check_operands([operand])
        except Unavailable as lack:
            self._context.skip(needed_by, str(lack), for_good=True)
            return False
        return True

    def share_gpus(self, **entries: Obj | None) -> str:
        """Writes the device plugin's ConfigMap, and returns its name for the setting `sharing`.

        Each entry has the fields of `Sharing`, or is None for GPUs that are not shared.
        """
        context, sharing = self._context, self._context.vendor.sharing
        data = {
            name: sharing.sharing_entry((e and Sharing(**e)) or None) for name, e in entries.items()
        }
        made = {"metadata": {"name": _SHARING, "namespace": self._file.namespace}, "data": data}
        context.act(actions.ShareGpus(entries))
        if context.run(context.api.find(CONFIG_MAP, _SHARING, self._file.namespace)):
            context.run(context.api.patch(CONFIG_MAP, made, {"data": data}))
        else:
            context.run(context.api.create(CONFIG_MAP, made))
        return _SHARING

    def needs_real(self, operand: str) -> None:
        """Skips the scenario unless a container of that operand runs from an image or as code."""
        state = self._context.state()
        pods = (pod for pod in state.world.all(POD) if state.operand(pod) == operand)
        if all(is_stand_in(pod, state.vendor) for pod in pods):
            raise Unavailable(f"needs the real {operand}, and not a model: give --real-agents")

    def create_driver(
        self, selector: Mapping[str, str], name: str = "pools", fields: Obj | None = None
    ) -> Driver:
        """Needs an installation with `driver_pools=True`. `fields` go on top of its spec."""
        if not self._context.target.spec_schema(kind := self._context.vendor.kind("driver")):
            raise Blocked(f"the chart has no CRD for {kind.name}")
        self._context.require(partial(_namesake_in_deletion, name))
        self._context.configure(actions.CreateDriver(name, dict(selector), fields))
        return Driver(self._context, name)

    def write_spec(
        self, role: Role, name: str, spec: Obj, merge: bool = False, restores: bool = False
    ) -> None:
        """Replaces or patches the spec of the one config with that role. `name` describes it."""
        context = self._context
        context.act(actions.WriteSpec(role, name, spec, merge, restores))
        patch: Any = (
            {"spec": spec} if merge else [{"op": "replace", "path": "/spec", "value": spec}]
        )
        style = MERGE if merge else JSON_PATCH
        context.patch(context.vendor.kind(role), context.config(role).obj, patch, style)

    def driver(self, name: str) -> Driver:
        return Driver(self._context, name)

    def set_field(self, path: str, value: Any, role: Role = "main") -> None:
        """None removes it. A value that the API server refuses leaves the spec as it is."""
        context, config = self._context, self._context.config(role)
        context.act(actions.SetField(path, value, role))
        try:
            context.patch(context.vendor.kind(role), config.obj, {"spec": nested(path, value)})
        except ApiError as error:
            if error.status not in INVALID:
                raise

    def daemon_sets(self, but: str) -> list[str]:
        """The names of all operands' DaemonSets but one's."""
        state = self._context.state()
        others = (wanted for wanted in state.wanted if wanted.component != but)
        return [name_of(each) for wanted in others for each in state.serving(wanted)]


def _namesake_in_deletion(name: str, state: State) -> str | None:
    return next(
        (f"{c} is still being deleted" for c in state.in_force(name) if is_deleting(c.obj)), None
    )
