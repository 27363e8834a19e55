"""What a real pod can learn from the API server about itself, its node and its scenario."""

import asyncio
import os

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, is_deleting, key_of, namespace_of, uid_of
from gpu_conformance.kube.watch import Mirror
from gpu_conformance.node.changes import Changes
from gpu_conformance.node.holds import HoldPoints, Step
from gpu_conformance.node.machine import HARNESS_NAMESPACE, ROLE_LABEL, MachineState, role_of

# An idle container uses an operand's account. This tells its requests from the operand's own.
IDLE_USER_AGENT = "gpu-conformance-idle"
_RETRY_SECONDS = 0.25


async def list_patiently(api: Api, kind: Kind, namespace: str, **query: str) -> list[Obj]:
    """On a node that has just started, pods run before the way to the API server is set up."""
    while True:
        try:
            return await api.list(kind, namespace, **query)
        except ApiError as error:
            if error.status:
                raise
            await asyncio.sleep(_RETRY_SECONDS)


async def own_pod(api: Api, namespace: str) -> Obj | None:
    name = os.environ.get("POD_NAME") or os.environ["HOSTNAME"]
    found = await list_patiently(api, POD, namespace, fieldSelector=f"metadata.name={name}")
    return found[0] if found else None


class Surroundings:
    def __init__(self, api: Api, pod: Obj) -> None:
        self.api = api
        self.pod = pod
        self.changes = Changes()
        self.node_name: str = pod["spec"]["nodeName"]
        self.node: Obj = {}
        # None on a real machine.
        self.machine: MachineState | None = None
        self._holds: dict[str, Obj] = {}
        self._released: set[str] = set()
        self._in_scenario = False
        self.pods = Mirror(
            api,
            POD,
            lambda pod, gone: self.changes.announce(),
            namespace_of(pod),
            fieldSelector=f"spec.nodeName={self.node_name}",
        )
        self._hold_points = HoldPoints(api, self.node_name, self._holds.values, self.changes)

    async def follow(self, tasks: asyncio.TaskGroup, with_node: bool) -> list[asyncio.Task[None]]:
        """Returns once the present state is known."""
        mirrors = [self.pods]
        if with_node:
            selector = f"metadata.name={self.node_name}"
            mirrors.append(Mirror(self.api, NODE, self._on_node, fieldSelector=selector))
        try:
            await self._list_holds()
        except ApiError as error:
            # Only a cluster that the harness made opens its namespace to pods.
            if error.status != 403:
                raise
        else:
            self._in_scenario = True
            mirrors.append(Mirror(self.api, CONFIG_MAP, self._on_record, HARNESS_NAMESPACE))
        following = [tasks.create_task(mirror.run()) for mirror in mirrors]
        for mirror in mirrors:
            await mirror.listed.wait()
        return following

    def is_gone(self) -> bool:
        present = self.pods.objects.get(key_of(self.pod))
        return present is None or uid_of(present) != uid_of(self.pod)

    def is_ending(self) -> bool:
        return self.is_gone() or is_deleting(self.pods.objects[key_of(self.pod)])

    async def pass_through(self, step: Step, pod: Obj | None = None) -> None:
        """Asks afresh: a hold counts from when it is armed, however far our watch lags."""
        if self._in_scenario:
            for hold in await self._list_holds():
                self._on_record(hold, gone=uid_of(hold) in self._released)
            await self._hold_points.pass_through(step, pod)

    async def _list_holds(self) -> list[Obj]:
        selector = f"{ROLE_LABEL}=hold"
        return await list_patiently(self.api, CONFIG_MAP, HARNESS_NAMESPACE, labelSelector=selector)

    def _on_node(self, node: Obj, gone: bool) -> None:
        self.node = node
        self.changes.announce()

    def _on_record(self, record: Obj, gone: bool) -> None:
        if role_of(record) == "hold":
            if gone:
                self._released.add(uid_of(record))
                self._holds.pop(uid_of(record), None)
            else:
                self._holds[uid_of(record)] = record
        elif role_of(record) == "machine":
            if (state := MachineState.from_config_map(record)).name != self.node_name:
                return
            self.machine = state
        self.changes.announce()
