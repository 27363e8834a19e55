"""Defects that show only after a crash or a failed write."""

from typing import Any

from defects.overriding import around
from gpu_conformance.kube.api import ApiError
from gpu_conformance.kube.objects import Obj, annotations_of, is_cordoned, labels_of, uid_of
from reference_operator import daemon_sets, names, node_labels, upgrade
from reference_operator.view import View


def cordons_before_it_notes_why() -> None:
    @around(upgrade, "_begin")
    async def _(original: Any, view: View, node: Obj) -> None:
        nodes, was_cordoned = view.nodes, "true" if is_cordoned(node) else None
        nodes.remember(await view.api.patch(nodes.kind, node, {"spec": {"unschedulable": True}}))
        metadata = {
            "labels": {names.UPGRADE_STATE: upgrade.EVICTING},
            "annotations": {names.WAS_CORDONED: was_cordoned},
        }
        nodes.remember(await view.api.patch(nodes.kind, node, {"metadata": metadata}))


def failed_update_counts_as_made() -> None:
    failed: set[tuple[str, str]] = set()

    @around(daemon_sets, "update")
    async def _(original: Any, view: View, present: Obj, wanted: Obj) -> None:
        if (attempt := (uid_of(present), annotations_of(wanted)[names.REVISION])) not in failed:
            try:
                await original(view, present, wanted)
            except ApiError as error:
                failed.update([attempt] if error.status >= 500 else [])
                raise


def failed_labelling_counts_as_made() -> None:
    failed: set[str] = set()

    @around(View, "patch")
    async def _(original: Any, view: View, mirror: Any, obj: Obj, patch: Obj, *rest: str) -> None:
        labels = labels_of(patch) if "metadata" in patch else {}
        if (attempt := f"{uid_of(obj)} {labels}") not in failed:
            try:
                await original(view, mirror, obj, patch, *rest)
            except ApiError as error:
                is_labelling = any(key.startswith(names.DEPLOY) for key in labels)
                failed.update([attempt] if is_labelling and error.status >= 429 else [])
                raise


def labels_a_new_node_in_two_writes() -> None:
    @around(node_labels, "label_nodes")
    async def _(original: Any, view: View, policy: Obj) -> None:
        for node in view.nodes:
            labels, changes = labels_of(node), node_labels.changes_for(node, policy)
            is_bare = not any(key.startswith(names.DEPLOY) for key in labels)
            if names.PRESENT not in labels and changes:
                for part in ({names.PRESENT: "true"}, changes):
                    patch = {"metadata": {"labels": part}}
                    view.nodes.remember(await view.api.patch(view.nodes.kind, node, patch))
            elif changes and not (is_bare and _is_new(node)):
                await view.patch(view.nodes, node, {"metadata": {"labels": changes}})


def _is_new(node: Obj) -> bool:
    """No device plugin has run on it."""
    return not any(name.startswith(names.PREFIX) for name in node["status"].get("allocatable", ()))
