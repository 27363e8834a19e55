"""The one list+watch: a mirror of a kind's objects that survives cut watches."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import suppress

from gpu_conformance.kube.api import Api, ApiError, items_of
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, key_of, uid_of, version_of

log = logging.getLogger(__name__)

OnChange = Callable[[Obj, bool], None]
"""Called with an object, and whether it is gone."""

_RECONNECT_SECONDS = 0.5
_GONE = 410


class Mirror:
    def __init__(
        self,
        api: Api,
        kind: Kind,
        on_change: OnChange,
        namespace: str | None = None,
        *,
        on_gap: Callable[[Kind], None] = lambda kind: None,
        **selectors: str,
    ) -> None:
        self.kind = kind
        self.objects: dict[tuple[str, str], Obj] = {}
        self.listed = asyncio.Event()
        self.connected = False
        self.trouble = ""
        self._api = api
        self._namespace, self._path = namespace, kind.path(namespace)
        self._selectors = selectors
        self._on_change = on_change
        self._on_gap = on_gap
        self._version = ""

    def __iter__(self) -> Iterator[Obj]:
        return iter(list(self.objects.values()))

    def get(self, name: str, namespace: str = "") -> Obj | None:
        return self.objects.get((namespace, name))

    def remember(self, obj: Obj) -> Obj:
        """Takes in the answer to our own write, so that we never act on what it replaced."""
        known = self.objects.get(key_of(obj))
        if known is not None and version_of(known) < version_of(obj):
            self.objects[key_of(obj)] = obj
        return obj

    async def run(self) -> None:
        while True:
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except ApiError as error:
                if error.status == _GONE:
                    self._version = ""
                    continue
                if self.trouble != str(error):
                    log.warning("cannot follow %s: %s", self.kind.plural, error)
                self.trouble = str(error)
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def keep_resumable(self) -> None:
        """A CRD that is changed gets new storage, whose watches cannot begin before it did.

        The old watch ends some seconds later. Until then, a listing that shows nothing new
        gives a later version to resume from.
        """
        while True:
            await asyncio.sleep(_RECONNECT_SECONDS)
            with suppress(ApiError):
                listing = await self._api.request("GET", self._path, query=self._selectors)
                listed = set(map(version_of, items_of(self.kind, listing)))
                if self.connected and listed == set(map(version_of, self)):
                    self._version = listing["metadata"]["resourceVersion"]

    async def _list(self) -> None:
        pages = [p async for p in self._api.pages(self.kind, self._namespace, **self._selectors)]
        if self.listed.is_set():
            self._on_gap(self.kind)
        items = [obj for page, _ in pages for obj in page]
        present = {uid_of(obj) for obj in items}
        for obj in self:
            if uid_of(obj) not in present:
                self._apply(obj, gone=True)
        for obj in items:
            self._apply(obj, gone=False)
        self._version = pages[0][1]
        self.listed.set()

    async def _watch(self) -> None:
        """Returns when the server ends the watch; the next one resumes where this one stopped."""
        query = {"watch": "1", "allowWatchBookmarks": "1", "resourceVersion": self._version}
        try:
            async with self._api.stream(self._path, self._selectors | query) as events:
                self.connected, self.trouble = True, ""
                async for event in events:
                    obj = event["object"]
                    if event["type"] == "ERROR":
                        raise ApiError(obj.get("code", 500), obj.get("message", "watch failed"))
                    self._version = obj["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        self._apply(obj, gone=event["type"] == "DELETED")
        finally:
            self.connected = False

    def _apply(self, obj: Obj, gone: bool) -> None:
        obj["metadata"].pop("managedFields", None)
        known = self.objects.get(key_of(obj))
        if gone:
            self.objects.pop(key_of(obj), None)
        elif known is None or version_of(known) <= version_of(obj):
            self.objects[key_of(obj)] = obj
        self._on_change(obj, gone)
