"""Deleting the objects that a run made. The journal names them, and each must bear its mark."""

from gpu_conformance.cluster.existing.authorship import is_marked
from gpu_conformance.cluster.existing.foreign_objects import ForeignObjects
from gpu_conformance.cluster.existing.journal import Changes
from gpu_conformance.cluster.existing.leftovers import Leftovers
from gpu_conformance.cluster.existing.object_index import ObjectIndex, owners_of
from gpu_conformance.cluster.existing.waiting import find, until, why_only_terminating
from gpu_conformance.fleet.vendor import vendor_named
from gpu_conformance.kube.api import MERGE, Api, ApiError
from gpu_conformance.kube.guard import Address
from gpu_conformance.kube.kinds import CRD, DEPLOYMENT, LEASE, NAMESPACE
from gpu_conformance.kube.objects import Obj, dig, name_of, uid_of

# The operator first, or it would put back what we take away. What holds other objects goes last.
_ROUNDS = {DEPLOYMENT.plural: 0, CRD.plural: 2, NAMESPACE.plural: 3}
_OTHERS_ROUND = 1


class Removal:
    def __init__(self, api: Api, changes: Changes, run: str, leftovers: Leftovers) -> None:
        self._api = api
        self._changes = changes
        self._run = run
        self._leftovers = leftovers
        self._vendor = vendor_named(changes.dialect)

    async def run(self, lasting_too: bool) -> None:
        """The journal keeps the run's objects that have to stay."""
        created = self._changes.created
        found = {path: await self._find_own(path) for path in reversed(list(created))}
        own = {path: obj for path, obj in found.items() if obj}
        made = set(map(uid_of, own.values()))
        due = [path for path in own if lasting_too or not created[path].lasting]
        for number in sorted(set(map(_round_of, due))):
            index = await ObjectIndex.take(self._api)
            foreign = ForeignObjects(index, self._run, made)
            for path in (each for each in due if _round_of(each) == number):
                if obj := await self._find_own(path):
                    await self._remove(path, obj, index, foreign)

    async def _find_own(self, path: str) -> Obj | None:
        """Takes the path out of the journal unless the object there bears the run's mark."""
        obj, uid = await self._api.get(path), self._changes.created[path].uid
        what = str(Address.of(path))
        if obj and uid in (None, uid_of(obj)) and is_marked(obj, self._run):
            return obj
        del self._changes.created[path]
        self._leftovers.forget(what)
        if obj and uid not in (None, uid_of(obj)):
            self._leftovers.keep_theirs(what, "it is not the one that the run made")
        elif obj:
            cause = ", as release 0.2.0 marked nothing" * (self._changes.schema_version == 1)
            self._leftovers.keep_own(what, f"it does not bear the run's mark{cause}")
        return None

    async def _remove(
        self, path: str, obj: Obj, index: ObjectIndex, foreign: ForeignObjects
    ) -> None:
        what = str(Address.of(path))
        if why := (
            await self._why_needed(obj, index, foreign)
            or foreign.why_adopted(obj)
            or foreign.why_needed_as_owner(obj)
        ):
            self._leftovers.keep_own(what, why)
            return
        for dependent, owner in foreign.taken_over_by(obj):
            await self._release(index.path_of(dependent), uid_of(dependent), owner)
        await self._delete(path, obj)
        del self._changes.created[path]
        self._leftovers.forget(what)
        self._leftovers.tell(f"deleted {what}")

    async def _why_needed(
        self, obj: Obj, index: ObjectIndex, foreign: ForeignObjects
    ) -> str | None:
        if obj["kind"] == NAMESPACE.name:
            return foreign.why_needed_as_namespace(obj, await self._own_leases(name_of(obj)))
        if obj["kind"] != CRD.name:
            return None
        if why := foreign.why_needed_as_crd(obj):
            return why
        # Helm skips CRDs that are there, so a later installation relies on all of ours.
        for policy in index.listings.get(self._vendor.kind(), ()):
            if not index.is_going(policy):
                return f"the operator of {Address.of(index.path_of(policy))} may need it"
        return None

    async def _own_leases(self, namespace: str) -> frozenset[str]:
        """Leader election leaves a Lease with no owner, in the name of its last leader's pod."""
        pods = tuple(f"{name}-" for name in self._changes.deployments)
        return frozenset(
            uid_of(lease)
            for lease in await self._api.list(LEASE, namespace)
            for holder in [dig(lease, "spec", "holderIdentity")]
            # A leader that steps down empties the field.
            if holder is not None and pods and (not holder or holder.startswith(pods))
        )

    async def _release(self, path: str, uid: str, owner: str) -> None:
        """An operator may make itself the owner of what it finds, such as a RuntimeClass."""
        while obj := await find(self._api, path, uid):
            others = [each for each in owners_of(obj) if each["uid"] != owner]
            version = obj["metadata"]["resourceVersion"]
            patch = {"metadata": {"resourceVersion": version, "ownerReferences": others or None}}
            try:
                await self._api.request("PATCH", path, patch, headers={"Content-Type": MERGE})
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            else:
                why = "it is older than its owner, and only its reference to that was removed"
                self._leftovers.keep_theirs(str(Address.of(path)), why)
                return

    async def _delete(self, path: str, obj: Obj) -> None:
        resources = [kind.plural for kind in self._vendor.kinds.values()]
        has_pods = Address.of(path).plural in ("deployments", "daemonsets", "jobs", *resources)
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
            left = await find(self._api, path, uid_of(obj))
            if why := why_only_terminating(left):
                self._leftovers.keep_theirs(
                    str(Address.of(path)), f"it is empty, and ends after {why}"
                )
            return bool(why or not left)

        await until(is_gone, f"{Address.of(path)} to go")


def _round_of(path: str) -> int:
    return _ROUNDS.get(Address.of(path).plural, _OTHERS_ROUND)
