"""Undoing a journal: after each scenario, after a run, and in `clean`. It can be done twice."""

import asyncio
from collections.abc import Callable
from typing import Any

from gpu_conformance.cluster.existing.authorship import MANAGER, administrators_tools, managers_of
from gpu_conformance.cluster.existing.fields import CORDONED, Fields, fields_of, patch_for
from gpu_conformance.cluster.existing.journal import Edited, Journal, Pristine
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.removal import Removal
from gpu_conformance.cluster.existing.survey import list_if_served
from gpu_conformance.cluster.existing.waiting import find, until
from gpu_conformance.errors import HarnessError
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.api import MERGE, Api, ApiError
from gpu_conformance.kube.guard import Address
from gpu_conformance.kube.objects import Obj, dig, is_deleting, name_of
from gpu_conformance.node.machine import NFD

_DISCOVERY_PREFIXES = (NFD, "nfd.node.kubernetes.io/")
_MERGE = {"Content-Type": MERGE}
# By the journal's schema. Release 0.2.0 named no field manager, and got its user agent's name.
_OWN_MANAGER = {1: "Python", 2: MANAGER}
_SET_SINCE = "someone else has changed it"
_TRACES = "the operator's labels and resources on the nodes"


class Undo:
    def __init__(self, api: Api, journal: Journal, run: str, leftovers: Leftovers) -> None:
        self._api = api
        self._journal = journal
        self._changes = journal.changes
        self._vendor = vendor_named(journal.changes.dialect)
        self._labels = self._vendor.labels
        self._leftovers = leftovers
        self._removal = Removal(api, journal.changes, run, leftovers)

    async def run(self, lasting_too: bool) -> None:
        """The journal keeps whatever could not be undone."""
        await self._revert_edits()
        await self._removal.run(lasting_too)
        if self._changes.pristine:
            await self._wipe_nodes()
        await self._journal.save()

    async def _revert_edits(self) -> None:
        edited = self._changes.edited
        nodes = [path for path in edited if Address.of(path).plural == "nodes"]
        for path in nodes:
            await self._revert(path, edited[path])
        if pods := [path for path in edited if path not in nodes]:
            # Pods last: changing one makes Kubernetes recount, which must see the restored nodes.
            await asyncio.sleep(1)
            for path in pods:
                await self._revert(path, edited.pop(path))
        for path in nodes:
            await self._await_recovery(path, edited[path])
            del edited[path]

    async def _revert(self, path: str, edited: Edited) -> None:
        """A field that someone else has set since is theirs, even at a value that we wrote."""

        def is_ours(obj: Obj, field: str, value: Any) -> bool:
            others = _setters(obj, field) - {_OWN_MANAGER[self._changes.schema_version]}
            is_caused = self._is_operators(field, value) and not administrators_tools(others)
            return value in edited.written.get(field, ()) and (not others or is_caused)

        def changes(obj: Obj) -> Fields:
            now = fields_of(obj)
            return {k: v for k, v in edited.before.items() if is_ours(obj, k, now.get(k))}

        if obj := await self._set(path, edited.uid, changes):
            now = fields_of(obj)
            for key in [key for key, value in edited.before.items() if now.get(key) != value]:
                self._leftovers.keep_theirs(f"{key} of {Address.of(path)}", _SET_SINCE)
                edited.gpu_facts = None

    async def _await_recovery(self, path: str, edited: Edited) -> None:
        async def has_recovered() -> bool:
            node = await find(self._api, path, edited.uid)
            earlier = (edited.gpu_facts or {}).items()
            return not node or earlier <= self._labels.gpu_facts(node).items()

        try:
            await until(has_recovered, f"{Address.of(path)} to have the GPUs that it had")
        except HarnessError:
            # All that we wrote is undone, so a second attempt need not wait again.
            edited.gpu_facts = None
            await self._journal.save()
            raise

    async def _wipe_nodes(self) -> None:
        """While any policy is in force, its operands depend on what the nodes say."""
        kind = self._vendor.kind()
        in_force = [p for p in await list_if_served(self._api, kind) or () if not is_deleting(p)]
        if in_force:
            self._leftovers.keep_own(_TRACES, f"{kind.plural}/{name_of(in_force[0])} is in force")
        else:
            self._leftovers.forget(_TRACES)
        for path, pristine in self._changes.pristine.items():
            if not in_force:
                await self._wipe_traces(path, pristine)
            if node := await find(self._api, path, pristine.uid):
                traces = self._traces(node, pristine)
                for field in sorted(self._differences(node, pristine).keys() - traces.keys()):
                    why = "nothing shows that the run's operator changed it"
                    self._leftovers.keep_theirs(f"{field} of {Address.of(path)}", why)

    async def _wipe_traces(self, path: str, pristine: Pristine) -> None:
        node = await self._set(path, pristine.uid, lambda node: self._traces(node, pristine))
        if added := {
            name: None
            for name in dig(node, "status", "capacity", default={})
            if self._labels.is_gpu_resource(name) and name not in pristine.resources
        }:
            status = {"capacity": added, "allocatable": added}
            patch = {"metadata": {"uid": pristine.uid}, "status": status}
            await self._api.request("PATCH", f"{path}/status", patch, headers=_MERGE)

    def _differences(self, node: Obj, pristine: Pristine) -> Fields:
        """The earlier value of each field that has changed, of those that an operator may touch."""
        had_discovery = any(key.startswith(f"labels {NFD}") for key in pristine.fields)
        prefixes = (*self._labels.prefixes, *(() if had_discovery else _DISCOVERY_PREFIXES))
        now = fields_of(node)
        return {
            field: pristine.fields.get(field)
            for field in {*now, *pristine.fields}
            if field == CORDONED or _key_of(field).startswith(prefixes)
            if now.get(field) != pristine.fields.get(field)
        }

    def _traces(self, node: Obj, pristine: Pristine) -> Fields:
        """Those differences that our operator made: its labels, and a fence in mid-upgrade."""
        now = fields_of(node)

        def is_trace(field: str, earlier: Any) -> bool:
            if field == CORDONED or field.startswith("taints "):
                fence, step = self._labels.upgrade_fence(node) or (None, None)
                if earlier or fence != ("cordon" if field == CORDONED else _key_of(field)):
                    return False
                return not step or _setters(node, field) <= _setters(node, f"labels {step}")
            values = [value for value in (earlier, now.get(field)) if value is not None]
            is_its_sort = all(self._is_operators(field, value) for value in values)
            return is_its_sort and not administrators_tools(_setters(node, field))

        return {k: v for k, v in self._differences(node, pristine).items() if is_trace(k, v)}

    def _is_operators(self, field: str, value: Any) -> bool:
        group, _, key = field.partition(" ")
        return group in ("labels", "annotations") and (
            key.startswith(_DISCOVERY_PREFIXES) or self._labels.is_written_by_operator(key, value)
        )

    async def _set(self, path: str, uid: str, changes: Callable[[Obj], Fields]) -> Obj | None:
        while obj := await find(self._api, path, uid):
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
                self._leftovers.tell(f"restored {Address.of(path)}: {', '.join(sorted(due))}")
                return obj
        return None


def _key_of(field: str) -> str:
    return field.partition(" ")[2].partition(":")[0]


def _setters(obj: Obj, field: str) -> set[str]:
    """The field's managers. None for a taint, as whoever writes one manages the whole list."""
    group, _, key = field.partition(" ")
    if field == CORDONED:
        return managers_of(obj, group, key)
    return set() if group == "taints" else managers_of(obj, "metadata", group, key)
