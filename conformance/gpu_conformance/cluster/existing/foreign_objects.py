"""Why an object that a run made must stay: it is someone else's now, or would take theirs along."""

from collections.abc import Collection, Iterator

from gpu_conformance.cluster.existing.authorship import (
    CONTROLLER_MANAGER,
    MANAGER,
    administrators_tools,
    is_marked,
    managers_of,
    managers_of_reference,
)
from gpu_conformance.cluster.existing.object_index import ObjectIndex, group_of, owners_of
from gpu_conformance.kube.guard import Address
from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, SECRET
from gpu_conformance.kube.objects import (
    Obj,
    annotations_of,
    condition,
    labels_of,
    name_of,
    namespace_of,
    seconds_of,
    uid_of,
)

GITOPS_KEYS = ("argocd.argoproj.io/", "kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/")
# The labels and annotations by which a tool says that it manages an object.
_CLAIMS = (*GITOPS_KEYS, "meta.helm.sh/", "app.kubernetes.io/managed-by", "operators.coreos.com/")
_IN_EVERY_NAMESPACE = {("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")}
# Add-ons put their own objects into a new namespace within this time.
_ADD_ON_SECONDS = 5
_MOST_NAMED = 3


class ForeignObjects:
    """Each `why_` method gives a reason to leave the object, or None."""

    def __init__(self, index: ObjectIndex, run: str, made: Collection[str]) -> None:
        """`made` are the uids of the run's objects; a copy of one bears its mark too."""
        self._index = index
        self._run = run
        self._made = made
        self._releases = {
            release
            for kind in (SECRET, CONFIG_MAP)
            for obj in index.listings.get(kind, ())
            if (release := _release_recorded_in(obj)) and not self._is_ours(obj)
        }

    def why_adopted(self, obj: Obj) -> str | None:
        if (release := _release_of(obj)) and release in self._releases:
            return f"it belongs to the helm release {release}, which someone else has installed"
        # A restart changes nothing that anyone would miss.
        if tools := administrators_tools(managers_of(obj) - {"kubectl-rollout"}):
            return f"someone has changed it since, through {tools[0]}"
        for group, keys in (("labels", labels_of(obj)), ("annotations", annotations_of(obj))):
            for key in keys:
                if key.startswith(_CLAIMS) and managers_of(obj, "metadata", group, key) - {MANAGER}:
                    return f"someone has claimed it since, with {key}"
        for reference in owners_of(obj):
            owner = self._index.objects.get(reference["uid"])
            if owner and not self._is_ours(owner):
                return f"it now belongs to {self._named([owner])}"
        return None

    def why_needed_as_owner(self, obj: Obj) -> str | None:
        theirs = [each for each, _ in self._foreign_dependents(obj) if not _is_older(each, obj)]
        return f"it owns others' objects: {self._named(theirs)}" if theirs else None

    def taken_over_by(self, obj: Obj) -> list[tuple[Obj, str]]:
        """Dependents that were there before it, each with the uid that they now refer to."""
        return [(each, uid) for each, uid in self._foreign_dependents(obj) if _is_older(each, obj)]

    def why_needed_as_crd(self, crd: Obj) -> str | None:
        spec = crd["spec"]
        for kind, objects in self._index.listings.items():
            if (kind.group, kind.plural) == (spec["group"], spec["names"]["plural"]):
                return self._why_holding([o for o in objects if not self._index.is_going(o)])
        return "its objects cannot be listed" if condition(crd, "Established") == "True" else None

    def why_needed_as_namespace(self, namespace: Obj, own: frozenset[str]) -> str | None:
        """`own` are the uids of objects in it that are known to be the run's."""
        everywhere = {(o["kind"], name_of(o)) for o in self._index.in_namespace("default")}

        def is_the_clusters(obj: Obj) -> bool:
            managers, key = managers_of(obj), (obj["kind"], name_of(obj))
            came_with_it = _born(obj) - _born(namespace) <= _ADD_ON_SECONDS
            return not administrators_tools(managers) and (
                key in _IN_EVERY_NAMESPACE
                or (key in everywhere and came_with_it)
                or (managers == {CONTROLLER_MANAGER} and not owners_of(obj))
            )

        held = list(self._index.in_namespace(name_of(namespace)))
        doomed = own | {uid_of(each) for each in held if is_the_clusters(each)}
        return self._why_holding([o for o in held if not self._index.is_going(o, doomed)])

    def _why_holding(self, objects: list[Obj]) -> str | None:
        # Those without an owner first, since they explain the rest.
        objects = sorted(objects, key=lambda obj: bool(owners_of(obj)))
        return f"it holds {self._named(objects)}" if objects else None

    def _foreign_dependents(self, root: Obj) -> Iterator[tuple[Obj, str]]:
        doomed, owners = frozenset({uid_of(root)}), [root]
        seen = set(doomed)
        for owner in owners:
            for each in self._index.dependents(uid_of(owner)):
                if uid_of(each) in seen or not self._index.is_going(each, doomed):
                    continue
                seen.add(uid_of(each))
                if self._comes_from(owner, each) and not _is_older(each, root):
                    owners.append(each)
                elif not self._is_ours(each) or self.why_adopted(each):
                    yield each, uid_of(owner)

    def _comes_from(self, owner: Obj, dependent: Obj) -> bool:
        """Whether a controller or a pod's own program made it for this owner."""
        if self._is_ours(dependent):
            return not self.why_adopted(dependent)
        managers = managers_of_reference(dependent, uid_of(owner))
        if administrators_tools(managers) or _release_of(dependent) in self._releases:
            return False
        if CONTROLLER_MANAGER in managers_of(dependent) or owner["kind"] in ("Pod", "DaemonSet"):
            return True
        custom = {name_of(crd).partition(".")[2] for crd in self._index.listings.get(CRD, ())}
        return group_of(owner) in custom and any(
            each["uid"] == uid_of(owner) and each.get("controller") for each in owners_of(dependent)
        )

    def _is_ours(self, obj: Obj) -> bool:
        return is_marked(obj, self._run) and uid_of(obj) in self._made

    def _named(self, objects: list[Obj]) -> str:
        names = [str(Address.of(self._index.path_of(obj))) for obj in objects[:_MOST_NAMED]]
        more = len(objects) - len(names)
        return ", ".join(names) + f" and {more} more" * (more > 0)


def _release_recorded_in(obj: Obj) -> str | None:
    labels = labels_of(obj)
    is_record = labels.get("owner") == "helm" and "name" in labels
    return f"{namespace_of(obj)}/{labels['name']}" if is_record else None


def _release_of(obj: Obj) -> str | None:
    annotations = annotations_of(obj)
    if name := annotations.get("meta.helm.sh/release-name"):
        return f"{annotations.get('meta.helm.sh/release-namespace')}/{name}"
    return _release_recorded_in(obj)


def _born(obj: Obj) -> float:
    return seconds_of(obj["metadata"]["creationTimestamp"])


def _is_older(obj: Obj, other: Obj) -> bool:
    return _born(obj) < _born(other)
