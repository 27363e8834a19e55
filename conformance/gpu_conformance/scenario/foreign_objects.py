"""The `foreign_objects` fixture: objects that someone else made, and a look at them later."""

from typing import Literal

from gpu_conformance.cluster import setup
from gpu_conformance.fleet.model import MADE_BY_SCENARIO
from gpu_conformance.history import actions, notes
from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, DAEMON_SET, SERVICE_ACCOUNT, Kind
from gpu_conformance.kube.objects import Obj, key_of, labels_of, merged, name_of, namespace_of
from gpu_conformance.scenario.context import ScenarioContext

FOREIGN_LABELS = {MADE_BY_SCENARIO: "stranger"}


def podless_daemon_set(context: ScenarioContext, metadata: Obj) -> Obj:
    """With no pods, it cannot get in the way of a real operand's anti-affinity."""
    pod = {"nodeSelector": FOREIGN_LABELS, "containers": [context.backend.idle_container("idle")]}
    template = {"metadata": {"labels": FOREIGN_LABELS}, "spec": pod}
    spec = {"selector": {"matchLabels": FOREIGN_LABELS}, "template": template}
    return {"metadata": merged(metadata, {"labels": FOREIGN_LABELS}), "spec": spec}


class ForeignObjects:
    def __init__(self, context: ScenarioContext) -> None:
        self._context = context
        self._made: list[tuple[Kind, Obj]] = []

    def add(self, sort: Literal["look-alikes", "namesakes", "shared kind"]) -> None:
        """Look-alikes have an operand's name elsewhere, or its labels beside it.

        Namesakes are what the operator would make itself. The shared kind is one that it reads.
        """
        context = self._context
        context.act(actions.AddForeign(sort))
        if sort == "look-alikes":
            self._add_look_alikes()
        elif sort == "namesakes":
            for kind, obj in context.vendor.tables.namesakes:
                place = {"namespace": context.target.file.namespace} if kind.namespaced else {}
                self._create(kind, merged(obj, {"metadata": place}))
        else:
            kind = context.vendor.tables.shared_kind
            if not context.run(context.api.find(CRD, kind.crd_name)):
                context.needs_new_cluster = True
                context.run(
                    setup.install_crds(context.api, [_crd(kind)], context.backend.check_alive)
                )
            self._create(kind, {"metadata": {"name": "theirs"}, "spec": {"rules": []}})

    def inspect(self) -> None:
        """Notes what has become of each, for `foreign_objects_untouched`."""
        context = self._context
        context.observe("look at others' objects")
        seen = [
            {
                "made": obj,
                "now": context.run(context.api.find(kind, name_of(obj), namespace_of(obj))),
            }
            for kind, obj in self._made
        ]
        context.recorder.note(notes.FOREIGN_OBJECTS_SEEN, seen)

    def _add_look_alikes(self) -> None:
        for each in self._context.state().managed:
            beside = {"name": f"their-{name_of(each)}", "namespace": namespace_of(each)}
            for place in ({"name": name_of(each), "namespace": "default"}, beside):
                metadata = place | {"labels": labels_of(each)}
                self._create(CONFIG_MAP, {"metadata": metadata})
                self._create(SERVICE_ACCOUNT, {"metadata": metadata})
                self._create(DAEMON_SET, podless_daemon_set(self._context, metadata))
        listed = [(kind.plural, *key_of(obj)) for kind, obj in self._made]
        self._context.recorder.note(notes.FOREIGN_OBJECTS, listed)

    def _create(self, kind: Kind, obj: Obj) -> None:
        theirs = merged(obj, {"metadata": {"labels": FOREIGN_LABELS}})
        self._made.append((kind, self._context.run(self._context.api.create(kind, theirs))))


def _crd(kind: Kind) -> Obj:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": kind.api_version.rpartition("/")[2], "served": True, "storage": True}
    names = {"kind": kind.name, "plural": kind.plural}
    versions = [version | {"schema": {"openAPIV3Schema": schema}}]
    spec = {"group": kind.group, "scope": "Cluster", "names": names, "versions": versions}
    return {"metadata": {"name": kind.crd_name}, "spec": spec}
