"""A scenario's handle on a driver resource, which owns a DaemonSet for each pool it selects."""

from collections.abc import Mapping

from gpu_conformance.checks import claims
from gpu_conformance.history import actions
from gpu_conformance.kube.objects import name_of
from gpu_conformance.scenario.context import ScenarioContext
from gpu_conformance.scenario.settling import await_counts


class Driver:
    def __init__(self, context: ScenarioContext, name: str) -> None:
        self.name = name
        self._context = context

    def await_ready(self) -> None:
        ready = (claims.pools_match_selector(self.name), claims.says_ready(self.name))
        self._context.given([*ready, claims.no_upgrade_under_way()], "startup")
        await_counts(self._context)

    def select(self, selector: Mapping[str, str]) -> None:
        """Replaces the selector."""
        self._context.configure(actions.SelectNodes(self.name, dict(selector)))

    def upgrade_to(self, version: str) -> None:
        self._context.configure(actions.UpgradeDriver(self.name, version))

    def delete(self) -> None:
        self._context.act(actions.DeleteDriver(self.name))
        for config in self._context.state().in_force(self.name):
            self._context.delete(self._context.vendor.kind("driver"), config.obj)

    def daemon_sets(self, os: str | None = None) -> list[str]:
        """The names of its DaemonSets at present, or of the one for an operating system."""
        state = self._context.state()
        own = [config.uid for config in state.in_force(self.name)]
        pools = (
            each
            for each in state.wanted
            if each.owner in own and (not os or os.startswith(each.pool or ""))
        )
        return [name_of(each) for wanted in pools for each in state.serving(wanted)]
