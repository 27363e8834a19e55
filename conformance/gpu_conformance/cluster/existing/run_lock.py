"""The namespace of a run that writes, and the Lease in it that lets one run in at a time."""

import asyncio
import os
import socket
import time
from contextlib import suppress
from datetime import UTC, datetime

from gpu_conformance.cluster.existing import journal
from gpu_conformance.cluster.existing.authorship import is_marked
from gpu_conformance.cluster.existing.foreign_objects import ForeignObjects
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.object_index import ObjectIndex
from gpu_conformance.cluster.existing.waiting import why_only_terminating
from gpu_conformance.errors import HarnessError, InputError
from gpu_conformance.kube.api import Api, ApiError
from gpu_conformance.kube.kinds import CONFIG_MAP, LEASE, NAMESPACE, POD, SERVICE_ACCOUNT
from gpu_conformance.kube.objects import Obj, dig, has_labels, is_deleting, name_of, uid_of
from gpu_conformance.node.probe import PROBE_LABELS, RUN_NAMESPACE

_LEASE = "run"
_LEASE_SECONDS = 15
_NAMESPACE_SECONDS = 90
_OURS = {"app.kubernetes.io/managed-by": "gpu-conformance"}
# To see MIG instances that it was not given, a probe has to be privileged.
_ADMISSION = {"pod-security.kubernetes.io/enforce": "privileged"}


class RunLock:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._holder = f"process {os.getpid()} on {socket.gethostname()}"
        self._lease: Obj = {}
        self._renewed = float("-inf")
        self._namespace: Obj = {}

    async def check_vacant(self) -> None:
        if why := await self._await_gone():
            raise InputError(f"an earlier run's namespace {RUN_NAMESPACE} cannot end: {why}")
        if await self._find_namespace():
            holder = dig(await self._find_lease(), "spec", "holderIdentity", default="unknown")
            raise InputError(
                f"another run holds this cluster ({holder}). "
                "If it was killed, `gpu-conformance clean` undoes what it left"
            )

    async def acquire(self) -> None:
        await self.check_vacant()
        namespace = {"metadata": {"name": RUN_NAMESPACE, "labels": _OURS | _ADMISSION}}
        try:
            self._namespace = await self._api.create(NAMESPACE, namespace)
        except ApiError as error:
            if error.status == 409:
                await self.check_vacant()
            raise
        try:
            await self._take(None)
        except BaseException:
            made, self._namespace = self._namespace, {}
            await self._api.delete(NAMESPACE, made)
            raise
        give_up = time.monotonic() + _NAMESPACE_SECONDS
        while not await self._api.find(SERVICE_ACCOUNT, "default", RUN_NAMESPACE):
            if time.monotonic() > give_up:
                raise HarnessError(f"the namespace {RUN_NAMESPACE} got no default account")
            await asyncio.sleep(0.1)

    async def take_over(self) -> bool:
        """Takes a dead run's lock, if there is one. A live run shows by renewing its Lease."""
        if not (namespace := await self._find_namespace()):
            return False
        lease = await self._find_lease()
        for _ in range(_LEASE_SECONDS + 1):
            await asyncio.sleep(1)
            if (now := await self._find_lease()) != lease:
                holder = dig(now or lease, "spec", "holderIdentity")
                raise InputError(f"a run is still going ({holder}): end it, and it cleans up")
        await self._take(lease)
        self._namespace = namespace
        return True

    @property
    def is_held(self) -> bool:
        return bool(self._namespace)

    @property
    def run(self) -> str:
        """The run's mark. It is not taken from the journal, which anyone may have written."""
        return uid_of(self._namespace)

    async def check_held(self) -> None:
        """After an outage the Lease is still ours, unless `clean` has taken it."""
        if time.monotonic() - self._renewed > _LEASE_SECONDS / 2:
            await self._renew()

    async def delete_pods(self) -> None:
        await self.check_held()
        for pod in await self._api.list(POD, RUN_NAMESPACE):
            if is_marked(pod, self.run):
                await self._api.delete(POD, pod)

    async def release(self, leftovers: Leftovers) -> None:
        await self.delete_pods()
        why = await self._why_needed()
        self._renewing.cancel()
        namespace, self._namespace = self._namespace, {}
        if why:
            advice = "No run can write to this cluster until that is gone and `clean` has run"
            leftovers.keep_own(f"namespaces/{RUN_NAMESPACE}", f"{why}. {advice}")
            return
        await self._api.delete(NAMESPACE, namespace)
        if why := await self._await_gone():
            leftovers.keep_theirs(
                f"namespaces/{RUN_NAMESPACE}", f"it is empty, and ends after {why}"
            )
        else:
            leftovers.tell(f"deleted the namespace {RUN_NAMESPACE}")

    async def _why_needed(self) -> str | None:
        """Why the namespace must stay. A run that only probes may not be able to list each kind."""
        here, default = [
            await ObjectIndex.take(self._api, each, skipping=[403])
            for each in (RUN_NAMESPACE, "default")
        ]
        own = frozenset(
            uid_of(obj)
            for obj in here.objects.values()
            if (obj["kind"], name_of(obj))
            in ((LEASE.name, _LEASE), (CONFIG_MAP.name, journal.NAME))
            # Release 0.2.0 gave its probes no other mark.
            or (obj["kind"] == POD.name and has_labels(obj, PROBE_LABELS))
        )
        both = ObjectIndex({k: v + default.listings.get(k, []) for k, v in here.listings.items()})
        return ForeignObjects(both, self.run, own).why_needed_as_namespace(self._namespace, own)

    async def _take(self, present: Obj | None) -> None:
        lease = present or {"metadata": {"name": _LEASE, "namespace": RUN_NAMESPACE}}
        lease = lease | {"spec": self._spec()}
        write = self._api.replace if present else self._api.create
        self._lease, self._renewed = await write(LEASE, lease), time.monotonic()
        self._renewing = asyncio.create_task(self._keep())

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(_LEASE_SECONDS / 5)
            with suppress(HarnessError):
                await self._renew()

    async def _renew(self) -> None:
        began = time.monotonic()
        steps = [
            {"op": "test", "path": "/spec/holderIdentity", "value": self._holder},
            {"op": "replace", "path": "/spec", "value": self._spec()},
        ]
        try:
            await self._api.patch(LEASE, self._lease, steps, style="application/json-patch+json")  # type: ignore[arg-type]
        except ApiError as error:
            raise HarnessError(f"this run cannot keep its Lease, so it stops: {error}") from error
        self._renewed = began

    def _spec(self) -> Obj:
        return {
            "holderIdentity": self._holder,
            "leaseDurationSeconds": _LEASE_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }

    async def _find_lease(self) -> Obj | None:
        return await self._api.find(LEASE, _LEASE, RUN_NAMESPACE)

    async def _find_namespace(self) -> Obj | None:
        namespace = await self._api.find(NAMESPACE, RUN_NAMESPACE)
        if namespace and not has_labels(namespace, _OURS):
            raise InputError(f"the namespace {RUN_NAMESPACE} is there, and no run made it")
        if namespace and is_deleting(namespace):
            await self._await_gone()
            return None
        return namespace

    async def _await_gone(self) -> str | None:
        """Returns why it stays, if it is empty."""
        give_up = time.monotonic() + _NAMESPACE_SECONDS
        while (found := await self._api.find(NAMESPACE, RUN_NAMESPACE)) and is_deleting(found):
            if why := why_only_terminating(found):
                return why
            if time.monotonic() > give_up:
                raise HarnessError(f"the namespace {RUN_NAMESPACE} is stuck in Terminating")
            await asyncio.sleep(0.2)
        return None
