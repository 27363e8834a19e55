"""What the operator knows of the cluster. Its own writes are in it as soon as they succeed."""

import asyncio
from collections import defaultdict

from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import DAEMON_SET, NODE, POD
from gpu_conformance.kube.objects import Obj, controller_of, is_finished, labels_of, node_of
from gpu_conformance.kube.watch import Mirror
from reference_operator import names

_OVERTAKEN = (404, 409)


class View:
    def __init__(self, api: Api, namespace: str) -> None:
        self.api = api
        self.namespace = namespace
        self.changed = asyncio.Event()
        self.policies = Mirror(api, names.POLICY, self.on_change)
        self.drivers = Mirror(api, names.DRIVER, self.on_change)
        self.nodes = Mirror(api, NODE, self.on_change)
        # In every namespace, because an upgrade waits for GPU workloads to end.
        self.pods = Mirror(api, POD, self.on_change)
        self.daemon_sets = Mirror(api, DAEMON_SET, self.on_change, namespace)
        self.services = Mirror(api, names.SERVICE, self.on_change, namespace)
        self.mirrors = (
            *(self.policies, self.drivers, self.nodes),
            *(self.pods, self.daemon_sets, self.services),
        )
        # By UID, each DaemonSet's generation after our last write to it.
        self.generations: dict[str, int] = {}
        self._listing: asyncio.Task[list[Obj]] | None = None

    def on_change(self, obj: Obj, gone: bool) -> None:
        self.changed.set()

    def pods_by_node(self) -> dict[str, list[Obj]]:
        by_node: dict[str, list[Obj]] = defaultdict(list)
        for pod in self.pods:
            if not is_finished(pod):
                by_node[node_of(pod)].append(pod)
        return by_node

    async def others_pods_afresh(self) -> list[Obj]:
        """All but the operands'. Callers of one moment share a request: it makes etcd read all."""
        if self._listing is None or self._listing.done():
            apps = {labels_of(each).get("app") for each in self.daemon_sets if controller_of(each)}
            selector = f"app notin ({','.join(filter(None, apps))})" if any(apps) else ""
            self._listing = asyncio.create_task(self.api.list(POD, labelSelector=selector))
        return await self._listing

    async def patch(self, mirror: Mirror, obj: Obj, patch: Obj, part: str = "") -> None:
        """Applies only to the version that we looked at. A newer one brings a pass of its own."""
        version = {"resourceVersion": obj["metadata"]["resourceVersion"]}
        guarded = {**patch, "metadata": patch.get("metadata", {}) | version}
        try:
            mirror.remember(await self.api.patch(mirror.kind, obj, guarded, part))
        except ApiError as error:
            if error.status not in _OVERTAKEN:
                raise
