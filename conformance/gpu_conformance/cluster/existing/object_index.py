"""The metadata of objects of every kind, to see beforehand what a deletion would take with it."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterator

from gpu_conformance.kube.api import Api, ApiError, items_of
from gpu_conformance.kube.discovery import discover
from gpu_conformance.kube.kinds import Kind
from gpu_conformance.kube.objects import Obj, dig, is_deleting, name_of, namespace_of, uid_of

_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}
_PAGE = "500"


class ObjectIndex:
    def __init__(self, listings: dict[Kind, list[Obj]]) -> None:
        self.listings = listings
        self.objects = {uid_of(obj): obj for each in listings.values() for obj in each}
        self._kinds = {(kind.group, kind.name): kind for kind in listings}
        self._dependents: dict[str, list[Obj]] = defaultdict(list)
        for obj in self.objects.values():
            for reference in owners_of(obj):
                self._dependents[reference["uid"]].append(obj)

    @classmethod
    async def take(
        cls, api: Api, namespace: str | None = None, skipping: Collection[int] = ()
    ) -> "ObjectIndex":
        """`skipping` are the statuses with which the server may refuse to list a kind."""
        kinds = [
            kind
            for kind, verbs in (await discover(api)).items()
            if {"list", "delete"} <= verbs
            and kind.name != "Event"
            and (kind.namespaced or not namespace)
        ]
        found = await asyncio.gather(*(_list(api, k, namespace, {404, *skipping}) for k in kinds))
        return cls({k: each for k, each in zip(kinds, found, strict=True) if each is not None})

    def in_namespace(self, namespace: str) -> Iterator[Obj]:
        return (obj for obj in self.objects.values() if namespace_of(obj) == namespace)

    def dependents(self, uid: str) -> list[Obj]:
        return self._dependents.get(uid, [])

    def path_of(self, obj: Obj) -> str:
        return self._kinds[group_of(obj), obj["kind"]].path(namespace_of(obj), name_of(obj))

    def is_going(self, obj: Obj, doomed: frozenset[str] = frozenset()) -> bool:
        """Whether Kubernetes removes it anyway, once the objects with the `doomed` uids go."""
        return self._is_going(obj, doomed, frozenset())

    def _is_going(self, obj: Obj, doomed: frozenset[str], below: frozenset[str]) -> bool:
        def has_no_hold(reference: Obj) -> bool:
            uid = reference["uid"]
            if owner := self.objects.get(uid):
                # Objects that own each other keep each other.
                return uid not in below and self._is_going(owner, doomed, below | {uid})
            return uid in doomed or (group_of(reference), reference["kind"]) in self._kinds

        if uid_of(obj) in doomed or is_deleting(obj):
            return True
        return bool(owners_of(obj)) and all(map(has_no_hold, owners_of(obj)))


def owners_of(obj: Obj) -> list[Obj]:
    return list(dig(obj, "metadata", "ownerReferences", default=()))


def group_of(obj: Obj) -> str:
    """Of an object, or of a reference to one."""
    return str(obj["apiVersion"].rpartition("/")[0])


async def _list(
    api: Api, kind: Kind, namespace: str | None, skipping: Collection[int]
) -> list[Obj] | None:
    found: list[Obj] = []
    query = {"limit": _PAGE}
    while True:
        try:
            page = await api.request(
                "GET", kind.path(namespace), query=query, headers=_METADATA_ONLY
            )
        except ApiError as error:
            if error.status not in skipping:
                raise
            return None
        found += items_of(kind, page)
        if not (token := dig(page, "metadata", "continue")):
            return found
        query["continue"] = token
