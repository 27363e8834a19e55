"""Undoing a journal: after each scenario, after a run, and in `clean`. It can be done twice."""

import asyncio
import time
from collections.abc import Awaitable, Callable

from gpu_conformance.cluster.existing.fields import CORDONED, Fields, fields_of, patch_for
from gpu_conformance.cluster.existing.journal import Created, Edited, Journal, Pristine
from gpu_conformance.dialects import dialect_named
from gpu_conformance.dialects.live import live
from gpu_conformance.errors import HarnessError
from gpu_conformance.kube.api import MERGE, REQUEST_SECONDS, Api, ApiError
from gpu_conformance.kube.guard import Address
from gpu_conformance.kube.objects import Obj, dig, seconds_of, uid_of
from gpu_conformance.node.machine import NFD

# Unloading a driver, or repartitioning, can take minutes.
PATIENCE_SECONDS = 900.0
_DISCOVERY_PREFIXES = (NFD, "nfd.node.kubernetes.io/")
_MERGE = {"Content-Type": MERGE}


class Undo:
    def __init__(
        self, api: Api, journal: Journal, tell: Callable[[str], None] = lambda text: None
    ) -> None:
        self._api = api
        self._journal = journal
        self._changes = journal.changes
        self._dialect = dialect_named(journal.changes.dialect)
        self._tell = tell

    async def run(self, lasting_too: bool) -> None:
        """The journal keeps whatever could not be undone."""
        await self._revert_edits()
        created = self._changes.created
        newest_first = [p for p in reversed(created) if lasting_too or not created[p].lasting]
        # The operator first, or it would put back what we take away.
        for path in sorted(newest_first, key=lambda path: Address.of(path).plural != "deployments"):
            await self._delete(path, created[path])
            del created[path]
        for path, pristine in self._changes.pristine.items():
            await self._wipe_traces(path, pristine)
        await self._journal.save()

    async def _revert_edits(self) -> None:
        edited = self._changes.edited
        nodes = [path for path in edited if Address.of(path).plural == "nodes"]
        for path in nodes:
            await self._revert(path, edited[path])
        if pods := [path for path in edited if path not in nodes]:
            # A change to a pod makes Kubernetes recount, by when it should have seen the nodes.
            await asyncio.sleep(1)
            for path in pods:
                await self._revert(path, edited.pop(path))
        for path in nodes:
            await self._await_recovery(path, edited[path])
            del edited[path]

    async def _revert(self, path: str, edited: Edited) -> None:
        """A field that someone else has set since is theirs."""

        def changes(obj: Obj) -> Fields:
            now = fields_of(obj)
            return {k: v for k, v in edited.before.items() if now.get(k) in edited.written[k]}

        if obj := await self._set(path, edited.uid, changes):
            now = fields_of(obj)
            for key in [key for key, value in edited.before.items() if now.get(key) != value]:
                self._tell(f"left {key} of {Address.of(path)}: someone else has changed it")
                edited.gpu_facts = None

    async def _await_recovery(self, path: str, edited: Edited) -> None:
        async def has_recovered() -> bool:
            node = await self._find(path, edited.uid)
            earlier = (edited.gpu_facts or {}).items()
            return not node or earlier <= self._dialect.gpu_facts(node).items()

        try:
            await _until(has_recovered, f"{Address.of(path)} to have the GPUs that it had")
        except HarnessError:
            # All that we wrote is undone, so a second attempt need not wait again.
            edited.gpu_facts = None
            await self._journal.save()
            raise

    async def _delete(self, path: str, created: Created) -> None:
        obj = await self._api.get(path)
        if obj is None:
            return
        age = seconds_of(obj["metadata"]["creationTimestamp"]) - created.at
        if not (uid_of(obj) == created.uid if created.uid else -1 <= age <= 2 * REQUEST_SECONDS):
            self._tell(f"left {Address.of(path)}: it is not the one that the run made")
            return
        has_pods = Address.of(path).plural in ("deployments", "daemonsets", "jobs", *self._owners())
        options = {
            "preconditions": {"uid": uid_of(obj)},
            "propagationPolicy": "Foreground" if has_pods else "Background",
        }
        try:
            await self._api.request("DELETE", path, options)
        except ApiError as error:
            if error.status not in (404, 409):
                raise

        async def is_gone() -> bool:
            return not await self._find(path, uid_of(obj))

        await _until(is_gone, f"{Address.of(path)} to go")
        self._tell(f"deleted {Address.of(path)}")

    def _owners(self) -> tuple[str, ...]:
        return self._dialect.policy_kind.plural, self._dialect.driver_kind.plural

    async def _wipe_traces(self, path: str, pristine: Pristine) -> None:
        """What our operator wrote: its labels and resources, and a cordon in mid-upgrade."""
        vendor = live(self._dialect).prefix
        had_discovery = any(key.startswith(f"labels {NFD}") for key in pristine.fields)
        prefixes = (vendor, *(() if had_discovery else _DISCOVERY_PREFIXES))

        def changes(node: Obj) -> Fields:
            keys = [
                key
                for key in {*fields_of(node), *pristine.fields}
                if key.partition(" ")[2].startswith(prefixes) and not key.startswith("taints ")
            ]
            cordon = [CORDONED] if self._dialect.upgrade_state(node) else []
            return {key: pristine.fields.get(key) for key in (*keys, *cordon)}

        node = await self._set(path, pristine.uid, changes)
        present = dig(node, "status", "capacity", default={})
        if added := {
            r: None for r in present if r.startswith(vendor) and r not in pristine.resources
        }:
            patch = {"status": {"capacity": added, "allocatable": added}}
            await self._api.request("PATCH", f"{path}/status", patch, headers=_MERGE)

    async def _set(self, path: str, uid: str, changes: Callable[[Obj], Fields]) -> Obj | None:
        while obj := await self._find(path, uid):
            now = fields_of(obj)
            due = {key: value for key, value in changes(obj).items() if now.get(key) != value}
            if not due:
                return obj
            try:
                obj = await self._api.request("PATCH", path, patch_for(due, obj), headers=_MERGE)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            else:
                self._tell(f"restored {Address.of(path)}: {', '.join(sorted(due))}")
                return obj
        return None

    async def _find(self, path: str, uid: str) -> Obj | None:
        obj = await self._api.get(path)
        return obj if obj and uid_of(obj) == uid else None


async def _until(is_done: Callable[[], Awaitable[bool]], what: str) -> None:
    give_up, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while not await is_done():
        if time.monotonic() > give_up:
            raise HarnessError(f"waited {PATIENCE_SECONDS:g} s for {what}")
        await asyncio.sleep(pause := min(1.5 * pause, 1))
