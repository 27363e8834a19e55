"""Making a snapshot fit for a public bug report."""

import base64
import json
import secrets
from typing import Any

from gpu_conformance.fleet.vendor import Vendor
from gpu_conformance.history.dumps.snapshots import Contents, Snapshot
from gpu_conformance.history.dumps.trimming import trimmed
from gpu_conformance.kube.kinds import CRD, NODE
from gpu_conformance.kube.objects import Obj, annotations_of, dig, name_of
from gpu_conformance.kube.schemas import choices_in, without
from gpu_conformance.redaction.digests import digest, keeping_host
from gpu_conformance.redaction.fields import FieldPath, free_text_in, is_free, with_free_text
from gpu_conformance.redaction.names import Pseudonyms

_SYSTEM = ("architecture", "kernelVersion", "kubeletVersion", "osImage", "containerRuntimeVersion")


def without_secrets(snapshot: Snapshot, chart: Obj) -> Snapshot:
    """Free text becomes a digest, unless it is one of the chart's defaults or a CRD's choices."""
    salt, crds = secrets.token_bytes(16), [o for o in snapshot.objects if o["kind"] == CRD.name]
    choices, defaults = set(choices_in(crds)), set(free_text_in(chart.get("values") or {}))

    def hidden(path: FieldPath, text: str) -> str:
        if (path, text) in defaults or (text in choices and not is_free(path)):
            return text
        return digest(text, salt) if is_free(path) else keeping_host(text, salt)

    def stored(obj: Obj) -> Obj:
        if obj["kind"] == CRD.name:
            return _as_defined(obj)
        kept = dict(with_free_text(trimmed(obj), hidden))
        if obj["kind"] == NODE.name:
            info = dig(obj, "status", "nodeInfo", default={})
            kept.setdefault("status", {})["nodeInfo"] = {k: info[k] for k in _SYSTEM if k in info}
        return kept

    contents = snapshot.contents.model_copy(deep=True)
    if contents.release and contents.release.values:
        contents.release.values = with_free_text(contents.release.values, hidden)
    return Snapshot(contents, list(map(stored, snapshot.objects)))


def without_names(snapshot: Snapshot, chart: Obj, vendor: Vendor) -> Snapshot:
    crds = [each for each in snapshot.objects if each["kind"] == CRD.name]
    templates = (base64.b64decode(each["data"]) for each in chart.get("templates") or ())
    public = json.dumps([chart.get("values"), [name_of(each) for each in crds]])
    public += b"\n".join(templates).decode(errors="replace")
    nodes = [name_of(each) for each in snapshot.objects if each["kind"] == NODE.name]
    configs = (name_of(each) for each in snapshot.objects if vendor.is_config(each))
    usual = Pseudonyms(b"", public, (), vendor.labels.is_written_by_operator)
    private = [*nodes, *(name for name in configs if usual.name(name) != name)]
    names = Pseudonyms(
        secrets.token_bytes(16), public, private, vendor.labels.is_written_by_operator
    )

    def renamed(obj: Obj) -> Obj:
        kept = {
            k: v for k, v in annotations_of(obj).items() if k.startswith(vendor.labels.prefixes)
        }
        bare = without(obj, ["metadata.annotations"])
        bare["metadata"] |= {"annotations": kept} if kept else {}
        return dict(names.throughout(bare))

    objects = [each if each in crds else renamed(each) for each in snapshot.objects]
    return Snapshot(_renamed(snapshot.contents, names), objects)


def _renamed(contents: Contents, names: Pseudonyms) -> Contents:
    """The names of workloads are replaced even where they are common words."""
    copy, always = contents.model_copy(deep=True), names.always
    copy.namespace = names.name(copy.namespace)
    if release := copy.release:
        release.name, release.chart = names.name(release.name), names.name(release.chart)
        release.values = release.values and names.throughout(release.values)
    for each in copy.workloads:
        each.name, each.namespace, each.node = map(always, (each.name, each.namespace, each.node))
        each.labels = {always(key): always(value) for key, value in each.labels.items()}
        each.owner = each.owner and (names.name(each.owner[0]), always(each.owner[1]))
        each.budgets = list(map(always, each.budgets))
    for budget in copy.budgets:
        budget.name, budget.namespace = always(budget.name), always(budget.namespace)
    for named in copy.named:
        named.name, named.keys = names.name(named.name), list(map(names.name, named.keys))
    return copy


def _as_defined(crd: Obj) -> dict[str, Any]:
    """A conversion webhook's address and authority are the cluster's own."""
    identity = {key: crd[key] for key in ("apiVersion", "kind")}
    spec = without(crd["spec"], ["conversion"])
    return identity | {"metadata": {"name": name_of(crd)}, "spec": spec}
