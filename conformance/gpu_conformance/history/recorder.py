"""Writing down all that happens during a scenario. It judges nothing."""

import asyncio
import secrets
import threading
import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpu_conformance.errors import HarnessError
from gpu_conformance.history.audit import AuditTail
from gpu_conformance.history.entries import Entry, EntryType, Header, History
from gpu_conformance.history.files import HistoryFile
from gpu_conformance.history.scope import Scope
from gpu_conformance.history.sharing import Sharing
from gpu_conformance.history.world import World
from gpu_conformance.kube.api import REQUEST_SECONDS
from gpu_conformance.kube.blocking import Client
from gpu_conformance.kube.kinds import CONFIG_MAP, DAEMON_SET, DEPLOYMENT, NODE, POD, Kind
from gpu_conformance.kube.objects import Obj, namespace_of, version_of
from gpu_conformance.kube.watch import Mirror
from gpu_conformance.node.machine import HARNESS_NAMESPACE, role_of
from gpu_conformance.redaction.digests import Digests
from gpu_conformance.redaction.evidence import (
    redacted_entry,
    redacted_foreign_object,
    without_secret_data,
)

_AUDIT_POLL_SECONDS = 0.1


class Recorder:
    """Watches run in the client's thread; every method may be called from the scenario's."""

    def __init__(self, path: Path, header: Header, digests: Digests | None) -> None:
        """The file gets `digests` in place of free text. The history in memory keeps the text."""
        self._digests, self._salt = digests, secrets.token_bytes(16)
        self._history = History(header)
        self._world = World()
        self._began = time.monotonic()
        self._newest = 0
        lock = threading.RLock()
        self._changed, self._pod_seen = threading.Condition(lock), threading.Condition(lock)
        self._mirrors: list[Mirror] = []
        self._scope: Scope | None = None
        self._audit: AuditTail | None = None
        self._dispensable: Collection[Kind] = ()
        self._failure: BaseException | None = None
        self._sharing = Sharing()
        self._newest_pod = 0
        self._is_closed = False
        self.file = HistoryFile(path, header)

    def follow(
        self,
        client: Client,
        kinds: Iterable[Kind],
        audit_log: Path | None,
        scope: Scope | None = None,
        upgraded: Collection[Kind] = (),
    ) -> None:
        """Returns once the present state is on record. Without a scope, that is all of it.

        The CRDs of the `upgraded` kinds may be changed meanwhile.
        """
        self._scope, self._client = scope, client
        followed: list[tuple[Kind, str | None]] = [
            (kind, namespace)
            for kind in (NODE, POD, DAEMON_SET, DEPLOYMENT, *kinds)
            for namespace in (scope.namespaces if scope and kind.namespaced else [None])
        ]
        if scope is None:
            followed.append((CONFIG_MAP, HARNESS_NAMESPACE))
        self._mirrors = [
            Mirror(client.api, kind, self._on_object, namespace, on_gap=self._on_gap)
            for kind, namespace in followed
        ]
        self._audit = AuditTail(audit_log) if audit_log else None
        self._following = [client.start(self._run(self._mirrors, upgraded, self._audit))]
        self.await_connected()

    def follow_also(self, kind: Kind) -> None:
        """Returns once the present ones are on record."""
        scope, api = self._scope, self._client.api
        if kind != CONFIG_MAP and any(each.kind.name == kind.name for each in self._mirrors):
            return
        others = {"fieldSelector": f"metadata.namespace!={HARNESS_NAMESPACE}"}
        added = [
            Mirror(api, kind, self._on_object, where, on_gap=self._on_gap, **selector)
            for where in (scope.namespaces if scope and kind.namespaced else [None])
            for selector in [others if kind.namespaced else {}]
        ]
        self._mirrors = [*self._mirrors, *added]
        self._following.append(self._client.start(self._run(added, (), None)))
        self.await_connected()

    def dispense_with(self, kinds: Collection[Kind]) -> None:
        """Stops treating a lost watch of these kinds as a fault, as their CRDs may be deleted."""
        self._dispensable = kinds

    def catch_up_on_requests(self) -> None:
        """Records the audit log's new lines now, so that they come before the next entry."""
        with self._changed:
            for request in self._audit.read() if self._audit else ():
                self._observe("audit", None, request)

    def await_pod(self, version: int) -> None:
        """Until the watch of pods, the busiest, has come as far as this resourceVersion."""
        with self._changed:
            # Each event restarts the timeout, so only a stalled watch reaches it.
            while self._newest_pod < version:
                if not self._pod_seen.wait(REQUEST_SECONDS):
                    self._raise_failure()
                    raise HarnessError(f"the watch of pods was silent for {REQUEST_SECONDS:g} s")

    def await_connected(self) -> None:
        self._raise_failure()
        give_up = time.monotonic() + REQUEST_SECONDS
        needed = [each for each in self._mirrors if each.kind not in self._dispensable]
        while lost := next((each for each in needed if not each.connected), None):
            self._raise_failure()
            if time.monotonic() > give_up:
                cause = lost.trouble or "the API server does not answer"
                raise HarnessError(f"cannot record {lost.kind.plural}: {cause}")
            time.sleep(0.005)

    def now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def add(self, entry_type: EntryType, **data: Any) -> Entry:
        with self._changed:
            return self._append(entry_type, self._newest, data, at_once=True)

    def note(self, name: str, value: object) -> Entry:
        return self.add("note", name=name, value=value)

    def world(self) -> World:
        with self._changed:
            return self._world.copy()

    def history(self) -> History:
        with self._changed:
            return History(self._history.header, list(self._history.entries))

    def entries_from(self, number: int) -> list[Entry]:
        return self._history.entries[number:]

    def length(self) -> int:
        return len(self._history.entries)

    def objects(self) -> int:
        with self._changed:
            return self._world.size()

    def await_entry(self, length: int, seconds: float) -> None:
        """Waits, at most so long, for the history to grow past `length` entries."""
        with self._changed:
            self._changed.wait_for(lambda: self.length() > length, seconds)
        self._raise_failure()

    def close(self) -> None:
        for each in self._following if self._mirrors else ():
            each.cancel()
        with self._changed:
            self._is_closed = True
            self.file.close()

    def _raise_failure(self) -> None:
        if self.file.trouble:
            raise HarnessError(self.file.trouble)
        if self._failure:
            raise HarnessError(f"the recorder stopped: {self._failure}") from self._failure

    async def _run(
        self, mirrors: list[Mirror], upgraded: Collection[Kind], audit: AuditTail | None
    ) -> None:
        try:
            async with asyncio.TaskGroup() as tasks:
                for mirror in mirrors:
                    tasks.create_task(mirror.run())
                    if mirror.kind in upgraded:
                        tasks.create_task(mirror.keep_resumable())
                while audit:
                    self.catch_up_on_requests()
                    await asyncio.sleep(_AUDIT_POLL_SECONDS)
        except ExceptionGroup as failures:
            self._failure = failures.exceptions[0]

    def _on_object(self, obj: Obj, gone: bool) -> None:
        # The canary's pods are in that namespace, and would fill the history.
        if namespace_of(obj) != HARNESS_NAMESPACE or role_of(obj):
            self._sharing.slim(obj)
            obj = without_secret_data(obj, self._salt)
            self._observe("object", version_of(obj), {"object": obj, "gone": gone})
        if obj["kind"] == POD.name:
            with self._changed:
                self._newest_pod = max(self._newest_pod, version_of(obj))
                self._pod_seen.notify_all()

    def _on_gap(self, kind: Kind) -> None:
        if kind not in self._dispensable:
            self._observe("gap", None, {"text": f"the watch of {kind.plural} had to start afresh"})

    def _observe(self, entry_type: EntryType, version: int | None, data: Obj) -> None:
        with self._changed:
            if not self._is_closed:
                self._append(entry_type, self._newest if version is None else version, data)

    def _append(
        self, entry_type: EntryType, version: int, data: Obj, at_once: bool = False
    ) -> Entry:
        entry = Entry(self.length(), self.now(), version, entry_type, data)
        self.file.write(self._as_stored(entry), at_once)
        self._newest = max(self._newest, version)
        self._history.entries.append(entry)
        self._world.apply(entry)
        self._changed.notify_all()
        return entry

    def _as_stored(self, entry: Entry) -> Entry:
        if self._digests is None:
            return entry
        data = redacted_entry(entry.type, entry.data, self._digests)
        if entry.type == "object" and self._scope and self._scope.is_foreign(data["object"]):
            data = data | {"object": redacted_foreign_object(data["object"], self._digests.salt)}
        return entry if data is entry.data else replace(entry, data=data)
