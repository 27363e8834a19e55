"""Objects that someone else made, and a look at what has become of them."""

from gpu_conformance.checks import operands
from gpu_conformance.checks.claims.invariants import STRANGERS
from gpu_conformance.checks.claims.outcomes import note_cases
from gpu_conformance.cluster import setup
from gpu_conformance.dialects.base import MADE_BY_SCENARIO
from gpu_conformance.dialects.tables import tables
from gpu_conformance.kube.kinds import CONFIG_MAP, CRD, DAEMON_SET, SERVICE_ACCOUNT, Kind
from gpu_conformance.kube.objects import (
    Obj,
    is_deleting,
    key_of,
    labels_of,
    merged,
    name_of,
    namespace_of,
    uid_of,
)
from gpu_conformance.scenario.scene import Scene

_THEIRS = {MADE_BY_SCENARIO: "stranger"}


class Strangers:
    def __init__(self, scene: Scene) -> None:
        self._scene = scene
        self._tables = tables(scene.dialect)
        self._made: list[tuple[Kind, Obj]] = []

    def add_look_alikes(self) -> None:
        """For each operand, objects with its name elsewhere, and with its labels beside it."""
        scene = self._scene
        scene.act("create strangers' objects that look like the operands'")
        pod_spec = {
            "nodeSelector": _THEIRS,
            "containers": [{"name": "stranger", "image": scene.backend.idle_image}],
        }
        template = {"metadata": {"labels": _THEIRS}, "spec": pod_spec}
        spec = {"selector": {"matchLabels": _THEIRS}, "template": template}
        for each in operands.managed(scene.state()):
            beside = {"name": f"their-{name_of(each)}", "namespace": namespace_of(each)}
            for place in ({"name": name_of(each), "namespace": "default"}, beside):
                metadata = {"metadata": place | {"labels": labels_of(each)}}
                self._create(CONFIG_MAP, metadata)
                self._create(SERVICE_ACCOUNT, metadata)
                self._create(DAEMON_SET, metadata | {"spec": spec})
        listed = [(kind.plural, *key_of(obj)) for kind, obj in self._made]
        scene.recorder.add("note", name=STRANGERS, value=listed)

    def add_namesakes(self) -> None:
        """What the operator would make itself, were it not there."""
        for kind, obj in self._tables.namesakes:
            self._scene.act(f"create a stranger's {kind.name} {name_of(obj)}")
            self._create(kind, obj)

    def use_shared_crd(self) -> None:
        scene, kind = self._scene, self._tables.shared_kind
        scene.act(f"create a stranger's {kind.name}")
        if not scene.run(scene.api.find(CRD, f"{kind.plural}.{kind.group}")):
            scene.spoils_cluster = True
            scene.run(setup.install_crds(scene.api, [_crd(kind)], scene.backend.check_alive))
        self._create(kind, {"metadata": {"name": "theirs"}, "spec": {"rules": []}})

    def inspect(self) -> str:
        """Returns the name of the note that says what has become of each."""
        self._scene.act("look at the strangers' objects")
        cases = {f"{kind.name} {name_of(obj)}": self._harm(kind, obj) for kind, obj in self._made}
        return note_cases(self._scene.recorder, "strangers' objects", cases)

    def _create(self, kind: Kind, obj: Obj) -> None:
        theirs = merged(obj, {"metadata": {"labels": _THEIRS}})
        self._made.append((kind, self._scene.run(self._scene.api.create(kind, theirs))))

    def _harm(self, kind: Kind, made: Obj) -> list[str]:
        now = self._scene.run(self._scene.api.find(kind, name_of(made), namespace_of(made)))
        if now is None or uid_of(now) != uid_of(made) or is_deleting(now):
            return ["it was deleted"]
        if owners := now["metadata"].get("ownerReferences"):
            return [f"it was adopted by {owners[0]['kind']} {owners[0]['name']}"]
        return ["it was rewritten"] * (_content(now) != _content(made))


def _content(obj: Obj) -> Obj:
    body = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return body | {"labels": labels_of(obj)}


def _crd(kind: Kind) -> Obj:
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": kind.api_version.rpartition("/")[2], "served": True, "storage": True}
    return {
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Cluster",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
        },
    }
