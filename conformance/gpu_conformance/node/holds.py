"""Hold points: a ConfigMap that stops, or fails, one step on a node until it is deleted."""

import json
from collections.abc import Callable, Iterable, Mapping
from typing import Literal, Protocol

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP
from gpu_conformance.kube.objects import Obj, is_marked, name_of
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.machine import HARNESS_NAMESPACE, ROLE_LABEL

Step = Literal["start", "ready", "stop", "repartition", "boot"]


class InjectedFailure(Exception):
    """A scenario asked for this step to fail."""


def hold_config_map(
    name: str, step: Step, node: str | None, pod_labels: Mapping[str, str], fail: bool
) -> Obj:
    return {
        "metadata": {"name": name, "namespace": HARNESS_NAMESPACE, "labels": {ROLE_LABEL: "hold"}},
        "data": {
            "step": step,
            "node": node or "",
            "pod_labels": json.dumps(dict(pod_labels)),
            "action": "fail" if fail else "hold",
        },
    }


def is_armed(hold: Obj) -> bool:
    """Set by the simulator once it will obey the hold."""
    return "armed" in hold["data"]


def reached_on(hold: Obj) -> list[str]:
    """The nodes where something has run into the hold."""
    return sorted(key.removeprefix("on.") for key in hold["data"] if key.startswith("on."))


class Passage(Protocol):
    async def pass_through(self, step: Step, pod: Obj | None = None) -> None:
        """Returns when no hold stands in the way. Raises InjectedFailure if one says to fail."""


class HoldPoints:
    """One node's view of the holds in force."""

    def __init__(
        self, api: Api, node: str, holds: Callable[[], Iterable[Obj]], changes: Changes
    ) -> None:
        self._api = api
        self._node = node
        self._holds = holds
        self._changes = changes

    async def pass_through(self, step: Step, pod: Obj | None = None) -> None:
        while hold := self._matching(step, pod):
            await self._mark_reached(hold, pod)
            if hold["data"]["action"] == "fail":
                raise InjectedFailure(f"the scenario makes '{step}' fail on {self._node}")
            await self._released(name_of(hold))

    async def _released(self, name: str) -> None:
        await self._changes.until(lambda: name not in map(name_of, self._holds()))

    def _matching(self, step: Step, pod: Obj | None) -> Obj | None:
        for hold in self._holds():
            rule = hold["data"]
            here = rule["step"] == step and rule["node"] in ("", self._node)
            if here and (pod is None or is_marked(pod, json.loads(rule["pod_labels"]))):
                return hold
        return None

    async def _mark_reached(self, hold: Obj, pod: Obj | None) -> None:
        mark = {f"on.{self._node}": name_of(pod) if pod else ""}
        try:
            await self._api.patch(CONFIG_MAP, hold, {"data": mark})
        except ApiError as error:
            if error.status != 404:
                raise
