"""Listing what a cluster held before any scenario, and deleting all that has appeared since."""

import asyncio
import time
from collections.abc import Iterable

from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import Api, ApiError, items_of
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import DEPLOYMENT, POD, Kind
from gpu_conformance.kube.objects import Obj, controller_of, is_deleting, key_of, name_of
from gpu_conformance.node.machine import HARNESS_NAMESPACE

_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
_RESTORE_SECONDS = 60
# Kubernetes maintains these. CRDs stay, as the garbage collector is slow to notice new ones.
_KINDS_LEFT_ALONE = {
    "APIService",
    "CustomResourceDefinition",
    "Endpoints",
    "EndpointSlice",
    "Event",
    "FlowSchema",
    "IPAddress",
    "PriorityLevelConfiguration",
    "ServiceCIDR",
}
_KEPT_UP_IN = {
    "kube-system": {"Lease", "Pod"},
    "kube-node-lease": {"Lease"},
    HARNESS_NAMESPACE: {"Pod"},
}
_IN_EVERY_NAMESPACE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
# The API server may make these after the baseline was taken.
_API_SERVERS_OWN = {
    ("kube-system", "extension-apiserver-authentication"),
    ("kube-system", "kube-apiserver-legacy-service-account-token-tracking"),
}
_POD_OWNERS = (
    DEPLOYMENT,
    Kind("apps/v1", "ReplicaSet", "replicasets", True),
    Kind("apps/v1", "StatefulSet", "statefulsets", True),
    Kind("batch/v1", "Job", "jobs", True),
)

Found = tuple[Kind, Obj]


class Baseline:
    def __init__(self, api: Api, real_kubelets: bool = False) -> None:
        self._api = api
        self._real_kubelets = real_kubelets
        self._kinds: list[Kind] = []
        self._known: set[tuple[Kind, tuple[str, str]]] = set()

    async def take(self) -> None:
        self._kinds = [
            kind
            for kind, verbs in (await discover(self._api)).items()
            if {"list", "delete"} <= verbs and kind.name not in _KINDS_LEFT_ALONE
        ]
        self._known |= {(kind, key_of(obj)) for kind, obj in await self.additions()}

    def had(self, plural: str, namespace: str, name: str) -> bool:
        return any((kind.plural, key) == (plural, (namespace, name)) for kind, key in self._known)

    async def additions(
        self, namespace: str | None = None, kinds: Iterable[Kind] | None = None
    ) -> list[Found]:
        """The objects that have appeared since, as metadata only."""
        chosen = [kind for kind in kinds or self._kinds if kind.namespaced or not namespace]
        listings = await asyncio.gather(*(self._list(kind, namespace) for kind in chosen))
        return [
            (kind, obj)
            for kind, objects in zip(chosen, listings, strict=True)
            for obj in objects
            if (kind, key_of(obj)) not in self._known and not _is_kept_up(kind, obj)
        ]

    async def restore(self) -> None:
        await self.stop_operators()
        give_up = time.monotonic() + _RESTORE_SECONDS
        kinds = {POD}
        left = await self.additions()
        while left:
            if time.monotonic() > give_up:
                names = ", ".join(f"{kind.name} {'/'.join(key_of(obj))}" for kind, obj in left[:5])
                raise HarnessError(f"the cluster could not be reset; still there: {names}")
            # Owners first, or their controllers would make the pods again.
            for pods in (False, True):
                await self._remove(each for each in left if (each[0] == POD) == pods)
            kinds |= {kind for kind, _ in left}
            await asyncio.sleep(0.02)
            left = await self.additions(kinds=kinds)

    async def stop_operators(self) -> None:
        """Ends every pod that no DaemonSet owns, so that nothing makes again what we remove."""
        for kind in _POD_OWNERS:
            await self._remove(await self.additions(kinds=[kind]))
        if not self._real_kubelets:
            return await self._remove(await self._loose_pods())
        # Deleted by force, a real container would run on for a while.
        give_up = time.monotonic() + _RESTORE_SECONDS
        while pods := [pod for _, pod in await self._loose_pods() if not _is_held_back(pod)]:
            if time.monotonic() > give_up:
                raise HarnessError(f"the cluster could not be reset: pod {name_of(pods[0])} stays")
            for pod in pods:
                await self._api.delete(POD, pod, gracePeriodSeconds=1)
            await asyncio.sleep(0.2)
        return None

    async def _loose_pods(self) -> list[Found]:
        pods = await self.additions(kinds=[POD])
        return [each for each in pods if controller_of(each[1]).get("kind") != "DaemonSet"]

    async def _list(self, kind: Kind, namespace: str | None) -> list[Obj]:
        try:
            listing = await self._api.request("GET", kind.path(namespace), headers=_METADATA_ONLY)
        except ApiError as error:
            if error.status != 404:
                raise
            return []
        return items_of(kind, listing)

    async def _remove(self, found: Iterable[Found]) -> None:
        await asyncio.gather(*(self._remove_one(kind, obj) for kind, obj in found))

    async def _remove_one(self, kind: Kind, obj: Obj) -> None:
        if obj["metadata"].get("finalizers") and is_deleting(obj):
            try:
                await self._api.patch(kind, obj, {"metadata": {"finalizers": None}})
            except ApiError as error:
                if error.status != 404:
                    raise
        await self._api.delete(kind, obj, gracePeriodSeconds=0, propagationPolicy="Background")


def _is_kept_up(kind: Kind, obj: Obj) -> bool:
    namespace, name = key_of(obj)
    if kind.name == "ConfigMap" and (namespace, name) in _API_SERVERS_OWN:
        return True
    return kind.name in _KEPT_UP_IN.get(namespace, ()) or (kind.name, name) in _IN_EVERY_NAMESPACE


def _is_held_back(pod: Obj) -> bool:
    """Whether only a finalizer still keeps this deleted pod."""
    return is_deleting(pod) and not pod["metadata"].get("deletionGracePeriodSeconds")
